/* gpu/loopers/links.h: each open end bids for its sequels, by what the link would add to the score of the two chains,
 * and ends that are each other's best are linked.
 * Two tracks from one vertex may look like one that passes it. Only the rest of their chains can tell, so links are
 * made in rounds, the clearest first. */
#pragma once

#include "gpu/loopers/sequels.h"

typedef struct {
    const leg_turn *turns;
    const leg_sequels *sequels;
    leg_end *ends; /* their links change */
    const chain_end *chains;
    uint64_t *bids; /* by end, zeroed: the best, from another end */
    float least_gain;
} leg_links_args;

typedef leg_links_args bid_for_leg_args, link_legs_args;

TRK_INLINE bool is_open(const leg_links_args *a, uint32_t end)
{
    return a->ends[end].link == TRK_NONE && a->chains[end].far != TRK_NONE;
}

/* What a chain's score loses if its flight must begin at this end. */
TRK_INLINE float cost_of_beginning(const leg_links_args *a, uint32_t end)
{
    return most(a->chains[a->chains[end].far].score - a->chains[end].score, 0);
}

TRK_KERNEL void bid_for_leg(const bid_for_leg_args *a, uint32_t guess)
{
    /* A chain that so clearly begins at this end does not leave through it, however well another fits there: the two
     * tracks of a decay are closer than chance makes them. */
    const float clearly = 10;
    const uint32_t end = guess / CASES;
    if (!is_open(a, end) || cost_of_beginning(a, a->chains[end].far) > clearly)
        return;
    const uint32_t far = a->chains[end].far;
    for (int k = 0; k < MAX_SEQUELS; k++) {
        const uint64_t sequel = a->sequels[guess].bids[k];
        const uint32_t next = (uint32_t)sequel;
        if (sequel == 0 || next == far || !is_open(a, next))
            continue;
        const float gain = score_of_bid(sequel) - cost_of_beginning(a, far) - cost_of_beginning(a, next);
        if (gain > a->least_gain) {
            atomic_max64(&a->bids[end], bid_of(gain, next));
            atomic_max64(&a->bids[next], bid_of(gain, end));
        }
    }
}
TRK_EACH(bid_for_leg, SHAPE_LIGHT)

/* The gain of the link that an end and its best bidder agree on, or -TRK_HUGE. */
TRK_INLINE float agreed_gain(const leg_links_args *a, uint32_t end)
{
    const uint64_t bid = a->bids[end];
    return bid != 0 && (uint32_t)a->bids[(uint32_t)bid] == end ? score_of_bid(bid) : -TRK_HUGE;
}

/* A link waits a round if both its chains get one as good at their far ends. That leaves every ring open. */
TRK_KERNEL void link_legs(const link_legs_args *a, uint32_t end)
{
    const float gain = agreed_gain(a, end);
    const uint32_t next = (uint32_t)a->bids[end];
    if (gain == -TRK_HUGE ||
        (agreed_gain(a, a->chains[end].far) >= gain && agreed_gain(a, a->chains[next].far) >= gain))
        return;
    float onward = HOPELESS_LINK;
    for (uint32_t guess = end * CASES; guess < (end + 1) * CASES; guess++)
        if (side_of_turn(guess) == (next & 1))
            onward =
                most(onward, case_score(guess) + link_score(&a->turns[turn_of(guess, LEAVING)],
                                                            &a->turns[turn_of(guess_meeting(guess, next), ARRIVING)]));
    a->ends[end].link = next;
    a->ends[end].onward = onward;
}
TRK_EACH(link_legs, SHAPE_SEARCH)
