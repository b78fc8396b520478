/* The flight mode: when the policy flies, what it is given, and where its commands go. */
#pragma once

#include <systemlib/mavlink_log.h>
#include <uORB/topics/actuator_motors.h>
#include <uORB/topics/debug_array.h>
#include <uORB/topics/parameter_update.h>
#include <uORB/topics/vehicle_command.h>
#include <uORB/topics/vehicle_land_detected.h>
#include <uORB/topics/vehicle_status.h>
#include <uORB/topics/vehicle_thrust_setpoint.h>

#include "airframe.h"
#include "estimate.h"
#include "registration.h"
#include "target.h"
#include "trained_for.h"

namespace airschool
{

class Mode
{
public:
	// Called at each sample of the gyro, or with null when none has come for a while.
	void update(const vehicle_angular_velocity_s *gyro)
	{
		const hrt_abstime now = hrt_absolute_time(), interval = now - _updated;
		_updated = now;
		_statuses.update(&_status);
		_control_modes.update(&_control_mode);
		_landings.update(&_landing);
		parameter_update_s changed{};

		if (_parameters.update(&changed) || _registration.mode() < 0) { _airframe.update(); }

		_estimate.update(gyro, _target);
		const bool active = is_armed() && _status.nav_state == _registration.mode();

		if (active && !_active) { take_over(now); }

		_active = active;
		_trouble = _airframe.mismatch() ? _airframe.mismatch() : _estimate.trouble();
		_target.advance(1e-6f * interval, _estimate.position, _estimate.heading());

		if (!read_setpoints() && active && now > _began + GRACE) { _trouble = "an unusable setpoint"; }

		// Half a sample early is as near as half a sample late.
		if (now + interval / 2 >= _next_step) { step(now); }

		if (active) { fly(now, gyro); }

		_registration.update(!_trouble && now >= _barred_until);
	}

	void leave() { _registration.leave(); }

	bool is_armed() const { return _status.arming_state == vehicle_status_s::ARMING_STATE_ARMED; }

	void print_status() const
	{
		PX4_INFO("%s, mode %d: %s", FINGERPRINT, _registration.mode(), _trouble ? _trouble : _active ? "flying" : "ready");

		for (int motor = 0; motor < ROTORS && !_airframe.mismatch(); motor++) {
			PX4_INFO("motor %d: %.3f", motor + 1, (double)_signals[_airframe.rotor_of(motor)]);
		}
	}

private:
	static constexpr hrt_abstime PERIOD = (hrt_abstime)(AIRSCHOOL_PERIOD * 1e6f + 0.5f); // us, like the next four
	static constexpr hrt_abstime GRACE = 200000; // in which the last mode's setpoints may still come
	static constexpr hrt_abstime BAR = 2000000; // for which it cannot be chosen after handing back
	static constexpr hrt_abstime REPEAT = 100000, BENCH_PERIOD = 200000;
	static constexpr float HEIGHT = 100.f; // m

	void take_over(hrt_abstime now)
	{
		_memory = STARTING_MEMORY;
		_target.hold(_estimate.position, _estimate.heading());
		_began = _next_step = _next_request = now;
		_handing_back = false;

		for (float &signal : _signals) { signal = HOVER_SIGNAL; }
	}

	// Returns false if one came that cannot be flown.
	bool read_setpoints()
	{
		trajectory_setpoint_s setpoint{};

		if (_arrays.update(&_array) && strncmp(_array.name, "airschool", sizeof(_array.name)) == 0) {
			setpoint.timestamp = _array.timestamp;
			memcpy(setpoint.position, _array.data, sizeof(setpoint.position));
			memcpy(setpoint.velocity, _array.data + 3, sizeof(setpoint.velocity));
			setpoint.yaw = _array.data[6];
			setpoint.yawspeed = _array.data[7];

		} else if (!_setpoints.update(&setpoint)) {
			return true;
		}

		return setpoint.timestamp < _began || _handing_back || _target.follow(setpoint);
	}

	void step(hrt_abstime now)
	{
		_next_step = (now > _next_step + PERIOD ? now : _next_step) + PERIOD;

		if (!_active && is_armed()) { return; }

		// On the ground it shows what a first step would command, for a test on the bench.
		if (!_active || _landing.landed) {
			_memory = STARTING_MEMORY;
			_target.hold(_estimate.position, _estimate.heading());
			_next_step = _active ? _next_step : now + BENCH_PERIOD;
		}

		const airschool_input given = input();
		float signals[ROTORS];

		if (airschool_act(&_memory, &given, signals) != 0) {
			_trouble = "the policy refused its input";
			return;
		}

		for (int rotor = 0; rotor < ROTORS; rotor++) { _signals[rotor] = fminf(fmaxf(signals[rotor], 0.f), 1.f); }
	}

	// Our axes are PX4's after a half turn about x, in the world and in the body.
	airschool_input input() const
	{
		static constexpr float SIGNS[] {1.f, -1.f, -1.f};
		airschool_input given{};
		float gap[3];

		for (int axis = 0; axis < 3; axis++) { gap[axis] = _target.position[axis] - _estimate.position[axis]; }

		const float share = REACH / fmaxf(hypotf(hypotf(gap[0], gap[1]), gap[2]), REACH);
		given.quaternion[0] = _estimate.q[0];
		given.target_heading[0] = -_target.yaw;

		for (int axis = 0; axis < 3; axis++) {
			given.position[axis] = !KEPT_HIGH ? SIGNS[axis] * _estimate.position[axis] : axis == 2 ? HEIGHT : 0.f;
			given.quaternion[axis + 1] = SIGNS[axis] * _estimate.q[axis + 1];
			given.velocity[axis] = SIGNS[axis] * _estimate.velocity[axis];
			given.body_rate[axis] = SIGNS[axis] * _estimate.rates[axis];
			given.target[axis] = given.position[axis] + SIGNS[axis] * gap[axis] * share;
			given.target_velocity[axis] = SIGNS[axis] * _target.velocity[axis];
		}

		return given;
	}

	// Until PX4 has the vehicle back, the policy keeps it level on the last usable estimate.
	void fly(hrt_abstime now, const vehicle_angular_velocity_s *gyro)
	{
		if (_trouble && !_handing_back) {
			mavlink_log_critical(&_log, "airschool: %s", _trouble);
			_target.hold(_estimate.position, _estimate.heading());
			_handing_back = true;
			_next_request = now;
		}

		const bool has_motors = !_control_mode.flag_control_allocation_enabled;

		if (now >= _next_request && (_handing_back || !has_motors)) {
			_handing_back ? ask_for_hold(now) : _registration.take_motors();
			_next_request = now + REPEAT;
		}

		if (_handing_back) { _barred_until = now + BAR; }

		if (has_motors && !_airframe.mismatch()) { publish(now, gyro ? gyro->timestamp_sample : now); }
	}

	// If PX4 cannot hold, the failed arming check makes it choose its own failsafe.
	void ask_for_hold(hrt_abstime now)
	{
		vehicle_command_s command{};
		command.timestamp = now;
		command.command = vehicle_command_s::VEHICLE_CMD_DO_SET_MODE;
		command.param1 = 1.f; // a custom mode:
		command.param2 = 4.f; // automatic,
		command.param3 = 3.f; // and holding
		command.target_system = command.source_system = _status.system_id;
		command.target_component = command.source_component = _status.component_id;
		_commands.publish(command);
	}

	// At every sample of the gyro: PX4's outputs, and a simulator in lockstep, wait for this.
	void publish(hrt_abstime now, hrt_abstime sampled)
	{
		actuator_motors_s motors{};
		vehicle_thrust_setpoint_s thrust{}; // for PX4's landing detector
		motors.timestamp = thrust.timestamp = now;
		motors.timestamp_sample = thrust.timestamp_sample = sampled;

		for (float &control : motors.control) { control = NAN; }

		for (int motor = 0; motor < ROTORS; motor++) {
			motors.control[motor] = _landing.landed ? 0.f : _airframe.thrust_for(_signals[_airframe.rotor_of(motor)]);
			thrust.xyz[2] -= motors.control[motor] / ROTORS;
		}

		_thrusts.publish(thrust);
		_motors.publish(motors);
	}

	Airframe _airframe;
	Estimate _estimate;
	Registration _registration;
	Target _target{};
	airschool_memory _memory{};
	float _signals[ROTORS] {};
	const char *_trouble{"starting"};
	bool _active{false}, _handing_back{false};
	hrt_abstime _updated{0}, _began{0}, _next_step{0}, _next_request{0}, _barred_until{0};

	vehicle_status_s _status{};
	vehicle_control_mode_s _control_mode{};
	vehicle_land_detected_s _landing{};
	debug_array_s _array{};
	uORB::Subscription _statuses{ORB_ID(vehicle_status)}, _control_modes{ORB_ID(vehicle_control_mode)};
	uORB::Subscription _landings{ORB_ID(vehicle_land_detected)}, _parameters{ORB_ID(parameter_update)};
	uORB::Subscription _setpoints{ORB_ID(trajectory_setpoint)}, _arrays{ORB_ID(debug_array)};
	uORB::Publication<actuator_motors_s> _motors{ORB_ID(actuator_motors)};
	uORB::Publication<vehicle_thrust_setpoint_s> _thrusts{ORB_ID(vehicle_thrust_setpoint)};
	uORB::Publication<vehicle_command_s> _commands{ORB_ID(vehicle_command)};
	orb_advert_t _log{nullptr};
};

} // namespace airschool
