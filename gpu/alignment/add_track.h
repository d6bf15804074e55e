/* gpu/alignment/add_track.h: adds a fitted track to the normal equations A' W A x = -A' W r, where A has the residuals'
 * derivatives by the constants x. */
#pragma once

#include "gpu/alignment/beam.h"
#include "gpu/alignment/relinearise.h"
#include "gpu/alignment/table.h"
#include "gpu/runtime/launch.h"

typedef struct {
    fit_track_args fit; /* with its predictions; those and its steps change */
    trk_alignment_config config;
    aligning_hit *hits;   /* scratch: one for each hit and each track */
    uint32_t *hits_taken; /* zeroed */
    alignment_table table;
} add_track_args;

/* A track whose chi-square chance would hardly give has a wrong hit or a kink, and counts as if its errors were larger.
 */
TRK_INLINE double share_of_track(double chi2, uint32_t ndf)
{
    const double sigmas = 2, usual = ndf + sigmas * sqrt(2. * ndf);
    return chi2 > usual ? usual / chi2 : 1;
}

/* A bit for each sample, which owes nothing to the track's place in its batch. */
TRK_INLINE uint32_t signs_of(const fitted_track *track)
{
    uint64_t mixed = (uint64_t)float_bits(track->chi2) << 32 | float_bits(track->parameters[0]);
    for (int turn = 0; turn < 2; turn++)
        mixed = (mixed ^ mixed >> 31) * 0x9e3779b97f4a7c15ULL;
    return (uint32_t)(mixed >> 32);
}

TRK_INLINE void add_pair(const alignment_table *table, const aligning_hit *a, const aligning_hit *b, hit_weights w,
                         double share)
{
    trk_pair_sums *pair = pair_of(table, most_u32(a->module, b->module), least_u32(a->module, b->module));
    for (int i = 0; i < TRK_CONSTANTS && pair; i++) {
        double weighted[2];
        TRK_UNROLL
        for (int k = 0; k < 2; k++)
            weighted[k] = share * (a->derivative[0][i] * w.of[0][k] + a->derivative[1][i] * w.of[1][k]);
        TRK_UNROLL
        for (int j = 0; j < TRK_CONSTANTS; j++) {
            const double element = weighted[0] * b->derivative[0][j] + weighted[1] * b->derivative[1][j];
            /* Both halves of a module's own block get the same number, so that rounding leaves it symmetric. */
            if (a->module >= b->module && (a != b || j <= i))
                add_in_steps(&pair->sums[i][j], element);
            if (a->module <= b->module && (a != b || j < i))
                add_in_steps(&pair->sums[j][i], element);
        }
    }
}

TRK_INLINE void add_load(trk_module_sums *sums, double load)
{
    shared_add64(&sums->load, load < TRK_ALIGN_MOST_LOAD ? (int64_t)load + 1 : TRK_ALIGN_MOST_LOAD);
}

TRK_INLINE void add_residuals(trk_module_sums *sums, const aligning_hit *hit, hit_weights w)
{
    const double no_check = 1e-4; /* 1/mm^2: the other hits tell nothing of this coordinate */
    for (int k = 0; k < 2; k++) {
        const double weight = w.of[k][k];
        if (!(hit->weight[k] > 0 && weight > no_check))
            continue;
        add_in_steps(&sums->residuals[k].weight, weight);
        for (int moment = 0; moment < TRK_MOMENTS; moment++) {
            const double weighted = hit->vectors[k][moment == TRK_BEFORE ? VECTOR_BEFORE : VECTOR_AFTER];
            add_in_steps(&sums->residuals[k].sum[moment], weighted);
            add_in_steps(&sums->residuals[k].squares[moment], weighted * weighted / weight);
            add_load(sums, weighted * weighted / weight);
        }
    }
}

TRK_INLINE void add_right_side(trk_module_sums *sums, const aligning_hit *hit, hit_weights w, double share,
                               uint32_t signs)
{
    double load = 0;
    for (int i = 0; i < TRK_CONSTANTS; i++) {
        const double right = -share * (hit->derivative[0][i] * hit->vectors[0][VECTOR_AFTER] +
                                       hit->derivative[1][i] * hit->vectors[1][VECTOR_AFTER]);
        add_in_steps(&sums->right[i], right);
        for (int sample = 0; sample < TRK_ALIGN_SAMPLES; sample++)
            add_in_steps(&sums->samples[sample][i], signs >> sample & 1 ? right : -right);
        load += 2 * (w.of[0][0] * square(hit->derivative[0][i]) + w.of[1][1] * square(hit->derivative[1][i]));
    }
    shared_add64(&sums->hits, 1);
    add_load(sums, load);
}

/* Fills in the hits after the first, which is the beam's, and applies W. Returns the chi-square; NaN for a wild
 * track. */
TRK_FUNCTION double eliminate_track(const add_track_args *a, track_steps steps, aligning_hit *hits, uint32_t count)
{
    for (uint32_t i = 1; i < count; i++)
        hits[i] = take_hit(&a->fit, steps, steps.first_hit + i - 1);
    filter_vectors(hits, count, a->table.constants);
    forget_start(hits, count);
    const double chi2 = weighted_product(hits, count, VECTOR_AFTER, VECTOR_AFTER);
    const bool is_tame = is_finite((float)weighted_product(hits, count, VECTOR_BEFORE, VECTOR_BEFORE));
    smooth_vectors(hits, count);
    return is_tame ? chi2 : not_a_number();
}

TRK_INLINE void add_equations(const alignment_table *table, const aligning_hit *hits, uint32_t count, double share,
                              uint32_t signs)
{
    double spread[PAR_COUNT][PAR_COUNT] = {{0}}, shared[2][PAR_COUNT];
    for (const aligning_hit *hit = hits; hit < hits + count; carry_spread_back(hit++, spread)) {
        const hit_weights own = without_start(weigh_hit(hit, spread, shared), hit, hit);
        if (hit->module == TRK_NONE)
            continue;
        add_right_side(&table->modules[hit->module], hit, own, share, signs);
        for (const aligning_hit *other = hit; other < hits + count; other++) {
            const hit_weights w = other == hit ? own : without_start(weigh_pair(other, shared), hit, other);
            if (other->module != TRK_NONE)
                add_pair(table, hit, other, w, share);
        }
    }
}

TRK_KERNEL void add_track(const add_track_args *a, uint32_t job)
{
    const fit_track_args *fit = &a->fit;
    const uint32_t index = fit->order.items[job];
    const fitted_track *track = &fit->out.tracks[final_place(&fit->store.track_index, fit->store.tracks[index].place)];
    if (!track->good || track->ndf == 0 || !relinearise(fit, track, index))
        return;
    const uint32_t count = track->hit_count + 1U;
    aligning_hit *hits = a->hits + atomic_add(a->hits_taken, count);
    hits[0] = take_beam(fit, &a->config, track);
    const uint32_t ndf = track->ndf + (uint32_t)((hits[0].weight[0] > 0) + (hits[0].weight[1] > 0));
    const double chi2 = eliminate_track(a, fit->steps[index], hits, count);
    if (!(chi2 >= 0))
        return;
    shared_add64(&a->table.modules[fit->measurements[fit->store.hits[track->first_hit]].module].tracks, 1);
    add_equations(&a->table, hits, count, share_of_track(chi2, ndf), signs_of(track));

    /* The residuals that are reported owe nothing to the beam, like those of a tracks file. */
    hits[0] = no_beam();
    if (ndf > track->ndf && !(eliminate_track(a, fit->steps[index], hits, count) >= 0))
        return;
    double spread[PAR_COUNT][PAR_COUNT] = {{0}}, shared[2][PAR_COUNT];
    for (const aligning_hit *hit = hits + 1; hit < hits + count; carry_spread_back(hit++, spread)) {
        const hit_weights own = without_start(weigh_hit(hit, spread, shared), hit, hit);
        if (hit->module != TRK_NONE)
            add_residuals(&a->table.modules[hit->module], hit, own);
    }
}
TRK_EACH(add_track, SHAPE_STRAND)
