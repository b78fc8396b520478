/* Our own stand-in for the parts of the Crazyflie's firmware that the app uses. The test gives this
 * file each of the firmware's header names, and the configuration as options to the compiler.
 */
#ifndef STAND_IN_H
#define STAND_IN_H

#include <stdbool.h>
#include <stdint.h>

#define THRUST_MAX 0.12f

typedef struct { float x, y, z; } Axis3f;
typedef struct { float x, y, z, w; } quaternion_t; /* w comes last, as in the firmware */
typedef struct { float roll, pitch, yaw; } attitude_t; /* degrees, and pitch is positive nose up */
typedef struct { Axis3f gyro, acc; } sensorData_t; /* degrees a second, and g */
typedef struct { Axis3f position, velocity; quaternion_t attitudeQuaternion; attitude_t attitude; } state_t;
typedef struct { int32_t list[4]; } motors_thrust_uncapped_t;
typedef struct { float ki, integ; } PidObject;
typedef uint32_t stabilizerStep_t;
typedef int paramVarId_t;
enum { modeDisable, modeAbs, modeVelocity };
enum { controlModeLegacy, controlModeForceTorque, controlModeForce };
enum { ControllerTypeOot = 6 };

typedef struct {
    Axis3f position, velocity;
    attitude_t attitude;
    quaternion_t attitudeQuaternion;
    float thrust;
    struct { int x, y, z, yaw, quat; } mode;
} setpoint_t;

/* The PID's numbers lie on top of the forces, as in the firmware. */
typedef struct {
    union {
        struct { int16_t roll, pitch, yaw; float thrust; };
        float normalizedForces[4];
    };
    int controlMode;
} control_t;

void controllerPidInit(void);
void controllerPid(control_t *, const setpoint_t *, const sensorData_t *, const state_t *, stabilizerStep_t);
void velocityController(float *thrust, attitude_t *, const Axis3f *wanted, const state_t *);
void positionControllerResetAllPID(float x, float y, float z);
void positionControllerResetAllfilters(void);
void powerDistribution(const control_t *, motors_thrust_uncapped_t *);
int controllerGetType(void);
paramVarId_t paramGetVarId(const char *group, const char *name);
void paramSetInt(paramVarId_t, int value);
void (vTaskDelay)(int ticks);
void console(const char *format, ...);

void appMain(void);
void controllerOutOfTreeInit(void);
void controllerOutOfTree(control_t *, const setpoint_t *, const sensorData_t *, const state_t *, stabilizerStep_t);

#define M2T(milliseconds) (milliseconds)
#define DEBUG_PRINT console
#define PARAM_GROUP_START(group)
#define PARAM_GROUP_STOP(group)
#define PARAM_ADD(type, name, address) uint8_t *const param_##name = address;
#define LOG_GROUP_START(group)
#define LOG_GROUP_STOP(group)
#define LOG_ADD(type, name, address) uint8_t *const log_##name = address;

#endif
