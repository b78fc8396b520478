/* Matching the policy's rotors to those of PX4's airframe, whatever their order. */
#pragma once

#include <math.h>
#include <stdio.h>

#include <parameters/param.h>

#include "trained_for.h"

namespace airschool
{

class Airframe
{
public:
	// Reads PX4's parameters again.
	void update() { _mismatch = compare(); }

	// Why the policy cannot fly this airframe, or null if it can.
	const char *mismatch() const { return _mismatch; }

	// The policy's rotor that is PX4's motor of this index.
	int rotor_of(int motor) const { return _rotors[motor]; }

	// What to publish so that PX4's thrust model puts out this signal.
	float thrust_for(float signal) const { return signal * (_model * signal + 1.f - _model); }

private:
	static constexpr float PLACE_ERROR = 0.25f; // of the arm
	static constexpr float SIZE_ERROR = 0.25f, HOVER_ERROR = 0.25f, TILT_ERROR = 0.1f;

	template <typename Type>
	static Type read(const char *name, Type missing)
	{
		const param_t handle = param_find(name);
		Type value = missing;
		return handle != PARAM_INVALID && param_get(handle, &value) == 0 ? value : missing;
	}

	static float of_motor(int motor, const char *ending)
	{
		char name[24];
		snprintf(name, sizeof(name), "CA_ROTOR%d_%s", motor, ending);
		return read(name, 0.f);
	}

	static float arm_of(const Rotor *rotors)
	{
		float sum = 0.f;

		for (int index = 0; index < ROTORS; index++) {
			sum += rotors[index].forward * rotors[index].forward + rotors[index].right * rotors[index].right;
		}

		return sqrtf(sum / ROTORS);
	}

	const char *compare()
	{
		_model = read("THR_MDL_FAC", 0.f);

		if (read<int32_t>("CA_AIRFRAME", -1) != 0) { return "CA_AIRFRAME is no multirotor"; }

		if (read<int32_t>("CA_ROTOR_COUNT", 0) != ROTORS) { return "CA_ROTOR_COUNT differs"; }

		if (read<int32_t>("CA_R_REV", 0) != 0) { return "CA_R_REV has reversible motors"; }

		Rotor motors[ROTORS];

		for (int motor = 0; motor < ROTORS; motor++) {
			motors[motor] = {of_motor(motor, "PX"), of_motor(motor, "PY"), of_motor(motor, "KM") > 0.f};

			if (hypotf(of_motor(motor, "AX"), of_motor(motor, "AY")) >= -TILT_ERROR * of_motor(motor, "AZ")) {
				return "a rotor does not point up";
			}
		}

		const float arm = arm_of(motors), trained_arm = arm_of(TRAINED_ROTORS);
		bool taken[ROTORS] {};

		for (int motor = 0; motor < ROTORS; motor++) {
			int found = -1;
			float nearest = PLACE_ERROR;

			for (int rotor = 0; rotor < ROTORS; rotor++) {
				const Rotor &theirs = motors[motor], &ours = TRAINED_ROTORS[rotor];
				const float gap = hypotf(theirs.forward / arm - ours.forward / trained_arm,
							 theirs.right / arm - ours.right / trained_arm);

				if (!taken[rotor] && theirs.anticlockwise == ours.anticlockwise && gap < nearest) {
					found = rotor;
					nearest = gap;
				}
			}

			if (found < 0) { return "a rotor's place or spin differs"; }

			taken[found] = true;
			_rotors[motor] = found;
		}

		if (ANY_SIZE) { return nullptr; }

		if (fabsf(arm / trained_arm - 1.f) > SIZE_ERROR) { return "CA_ROTORn_PX and PY give another size"; }

		if (fabsf(read("MPC_THR_HOVER", 0.f) - thrust_for(HOVER_SIGNAL)) > HOVER_ERROR) { return "MPC_THR_HOVER differs"; }

		return nullptr;
	}

	const char *_mismatch{"its parameters are not read yet"};
	int _rotors[ROTORS] {};
	float _model{0.f};
};

} // namespace airschool
