/* The stock controller only says that it was asked; the test then flies a classical one in its place. */
#include "stand_in.h"

int pid_resets;

void controllerPidInit(void)
{
    pid_resets++;
}

void controllerPid(control_t *control, const setpoint_t *setpoint, const sensorData_t *sensors,
                   const state_t *state, stabilizerStep_t step)
{
    (void)setpoint, (void)sensors, (void)state, (void)step;
    control->controlMode = controlModeLegacy;
}
