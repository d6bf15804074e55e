/* gpu/ckf/follow.h: turns a seed into its best track: outwards first, where false seeds soon die, then inwards. */
#pragma once

#include "gpu/ckf/branch.h"
#include "gpu/runtime/launch.h"

typedef struct {
    ckf_space ckf;
    trk_seeds seeds;
    trk_candidates out; /* one for each seed */
} follow_seed_args;

/* The seed's first parameters, at its first point. */
TRK_INLINE trk_helix seed_helix(const search_space *space, const trk_seed *seed)
{
    const trk_point *points = space->grid.points;
    const vec3 first = point_position(&points[seed->points[0]]), second = point_position(&points[seed->points[1]]);
    const vec3 third = point_position(&points[seed->points[2]]);
    const float curvature = space->pass.displaced ? curvature_through(first, second, third)
                                                  : curvature_through(vec3_of(0, 0, 0), first, third);
    trk_helix h = helix_between(first, third, curvature);
    h.bend = space->geometry.central_bend;
    h.kappa = fabsf(h.bend) > 1e-6f ? clamp(curvature / h.bend, -50, 50) : 1; /* without a field, 1 GeV scatters */
    return h;
}

/* A prompt track starts at the beam, whose width counts as a measurement. */
TRK_INLINE trk_state outward_start(const search_space *space, trk_helix h)
{
    const float kappa_sigma = fmaf(0.2f, fabsf(h.kappa), 0.5f);
    if (space->pass.displaced)
        return state_near(h, 5, kappa_sigma);
    helix_advance(&h, helix_path_to_point(&h, vec3_of(0, 0, 0)));
    return state_near(h, pass_d0_sigma(space), kappa_sigma);
}

/* At the seed's third point, with the momentum that the outward leg has measured. */
TRK_INLINE trk_state inward_start(const search_space *space, const trk_seed *seed, trk_helix h, const ckf_leg *outward)
{
    helix_advance(&h, helix_path_to_point(&h, point_position(&space->grid.points[seed->points[2]])));
    h.kappa = outward->helix.kappa;
    return state_near(h, 5, 2 * sqrtf(outward->kappa_variance) + fabsf(h.kappa) * fmaf(0.01f, fabsf(h.kappa), 0.02f));
}

TRK_INLINE bool has_layer_inside(const search_space *space, const trk_seed *seed, trk_helix h)
{
    const trk_point *p = &space->grid.points[seed->points[0]];
    layer_cursor cursor = cursor_leaving(&space->geometry, p->layer, p->r, p->z, -1, h.slope < 0 ? 1 : -1);
    const trk_state state = state_near(h, 0, 0);
    return next_layer(&space->geometry, &state, &cursor, TRK_NONE).layer != TRK_NONE;
}

TRK_INLINE bool passes_cuts(const trk_pass_config *pass, const ckf_leg *outward, const branch_tally *inward,
                            float score)
{
    const int layers = outward->tally.layers + inward->layers, holes = outward->tally.holes + inward->holes;
    const int wanted = fabsf(outward->helix.kappa) * pass->soft_pt > 1 ? pass->min_hits_soft : pass->min_hits;
    const bool crossed_all = !outward->stopped && holes == 0;
    return holes <= pass->max_holes && (layers >= wanted || crossed_all) &&
           score >= (layers == 3 && crossed_all ? pass->score_min_short : pass->score_min);
}

TRK_KERNEL void follow_seed(const follow_seed_args *a, uint32_t index)
{
    const float most_gained_inwards = 20;
    const search_space *space = &a->ckf.space;
    const trk_seed seed = a->seeds.items[index];
    trk_candidate *out = &a->out.items[index];
    ckf_search search;
    search.seed = &seed;
    search.event = space->grid.points[seed.points[0]].event;
    search.tries = 0;
    out->event = (uint16_t)search.event;
    out->fate = TRK_SEED_NO_TRACK;
    if (space->faults[search.event] != TRK_NONE)
        return;

    const trk_helix first = seed_helix(space, &seed);
    const int leg_count = has_layer_inside(space, &seed, first) ? 2 : 1;
    ckf_leg legs[2];
    memset(&legs[1].tally, 0, sizeof legs[1].tally);
    float score = seed.pair_score;
    for (int leg = 0; leg < leg_count; leg++) {
        search.inwards = leg == 1;
        search.room = MAX_TRACK_HITS - (leg ? legs[0].tally.hits : 0);
        follow_leg(&a->ckf, &search, leg ? inward_start(space, &seed, first, &legs[0]) : outward_start(space, first),
                   &legs[leg]);
        score += legs[leg].tally.score;
        if (!(score + most_gained_inwards > space->pass.score_min))
            return;
    }
    const branch_tally outward = legs[0].tally, inward = legs[1].tally;
    if (!passes_cuts(&space->pass, &legs[0], &inward, score))
        return;

    uint32_t *hits = candidate_hits(&a->out, index);
    for (uint32_t i = 0; i < inward.hits; i++)
        hits[i] = legs[1].hits[inward.hits - 1 - i];
    for (uint32_t i = 0; i < outward.hits; i++)
        hits[inward.hits + i] = legs[0].hits[i];
    out->last = legs[0].helix;
    out->score = score;
    out->chi2 = outward.chi2 + inward.chi2;
    out->ndf = (uint16_t)(outward.coordinates + inward.coordinates - PAR_COUNT + !space->pass.displaced);
    out->hit_count = (uint8_t)(outward.hits + inward.hits);
    out->holes = (uint8_t)(outward.holes + inward.holes);
    out->fate = TRK_SEED_KEPT;
}
TRK_EACH(follow_seed, SHAPE_FILTER)
