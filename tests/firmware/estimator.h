/* A stand-in for the rest of the firmware that `airschool sitl` uses. Its filter is a complementary one. */
#ifndef ESTIMATOR_H
#define ESTIMATOR_H

#include "stand_in.h"

typedef struct { Axis3f subSample; float scale; } Axis3fSubSampler_t;
typedef struct { float kept; } lpf2pData;
typedef struct { int unused; } kalmanCoreParams_t;
typedef struct { Axis3f position, velocity; quaternion_t q; } kalmanCoreData_t;
typedef struct { float x, y, z; quaternion_t quat; float stdDevPos, stdDevQuat; } poseMeasurement_t;
typedef struct { uint16_t list[4]; } motors_thrust_pwm_t;
typedef int ControllerType;

void lpf2pInit(lpf2pData *, float rate, float cutoff);
float lpf2pApply(lpf2pData *, float sample);
void axis3fSubSamplerInit(Axis3fSubSampler_t *, float scale);
void axis3fSubSamplerAccumulate(Axis3fSubSampler_t *, const Axis3f *);
void axis3fSubSamplerFinalize(Axis3fSubSampler_t *);
void kalmanCoreDefaultParams(kalmanCoreParams_t *);
void kalmanCoreInit(kalmanCoreData_t *, const kalmanCoreParams_t *, uint32_t now);
void kalmanCorePredict(kalmanCoreData_t *, const kalmanCoreParams_t *, Axis3f *acc, Axis3f *gyro, uint32_t now, bool flying);
void kalmanCoreAddProcessNoise(kalmanCoreData_t *, const kalmanCoreParams_t *, uint32_t now);
void kalmanCoreUpdateWithPose(kalmanCoreData_t *, poseMeasurement_t *);
bool kalmanCoreFinalize(kalmanCoreData_t *);
void kalmanCoreExternalizeState(const kalmanCoreData_t *, state_t *, const Axis3f *acc);
bool powerDistributionCap(const motors_thrust_uncapped_t *, motors_thrust_pwm_t *);

#endif
