/* The rest of PX4, as far as an external mode sees it, for a test to drive. */
#include "airschool.cpp"

static constexpr int OURS = 23, HOLD = 4;
static vehicle_local_position_s place{};
static vehicle_attitude_s attitude{};
static bool configured;

template <typename Message> static void publish(const char *name, const Message &message)
{
	uORB::Publication<Message>{name}.publish(message);
}

static void answer_the_module();

extern "C" {

int nav_state = HOLD, armed = 1, landed, can_run, estimating = 1;

void set_parameter(const char *name, double value)
{
	parameters[name] = value;
	publish("parameter_update", parameter_update_s{});
}

const char *said() { return last_said; }

int command(char *verb)
{
	char *words[] {verb, verb};
	return airschool_main(2, words);
}

void aim(const float values[8], int by_array)
{
	debug_array_s array{clock_now, "airschool"};
	memcpy(array.data, values, 8 * sizeof(float));
	const trajectory_setpoint_s setpoint{clock_now, {values[0], values[1], values[2]}, {values[3], values[4], values[5]}, values[6], values[7]};
	by_array ? publish("debug_array", array) : publish("trajectory_setpoint", setpoint);
}

void reset_estimate(float north, float down, float yaw)
{
	place.delta_xy[0] = north, place.delta_z = down;
	attitude.delta_q_reset[0] = cosf(yaw / 2), attitude.delta_q_reset[3] = sinf(yaw / 2);
	place.xy_reset_counter++, place.z_reset_counter++, attitude.quat_reset_counter++;
}

/* `state` is the position, the quaternion, the velocity and the rates. Returns whether `controls` were published. */
int sample(const float state[13], float controls[12])
{
	static uORB::Subscription motors{"actuator_motors"};
	clock_now += 2500;
	place.timestamp = attitude.timestamp = clock_now;
	place.xy_valid = place.z_valid = place.v_xy_valid = place.v_z_valid = true;
	place.x = state[0], place.y = state[1], place.z = state[2], place.vx = state[7], place.vy = state[8], place.vz = state[9];
	memcpy(attitude.q, state + 3, sizeof(attitude.q));
	if (estimating) { publish("vehicle_local_position", place); }
	publish("vehicle_attitude", attitude);
	publish("vehicle_land_detected", vehicle_land_detected_s{landed != 0});
	publish("vehicle_status", vehicle_status_s{(uint8_t)(armed ? 2 : 1), (uint8_t)nav_state, 1, 1});
	publish("vehicle_control_mode", vehicle_control_mode_s{clock_now, !(nav_state == OURS && configured)});
	publish("arming_check_request", arming_check_request_s{7});

	const vehicle_angular_velocity_s gyro{clock_now, clock_now, {state[10], state[11], state[12]}};
	running.load()->update(&gyro);
	answer_the_module();
	actuator_motors_s published{};
	const bool fresh = motors.update(&published);
	memcpy(controls, published.control, sizeof(published.control));
	return fresh;
}

}

static void answer_the_module()
{
	static uORB::Subscription requests{"register_ext_component_request"}, checks{"arming_check_reply"}, commands{"vehicle_command"};
	register_ext_component_request_s request{};
	arming_check_reply_s check{};
	vehicle_command_s order{};

	if (requests.update(&request) && request.register_mode && request.register_arming_check) {
		publish("register_ext_component_reply", register_ext_component_reply_s{request.request_id, true, 3, OURS});
	}
	if (checks.update(&check) && check.request_id == 7 && check.registration_id == 3) { can_run = check.can_arm_and_run; }
	if (commands.update(&order) && order.command == 176 && (int)order.param2 == 4 && (int)order.param3 == 3) { nav_state = HOLD; }
#ifdef NEWER
	/* This form forgets the configuration whenever the mode is left. */
	static uORB::Subscription configs{"setpoint_config"};
	setpoint_config_s config{};
	if (configs.update(&config)) { configured = config.source_id == OURS && config.type == 1 && config.should_apply; }
	configured = configured && nav_state == OURS;
#else
	static uORB::Subscription configs{"config_control_setpoints"};
	vehicle_control_mode_s config{};
	if (configs.update(&config)) { configured = config.source_id == OURS && !config.flag_control_allocation_enabled; }
#endif
}
