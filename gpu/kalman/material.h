/* gpu/kalman/material.h: the material that a step crosses. A track never stops at it: each sheet is found on the
 * step's chord in r-z, and acts at the step's end through the path that remains, its lever. */
#pragma once

#include "gpu/geometry/navigation.h"

#define PION_MASS 0.13957f
#define KAON_MASS 0.493677f
#define PROTON_MASS 0.938272f

/* Highland's formula: theta = 13.6 MeV / (beta p) sqrt(x/X0) (1 + 0.038 ln(x/X0 / beta^2)). */
#define HIGHLAND_GEV 0.0136f
#define HIGHLAND_LOG 0.038f

/* Sums over the sheets, times the lever to the power 0, 1 and 2. */
typedef struct {
    float scattering[3]; /* radiation lengths, with Highland's logarithmic term */
    float mass[3];       /* g/cm2 */
} crossed_material;

TRK_INLINE float inverse_beta2_of(float inverse_momentum, float mass)
{
    return 1 + square(mass * inverse_momentum);
}

TRK_INLINE void add_sheet(crossed_material *sum, float x_over_x0, float density, float inverse_beta2, float lever)
{
    const float weight = x_over_x0 * square(fmaf(HIGHLAND_LOG, rough_log(fmaf(x_over_x0, inverse_beta2, 1e-9f)), 1));
    sum->scattering[0] += weight;
    sum->scattering[1] = fmaf(weight, lever, sum->scattering[1]);
    sum->scattering[2] = fmaf(weight * lever, lever, sum->scattering[2]);
    sum->mass[0] += density;
    sum->mass[1] = fmaf(density, lever, sum->mass[1]);
    sum->mass[2] = fmaf(density * lever, lever, sum->mass[2]);
}

/* A single scattering by about this sideways momentum, in GeV, anywhere along a step of length 1. */
TRK_INLINE void add_kink(crossed_material *sum, float kick)
{
    const float weight = square(kick * (1 / HIGHLAND_GEV));
    sum->scattering[0] += weight;
    sum->scattering[1] = fmaf(weight, 1.f / 2, sum->scattering[1]);
    sum->scattering[2] = fmaf(weight, 1.f / 3, sum->scattering[2]);
}

/* A share of the material along a step of length 1, along a step of length `s`. */
TRK_INLINE crossed_material material_over(const crossed_material *unit, float share, float s)
{
    crossed_material sum;
    TRK_UNROLL
    for (int power = 0; power < 3; power++, share *= s) {
        sum.scattering[power] = share * unit->scattering[power];
        sum.mass[power] = share * unit->mass[power];
    }
    return sum;
}

/* In the detector's own coordinates, as the sheets are. */
TRK_INLINE step_end step_end_of(const trk_geometry *g, const trk_helix *h)
{
    const vec3 p = to_detector_frame(&g->frame, h->position), heading = out_of_frame(&g->frame, helix_heading_of(h));
    const step_end end = {vec3r_of(p), fmaf(p.x, heading.x, p.y * heading.y), heading.z};
    return end;
}

/* Tables that serve all azimuths take the mean. */
typedef enum { AT_OWN_PHI, MEAN_OVER_PHI } phi_choice;

/* `share` is of the sheet's extent, and `fraction` of the step. */
TRK_INLINE trk_material_bin sheet_bin(const trk_geometry *g, const trk_material_surface *sheet, float share,
                                      step_end from, step_end to, float fraction, phi_choice choice)
{
    const uint32_t sectors = TRK_LEAN ? 1 : sheet->phi_bins;
    if (sectors <= 1)
        return g->material_bins[sheet->first_bin + bin_of(share * (float)(int32_t)sheet->bins, sheet->bins)];
    const uint32_t rows = sheet->bins / sectors;
    const trk_material_bin *row =
        &g->material_bins[sheet->first_bin + sectors * bin_of(share * (float)(int32_t)rows, rows)];
    if (choice == AT_OWN_PHI) {
        const float phi =
            trk_atan2(lerp_between(from.at.y, to.at.y, fraction), lerp_between(from.at.x, to.at.x, fraction));
        return row[bin_of(fmaf(phi, 0.5f / TRK_PI, 0.5f) * (float)(int32_t)sectors, sectors)];
    }
    trk_material_bin mean = {0, 0};
    for (uint32_t i = 0; i < sectors; i++) {
        mean.x_over_x0 += row[i].x_over_x0 / (float)sectors;
        mean.areal_density += row[i].areal_density / (float)sectors;
    }
    return mean;
}

TRK_INLINE void cross_sheets_of(const trk_geometry *g, surface_shape shape, step_end from, step_end to, float slope,
                                float s, float inverse_beta2, phi_choice choice, crossed_material *sum)
{
    const float start = shape_across(shape, from.at), stop = shape_across(shape, to.at);
    const uint32_t end = shape_end(g->material_counts, shape);
    for (uint32_t i = first_sheet_above(g, shape, least(start, stop));
         i < end && g->material[i].position <= most(start, stop); i++) {
        const trk_material_surface *sheet = &g->material[i];
        const float fraction = (sheet->position - start) / (stop - start);
        const float along = lerp_between(shape_along(shape, from.at), shape_along(shape, to.at), fraction);
        if (along < sheet->min || along > sheet->max)
            continue;
        const float path = step_obliquity(shape, sheet->position, from, to, fraction, slope);
        const float share = (along - sheet->min) / (sheet->max - sheet->min);
        const trk_material_bin bin = sheet_bin(g, sheet, share, from, to, fraction, choice);
        add_sheet(sum, bin.x_over_x0 * path, bin.areal_density * path, inverse_beta2, s * (1 - fraction));
    }
}

TRK_INLINE void cross_sheets(const trk_geometry *g, step_end from, step_end to, float slope, float s,
                             float inverse_beta2, phi_choice choice, crossed_material *sum)
{
    TRK_UNROLL
    for (surface_shape shape = 0; shape < SHEET_SHAPES; shape++)
        cross_sheets_of(g, shape, from, to, slope, s, inverse_beta2, choice, sum);
}

/* Bethe's mean loss in silicon, GeV for each g/cm2, with Sternheimer's density effect (Review of Particle Physics). */
TRK_INLINE float stopping_power(float inverse_momentum, float mass)
{
    const float k_z_over_a = 0.15307e-3f;                                 /* GeV cm2/g */
    const float electron_mass = 0.511e-3f;                                /* GeV */
    const float log_2me_over_excitation = 8.6840f;                        /* I = 173 eV */
    const float x0 = 0.2015f, x1 = 2.8716f, c_bar = 4.4355f, a = 0.1843f; /* Sternheimer's, for an exponent of 3 */
    const float decades_per_log = 0.21714724f;                            /* 1 / (2 ln 10) */
    const float inverse_bg2 = square(mass * inverse_momentum), inverse_beta2 = 1 + inverse_bg2;
    const float log_bg2 = -rough_log(inverse_bg2);
    const float recoil = fmaf(2 * electron_mass / mass, sqrtf(inverse_beta2 / inverse_bg2), 1);
    const float decades = log_bg2 * decades_per_log, short_of_plateau = most(x1 - decades, 0);
    const float density_effect = decades < x0 ? 0 : log_bg2 - c_bar + a * short_of_plateau * square(short_of_plateau);
    const float bracket = log_2me_over_excitation + log_bg2 - 0.5f * (rough_log(recoil) + density_effect);
    return k_z_over_a * most(fmaf(bracket, inverse_beta2, -1), 0);
}

/* How much 1/p grows for each g/cm2. Material scales a small difference in 1/p as it does this rate. */
TRK_INLINE float slowing_rate(float inverse_momentum, float mass)
{
    return square(inverse_momentum) * stopping_power(inverse_momentum, mass) * norm2(1, mass * inverse_momentum);
}
