/* gpu/given/input.h: the tracks that came with a batch, on the device. */
#pragma once

#include "model/given.h"

/* As trk_given_tracks. */
typedef struct {
    uint32_t *offset;     /* from 0 */
    uint64_t *hit_offset; /* not from 0, so that it is copied as it is */
#define X(member, path, type, width) type *member;
    TRK_GIVEN_TRACK_COLUMNS(X)
    TRK_GIVEN_HIT_COLUMNS(X)
#undef X
} given_input;

enum {
#define X(member, path, type, width) GIVEN_##member,
    TRK_GIVEN_COLUMNS(X)
#undef X
        GIVEN_as_seeds
};

/* A bit for each column that the tracks have, and one if they are seeds. */
static inline unsigned given_columns(const trk_given_tracks *given)
{
    unsigned set = given->are_seeds ? 1U << GIVEN_as_seeds : 0;
#define X(member, path, type, width) set |= given->member ? 1U << GIVEN_##member : 0;
    TRK_GIVEN_COLUMNS(X)
#undef X
    return set;
}
