/* Plays whole jobs on imagined ranks with a clock of their own, so that balance is tested without timing anything. */
#include "dist/plan.h"
#include "tests/check.h"

#include <math.h>
#include <stdbool.h>
#include <stdlib.h>

enum { MOST_RANKS = 64, MOST_EVENTS = 1 << 17, LARGE = 400000 };

typedef struct {
    int ranks, events;
    double seconds; /* that a rank takes for a LARGE event */
    double slowness_of_rank_0;
    double batch_events, round_events; /* a rank's least and most, in LARGE events */
} cluster;

static uint32_t cells[MOST_EVENTS];
static double ends_at[MOST_EVENTS];
static int owner[MOST_EVENTS];

/* Time grows faster than the planner's measure of it. */
static double seconds_for(const cluster *machines, int rank, uint32_t size)
{
    return machines->seconds * pow((double)size / LARGE, 1.3) * (rank == 0 ? machines->slowness_of_rank_0 : 1);
}

static void gauge(const cluster *machines, uint64_t planned, double now, plan_rank *states)
{
    double done[MOST_RANKS] = {0}, busy[MOST_RANKS] = {0}, backlog[MOST_RANKS] = {0};
    for (uint64_t event = 0; event < planned; event++) {
        const int rank = owner[event];
        const double cost = (double)plan_cost(cells[event]), seconds = seconds_for(machines, rank, cells[event]);
        if (ends_at[event] > now) {
            backlog[rank] += ends_at[event] - seconds <= now ? cost / 2 : cost;
        } else {
            done[rank] += cost;
            busy[rank] += seconds;
        }
    }
    for (int rank = 0; rank < machines->ranks; rank++)
        states[rank] = (plan_rank){.rate = busy[rank] > 0 ? done[rank] / busy[rank] : 0,
                                   .backlog = backlog[rank],
                                   .least = machines->batch_events * LARGE,
                                   .most = machines->round_events * LARGE};
}

/* Returns when the round will have ended on every rank. */
static double queue_round(const cluster *machines, planner *plan, const plan_rank *states, double now, double *free_at)
{
    const uint64_t first = plan->next;
    uint64_t bounds[MOST_RANKS + 1];
    plan_round(plan, states, machines->ranks, bounds);
    assert_int_equal(bounds[0], first);
    assert_int_equal(bounds[machines->ranks], plan->next);
    assert_true(plan->next > first && plan->next <= plan->end);
    double end = now;
    for (int rank = 0; rank < machines->ranks; rank++) {
        assert_true(bounds[rank] <= bounds[rank + 1]);
        assert_true(bounds[rank + 1] - bounds[rank] <= 1 ||
                    (double)plan_total_cost(cells, bounds[rank], bounds[rank + 1]) <= states[rank].most + 2 * LARGE);
        for (uint64_t event = bounds[rank]; event < bounds[rank + 1]; event++) {
            owner[event] = rank;
            ends_at[event] = free_at[rank] = fmax(free_at[rank], now) + seconds_for(machines, rank, cells[event]);
            end = fmax(end, ends_at[event]);
        }
    }
    return end;
}

/* The job's time over that of a perfect division. */
static double play(const cluster *machines)
{
    planner plan = plan_start(cells, 0, (uint64_t)machines->events, 0.25);
    plan_rank states[MOST_RANKS];
    double free_at[MOST_RANKS] = {0}, round_ends[PLAN_ROUNDS_IN_FLIGHT], now = 0;
    int queued = 0;
    gauge(machines, 0, now, states);
    while (queued < PLAN_ROUNDS_IN_FLIGHT - 1 && plan.next < plan.end)
        round_ends[queued++] = queue_round(machines, &plan, states, now, free_at);
    for (int round = 0; round < queued; round++) {
        now = fmax(now, round_ends[round % PLAN_ROUNDS_IN_FLIGHT]);
        gauge(machines, plan.next, now, states);
        if (plan.next < plan.end)
            round_ends[queued++ % PLAN_ROUNDS_IN_FLIGHT] = queue_round(machines, &plan, states, now, free_at);
    }
    assert_int_equal(plan.cost, 0);
    double alone = 0;
    for (int event = 0; event < machines->events; event++)
        alone += seconds_for(machines, 1, cells[event]);
    return now / (alone / (machines->ranks - 1 + 1 / machines->slowness_of_rank_0));
}

typedef enum { EQUAL, SPREAD, TWO_KINDS, RISING, FALLING, SIZE_PATTERNS } size_pattern;

static void draw_sizes(size_pattern pattern, int events)
{
    unsigned short seed[3] = {1, 2, 3};
    for (int event = 0; event < events; event++) {
        const double random = erand48(seed), place = (double)event / events;
        const double scales[] = {
            [EQUAL] = 1, [SPREAD] = random, [TWO_KINDS] = random < 0.3, [RISING] = place, [FALLING] = 1 - place};
        cells[event] = (uint32_t)(LARGE * (0.1 + 0.9 * scales[pattern]));
    }
}

static void uneven_events_and_a_slow_rank_cost_under_15_percent(void **state)
{
    const cluster clusters[] = {
        {4, 400, 0.25, 1, 0.5, 100},    {4, 400, 0.25, 3, 0.5, 100},      {16, 1600, 0.25, 3, 0.5, 100}, /* CPU cores */
        {4, 20000, 0.0005, 3, 32, 100}, {64, 130000, 0.0005, 3, 32, 100},                                /* GPUs */
    };
    for (size_t i = 0; i < COUNT_OF(clusters); i++) {
        for (size_pattern pattern = 0; pattern < SIZE_PATTERNS; pattern++) {
            draw_sizes(pattern, clusters[i].events);
            const double ratio = play(&clusters[i]);
            if (ratio < 0.999 || ratio > 1.15)
                fail_msg("cluster %zu with sizes %d takes %.3f of the ideal time", i, pattern, ratio);
        }
    }
}

static void few_events_go_to_a_rank_each(void **state)
{
    draw_sizes(EQUAL, 3);
    play(&(cluster){8, 3, 1, 1, 1, 100});
    assert_true(owner[0] < owner[1] && owner[1] < owner[2]);
}

static void empty_and_outsize_events_are_all_planned(void **state)
{
    for (int event = 0; event < 50; event++)
        cells[event] = event % 10 == 3 ? UINT32_MAX : 0;
    play(&(cluster){3, 50, 1, 1, 1, 2});
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(uneven_events_and_a_slow_rank_cost_under_15_percent),
        cmocka_unit_test(few_events_go_to_a_rank_each),
        cmocka_unit_test(empty_and_outsize_events_are_all_planned),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
