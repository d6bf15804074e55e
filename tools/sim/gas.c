#include "tools/sim/gas.h"

#include <math.h>

/* ALEPH's form of the curve, with the parameters of ALICE's gas. It rises by 60% to its plateau. */
double sim_gas_ionisation(double beta_gamma)
{
    const double speed_term = pow(beta_gamma / hypot(1, beta_gamma), 1.8631);
    return 0.076176 / speed_term * fmax(10.632 - speed_term - log(1.3279e-5 + pow(beta_gamma, -1.9479)), 0);
}

/* Landau's variable less its mode, by the method of Chambers, Mallows and Stuck. Its peak is 4.02 wide at half
 * height. */
static double draw_landau(sim_random *random)
{
    const double mode = -0.2228;
    const double angle = sim_uniform(random, 0, M_PI), wait = sim_exponential(random);
    return log(angle / (wait * sin(angle))) - angle / tan(angle) - mode;
}

/* All in units of the most probable charge, for about a centimetre of neon. */
double sim_gas_straggling(sim_random *random)
{
    const double width = 0.3;
    const double largest = 15; /* an electron with more energy leaves the row */
    const double mean = 2.06;
    for (;;) {
        const double charge = 1 + width * draw_landau(random);
        if (charge > 0 && charge < largest)
            return charge / mean;
    }
}

/* Only a gain says what a count is. */
float sim_gas_digitise(const trk_module *module, float charge)
{
    const float full_scale = 1023;
    if (module->charge_spread == 0)
        return 1;
    const float reading = module->gain > 0 ? fminf(roundf(charge), full_scale) : charge;
    return reading >= module->threshold ? reading : 0;
}
