/* gpu/automaton/merger.h: joins the pieces of a track that a gap between sectors, the central electrode or a crowd of
 * other tracks has parted. A piece that ends early looks along a wide road for pieces that begin there, and bids for
 * the one whose hits its own filter carries on through best. Each piece takes its best bidder. */
#pragma once

#include "gpu/ckf/steps.h"
#include "gpu/runtime/launch.h"

typedef struct {
    ckf_space ckf;
    trk_automaton_config config;
    trk_candidates candidates; /* their hits and fates change */
    uint32_t *beginner;        /* by measurement, all TRK_NONE: the piece whose first hit it is */
    uint32_t *sequel;          /* by piece: the one that it bids for, or TRK_NONE */
    uint64_t *bids;            /* by piece, zeroed: the best for it */
} merger_args;

typedef merger_args mark_beginning_args, bid_for_sequel_args, join_pieces_args;

/* At the end of one piece and the start of the next: more tell better, and take longer. */
enum { PRIMING_HITS = 32, TRIAL_HITS = 12 };

TRK_KERNEL void mark_beginning(const merger_args *a, uint32_t index)
{
    a->sequel[index] = TRK_NONE;
    if (a->candidates.items[index].fate == TRK_SEED_KEPT)
        a->beginner[candidate_hits(&a->candidates, index)[0]] = index;
}
TRK_EACH(mark_beginning, SHAPE_LIGHT)

/* The mean chi-square of the first hits of `next`, for a filter that comes through the last of `piece`. */
TRK_INLINE float misfit_of_sequel(const merger_args *a, uint32_t piece, uint32_t next)
{
    const float share = 0.1f, when_stiff = 0.2f; /* the error of a piece's q/pT, the second in 1/GeV */
    const float leniency = 2;                    /* on chi2_max: these hits have passed it once */
    const trk_candidate *items = a->candidates.items;
    const uint32_t count = least_u32(items[piece].hit_count, PRIMING_HITS);
    const uint32_t *hits = candidate_hits(&a->candidates, piece) + items[piece].hit_count - count;
    const float q_over_pt_sigma = fmaf(share, fabsf(items[piece].last.q_over_pt), when_stiff),
                cut = leniency * a->ckf.space.pass.chi2_max;
    trk_state state = state_at_first_hit(&a->ckf, &items[piece].last, hits, count, q_over_pt_sigma);
    filter_through(&a->ckf, &state, hits, count, cut);
    return filter_through(&a->ckf, &state, candidate_hits(&a->candidates, next),
                          least_u32(items[next].hit_count, TRIAL_HITS), cut);
}

/* The nearest piece that begins within the road on this row, or TRK_NONE. */
TRK_INLINE uint32_t piece_on_road(const merger_args *a, uint32_t event, const trk_layer *layer, trk_helix h)
{
    const float widening = 0.03f; /* radians: the error of a piece's direction */
    const search_space *space = &a->ckf.space;
    const float s = helix_path_to_cylinder(&h, layer->position), road = fmaf(widening, fabsf(s), a->config.merge_road);
    if (!(fabsf(s) < space->geometry.r_max))
        return TRK_NONE;
    helix_advance(&h, s);
    const float reach = road + layer->high - layer->low;
    grid_window window =
        window_open(&space->geometry, &space->grid, event, layer, trk_atan2(h.position.y, h.position.x),
                    reach / layer->position, h.position.z - reach, h.position.z + reach, MAX_WINDOW_TRIES);
    uint32_t nearest = TRK_NONE;
    float least_distance = road;
    for (uint32_t point; window_next(&window, &point);) {
        const trk_point *p = &space->grid.points[point];
        const vec3 d = vec3_sub(point_position(p), h.position);
        const float distance = norm2(helix_left(&h, d), fmaf(-h.slope, helix_ahead(&h, d), d.z));
        if (distance < least_distance && a->beginner[p->measurement] != TRK_NONE) {
            least_distance = distance;
            nearest = a->beginner[p->measurement];
        }
    }
    close_window(space, &window, event, TRK_BOUND_TRIES);
    return nearest;
}

TRK_KERNEL void bid_for_sequel(const merger_args *a, uint32_t index)
{
    const trk_geometry *g = &a->ckf.space.geometry;
    const trk_candidate *piece = &a->candidates.items[index];
    if (piece->fate != TRK_SEED_KEPT)
        return;
    const uint32_t *hits = candidate_hits(&a->candidates, index);
    const layer_range rows = cylinders_between(g, a->config.r_min, a->config.r_max);
    const int32_t last_row = measurement_layer(&a->ckf, hits[piece->hit_count - 1]);
    float best = a->config.merge_chi2_max;
    for (int32_t row = last_row + 1; row <= last_row + a->config.merge_rows && range_has(rows, row); row++) {
        const uint32_t other = piece_on_road(a, piece->event, &g->layers[row], piece->last);
        if (other == TRK_NONE)
            continue;
        const float chi2 = misfit_of_sequel(a, index, other);
        if (chi2 < best) {
            best = chi2;
            a->sequel[index] = other;
        }
    }
    if (a->sequel[index] != TRK_NONE)
        atomic_max64(&a->bids[a->sequel[index]], bid_of(-best, index));
}
TRK_HOT(bid_for_sequel, SHAPE_FILTER)

/* A piece that nobody has bid for is a track's first, and gathers the rest. No other thread touches those. */
TRK_KERNEL void join_pieces(const merger_args *a, uint32_t index)
{
    if (a->bids[index] != 0)
        return;
    trk_candidate *track = &a->candidates.items[index];
    uint32_t *hits = candidate_hits(&a->candidates, index);
    for (uint32_t at = index, next; (next = a->sequel[at]) != TRK_NONE && (uint32_t)a->bids[next] == at; at = next) {
        trk_candidate *piece = &a->candidates.items[next];
        if (track->hit_count + piece->hit_count > a->candidates.stride) {
            note_bound(a->ckf.space.limited, track->event, TRK_BOUND_TRACK_HITS);
            return;
        }
        memcpy(hits + track->hit_count, candidate_hits(&a->candidates, next), piece->hit_count * sizeof *hits);
        const float q_over_pt = piece->hit_count > track->hit_count ? piece->last.q_over_pt : track->last.q_over_pt;
        track->last = piece->last;
        track->last.q_over_pt = q_over_pt;
        track->hit_count = (uint16_t)(track->hit_count + piece->hit_count);
        piece->fate = TRK_SEED_AMBIGUOUS;
    }
}
TRK_EACH(join_pieces, SHAPE_LIGHT)
