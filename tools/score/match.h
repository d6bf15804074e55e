/* tools/score/match.h: holds one event's tracks against its truth. docs/scoring.md defines the terms. */
#pragma once

#include "model/results.h"
#include "tools/score/hit_index.h"

/* What the truth says of a set of distinct true hits: a track's, or a seed's. */
typedef struct {
    uint32_t length;   /* the hits */
    uint32_t labelled; /* those whose origin is known, noise included */
    uint32_t particle; /* the one that left the most, or TRK_NONE */
    uint32_t right;    /* how many it left */
    bool judged;       /* two or more are labelled */
    bool genuine;      /* judged, and more than half of the labelled ones are right; judged otherwise is fake */
    bool finds;        /* genuine, and holds most of the particle */
} verdict;

typedef struct {
    verdict verdict;
    size_t first_hit; /* in event_match.hits */
    bool duplicate;   /* an earlier track is genuine for the same particle */
} track_match;

typedef struct {
    uint32_t labelled;   /* its hits that the truth lists */
    uint32_t finder;     /* the longest track that finds it, or TRK_NONE */
    uint32_t best_track; /* the track that has the most of its hits, or TRK_NONE */
    uint32_t best_right; /* how many */
    bool has_genuine_track;
} particle_match;

typedef struct {
    const trk_results *event;
    const trk_truth *truth;
    hit_index index;
    track_match *tracks;
    particle_match *particles;
    uint32_t *hits;  /* each track's distinct true hits, track after track */
    uint32_t *owner; /* for each true hit, the longest track that has it, the first of equals; or TRK_NONE */
    uint32_t *votes; /* scratch: a zero for each particle */
    size_t hit_count, unmatched_count;
} event_match;

/* `event` holds exactly one event, and the truth is valid, as events_read_truth makes sure. The match borrows its
 * arguments. Free it after a failure too. */
trk_status match_event(const trk_detector *detector, const trk_results *event, const trk_truth *truth,
                       event_match *match, trk_error *error);
void match_free(event_match *match);

verdict match_judge(const event_match *match, const uint32_t *hits, uint32_t count);

/* In a forward view, that is all that a particle needs to count. */
bool match_has_enough_hits(const event_match *match, uint32_t particle, int min_hits);

/* Otherwise it counts if both hold. The first asks for its direction and its hits. */
bool match_is_traceable(const event_match *match, uint32_t particle, int min_hits);
bool match_starts_at_beam(const event_match *match, uint32_t particle);

/* The share of the tracks' hits that another track had already. NaN without hits. */
double match_shared_share(const event_match *match);

/* The TrackML challenge's score, with every hit given to its owner. */
trk_status match_trackml_score(const event_match *match, double *score, trk_error *error);
