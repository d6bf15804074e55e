#include "tools/sim/options.h"

sim_options sim_options_default(void)
{
    return (sim_options){.seed = 1, .eta_min = -4, .eta_max = 4};
}
