/* gpu/loopers/guesses.h: two legs of one particle meet at a turn: outer ends at the apex, and inner ones at the
 * perigee. The energy lost on the way there depends on the mass and on the direction of flight, so an end has a turn
 * for each. */
#pragma once

#include "gpu/loopers/ends.h"
#include "gpu/runtime/launch.h"

enum { LEAVING, ARRIVING, DIRECTIONS };

/* What may fly from one leg to the next. The last is a pion whose next leg was not found: it leaves for the turn after
 * that one, and arrives as any pion does. */
enum { PION, KAON, PROTON, PION_PAST_LOST_LEG, CASES };

typedef struct TRK_ALIGNED {
    trk_helix helix; /* heading with the flight */
    float covariance[TRIANGLE_SIZE];
    uint32_t exists;
} leg_turn;

TRK_INLINE float turn_variance(const leg_turn *turn, int parameter)
{
    return turn->covariance[parameter * (parameter + 3) / 2];
}

/* A guess is an end in one case, and is numbered CASES times that end, plus the case. */
TRK_INLINE size_t turn_of(uint32_t guess, uint32_t direction)
{
    return (size_t)guess * DIRECTIONS + direction;
}

typedef struct {
    const uint32_t *tracks;
    uint32_t *ends, *guesses; /* out */
} count_ends_args;

TRK_KERNEL void count_ends(const count_ends_args *a, uint32_t index)
{
    a->ends[index] = 2 * *a->tracks;
    a->guesses[index] = 2 * CASES * *a->tracks;
}
TRK_EACH(count_ends, SHAPE_LIGHT)

/* The logarithm of a case's share of the links; few heavy particles get round a turn. */
TRK_INLINE float case_score(uint32_t guess)
{
    return guess % CASES == PION ? 0 : guess % CASES == KAON ? -3 : -5.f;
}

/* The guess at this end whose arriving turn meets the leaving one of `guess`. */
TRK_INLINE uint32_t guess_meeting(uint32_t guess, uint32_t end)
{
    return end * CASES + (guess % CASES == PION_PAST_LOST_LEG ? (uint32_t)PION : guess % CASES);
}

/* Of the turn that a particle leaves for. */
TRK_INLINE uint32_t side_of_turn(uint32_t guess)
{
    return (guess / CASES + (guess % CASES == PION_PAST_LOST_LEG)) & 1;
}
