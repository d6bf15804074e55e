/* model/given.h: tracks that come with a batch of events, to be extended, refitted or followed. It borrows its arrays.
 */
#pragma once

#include "model/error.h"
#include "model/limits.h"

#include <stdbool.h>
#include <stdint.h>

/* X(member, path, type, width). The parameters are at the perigee, or in the local form if there are `alpha` and `x`,
 * its frame and place. The last five may be missing, and the first two for tracks with hits. */
#define TRK_GIVEN_TRACK_COLUMNS(X)                  \
    X(parameters, "tracks/parameters", float, 5)    \
    X(covariance, "tracks/covariance", float, 15)   \
    X(alpha, "tracks/alpha", float, 1)              \
    X(x, "tracks/x", float, 1)                      \
    X(holes, "tracks/holes", uint8_t, 1)            \
    X(later_hits, "tracks/later_hits", uint16_t, 1) \
    X(pass, "tracks/pass", uint8_t, 1)

/* The last two say where each hit must lie, and may be missing. */
#define TRK_GIVEN_HIT_COLUMNS(X)                        \
    X(hit_measurement, "hits/measurement", uint32_t, 1) \
    X(hit_module, "hits/module", uint32_t, 1)           \
    X(hit_local, "hits/local", float, 2)

/* Each of the offsets has one row more than its owners. */
#define TRK_GIVEN_COLUMNS(X)                        \
    X(offset, "events/track_offset", uint64_t, 1)   \
    X(hit_offset, "tracks/hit_offset", uint64_t, 1) \
    TRK_GIVEN_TRACK_COLUMNS(X)                      \
    TRK_GIVEN_HIT_COLUMNS(X)

/* `offset` is NULL if no tracks are given, and `hit_offset` if they have no hits. */
typedef struct {
#define X(member, path, type, width) const type *member;
    TRK_GIVEN_COLUMNS(X)
#undef X
    bool are_seeds; /* for the CKF */
} trk_given_tracks;

/* The hits are those of a first leg and of later ones. */
enum { TRK_MAX_GIVEN_HITS = 255 + TRK_MAX_LATER_HITS, TRK_MAX_EVENT_GIVEN_TRACKS = 1 << 22 };

/* The device gives only a status. This words which track has a hit twice, or one past these measurements, if any has.
 */
bool trk_given_name_bad_hit(const trk_given_tracks *given, uint32_t event, uint64_t measurements, trk_error *error);
