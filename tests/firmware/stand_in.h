/* Our own stand-in for the parts of the Crazyflie's firmware that the app uses. The test gives this
 * file each of the firmware's header names.
 */
#ifndef STAND_IN_H
#define STAND_IN_H

#include <stdbool.h>
#include <stdint.h>

#define CONFIG_ENABLE_THRUST_BAT_COMPENSATED 1
#define THRUST_MAX 0.12f

typedef struct { float x, y, z; } Axis3f;
typedef struct { float x, y, z, w; } quaternion_t; /* w comes last, as in the firmware */
typedef struct { float roll, pitch, yaw; } angles_t;
typedef struct { Axis3f gyro; } sensorData_t; /* degrees a second */
typedef struct { Axis3f position, velocity; quaternion_t attitudeQuaternion; } state_t;
typedef uint32_t stabilizerStep_t;
enum { modeDisable, modeAbs, modeVelocity };
enum { controlModeLegacy, controlModeForceTorque, controlModeForce };

typedef struct {
    Axis3f position, velocity;
    angles_t attitude;
    quaternion_t attitudeQuaternion;
    float thrust;
    struct { int x, y, z, yaw, quat; } mode;
} setpoint_t;

typedef struct { float normalizedForces[4]; int controlMode; } control_t;

void controllerPidInit(void);
void controllerPid(control_t *, const setpoint_t *, const sensorData_t *, const state_t *, stabilizerStep_t);

#define PARAM_GROUP_START(group)
#define PARAM_GROUP_STOP(group)
#define PARAM_ADD(type, name, address) uint8_t *const param_##name = address;
#define LOG_GROUP_START(group)
#define LOG_GROUP_STOP(group)
#define LOG_ADD(type, name, address) uint8_t *const log_##name = address;

#endif
