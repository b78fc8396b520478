/* A small cascade of our own, with the habits of the firmware's PID that matter to a hand-over:
 *
 * - Its outer loops run at every tenth tick. Its torques are written only at every second one.
 * - Its integrals carry the weight and the trim. A stop or a change of mode clears them all.
 * - Initialising it clears only the outer loops.
 * - Without a heading it holds the last one that it had.
 */
#include "stand_in.h"

#include <math.h>
#include <setjmp.h>
#include <string.h>

#define BASE_THRUST 36000.0f

PidObject pidRollRate = {.ki = 80.0f}, pidPitchRate = {.ki = 80.0f}, pidYawRate = {.ki = 20.0f};
uint8_t chosen_controller = ControllerTypeOot, console_lines;

static int running_controller = ControllerTypeOot;
static float climb_integral, wanted_thrust;
static attitude_t wanted_attitude;
static jmp_buf scheduler;

void positionControllerResetAllPID(float x, float y, float z)
{
    (void)x, (void)y, (void)z;
    climb_integral = 0.0f;
}

void positionControllerResetAllfilters(void) {}

void controllerPidInit(void)
{
    climb_integral = 0.0f;
}

void velocityController(float *thrust, attitude_t *attitude, const Axis3f *wanted, const state_t *state)
{
    const float x = wanted->x - state->velocity.x, y = wanted->y - state->velocity.y;
    const float climb = wanted->z - state->velocity.z, yaw = state->attitude.yaw / 57.29578f;

    climb_integral += 0.01f * climb;
    *thrust = fmaxf(BASE_THRUST + 25000.0f * climb + 15000.0f * climb_integral, 20000.0f);
    attitude->pitch = -10.0f * (x * cosf(yaw) + y * sinf(yaw));
    attitude->roll = -10.0f * (y * cosf(yaw) - x * sinf(yaw));
}

static int16_t torque(PidObject *loop, float gain, float degrees_off, float rate)
{
    const float error = 4.0f * remainderf(degrees_off, 360.0f) - rate;
    loop->integ += 0.002f * error;
    return (int16_t)fminf(fmaxf(gain * error + loop->ki * loop->integ, -32767.0f), 32767.0f);
}

static void clear(void)
{
    climb_integral = pidRollRate.integ = pidPitchRate.integ = pidYawRate.integ = 0.0f;
}

void controllerPid(control_t *control, const setpoint_t *setpoint, const sensorData_t *sensors,
                   const state_t *state, stabilizerStep_t step)
{
    static setpoint_t last;
    const Axis3f to = setpoint->position, at = state->position;
    const Axis3f velocity = {0.7f * (to.x - at.x), 0.7f * (to.y - at.y), fminf(2.0f * (to.z - at.z), 1.0f)};

    if (memcmp(&last.mode, &setpoint->mode, sizeof last.mode)) clear();
    last = *setpoint;
    if (step % 10 == 0) velocityController(&wanted_thrust, &wanted_attitude, &velocity, state);
    if (step % 2 == 0) {
        if (setpoint->mode.z == modeDisable) wanted_thrust = setpoint->thrust;
        if (setpoint->mode.x == modeDisable) wanted_attitude.roll = wanted_attitude.pitch = 0.0f;
        if (setpoint->mode.yaw == modeAbs) wanted_attitude.yaw = setpoint->attitude.yaw;
        control->roll = torque(&pidRollRate, 40.0f, wanted_attitude.roll - state->attitude.roll, sensors->gyro.x);
        control->pitch = torque(&pidPitchRate, 40.0f, wanted_attitude.pitch - state->attitude.pitch, -sensors->gyro.y);
        control->yaw = -torque(&pidYawRate, 120.0f, wanted_attitude.yaw - state->attitude.yaw, sensors->gyro.z);
    }
    control->controlMode = controlModeLegacy;
    control->thrust = wanted_thrust;
    if (wanted_thrust == 0.0f) {
        clear();
        control->roll = control->pitch = control->yaw = 0;
        wanted_attitude.yaw = state->attitude.yaw;
    }
}

void powerDistribution(const control_t *control, motors_thrust_uncapped_t *thrusts)
{
    for (int motor = 0; motor < 4; motor++) {
        const int left = motor >= 2 ? 1 : -1, front = motor % 3 == 0 ? 1 : -1;
        const int torques = (left * control->roll + front * control->pitch) / 2 - left * front * control->yaw;
        thrusts->list[motor] = control->controlMode == controlModeForce ? control->normalizedForces[motor] * UINT16_MAX
                                                                       : control->thrust + torques;
    }
}

int controllerGetType(void)
{
    return running_controller;
}

paramVarId_t paramGetVarId(const char *group, const char *name)
{
    return !strcmp(group, "stabilizer") && !strcmp(name, "controller");
}

void paramSetInt(paramVarId_t is_controller, int value)
{
    if (is_controller) chosen_controller = value;
}

void console(const char *format, ...)
{
    (void)format;
    console_lines++;
}

/* The app's task never returns, so it is left at its first wait. */
void vTaskDelay(int ticks)
{
    longjmp(scheduler, ticks);
}

static void run_app_task(void)
{
    if (!setjmp(scheduler)) appMain();
}

/* Ten ticks of the stabiliser, the first of them odd. Gives each motor's share of THRUST_MAX in each. */
void run(const setpoint_t *setpoint, const sensorData_t *sensors, const state_t *state, float shares[10][4])
{
    static control_t control;
    motors_thrust_uncapped_t thrusts;

    run_app_task();
    for (int tick = 0; tick < 10; tick++) {
        if (running_controller != chosen_controller && chosen_controller == ControllerTypeOot) controllerOutOfTreeInit();
        running_controller = chosen_controller;
        if (running_controller == ControllerTypeOot) controllerOutOfTree(&control, setpoint, sensors, state, tick + 1);
        powerDistribution(&control, &thrusts);
        for (int motor = 0; motor < 4; motor++) shares[tick][motor] = (float)thrusts.list[motor] / UINT16_MAX;
    }
}
