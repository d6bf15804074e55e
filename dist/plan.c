#include "dist/plan.h"

#include <math.h>

enum {
    BATCHES_A_STREAM = 3, /* in a round, so that one large event does not hold it up */
    ROUND_OVER_WRITE = 3, /* a round's fixed cost stays a small part of it */
    TAPER = 4,            /* a round takes at most this part of what is left: the last ones correct the earlier */
    BISECTIONS = 50,
};

uint64_t plan_total_cost(const uint32_t *cells, uint64_t first, uint64_t end)
{
    uint64_t cost = 0;
    for (uint64_t event = first; event < end; event++)
        cost += plan_cost(cells[event]);
    return cost;
}

planner plan_start(const uint32_t *cells, uint64_t first, uint64_t end, double round_seconds)
{
    return (planner){cells, first, end, plan_total_cost(cells, first, end), round_seconds};
}

typedef struct {
    const plan_rank *ranks;
    int count;
    double usual_rate; /* stands in for one that is unknown; 0 if all are */
} team;

static double mean_known_rate(const plan_rank *ranks, int count)
{
    double sum = 0;
    int known = 0;
    for (int i = 0; i < count; i++) {
        sum += ranks[i].rate;
        known += ranks[i].rate > 0;
    }
    return known > 0 ? sum / known : 0;
}

/* With no rate known, only the ratios matter. */
static double rate_of(const team *all, int i)
{
    const plan_rank *rank = &all->ranks[i];
    return rank->rate > 0 ? rank->rate : all->usual_rate > 0 ? all->usual_rate : rank->least;
}

static double round_cost(const planner *plan, const team *all)
{
    double rate = 0, least = 0, seconds = plan->round_seconds, seconds_to_fill_memory = INFINITY;
    for (int i = 0; i < all->count; i++) {
        const plan_rank *rank = &all->ranks[i];
        rate += rate_of(all, i);
        least += rank->least;
        seconds = fmax(seconds, BATCHES_A_STREAM * rank->least / rate_of(all, i));
        seconds = fmax(seconds, ROUND_OVER_WRITE * rank->write_seconds);
        seconds_to_fill_memory = fmin(seconds_to_fill_memory, rank->most / rate_of(all, i));
    }
    const double left = (double)plan->cost;
    if (all->usual_rate == 0)
        return fmin(least, left);
    return fmin(fmin(seconds, seconds_to_fill_memory) * rate, fmin(fmax(left / TAPER, least), left));
}

/* What keeps a rank busy until `horizon` seconds from now. */
static double quota(const team *all, int i, double horizon)
{
    return fmin(fmax(rate_of(all, i) * horizon - all->ranks[i].backlog, 0), all->ranks[i].most);
}

static double find_horizon(const team *all, double cost)
{
    double early = 0, late = 0;
    for (int i = 0; i < all->count; i++)
        late = fmax(late, (all->ranks[i].backlog + cost) / rate_of(all, i));
    for (int step = 0; step < BISECTIONS; step++) {
        const double middle = (early + late) / 2;
        double sum = 0;
        for (int i = 0; i < all->count; i++)
            sum += quota(all, i, middle);
        if (sum < cost)
            early = middle;
        else
            late = middle;
    }
    return late;
}

/* For an event that outweighs the whole round. */
static void give_one_event(const team *all, double horizon, uint64_t *bounds)
{
    int roomiest = 0;
    for (int i = 1; i < all->count; i++)
        if (quota(all, i, horizon) > quota(all, roomiest, horizon))
            roomiest = i;
    for (int i = roomiest; i < all->count; i++)
        bounds[i + 1]++;
}

void plan_round(planner *plan, const plan_rank *ranks, int count, uint64_t *bounds)
{
    const team all = {ranks, count, mean_known_rate(ranks, count)};
    const double horizon = find_horizon(&all, round_cost(plan, &all));
    double credit = 0; /* what one rank's range is rounded by is made up by the next */
    uint64_t event = bounds[0] = plan->next;
    for (int i = 0; i < count; i++) {
        credit += quota(&all, i, horizon);
        while (event < plan->end && 2 * credit > (double)plan_cost(plan->cells[event]))
            credit -= (double)plan_cost(plan->cells[event++]);
        bounds[i + 1] = event;
    }
    if (event == plan->next && event < plan->end)
        give_one_event(&all, horizon, bounds);
    plan->cost -= plan_total_cost(plan->cells, plan->next, bounds[count]);
    plan->next = bounds[count];
}
