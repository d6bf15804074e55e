/* gpu/fit/sums.h: adds the fitted tracks to the run's tally. */
#pragma once

#include "gpu/fit/fitted.h"
#include "gpu/fit/steps.h"
#include "gpu/runtime/launch.h"
#include "model/tally.h"

enum { TALLY_AHEAD = 8 }; /* hits by which a CPU prefetches */

typedef struct {
    trk_geometry geometry;
    uint32_t displaced_passes; /* a bit for each; their tracks need not have crossed the first layers */
    trk_store store;
    const uint32_t *order;    /* of its tracks */
    const track_steps *steps; /* by those */
    const uint64_t *holes_before;
    trk_fitted fitted;
    trk_tally *tally;
} tally_track_args;

TRK_INLINE int64_t *layer_sums(const tally_track_args *a, uint32_t layer)
{
    return a->tally->layers[a->geometry.layers[layer].label_rank];
}

TRK_INLINE int32_t in_steps(float value)
{
    return (int32_t)rintf(value * TRK_SUM_STEPS);
}

typedef struct {
    int32_t count, squares;
} track_pulls;

TRK_INLINE void add_pulls(int64_t *layer, const float pulls[2], track_pulls *track)
{
    TRK_UNROLL
    for (int k = 0; k < 2; k++) {
        if (!is_finite(pulls[k]))
            continue;
        const float pull = clamp(pulls[k], -TRK_PULL_LIMIT, TRK_PULL_LIMIT);
        atomic_tally(&layer[k ? LAYER_v_pulls : LAYER_u_pulls], 1);
        atomic_tally(&layer[k ? LAYER_v_pull_sum : LAYER_u_pull_sum], in_steps(pull));
        atomic_tally(&layer[k ? LAYER_v_pull_squares : LAYER_u_pull_squares], in_steps(pull * pull));
        track->count++;
        track->squares += in_steps(pull * pull);
    }
}

TRK_INLINE void add_to_beam(int64_t *run, const trk_geometry *g, const float perigee[PAR_COUNT])
{
    const float farthest = 10; /* mm, and beam lengths: tracks beyond are not from the beam */
    const float d0 = perigee[0], phi = perigee[2];
    const float z0 =
        has_planes(g) ? 0 : (perigee[1] - g->beam.spot.z) / g->beam.length; /* near the axis, z0 is error */
    if (!(fabsf(d0) < farthest && fabsf(z0) < farthest))
        return;
    const float sine = trk_sin(phi), cosine = trk_cos(phi);
    atomic_tally(&run[RUN_beam_tracks], 1);
    atomic_tally(&run[RUN_beam_width], in_steps(least(g->beam.width, farthest)));
    atomic_tally(&run[RUN_beam_sin_sin], in_steps(sine * sine));
    atomic_tally(&run[RUN_beam_sin_cos], in_steps(sine * cosine));
    atomic_tally(&run[RUN_beam_d0_sin], in_steps(d0 * sine));
    atomic_tally(&run[RUN_beam_d0_cos], in_steps(d0 * cosine));
    atomic_tally(&run[RUN_beam_d0_d0], in_steps(d0 * d0));
    atomic_tally(&run[RUN_beam_z0_z0], in_steps(z0 * z0));
}

TRK_KERNEL void tally_track(const tally_track_args *a, uint32_t job)
{
    const uint32_t index = a->order[job];
    const fitted_track *track = &a->fitted.tracks[final_place(&a->store.track_index, a->store.tracks[index].place)];
    if (!track->good || a->displaced_passes >> track->pass & 1)
        return;
    const track_steps steps = a->steps[index];
    if (from_spot(&a->geometry))
        add_to_beam(a->tally->sums, &a->geometry, track->parameters);
    track_pulls pulls = {0, 0};
    const uint32_t fewest_ndf = field_bends(&a->geometry) ? PAR_COUNT : PAR_COUNT - 1;
    for (uint32_t hit = track->first_hit, before = TRK_NONE; hit < track->first_hit + track->hit_count; hit++) {
        const hit_note note = *note_of(steps, hit);
        const uint32_t layer = note.layer;
        TRK_PREFETCH(note_of(steps, hit + TALLY_AHEAD));
        for (uint64_t holes = a->holes_before[hit]; holes; holes >>= 16)
            atomic_tally(&layer_sums(a, (uint32_t)(holes & UINT16_MAX) - 1)[LAYER_holes], 1);
        if (layer != before)
            atomic_tally(&layer_sums(a, layer)[LAYER_hits], 1);
        before = layer;
        if (!a->fitted.is_outlier[hit] && track->ndf >= fewest_ndf) /* with fewer, some tell only of the prior */
            add_pulls(layer_sums(a, layer), note.pull, &pulls);
    }
    const float inverse_momentum = fabsf(track->parameters[PAR_Q_OVER_PT]);
    if (!is_finite(inverse_momentum))
        return;
    const bool soft = inverse_momentum * TRK_SOFT_MOMENTUM > 1;
    atomic_tally(&a->tally->sums[soft ? RUN_soft_pulls : RUN_stiff_pulls], pulls.count);
    atomic_tally(&a->tally->sums[soft ? RUN_soft_pull_squares : RUN_stiff_pull_squares], pulls.squares);
}
TRK_EACH(tally_track, SHAPE_LIGHT)
