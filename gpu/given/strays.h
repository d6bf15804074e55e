/* gpu/given/strays.h: takes hits out of a bare list that lie far from the track of all the others. One such would
 * mislead the order of the hits and the start of the fit, which could then not tell that it is the outlier. */
#pragma once

#include "gpu/given/from_hits.h"

typedef struct {
    uint32_t *hits, count;
    float *keys; /* scratch, as long as `hits`, and so is the next */
    uint32_t *sorted;
} hit_list;

#define STRAY_CHI2 200.f /* a nearer hit leaves the start good enough, and the fit judges it better */

TRK_RARE hits_misfit misfit_of_list(const ckf_space *ckf, hit_list list)
{
    const uint32_t *outwards = order_by_length(ckf, list.hits, list.count, list.keys, list.sorted);
    const trk_helix own = helix_of_hits(ckf, outwards, list.count);
    trk_state state = state_near(own, FIT_LEFT_SIGMA, rough_q_over_pt_sigma(own.q_over_pt));
    return filter_onwards(ckf, &state, outwards, list.count, STRAY_CHI2);
}

/* The others keep their order. */
TRK_INLINE void move_hit(uint32_t *hits, uint32_t from, uint32_t to)
{
    const uint32_t hit = hits[from];
    for (; from < to; from++)
        hits[from] = hits[from + 1];
    for (; from > to; from--)
        hits[from] = hits[from - 1];
    hits[to] = hit;
}

/* Moves to the end the hit without which the others fit best, and returns their misfit. */
TRK_INLINE hits_misfit set_worst_aside(const ckf_space *ckf, hit_list *list, uint32_t *place)
{
    const uint32_t last = --list->count;
    hits_misfit best = {TRK_HUGE, last};
    *place = last;
    for (uint32_t k = 0; k <= last; k++) {
        move_hit(list->hits, k, last);
        const hits_misfit without = misfit_of_list(ckf, *list);
        move_hit(list->hits, last, k);
        *place = without.chi2 < best.chi2 ? k : *place;
        best = without.chi2 < best.chi2 ? without : best;
    }
    move_hit(list->hits, *place, last);
    return best;
}

/* Returns how many it has moved to the list's end. None are, unless all the others then fit: after a kink they would
 * not. */
TRK_INLINE uint32_t set_strays_aside(const ckf_space *ckf, hit_list list, uint32_t allowed)
{
    enum { MOST_STRAYS = 2 };
    const uint32_t fewest_left = 4, longest = 40; /* hits: any three fit, and the time grows as their square */
    if (list.count <= fewest_left || list.count > longest || allowed == 0 || misfit_of_list(ckf, list).passed_over == 0)
        return 0;
    uint32_t places[MOST_STRAYS], strays = 0;
    while (strays < least_u32(allowed, MOST_STRAYS) && list.count > fewest_left)
        if (set_worst_aside(ckf, &list, &places[strays++]).passed_over == 0)
            return strays;
    while (strays > 0)
        move_hit(list.hits, list.count++, places[--strays]);
    return 0;
}
