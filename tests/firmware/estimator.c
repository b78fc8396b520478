#include "estimator.h"

#include <math.h>

void lpf2pInit(lpf2pData *filter, float rate, float cutoff) {}
float lpf2pApply(lpf2pData *filter, float sample) { return filter->kept += 0.3f * (sample - filter->kept); }
void axis3fSubSamplerInit(Axis3fSubSampler_t *sampler, float scale) { sampler->scale = scale; }
void axis3fSubSamplerFinalize(Axis3fSubSampler_t *sampler) {}
void kalmanCoreDefaultParams(kalmanCoreParams_t *tuning) {}
void kalmanCoreInit(kalmanCoreData_t *kept, const kalmanCoreParams_t *tuning, uint32_t now) { kept->q.w = 1.0f; }
void kalmanCoreAddProcessNoise(kalmanCoreData_t *kept, const kalmanCoreParams_t *tuning, uint32_t now) {}
bool kalmanCoreFinalize(kalmanCoreData_t *kept) { return true; }

void axis3fSubSamplerAccumulate(Axis3fSubSampler_t *sampler, const Axis3f *sample)
{
    sampler->subSample = (Axis3f){sample->x * sampler->scale, sample->y * sampler->scale, sample->z * sampler->scale};
}

/* For small tilts, facing along x. */
void kalmanCorePredict(kalmanCoreData_t *kept, const kalmanCoreParams_t *tuning, Axis3f *acc, Axis3f *gyro, uint32_t now, bool flying)
{
    const float world[3] = {acc->x + 2.0f * kept->q.y * acc->z, acc->y - 2.0f * kept->q.x * acc->z, acc->z - 9.81f};
    float *position = &kept->position.x, *velocity = &kept->velocity.x;
    for (int axis = 0; axis < 3; axis++) velocity[axis] += 0.01f * world[axis], position[axis] += 0.01f * velocity[axis];
}

void kalmanCoreUpdateWithPose(kalmanCoreData_t *kept, poseMeasurement_t *pose)
{
    float *position = &kept->position.x, *velocity = &kept->velocity.x, measured[3] = {pose->x, pose->y, pose->z};
    for (int axis = 0; axis < 3; axis++) {
        const float surprise = measured[axis] - position[axis];
        position[axis] += 0.2f * surprise, velocity[axis] += surprise;
    }
    kept->q = pose->quat;
}

void kalmanCoreExternalizeState(const kalmanCoreData_t *kept, state_t *state, const Axis3f *acc)
{
    const float degrees = 2.0f * 57.29578f;
    state->position = kept->position, state->velocity = kept->velocity, state->attitudeQuaternion = kept->q;
    state->attitude = (attitude_t){degrees * kept->q.x, -degrees * kept->q.y, degrees * kept->q.z};
}

bool powerDistributionCap(const motors_thrust_uncapped_t *asked, motors_thrust_pwm_t *capped)
{
    for (int motor = 0; motor < 4; motor++) capped->list[motor] = fminf(fmaxf(asked->list[motor], 0.0f), UINT16_MAX);
    return false;
}
