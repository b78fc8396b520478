/* Our own stand-in for the parts of PX4 that the module uses. The test gives this file each of PX4's header
 * names. With NEWER it has the interface of 1.18, and otherwise that of 1.16 and 1.17.
 */
#pragma once

#include <atomic>
#include <map>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <string>

typedef uint64_t hrt_abstime;
inline hrt_abstime clock_now = 1;
inline hrt_abstime hrt_absolute_time() { return clock_now; }
inline hrt_abstime hrt_elapsed_time(const hrt_abstime *then) { return clock_now - *then; }

inline char last_said[200];
typedef void *orb_advert_t;
#define PX4_INFO(...) snprintf(last_said, sizeof(last_said), __VA_ARGS__)
#define PX4_ERR PX4_INFO
#define mavlink_log_critical(log, ...) ((void)(log), PX4_INFO(__VA_ARGS__))

inline std::map<std::string, double> parameters;
typedef const double *param_t;
#define PARAM_INVALID nullptr
inline param_t param_find(const char *name) { return parameters.count(name) ? &parameters[name] : nullptr; }
template <typename Type> int param_get(param_t handle, Type *value) { *value = (Type)*handle; return 0; }

#define __EXPORT
#define SCHED_DEFAULT 0
#define SCHED_PRIORITY_ATTITUDE_CONTROL 0
#define PX4_STACK_ADJUSTED(size) (size)
inline int px4_task_spawn_cmd(const char *, int, int, int, int (*)(int, char *[]), char *const *) { return 1; }
namespace px4 { using std::atomic; }

struct vehicle_angular_velocity_s { uint64_t timestamp, timestamp_sample; float xyz[3]; };
struct vehicle_attitude_s { uint64_t timestamp; float q[4], delta_q_reset[4]; uint8_t quat_reset_counter; };
struct vehicle_local_position_s {
	uint64_t timestamp;
	bool xy_valid, z_valid, v_xy_valid, v_z_valid;
	float x, y, z, vx, vy, vz, delta_xy[2], delta_z;
	uint8_t xy_reset_counter, z_reset_counter;
};
struct trajectory_setpoint_s { uint64_t timestamp; float position[3], velocity[3], yaw, yawspeed; };
struct debug_array_s { uint64_t timestamp; char name[10]; float data[58]; };
struct actuator_motors_s { uint64_t timestamp, timestamp_sample; float control[12]; };
struct vehicle_thrust_setpoint_s { uint64_t timestamp, timestamp_sample; float xyz[3]; };
struct vehicle_land_detected_s { bool landed; };
struct parameter_update_s { uint64_t timestamp; };
struct vehicle_status_s {
	static constexpr uint8_t ARMING_STATE_ARMED = 2;
	uint8_t arming_state, nav_state, system_id, component_id;
};
struct vehicle_control_mode_s { uint64_t timestamp; bool flag_control_allocation_enabled; uint8_t source_id; };
struct vehicle_command_s {
	static constexpr uint16_t VEHICLE_CMD_DO_SET_MODE = 176;
	uint64_t timestamp;
	uint32_t command;
	float param1, param2, param3;
	uint8_t target_system, source_system, target_component;
	uint16_t source_component;
};
struct arming_check_request_s { uint8_t request_id; };
struct arming_check_reply_s {
	uint64_t timestamp;
	uint8_t request_id, registration_id;
	bool can_arm_and_run, mode_req_angular_velocity, mode_req_attitude, mode_req_local_alt, mode_req_local_position;
};
struct register_ext_component_request_s {
	uint64_t timestamp, request_id;
	char name[25];
	uint16_t px4_ros2_api_version;
	bool register_arming_check, register_mode;
	static constexpr uint16_t LATEST_PX4_ROS2_API_VERSION = 1;
#ifdef NEWER
	bool request_offboard_setpoints;
#endif
};
struct register_ext_component_reply_s { uint64_t request_id; bool success; int8_t arming_check_id, mode_id; };
struct unregister_ext_component_s { uint64_t timestamp; char name[25]; int8_t arming_check_id, mode_id, mode_executor_id; };
#ifdef NEWER
struct setpoint_config_s {
	static constexpr uint16_t TYPE_DIRECT_ACTUATORS = 1;
	uint64_t timestamp;
	uint16_t type;
	uint8_t source_id;
	bool should_apply;
};
#endif

#define ORB_ID(name) #name

namespace uORB
{

struct Topic { char bytes[400]; unsigned published; };
inline std::map<std::string, Topic> topics;

struct Subscription {
	const char *name;
	unsigned seen = 0;

	template <typename Message> bool update(Message *message)
	{
		const Topic &topic = topics[name];
		if (topic.published == seen) { return false; }
		memcpy(message, topic.bytes, sizeof(Message));
		seen = topic.published;
		return true;
	}
};

template <typename Message> struct SubscriptionBlocking {
	const char *name;
	bool updateBlocking(Message &, uint32_t) { return false; }
};

template <typename Message> struct Publication {
	const char *name;

	void publish(const Message &message)
	{
		memcpy(topics[name].bytes, &message, sizeof(Message));
		topics[name].published++;
	}
};

} // namespace uORB
