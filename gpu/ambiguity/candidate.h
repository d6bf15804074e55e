/* gpu/ambiguity/candidate.h: what a track finder hands to ambiguity resolution. */
#pragma once

#include "gpu/math/helix.h"
#include "gpu/runtime/stream.h"
#include "model/results.h"

/* A hit is a measurement's index in the batch, with this bit if its cluster is too large to be one track's alone. */
#define HIT_MERGED 0x80000000U

TRK_INLINE uint32_t hit_measurement(uint32_t hit)
{
    return hit & ~HIT_MERGED;
}

/* Tracks in a jet cross the same clusters, so those are not held against them, unless they may share nothing. */
TRK_INLINE bool is_common_ground(uint32_t hit, int max_shared)
{
    return hit & HIT_MERGED && max_shared > 0;
}

/* Counts have room for more, but the tracks file counts outliers and shared hits in 8 bits, and greedy.h's ranks tell
 * only such fractions apart. */
enum { MAX_TRACK_HITS = 255 };

typedef struct TRK_ALIGNED {
    trk_helix last; /* at the last hit, where the fit starts */
    float score, chi2;
    uint16_t event, ndf, hit_count;
    uint8_t fate;      /* a trk_seed_fate; TRK_SEED_KEPT while it is in the running */
    union {            /* which keeps the struct at three times 16 bytes */
        uint8_t cut;   /* with the fate TRK_SEED_NO_TRACK, the trk_pass_count that says why */
        uint8_t holes; /* with any other, set after judge_candidate */
    };
} trk_candidate;

/* `cut` is the one that it fails, or PASS_tracks. */
TRK_INLINE void judge_candidate(trk_candidate *candidate, trk_pass_count cut)
{
    candidate->fate = cut == PASS_tracks ? TRK_SEED_KEPT : TRK_SEED_NO_TRACK;
    candidate->cut = (uint8_t)cut;
}

TRK_INLINE void open_candidate(trk_candidate *candidate, uint32_t event)
{
    candidate->event = (uint16_t)event;
    candidate->fate = TRK_SEED_NOT_FOLLOWED;
}

typedef struct {
    trk_candidate *items; /* by event */
    uint32_t *hits;       /* `stride` for each, in the order of flight */
    uint32_t stride;
    trk_count count;
    const uint32_t *event_offset; /* events + 1 */
} trk_candidates;

TRK_INLINE uint32_t *candidate_hits(const trk_candidates *candidates, uint32_t index)
{
    return candidates->hits + (size_t)index * candidates->stride;
}

TRK_INLINE void reverse_hits(uint32_t *hits, uint32_t count)
{
    for (uint32_t k = 0; k < count / 2; k++) {
        const uint32_t hit = hits[k];
        hits[k] = hits[count - 1 - k];
        hits[count - 1 - k] = hit;
    }
}

/* Of the candidates that have a measurement, it goes to the one with the highest claim. */
TRK_INLINE uint64_t claim_of(const trk_candidate *candidate, uint32_t index)
{
    return bid_of(candidate->score, ~index);
}
