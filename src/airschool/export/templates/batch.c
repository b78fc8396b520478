/* Steps many vehicles in one call, for flying an export in the simulator. */
#include "policy.h"

void airschool_act_on_all(int count, airschool_memory *memory, const airschool_input *input, float *command)
{
    for (int i = 0; i < count; i++) airschool_act(&memory[i], &input[i], &command[i * AIRSCHOOL_COMMANDS]);
}
