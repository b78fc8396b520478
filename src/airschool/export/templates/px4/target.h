/* Where the vehicle should be, in PX4's north, east and down. */
#pragma once

#include <math.h>

#include <uORB/topics/trajectory_setpoint.h>

namespace airschool
{

static constexpr float LARGEST = 1e6f;

// A NaN fails this too.
inline bool is_usable(float value) { return fabsf(value) < LARGEST; }

struct Target {
	static constexpr float TIMEOUT = 0.5f; // s without a setpoint
	static constexpr float LEASH = 0.5f; // m that it may run ahead on an axis that is flown by velocity

	float position[3], velocity[3], yaw, yaw_rate;
	bool by_velocity[3], following;
	float age; // s

	void hold(const float here[3], float heading)
	{
		*this = Target{};
		yaw = heading;

		for (int axis = 0; axis < 3; axis++) { position[axis] = here[axis]; }
	}

	// PX4 leaves out a part of a setpoint by making it NaN. Returns false if what is left cannot be flown.
	bool follow(const trajectory_setpoint_s &setpoint)
	{
		for (int axis = 0; axis < 3; axis++) {
			const float place = setpoint.position[axis], speed = setpoint.velocity[axis];

			if (!is_usable(isnan(place) ? speed : place) || !(isnan(speed) || is_usable(speed))) { return false; }
		}

		for (int axis = 0; axis < 3; axis++) {
			by_velocity[axis] = isnan(setpoint.position[axis]);
			position[axis] = by_velocity[axis] ? position[axis] : setpoint.position[axis];
			velocity[axis] = isnan(setpoint.velocity[axis]) ? 0.f : setpoint.velocity[axis];
		}

		yaw = is_usable(setpoint.yaw) ? setpoint.yaw : yaw;
		yaw_rate = is_usable(setpoint.yawspeed) ? setpoint.yawspeed : 0.f;
		following = true;
		age = 0.f;
		return true;
	}

	void advance(float seconds, const float here[3], float heading)
	{
		age += seconds;

		if (following && age > TIMEOUT) { hold(here, heading); }

		yaw = remainderf(yaw + yaw_rate * seconds, 6.2831853f);

		for (int axis = 0; axis < 3; axis++) {
			position[axis] += velocity[axis] * seconds;

			if (by_velocity[axis]) { position[axis] = fminf(fmaxf(position[axis], here[axis] - LEASH), here[axis] + LEASH); }
		}
	}
};

} // namespace airschool
