/* dist/plan.h: cuts the job into rounds, and a round into one contiguous range a rank, so that all ranks will be
 * through their queues at the same moment. It is a pure function of what the ranks report: every rank works out the
 * same plan, and none waits for another to send it. */
#pragma once

#include <stdint.h>

/* One round is being written, and the others are queued or being computed. */
enum { PLAN_ROUNDS_IN_FLIGHT = 4 };

/* Work is measured in cost: an event's cells, and a little for being an event at all. */
static inline uint64_t plan_cost(uint32_t cells)
{
    return (uint64_t)cells + 256;
}

uint64_t plan_total_cost(const uint32_t *cells, uint64_t first, uint64_t end);

typedef struct {
    double rate;          /* cost a second; 0 while unknown */
    double backlog;       /* cost that it has been given and not finished */
    double least;         /* cost that gives each of its streams one batch */
    double most;          /* cost whose results fill its memory for one round; at least `least` */
    double write_seconds; /* that the last round took to write */
} plan_rank;

typedef struct {
    const uint32_t *cells; /* of each event */
    uint64_t next, end;    /* the events that are not planned yet */
    uint64_t cost;         /* of those */
    double round_seconds;  /* the aim */
} planner;

planner plan_start(const uint32_t *cells, uint64_t first, uint64_t end, double round_seconds);

/* Rank i gets events bounds[i] up to bounds[i + 1]. The round has at least one event, if one is left. */
void plan_round(planner *plan, const plan_rank *ranks, int count, uint64_t *bounds);
