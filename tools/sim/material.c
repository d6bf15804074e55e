#include "tools/sim/material.h"

static const double straggling = 0.1;         /* relative spread of the loss in one crossing */
static const double stopping_momentum = 0.01; /* GeV */

/* Highland's width of the angle in one plane. */
static double scattering_width(double momentum, double mass, double x_over_x0)
{
    const double beta2 = momentum * momentum / (momentum * momentum + mass * mass);
    return 0.0136 / momentum * sqrt(x_over_x0 / beta2) * (1 + 0.038 * log(x_over_x0 / beta2));
}

static void scatter(sim_particle *particle, double x_over_x0, sim_random *random)
{
    const double width = scattering_width(particle->momentum, sim_species_mass(particle->species), x_over_x0);
    const dvec forward = particle->direction;
    const dvec not_parallel = fabs(forward.z) < 0.9 ? (dvec){0, 0, 1} : (dvec){1, 0, 0};
    const dvec side = dvec_unit(dvec_cross(not_parallel, forward));
    const dvec up = dvec_cross(forward, side);
    const dvec turned = dvec_step(forward, width * sim_gaussian(random), side);
    particle->direction = dvec_unit(dvec_step(turned, width * sim_gaussian(random), up));
}

/* Sternheimer's parameters for silicon. */
static double density_effect(double beta_gamma)
{
    const double x = log10(beta_gamma), x0 = 0.2015, x1 = 2.8716;
    if (x < x0)
        return 0.14 * pow(10, 2 * (x - x0));
    return 2 * M_LN10 * x - 4.4355 + 0.14921 * pow(fmax(x1 - x, 0), 3.2546);
}

/* Bethe's mean loss in silicon, GeV cm2/g. */
static double stopping_power(double momentum, double mass)
{
    const double k = 0.307075e-3, z_over_a = 0.4985, excitation = 173e-9;
    const double electron_mass = sim_species_mass(SIM_ELECTRON), ratio = electron_mass / mass;
    const double beta_gamma = momentum / mass, gamma = sqrt(1 + beta_gamma * beta_gamma);
    const double beta2 = beta_gamma * beta_gamma / (gamma * gamma);
    const double transfer = 2 * electron_mass * beta_gamma * beta_gamma;
    const double max_transfer = transfer / (1 + 2 * gamma * ratio + ratio * ratio);
    const double logarithm = log(transfer * max_transfer / (excitation * excitation));
    return k * z_over_a / beta2 * fmax(logarithm / 2 - beta2 - density_effect(beta_gamma) / 2, 0);
}

static void ionise(sim_particle *particle, double areal_density, sim_random *random)
{
    const double mass = sim_species_mass(particle->species);
    const double mean_loss = stopping_power(particle->momentum, mass) * areal_density;
    const double loss = mean_loss * (1 + straggling * sim_gaussian(random));
    const double energy = sqrt(particle->momentum * particle->momentum + mass * mass) - loss;
    particle->momentum = energy > mass ? sqrt(energy * energy - mass * mass) : 0;
}

/* Bethe and Heitler: minus the logarithm of the fraction that is kept has a gamma distribution. */
static void radiate(sim_particle *particle, double x_over_x0, sim_random *random)
{
    const double opaque = 100; /* radiation lengths: nothing is left, and more would only take time */
    particle->momentum *= exp(-sim_gamma(random, fmin(x_over_x0, opaque) / M_LN2));
}

void sim_cross_material(sim_particle *particle, trk_material_bin sheet, double cos_incidence, sim_random *random)
{
    if (particle->momentum == 0)
        return;
    const double path_factor = sim_path_factor(cos_incidence);
    if (sheet.x_over_x0 > 0)
        scatter(particle, sheet.x_over_x0 * path_factor, random);
    if (sheet.areal_density > 0)
        ionise(particle, sheet.areal_density * path_factor, random);
    if (particle->species == SIM_ELECTRON)
        radiate(particle, sheet.x_over_x0 * path_factor, random);
    if (particle->momentum < stopping_momentum)
        particle->momentum = 0;
}
