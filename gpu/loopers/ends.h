/* gpu/loopers/ends.h: the automaton finds a looper as legs, and takes each for a track that flies outwards. So a leg
 * has two ends, and nothing says yet at which of them the particle entered it. */
#pragma once

#include "gpu/ckf/steps.h"
#include "gpu/collect/store.h"

/* An end is numbered twice its stored track, plus its side. */
enum { SIDE_INNER, SIDE_OUTER };

TRK_INLINE uint32_t other_end(uint32_t end)
{
    return end ^ 1;
}

/* Scores are logarithms of densities in a track's five parameters. */
typedef struct {
    trk_helix helix; /* at the end's hit, heading out of the leg */
    uint32_t event;
    uint32_t row_hits; /* the leg's in the pad rows, which come before those of the extension */
    float birth;       /* the score of a particle that starts its flight here */
    float death;       /* the logarithm of the chance that one which leaves here has no further leg */
    uint32_t link;     /* the end of another leg that this one leads to, or TRK_NONE */
    float onward;      /* with a link, its score if the particle leaves through this end */
} leg_end;

/* Of an end without a link. A chain is a series of linked legs. */
typedef struct {
    uint32_t far; /* its other end; TRK_NONE if it has too many legs */
    float score;  /* of a flight from this end to that one, with its birth and death */
} chain_end;
