/* For `airschool sitl`: the stabiliser's loop round the app, in place of the firmware's tasks. */
#include <stdint.h>

#define M2T(milliseconds) (milliseconds)
#define vTaskDelay(ticks)

#include "controller_airschool.c"

#include "axis3fSubSampler.h"
#include "filter.h"
#include "kalman_core.h"
#include "mm_pose.h"

#define RATE 1000 /* Hz */
#define TICKS_IN_A_PREDICTION 10
#define GYRO_CUTOFF 80 /* Hz, as in the firmware's driver */
#define ACCELEROMETER_CUTOFF 30
#define POSITION_DEVIATION 0.01f /* m and rad: what the firmware assumes of an outside pose */
#define ATTITUDE_DEVIATION 0.0045f

static kalmanCoreData_t kalman;
static kalmanCoreParams_t tuning;
static Axis3fSubSampler_t mean_gyro, mean_acceleration;
static lpf2pData filters[6];
static setpoint_t wanted;
static uint32_t now; /* ms */
static bool is_airborne, was_engaged;

/* Only the app's idle task calls these, and it is not run here. */
ControllerType controllerGetType(void) { return ControllerTypeOot; }
paramVarId_t paramGetVarId(const char *group, const char *name) { return (paramVarId_t){0}; }
void paramSetInt(paramVarId_t variable, int value) {}

void host_boot(void)
{
    for (int axis = 0; axis < 6; axis++) lpf2pInit(&filters[axis], RATE, axis < 3 ? GYRO_CUTOFF : ACCELEROMETER_CUTOFF);
    axis3fSubSamplerInit(&mean_gyro, RADIANS_IN_A_DEGREE);
    axis3fSubSamplerInit(&mean_acceleration, GRAVITY);
    kalmanCoreDefaultParams(&tuning);
    kalmanCoreInit(&kalman, &tuning, now);
    controllerOutOfTreeInit();
}

/* `motion` is a position, a velocity and an acceleration. The parameter is set once, as a user would set it. */
void host_order(const float motion[9], int motors_on, int engaged)
{
    wanted = (setpoint_t){0};
    if (motors_on) {
        wanted.mode.x = wanted.mode.y = wanted.mode.z = wanted.mode.yaw = modeAbs;
        wanted.position.x = motion[0], wanted.position.y = motion[1], wanted.position.z = motion[2];
        wanted.velocity.x = motion[3], wanted.velocity.y = motion[4], wanted.velocity.z = motion[5];
    }
    if (engaged != was_engaged) engage = was_engaged = engaged;
    is_airborne = motors_on;
}

int host_policy_is_flying(void)
{
    return flying;
}

static void estimate_from(const sensorData_t *sensors, const float *pose, state_t *state)
{
    if (now % TICKS_IN_A_PREDICTION == 0) {
        axis3fSubSamplerFinalize(&mean_gyro);
        axis3fSubSamplerFinalize(&mean_acceleration);
        kalmanCorePredict(&kalman, &tuning, &mean_acceleration.subSample, &mean_gyro.subSample, now, is_airborne);
    }
    kalmanCoreAddProcessNoise(&kalman, &tuning, now);
    axis3fSubSamplerAccumulate(&mean_gyro, &sensors->gyro);
    axis3fSubSamplerAccumulate(&mean_acceleration, &sensors->acc);
    if (pose) {
        poseMeasurement_t measured = {.stdDevPos = POSITION_DEVIATION, .stdDevQuat = ATTITUDE_DEVIATION};
        measured.x = pose[0], measured.y = pose[1], measured.z = pose[2];
        measured.quat.w = pose[3], measured.quat.x = pose[4], measured.quat.y = pose[5], measured.quat.z = pose[6];
        kalmanCoreUpdateWithPose(&kalman, &measured);
    }
    kalmanCoreFinalize(&kalman);
    kalmanCoreExternalizeState(&kalman, state, &sensors->acc);
}

/* `inertial` is the gyro and the accelerometer, in SI. `pose` is null between frames of the motion capture. */
void host_tick(const float inertial[6], const float *pose, float newtons[MOTORS], float estimate[13])
{
    static state_t state;
    static control_t control;
    sensorData_t sensors = {0};
    float filtered[6];

    now++;
    for (int axis = 0; axis < 6; axis++) {
        filtered[axis] = lpf2pApply(&filters[axis], inertial[axis] / (axis < 3 ? RADIANS_IN_A_DEGREE : GRAVITY));
    }
    sensors.gyro.x = filtered[0], sensors.gyro.y = filtered[1], sensors.gyro.z = filtered[2];
    sensors.acc.x = filtered[3], sensors.acc.y = filtered[4], sensors.acc.z = filtered[5];
    estimate_from(&sensors, pose, &state);
    controllerOutOfTree(&control, &wanted, &sensors, &state, now);

    motors_thrust_uncapped_t asked;
    motors_thrust_pwm_t capped;
    powerDistribution(&control, &asked);
    powerDistributionCap(&asked, &capped);
    for (int motor = 0; motor < MOTORS; motor++) newtons[motor] = is_airborne * THRUST_MAX * capped.list[motor] / UINT16_MAX;

    const quaternion_t q = state.attitudeQuaternion;
    const float all[13] = {state.position.x, state.position.y, state.position.z, state.velocity.x, state.velocity.y,
                           state.velocity.z, q.w, q.x, q.y, q.z, filtered[0] * RADIANS_IN_A_DEGREE,
                           filtered[1] * RADIANS_IN_A_DEGREE, filtered[2] * RADIANS_IN_A_DEGREE};
    for (int index = 0; index < 13; index++) estimate[index] = all[index];
}
