/* gpu/loopers/sequels.h: finds the few legs into which a particle that leaves through an end may have come next. */
#pragma once

#include "gpu/given/forms.h"
#include "gpu/loopers/turns.h"

/* Arriving turns are binned by event, by kind, which is their side, case and charge, by z and by their direction. */
enum { TURN_KINDS = 2 * PION_PAST_LOST_LEG * 2, TURN_Z_BINS = 32, TURN_PHI_BINS = 32, MAX_BIN_TURNS = 1 << 10 };
enum { TURN_BINS = TURN_KINDS * TURN_Z_BINS * TURN_PHI_BINS };

/* Best first, each as the bid of a score and an end; 0 where there are no more. */
enum { MAX_SEQUELS = 4 };
typedef struct TRK_ALIGNED {
    uint64_t bids[MAX_SEQUELS];
} leg_sequels;

typedef struct {
    float z_min, z_bins_per_mm;
    const leg_turn *turns;
    const leg_end *ends;
    uint32_t *bin_offset; /* zeroed */
    uint32_t *ranks;      /* by guess: its place in its bin, which is arbitrary */
    uint32_t *binned;     /* guesses */
    leg_sequels *sequels; /* out, by guess */
    reached_bounds *limited;
} sequels_args;

typedef sequels_args count_turn_args, bin_turn_args, find_sequels_args;

TRK_INLINE uint32_t turn_z_bin(const sequels_args *a, float z)
{
    return bin_of((z - a->z_min) * a->z_bins_per_mm, TURN_Z_BINS);
}

/* Not wrapped, and counted from -3 pi. */
TRK_INLINE uint32_t turn_phi_bin(const trk_helix *h, float shift)
{
    const float phi = trk_atan2(h->sin_phi, h->cos_phi) + shift;
    return bin_of((phi + 3 * TRK_PI) * (TURN_PHI_BINS / (2 * TRK_PI)), 3 * TURN_PHI_BINS);
}

TRK_INLINE uint32_t turn_bin(const sequels_args *a, uint32_t guess, const trk_helix *h, uint32_t z_bin,
                             uint32_t phi_bin)
{
    const uint32_t kind = (guess_meeting(guess, 0) * 2 + side_of_turn(guess)) * 2 + (h->q_over_pt > 0);
    return a->ends[guess / CASES].event * TURN_BINS + (kind * TURN_Z_BINS + z_bin) * TURN_PHI_BINS +
           phi_bin % TURN_PHI_BINS;
}

/* TRK_NONE if it has no arriving turn. */
TRK_INLINE uint32_t bin_of_guess(const sequels_args *a, uint32_t guess)
{
    const leg_turn *turn = &a->turns[turn_of(guess, ARRIVING)];
    if (!turn->exists)
        return TRK_NONE;
    return turn_bin(a, guess, &turn->helix, turn_z_bin(a, turn->helix.position.z), turn_phi_bin(&turn->helix, 0));
}

TRK_KERNEL void count_turn(const count_turn_args *a, uint32_t guess)
{
    const uint32_t bin = bin_of_guess(a, guess);
    if (bin != TRK_NONE)
        a->ranks[guess] = atomic_add(&a->bin_offset[bin], 1);
}
TRK_EACH(count_turn, SHAPE_LIGHT)

TRK_KERNEL void bin_turn(const bin_turn_args *a, uint32_t guess)
{
    const uint32_t bin = bin_of_guess(a, guess);
    if (bin != TRK_NONE)
        a->binned[a->bin_offset[bin] + a->ranks[guess]] = guess;
}
TRK_EACH(bin_turn, SHAPE_LIGHT)

#define HOPELESS_LINK (-50.f)

/* The logarithm of the density of one turn, given the other. It has Student's tails. */
TRK_INLINE float link_score(const leg_turn *leaving, const leg_turn *arriving)
{
    const float tails = 12;       /* degrees of freedom */
    const float log_norm = -4.3f; /* of that distribution in five dimensions */
    if (!leaving->exists || !arriving->exists)
        return HOPELESS_LINK;
    float delta[PAR_COUNT], sum[TRIANGLE_SIZE], chi2 = 0, log_determinant = 0;
    deviation_from(&leaving->helix, arriving->helix, delta);
    TRK_UNROLL
    for (int k = 0; k < TRIANGLE_SIZE; k++)
        sum[k] = leaving->covariance[k] + arriving->covariance[k];
    trk_covariance c;
    const bool sound = covariance_of_triangle(sum, &c);
    TRK_UNROLL
    for (int i = 0; i < PAR_COUNT; i++) {
        TRK_UNROLL
        for (int j = 0; j < i; j++)
            delta[i] = fmaf(-c.lower[LOWER(i, j)], delta[j], delta[i]);
        chi2 += square(delta[i]) / c.diagonal[i];
        log_determinant += rough_log(c.diagonal[i]);
    }
    const float score = log_norm - 0.5f * fmaf(tails + PAR_COUNT, rough_log(1 + chi2 / tails), log_determinant);
    return sound && is_finite(chi2) ? most(score, HOPELESS_LINK) : HOPELESS_LINK;
}

/* Spares most pairs the full comparison. */
TRK_INLINE bool is_near(const leg_turn *leaving, const leg_turn *arriving)
{
    const float sigmas = 8;
    return square(leaving->helix.slope - arriving->helix.slope) <
               square(sigmas) * (turn_variance(leaving, PAR_SLOPE) + turn_variance(arriving, PAR_SLOPE)) &&
           square(leaving->helix.q_over_pt - arriving->helix.q_over_pt) <
               square(sigmas) * (turn_variance(leaving, PAR_Q_OVER_PT) + turn_variance(arriving, PAR_Q_OVER_PT));
}

TRK_INLINE void offer_sequel(leg_sequels *sequels, uint64_t bid)
{
    TRK_UNROLL
    for (int k = 0; k < MAX_SEQUELS; k++) {
        const uint64_t held = sequels->bids[k];
        sequels->bids[k] = held > bid ? held : bid;
        bid = held > bid ? bid : held;
    }
}

/* A sequel's score is that of the link against that of one particle which ends and another which is born. */
TRK_INLINE void search_bin(const sequels_args *a, uint32_t guess, const leg_turn *leaving, uint32_t bin,
                           leg_sequels *sequels)
{
    const uint32_t first = a->bin_offset[bin], end = a->bin_offset[bin + 1];
    if (end - first > MAX_BIN_TURNS) {
        note_bound(a->limited, a->ends[guess / CASES].event, TRK_BOUND_BIN);
        return;
    }
    FOR_LANES (k, first, end) {
        const uint32_t other = a->binned[k], next = other / CASES;
        const leg_turn *arriving = &a->turns[turn_of(other, ARRIVING)];
        if (next != guess / CASES && is_near(leaving, arriving))
            offer_sequel(sequels, bid_of(link_score(leaving, arriving) + case_score(guess) -
                                             a->ends[guess / CASES].death - a->ends[next].birth,
                                         next));
    }
}

/* The best of those that the group's lanes have found. */
TRK_INLINE void pool_sequels(leg_sequels own, leg_sequels *out)
{
    TRK_SHARED leg_sequels best;
    FOR_LANES (k, 0, MAX_SEQUELS)
        best.bids[k] = 0;
    group_barrier();
    TRK_UNROLL
    for (int k = 0; k < MAX_SEQUELS; k++) {
        uint64_t bid = own.bids[k];
        for (int place = 0; place < MAX_SEQUELS && bid != 0; place++) { /* the loser moves down a place */
            const uint64_t held = atomic_max64(&best.bids[place], bid);
            bid = held < bid ? held : bid;
        }
    }
    group_barrier();
    FOR_LANES (k, 0, MAX_SEQUELS)
        out->bids[k] = best.bids[k];
}

/* A group for each guess, since windows differ a hundredfold. */
TRK_KERNEL void find_sequels(const find_sequels_args *a, uint32_t guess)
{
    const float sigmas = 6;                      /* of one turn's error, which is about 4 of the difference */
    const float least_z = 30, least_phi = 0.05f; /* mm and radians: the other leg's errors may be the larger */
    const float most_z = 600, most_phi = 0.5f;   /* which bounds the work */
    leg_sequels sequels = {{0}};
    if (a->turns[turn_of(guess, LEAVING)].exists) {
        const leg_turn leaving = a->turns[turn_of(guess, LEAVING)];
        const trk_helix *h = &leaving.helix;
        const float z_reach = least(fmaf(sigmas, sqrtf(turn_variance(&leaving, PAR_Z)), least_z), most_z),
                    phi_reach = least(fmaf(sigmas, sqrtf(turn_variance(&leaving, PAR_PHI)), least_phi), most_phi);
        const uint32_t last_z = turn_z_bin(a, h->position.z + z_reach);
        const uint32_t first_phi = turn_phi_bin(h, -phi_reach), last_phi = turn_phi_bin(h, phi_reach);
        for (uint32_t z_bin = turn_z_bin(a, h->position.z - z_reach); z_bin <= last_z; z_bin++)
            for (uint32_t phi_bin = first_phi; phi_bin <= last_phi; phi_bin++)
                search_bin(a, guess, &leaving, turn_bin(a, guess, h, z_bin, phi_bin), &sequels);
    }
    pool_sequels(sequels, &a->sequels[guess]);
}
TRK_EACH_GROUP(find_sequels, SHAPE_SWEEP)
