/* PX4's estimate of the state. Each part keeps its last usable value. */
#pragma once

#include <math.h>
#include <string.h>

#include <drivers/drv_hrt.h>
#include <uORB/Subscription.hpp>
#include <uORB/topics/vehicle_angular_velocity.h>
#include <uORB/topics/vehicle_attitude.h>
#include <uORB/topics/vehicle_local_position.h>

#include "target.h"

namespace airschool
{

class Estimate
{
public:
	float position[3] {}, velocity[3] {}, q[4] {1.f, 0.f, 0.f, 0.f}, rates[3] {};

	// `gyro` is null if no sample came. The target moves with any reset, so that the vehicle does not.
	void update(const vehicle_angular_velocity_s *gyro, Target &target)
	{
		if (gyro && (_rates_usable = all_usable(gyro->xyz, 3))) {
			memcpy(rates, gyro->xyz, sizeof(rates));
			_rates_time = gyro->timestamp;
		}

		if (_attitudes.update(&_attitude)) {
			const float *given = _attitude.q, *turn = _attitude.delta_q_reset;
			_attitude_usable = fabsf(hypotf(hypotf(given[0], given[1]), hypotf(given[2], given[3])) - 1.f) < 0.1f;

			if (_attitude_usable) { memcpy(q, given, sizeof(q)); }

			if (was_reset(_turns, _attitude.quat_reset_counter) && all_usable(turn, 4)) { target.yaw += heading_of(turn); }
		}

		if (_places.update(&_place)) {
			const float state[] {_place.x, _place.y, _place.z, _place.vx, _place.vy, _place.vz};
			_place_usable = all_usable(state, 6) && _place.xy_valid && _place.z_valid && _place.v_xy_valid && _place.v_z_valid;

			if (_place_usable) {
				memcpy(position, state, sizeof(position));
				memcpy(velocity, state + 3, sizeof(velocity));
			}

			if (was_reset(_shifts, _place.xy_reset_counter) && all_usable(_place.delta_xy, 2)) {
				target.position[0] += _place.delta_xy[0];
				target.position[1] += _place.delta_xy[1];
			}

			if (was_reset(_lifts, _place.z_reset_counter) && is_usable(_place.delta_z)) { target.position[2] += _place.delta_z; }
		}
	}

	// Why the policy cannot fly on it, or null if it can.
	const char *trouble() const
	{
		if (!_rates_usable || hrt_elapsed_time(&_rates_time) > RATES_TIMEOUT) { return "no usable gyro"; }

		if (!_attitude_usable || hrt_elapsed_time(&_attitude.timestamp) > ATTITUDE_TIMEOUT) { return "no usable attitude"; }

		if (!_place_usable || hrt_elapsed_time(&_place.timestamp) > POSITION_TIMEOUT) { return "no usable position"; }

		return 1.f - 2.f * (q[1] * q[1] + q[2] * q[2]) < UPRIGHT ? "tilted past 80 degrees" : nullptr;
	}

	float heading() const { return heading_of(q); }

private:
	static constexpr hrt_abstime RATES_TIMEOUT = 30000, ATTITUDE_TIMEOUT = 50000, POSITION_TIMEOUT = 100000; // us
	static constexpr float UPRIGHT = 0.1736f; // the cosine of 80 degrees

	static float heading_of(const float turn[4])
	{
		return atan2f(2.f * (turn[0] * turn[3] + turn[1] * turn[2]), 1.f - 2.f * (turn[2] * turn[2] + turn[3] * turn[3]));
	}

	static bool all_usable(const float *values, int count)
	{
		return count == 0 || (is_usable(values[0]) && all_usable(values + 1, count - 1));
	}

	static bool was_reset(uint8_t &seen, uint8_t counter)
	{
		const bool changed = counter != seen;
		seen = counter;
		return changed;
	}

	uORB::Subscription _attitudes{ORB_ID(vehicle_attitude)}, _places{ORB_ID(vehicle_local_position)};
	vehicle_attitude_s _attitude{};
	vehicle_local_position_s _place{};
	hrt_abstime _rates_time{0};
	uint8_t _turns{0}, _shifts{0}, _lifts{0};
	bool _rates_usable{false}, _attitude_usable{false}, _place_usable{false};
};

} // namespace airschool
