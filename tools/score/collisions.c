#include "tools/score/collisions.h"

#include "tools/score/bins.h"
#include "tools/score/perigee.h"

#include <math.h>
#include <stdlib.h>

static const double BEAM_RADIUS = 0.5, PROMPT_DISTANCE = 0.01; /* mm */
static const double BEAM_SIGMAS = 5;                           /* the radius for a beam that is wider */
static const double PROMPT_PT = 0.5;                           /* GeV */

static bool start_together(const trk_particle *a, const trk_particle *b)
{
    return a->collision == b->collision && a->vertex[0] == b->vertex[0] && a->vertex[1] == b->vertex[1] &&
           a->vertex[2] == b->vertex[2];
}

static int by_collision_and_vertex(const void *left, const void *right, void *context)
{
    const uint32_t i = *(const uint32_t *)left, j = *(const uint32_t *)right;
    const trk_particle *a = (const trk_particle *)context + i, *b = (const trk_particle *)context + j;
    if (a->collision != b->collision)
        return a->collision < b->collision ? -1 : 1;
    for (int axis = 0; axis < 3; axis++)
        if (a->vertex[axis] != b->vertex[axis])
            return a->vertex[axis] < b->vertex[axis] ? -1 : 1;
    return (i > j) - (i < j);
}

/* Of two points with as many particles, the one that is listed first wins: generators list parents first. */
static void offer_position(true_collision *collision, const trk_particle *first, uint32_t starting)
{
    if (starting > collision->starting || (starting == collision->starting && first->vertex < collision->position))
        *collision = (true_collision){.position = first->vertex, .number = first->collision, .starting = starting};
}

static void place_collisions(const event_match *match, const uint32_t *sorted, uint32_t count,
                             true_collisions *collisions)
{
    const trk_detector *detector = match->index.detector;
    const trk_particle *particles = match->truth->particles;
    const double radius = fmax(BEAM_RADIUS, BEAM_SIGMAS * fmaxf(detector->beam.sigma[0], detector->beam.sigma[1]));
    for (uint32_t begin = 0, end = 0; begin < count; begin = end) {
        const trk_particle *first = &particles[sorted[begin]];
        collisions->count += begin == 0 || particles[sorted[begin - 1]].collision != first->collision;
        const uint32_t row = collisions->count - 1;
        do
            collisions->origins[sorted[end++]].collision = row;
        while (end < count && start_together(first, &particles[sorted[end]]));
        if (production_radius(detector, first) < radius)
            offer_position(&collisions->items[row], first, end - begin);
    }
}

static double distance(const double a[3], const double b[3])
{
    return hypot(hypot(a[0] - b[0], a[1] - b[1]), a[2] - b[2]);
}

static void add_if_prompt(const event_match *match, uint32_t p, int min_hits, true_collisions *collisions)
{
    const trk_particle *particle = &match->truth->particles[p];
    true_collision *collision = &collisions->items[collisions->origins[p].collision];
    const double pt = hypot(particle->momentum[0], particle->momentum[1]);
    if (!(is_at_least(pt, PROMPT_PT) && collision->position &&
          distance(particle->vertex, collision->position) < PROMPT_DISTANCE && match_is_traceable(match, p, min_hits) &&
          match_starts_at_beam(match, p)))
        return;
    collisions->origins[p].is_prompt = true;
    collision->prompt++;
    collision->prompt_pt2 += pt * pt;
}

trk_status collisions_find(const event_match *match, int min_hits, true_collisions *collisions, trk_error *error)
{
    const trk_truth *truth = match->truth;
    const size_t room = (size_t)truth->particle_count + 1;
    *collisions = (true_collisions){.items = calloc(room, sizeof *collisions->items),
                                    .origins = calloc(room, sizeof *collisions->origins)};
    uint32_t *sorted = calloc(room, sizeof *sorted), count = 0;
    if (!collisions->items || !collisions->origins || !sorted) {
        free(sorted);
        return trk_fail(error, "out of memory for the collisions of %u particles", truth->particle_count);
    }
    for (uint32_t p = 0; p < truth->particle_count; p++) {
        collisions->origins[p].collision = TRK_NONE;
        if (truth->particles[p].collision != TRK_NONE)
            sorted[count++] = p;
    }
    qsort_r(sorted, count, sizeof *sorted, by_collision_and_vertex, truth->particles);
    place_collisions(match, sorted, count, collisions);
    for (uint32_t i = 0; i < count; i++)
        add_if_prompt(match, sorted[i], min_hits, collisions);
    free(sorted);
    return TRK_OK;
}

void collisions_free(true_collisions *collisions)
{
    free(collisions->items);
    free(collisions->origins);
    *collisions = (true_collisions){0};
}

/* Between two without prompt particles, the number of all particles decides. */
static bool is_harder(const true_collision *a, const true_collision *b)
{
    return a->prompt_pt2 != b->prompt_pt2 ? a->prompt_pt2 > b->prompt_pt2 : a->starting > b->starting;
}

const true_collision *collisions_hardest(const true_collisions *collisions)
{
    const true_collision *hardest = NULL;
    for (const true_collision *each = collisions->items; each < collisions->items + collisions->count; each++)
        if (each->position && (!hardest || is_harder(each, hardest)))
            hardest = each;
    return hardest;
}
