/* Being an external flight mode of PX4, in either form of that interface. */
#pragma once

#include <string.h>

#include <drivers/drv_hrt.h>
#include <px4_platform_common/log.h>
#include <uORB/Publication.hpp>
#include <uORB/Subscription.hpp>
#include <uORB/topics/arming_check_reply.h>
#include <uORB/topics/arming_check_request.h>
#include <uORB/topics/register_ext_component_reply.h>
#include <uORB/topics/register_ext_component_request.h>
#include <uORB/topics/unregister_ext_component.h>
#include <uORB/topics/vehicle_control_mode.h>

#if __has_include(<uORB/topics/setpoint_config.h>)
#include <uORB/topics/setpoint_config.h>
#define AIRSCHOOL_HAS_SETPOINT_CONFIG
#endif

namespace airschool
{

class Registration
{
public:
	// The mode's `nav_state`, or -1 until PX4 has given it one.
	int mode() const { return _mode; }

	// Registers, and then answers PX4's arming checks.
	void update(bool can_run)
	{
		if (_mode < 0) { return join(); }

		arming_check_request_s request{};

		if (!_check_requests.update(&request)) { return; }

		_check = {};
		_check.timestamp = hrt_absolute_time();
		_check.request_id = request.request_id;
		_check.registration_id = _check_id;
		_check.can_arm_and_run = can_run;
		_check.mode_req_angular_velocity = _check.mode_req_attitude = true;
		_check.mode_req_local_alt = _check.mode_req_local_position = true;
		_check_replies.publish(_check);
	}

	// Switches PX4's own controllers and its allocator off, for as long as this mode is active.
	void take_motors()
	{
#ifdef AIRSCHOOL_HAS_SETPOINT_CONFIG
		setpoint_config_s config{};
		config.type = setpoint_config_s::TYPE_DIRECT_ACTUATORS;
		config.should_apply = true;
#else
		vehicle_control_mode_s config{};
#endif
		config.timestamp = hrt_absolute_time();
		config.source_id = _mode;
		_configs.publish(config);
	}

	void leave()
	{
		unregister_ext_component_s request{};
		request.timestamp = hrt_absolute_time();
		strncpy(request.name, "airschool", sizeof(request.name) - 1);
		request.arming_check_id = _check_id;
		request.mode_id = _mode;
		request.mode_executor_id = -1;
		_leavings.publish(request);
	}

private:
	static constexpr uint64_t REQUEST_ID = 0xa125c4001;
	static constexpr hrt_abstime RETRY = 2000000; // us

	// Before 1.18, PX4 has no such field, and keeps MAVLink's position targets for its own offboard mode.
	template <typename Request>
	static auto ask_for_targets(Request &request, int) -> decltype(request.request_offboard_setpoints)
	{
		return request.request_offboard_setpoints = true;
	}

	template <typename Request>
	static bool ask_for_targets(Request &, long) { return false; }

	void join()
	{
		register_ext_component_reply_s reply{};

		if (_replies.update(&reply) && reply.request_id == REQUEST_ID && reply.success) {
			_mode = reply.mode_id;
			_check_id = reply.arming_check_id;
#ifndef AIRSCHOOL_HAS_SETPOINT_CONFIG
			take_motors(); // This form keeps the configuration, and applies it as the mode begins.
#endif
			PX4_INFO("mode_id: %d, MAVLink setpoints by %s", _mode,
				 _gets_targets ? "SET_POSITION_TARGET_LOCAL_NED" : "DEBUG_FLOAT_ARRAY");

		} else if (hrt_absolute_time() >= _next_try) {
			register_ext_component_request_s request{};
			request.timestamp = hrt_absolute_time();
			request.request_id = REQUEST_ID;
			strncpy(request.name, "airschool", sizeof(request.name) - 1);
			request.px4_ros2_api_version = register_ext_component_request_s::LATEST_PX4_ROS2_API_VERSION;
			request.register_mode = request.register_arming_check = true;
			_gets_targets = ask_for_targets(request, 0);
			_requests.publish(request);
			_next_try = request.timestamp + RETRY;
		}
	}

	uORB::Publication<register_ext_component_request_s> _requests{ORB_ID(register_ext_component_request)};
	uORB::Subscription _replies{ORB_ID(register_ext_component_reply)};
	uORB::Subscription _check_requests{ORB_ID(arming_check_request)};
	uORB::Publication<arming_check_reply_s> _check_replies{ORB_ID(arming_check_reply)};
	uORB::Publication<unregister_ext_component_s> _leavings{ORB_ID(unregister_ext_component)};
#ifdef AIRSCHOOL_HAS_SETPOINT_CONFIG
	uORB::Publication<setpoint_config_s> _configs{ORB_ID(setpoint_config)};
#else
	uORB::Publication<vehicle_control_mode_s> _configs{ORB_ID(config_control_setpoints)};
#endif
	arming_check_reply_s _check{}; // too large for the stack
	hrt_abstime _next_try{0};
	int _mode{-1}, _check_id{-1};
	bool _gets_targets{false};
};

} // namespace airschool
