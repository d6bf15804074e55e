/* gpu/dedx/identify.h: tells kaons and protons from pions, with a group for each event. No gain is taken on
 * trust: the event's own tracks set the scale, and must show that their charge follows Bethe's curve. Sums are in
 * integers, so their order does not matter. */
#pragma once

#include "gpu/collect/store.h"
#include "gpu/dedx/ionisation.h"
#include "gpu/kalman/material.h"
#include "gpu/runtime/launch.h"

#define ON_CURVE_CHI2 9.f /* of a track that a species explains */

/* A level is the logarithm of a scale in steps, counted from the middle of their range. */
enum { LEVEL_STEPS = 128, LEVELS = 1 << 13, NO_LEVEL = LEVELS };

typedef struct {
    float gas_gain; /* the usual one; 0 if unknown */
    bool trusts_gain;
    trk_store store;
    uint16_t *levels;       /* scratch, by track */
    trk_ionisation *tracks; /* their masses change */
} identify_args;

/* The logarithm of the dE/dx of a minimum-ionising particle. */
typedef struct {
    float log;
    float widening; /* of the tracks' variances, by its own */
} dedx_scale;

/* An event's tracks, of which those that were measured in this medium count. */
typedef struct {
    uint32_t begin, end;
    trk_medium medium;
} track_range;

TRK_INLINE uint32_t group_sum(uint32_t value)
{
    TRK_SHARED uint32_t sum;
    group_barrier(); /* all have read the sum before */
    if (TRK_LANE == 0)
        sum = 0;
    group_barrier(); /* it is cleared before any adds to it */
    if (value > 0)
        atomic_add(&sum, value);
    group_barrier(); /* all have added to it before any reads it */
    return sum;
}

/* The logarithm of Bethe's curve over its minimum. Up to the minimum, all materials have much the same. */
TRK_INLINE float log_rise(float inverse_momentum, float mass)
{
    const float minimum = 1.664e-3f; /* GeV cm2/g */
    return trk_log(most(stopping_power(inverse_momentum, mass) * (1 / minimum), 1));
}

TRK_INLINE bool can_be_identified(const trk_ionisation *track, trk_medium medium)
{
    const float softest = 0.05f, stiffest = 1.5f; /* GeV; beyond, the curves are too close */
    return track->medium == medium && track->inverse_momentum * softest < 1 && track->inverse_momentum * stiffest > 1;
}

/* The scale that the track would give if it were a pion. Soft ones do not vote: their curve is steep. */
TRK_INLINE uint16_t level_of(const trk_ionisation *track, trk_medium medium)
{
    const float softest = 0.15f; /* GeV */
    if (!can_be_identified(track, medium) || track->inverse_momentum * softest > 1)
        return NO_LEVEL;
    const float log_scale = trk_log(track->dedx) - log_rise(track->inverse_momentum, PION_MASS);
    return (uint16_t)bin_of(fmaf(log_scale, LEVEL_STEPS, 0.5f * (LEVELS + 1)), LEVELS);
}

TRK_INLINE uint32_t count_up_to(const identify_args *a, track_range range, uint32_t level)
{
    uint32_t count = 0;
    FOR_LANES (i, range.begin, range.end)
        count += a->levels[i] <= level;
    return group_sum(count);
}

/* Most particles are pions, so the median track is one. Where they are not, the scale comes out too high, and none
 * seems heavy. */
TRK_INLINE dedx_scale scale_of_median(const identify_args *a, track_range range, uint32_t voters)
{
    const float median_variance = 2; /* times a track's, over their number */
    uint32_t level = 0;
    for (uint32_t step = LEVELS / 2; step > 0; step /= 2)
        level += 2 * count_up_to(a, range, level + step - 1) < voters ? step : 0;
    const dedx_scale scale = {((float)level - 0.5f * LEVELS) / LEVEL_STEPS,
                              1 + median_variance / (float)most_u32(voters, 1)};
    return scale;
}

typedef struct {
    float chi2;   /* of the species that fits best */
    float mass;   /* of the kaon or proton that it is; 0 if it is neither */
    bool is_high; /* too high for a pion */
} track_verdict;

TRK_INLINE track_verdict judge_track(const trk_ionisation *track, dedx_scale scale)
{
    const float cluster_spread =
        track->medium == MEDIUM_GAS ? 0.65f : 0.3f; /* of dE/dx, times the root of their count */
    const float calibration = 0.03f;                /* its relative error */
    const float rise_error = 0.12f; /* of a rise's logarithm, for the momentum's error and for other materials */
    const float variance = scale.widening * (square(cluster_spread) / (float)track->clusters + square(calibration));
    const float seen = trk_log(track->dedx) - scale.log;
    const float masses[3] = {PION_MASS, KAON_MASS, PROTON_MASS};
    float rise[3], chi2[3];
    TRK_UNROLL
    for (int k = 0; k < 3; k++) {
        rise[k] = log_rise(track->inverse_momentum, masses[k]);
        chi2[k] = square(seen - rise[k]) / (variance + square(rise_error * rise[k]));
    }
    const float heavy_chi2 = least(chi2[1], chi2[2]);
    const bool is_high = seen > rise[0] && chi2[0] > ON_CURVE_CHI2;
    const bool is_heavy = is_high && heavy_chi2 < least(ON_CURVE_CHI2, chi2[0] - ON_CURVE_CHI2);
    const track_verdict verdict = {least(chi2[0], heavy_chi2),
                                   !is_heavy           ? 0
                                   : chi2[1] < chi2[2] ? KAON_MASS
                                                       : PROTON_MASS,
                                   is_high && (is_heavy || !(heavy_chi2 < ON_CURVE_CHI2))};
    return verdict;
}

typedef struct {
    float chi2;
    uint32_t heavy, high;
} event_verdict;

TRK_INLINE event_verdict judge_event(const identify_args *a, track_range range, dedx_scale scale)
{
    const float chi2_steps = 8;
    uint32_t chi2 = 0, heavy = 0, high = 0;
    FOR_LANES (i, range.begin, range.end) {
        if (a->levels[i] == NO_LEVEL)
            continue;
        const track_verdict track = judge_track(&a->tracks[i], scale);
        chi2 += (uint32_t)(chi2_steps * least(track.chi2, ON_CURVE_CHI2));
        heavy += track.mass > 0;
        high += track.is_high;
    }
    event_verdict verdict;
    verdict.chi2 = (float)group_sum(chi2) / chi2_steps;
    verdict.heavy = group_sum(heavy);
    verdict.high = group_sum(high);
    return verdict;
}

/* The tracks must fit the gain well, and their median badly, as in an event of protons. One momentum alone proves
 * nothing: pions would look the same with a wrong gain. */
TRK_INLINE bool gain_is_proven(event_verdict by_gain, event_verdict by_median, uint32_t voters)
{
    const float usual_per_track = 1.5f, better = 0.5f;
    return by_median.chi2 > fmaf(usual_per_track, (float)voters, ON_CURVE_CHI2) &&
           by_gain.chi2 < better * by_median.chi2;
}

TRK_INLINE void identify_range(const identify_args *a, track_range range)
{
    const float lowest_over_mean = 0.54f; /* dE/dx over the mean charge a mm, with a gas's long tails */
    const float heavy_share = 0.85f;      /* of the high tracks; with less, it is merged clusters or uneven gains */
    FOR_LANES (i, range.begin, range.end)
        a->levels[i] = level_of(&a->tracks[i], range.medium);
    const uint32_t voters = count_up_to(a, range, LEVELS - 1);
    const bool has_gain = range.medium == MEDIUM_GAS && a->gas_gain > 0;
    if (voters == 0 && !has_gain)
        return;

    dedx_scale scale = scale_of_median(a, range, voters);
    event_verdict verdict = judge_event(a, range, scale);
    if (has_gain) {
        const dedx_scale declared = {trk_log(lowest_over_mean * a->gas_gain), 1};
        const event_verdict by_gain = judge_event(a, range, declared);
        if (a->trusts_gain || gain_is_proven(by_gain, verdict, voters)) {
            scale = declared;
            verdict = by_gain;
        }
    }
    if ((float)verdict.heavy < heavy_share * (float)verdict.high)
        return;
    FOR_LANES (i, range.begin, range.end) {
        const float mass = can_be_identified(&a->tracks[i], range.medium) ? judge_track(&a->tracks[i], scale).mass : 0;
        if (mass > 0)
            a->tracks[i].mass = mass;
    }
}

/* A lane always has the same tracks, so only the sums need barriers. */
TRK_KERNEL void identify(const identify_args *a, uint32_t event)
{
    const uint32_t *offset = a->store.track_index.group_count + (size_t)event * a->store.passes;
    TRK_ROLLED
    for (uint32_t medium = 0; medium < MEDIA; medium++) {
        const track_range range = {offset[0], offset[a->store.passes], (trk_medium)medium};
        identify_range(a, range);
    }
}
TRK_EACH_GROUP(identify, SHAPE_TILE)
