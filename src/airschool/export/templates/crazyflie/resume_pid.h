/* Giving a flying vehicle back to the firmware's PID. */
#ifndef AIRSCHOOL_RESUME_PID_H
#define AIRSCHOOL_RESUME_PID_H

#include <stdint.h>

#include "controller_pid.h"
#include "pid.h"
#include "position_controller.h"

#define EVERY_LOOP 0 /* the tick at which the PID runs all of its loops */

extern PidObject pidRollRate, pidPitchRate, pidYawRate;

/* The PID's thrust for one step in which it climbs too slowly by `shortfall`, which joins its integral. */
static float thrust_for(float shortfall)
{
    static const state_t at_rest;
    const Axis3f wanted = {.z = shortfall};
    attitude_t unused;
    float thrust;

    velocityController(&thrust, &unused, &wanted, &at_rest);
    return thrust;
}

/* This integral is private and its gain is a parameter, so a trial step finds what a step is worth. */
static void preset_thrust(float thrust)
{
    const float trial = 10.0f, before = thrust_for(0.0f);
    thrust_for(trial);
    const float after = thrust_for(0.0f);
    if (after > before) thrust_for(trial * (thrust - after) / (after - before));
}

static void preset_torque(PidObject *loop, float torque)
{
    loop->integ = loop->ki > 0.0f ? torque / loop->ki : 0.0f;
}

/* Clears all that the PID remembers, and fills its integrals so that it hovers on these shares of full force. */
static void resume_pid(const float forces[4], const setpoint_t *setpoint, const sensorData_t *sensors,
                       const state_t *state)
{
    static const setpoint_t stop;
    const float m1 = forces[0] * UINT16_MAX, m2 = forces[1] * UINT16_MAX;
    const float m3 = forces[2] * UINT16_MAX, m4 = forces[3] * UINT16_MAX;
    control_t unused;

    /* A stop resets every loop and the heading that it holds, which controllerPidInit does not. */
    controllerPid(&unused, &stop, sensors, state, EVERY_LOOP);
    /* From 2026.08 a change of mode resets them too, so that must come before they are filled. */
    controllerPid(&unused, setpoint, sensors, state, EVERY_LOOP);
    positionControllerResetAllPID(state->position.x, state->position.y, state->position.z);
    positionControllerResetAllfilters();

    /* The inverse of the firmware's mixer. */
    preset_thrust((m1 + m2 + m3 + m4) / 4.0f);
    preset_torque(&pidRollRate, (-m1 - m2 + m3 + m4) / 2.0f);
    preset_torque(&pidPitchRate, (m1 - m2 - m3 + m4) / 2.0f);
    preset_torque(&pidYawRate, (-m1 + m2 - m3 + m4) / 4.0f);
}

#endif
