/* gpu/alignment/beam.h: what the beam tells of a track, as a hit before its first. That is the filter's last update, so
 * it needs no gain. It holds modes that the hits alone cannot see. */
#pragma once

#include "gpu/alignment/eliminate.h"

TRK_INLINE aligning_hit no_beam(void)
{
    const trk_jacobian no_step = helix_jacobian(0, 0, 0, 0, 0);
    return empty_hit(&no_step);
}

/* A beam spot measures the d0 of a track that may come from it. */
TRK_INLINE aligning_hit take_beam_spot(const fit_track_args *fit, const fitted_track *track)
{
    const float prompt_chi2 = 9;
    const trk_helix *h = &fit->predictions[track->first_hit].helix;
    const trk_jacobian jacobian = helix_jacobian(helix_path_to_beam(h), h->slope, h->q_over_pt, h->bend, 0);
    aligning_hit hit = empty_hit(&jacobian);
    const beam_line *beam = &fit->geometry.beam;
    const float sine = trk_sin(track->parameters[2]), cosine = trk_cos(track->parameters[2]);
    const float along = track->parameters[1] - beam->spot.z;
    const float residual = along * fmaf(beam->slope[1], cosine, -beam->slope[0] * sine) - track->parameters[0];
    const float variance = track->covariance[0] + square(beam->sigma[0] * sine) + square(beam->sigma[1] * cosine);
    if (square(residual) < prompt_chi2 * variance) {
        hit.projection[0][PAR_LEFT] = 1;
        hit.weight[0] = 1 / variance;
        hit.vectors[0][VECTOR_AFTER] = residual;
    }
    return hit;
}

/* A parallel beam arrives along the planes' axis, which is the tracker's x. */
TRK_INLINE void measure_direction(const fit_track_args *fit, const fitted_track *track, float divergence,
                                  aligning_hit *hit)
{
    const float halo_sigmas = 4;
    const float *state = fit->out.smoothed[track->first_hit].state, across = trk_sin(state[4]);
    const vec3 heading = into_frame(&fit->geometry.frame,
                                    vec3_of(across * trk_cos(state[3]), across * trk_sin(state[3]), trk_cos(state[4])));
    if (!(norm2(heading.y, heading.z) < halo_sigmas * divergence))
        return;
    hit->projection[0][PAR_PHI] = hit->projection[1][PAR_SLOPE] = 1;
    hit->weight[0] = hit->weight[1] = 1 / square(divergence);
    hit->vectors[0][VECTOR_AFTER] = -heading.y;
    hit->vectors[1][VECTOR_AFTER] = -heading.z;
}

TRK_INLINE aligning_hit take_beam(const fit_track_args *fit, const trk_alignment_config *config,
                                  const fitted_track *track)
{
    const trk_geometry *g = &fit->geometry;
    const bool is_told = config->beam_constraint && track->inner_holes == 0;
    if (is_told && from_spot(g) && !g->frame.is_turned)
        return take_beam_spot(fit, track);
    aligning_hit hit = no_beam();
    if (is_told && !from_spot(g))
        measure_direction(fit, track, config->divergence, &hit);
    return hit;
}
