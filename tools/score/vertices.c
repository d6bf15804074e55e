#include "tools/score/vertices.h"

#include "tools/score/collisions.h"
#include "tools/score/perigee.h"

#include <math.h>
#include <stdlib.h>

static const double MIN_WEIGHT = 0.1, PURITY = 0.7;
static const double HARD_DISTANCE = 0.1; /* mm along z */
static const double TAIL = 0.16;         /* on each side of the central 68% */
enum { MIN_PARTICLES = 2, Z = 2, POSITION_COUNT = 3, VERTEX_COVARIANCE_COUNT = 6 };

typedef struct {
    uint32_t vertex;
    uint32_t collision, particle; /* TRK_NONE for a track that is not genuine */
    float weight;
} held_track;

/* What one collision supplies to a vertex. */
typedef struct {
    uint32_t collision, particles;
    double weight;
} contribution;

typedef struct {
    contribution own; /* the heaviest */
    uint32_t tracks;
    double weight, pt2;
    uint32_t gathered; /* prompt particles of its own collision; only counted on a main vertex */
} judged_vertex;

enum { AT_HOME = 1, ELSEWHERE = 2 }; /* with two tracks, a particle may be both */

typedef struct {
    const event_match *match;
    true_collisions collisions;
    held_track *held;
    size_t held_count, vertex_count;
    judged_vertex *vertices;
    uint32_t *main_vertex; /* for each collision: the one that is neither fake nor split, or TRK_NONE */
    uint8_t *places;       /* for each particle */
} judgement;

static bool is_sound(const float *position, const float *covariance)
{
    bool sound = true;
    for (int i = 0; i < POSITION_COUNT; i++)
        sound = sound && isfinite(position[i]) && covariance[covariance_index(i, i)] > 0;
    for (int i = 0; i < VERTEX_COVARIANCE_COUNT; i++)
        sound = sound && isfinite(covariance[i]);
    return sound;
}

static trk_status check_vertices(const trk_results *event, trk_error *error)
{
    const size_t count = event->rows[TRK_TABLE_vertices];
    for (size_t v = 0; v < count; v++)
        if (!is_sound(&event->vertices_position[POSITION_COUNT * v],
                      &event->vertices_covariance[VERTEX_COVARIANCE_COUNT * v]))
            return trk_fail(error, "/vertices: vertex %zu is not finite, or has a variance that is not positive", v);
    for (size_t t = 0; t < event->rows[TRK_TABLE_tracks]; t++) {
        const uint32_t vertex = event->tracks_vertex[t];
        const float weight = event->tracks_vertex_weight[t];
        if (vertex != TRK_NONE && vertex >= count)
            return trk_fail(error, "/tracks/vertex: track %zu names vertex %u, but the event has %zu", t, vertex,
                            count);
        if (!(weight >= 0 && weight <= 1))
            return trk_fail(error, "/tracks/vertex_weight: track %zu has %g, but it must be from 0 to 1", t, weight);
    }
    return TRK_OK;
}

static void hold_track(judgement *j, size_t t)
{
    const trk_results *event = j->match->event;
    held_track held = {event->tracks_vertex[t], TRK_NONE, TRK_NONE, event->tracks_vertex_weight[t]};
    if (held.vertex == TRK_NONE || held.weight < MIN_WEIGHT)
        return;
    const verdict *v = &j->match->tracks[t].verdict;
    if (v->genuine) {
        held.particle = v->particle;
        held.collision = j->collisions.origins[v->particle].collision;
    }
    j->held[j->held_count++] = held;

    judged_vertex *vertex = &j->vertices[held.vertex];
    const double pt = kinematics_of_track(&event->tracks_parameters[PERIGEE_COUNT * t]).pt;
    vertex->tracks++;
    vertex->weight += held.weight;
    if (v->length > 0 && !isnan(pt))
        vertex->pt2 += pt * pt;
}

static int by_vertex_and_origin(const void *left, const void *right)
{
    const held_track *a = left, *b = right;
    if (a->vertex != b->vertex)
        return a->vertex < b->vertex ? -1 : 1;
    if (a->collision != b->collision)
        return a->collision < b->collision ? -1 : 1;
    return (a->particle > b->particle) - (a->particle < b->particle);
}

static void find_own_collisions(judgement *j)
{
    qsort(j->held, j->held_count, sizeof *j->held, by_vertex_and_origin);
    const held_track *track = j->held, *end = j->held + j->held_count;
    while (track < end) {
        const held_track *first = track;
        contribution part = {.collision = first->collision};
        for (; track < end && track->vertex == first->vertex && track->collision == first->collision; track++) {
            part.weight += track->weight;
            part.particles += track == first || track->particle != track[-1].particle;
        }
        contribution *own = &j->vertices[first->vertex].own;
        if (part.collision != TRK_NONE && part.weight >= own->weight)
            *own = part;
    }
}

static bool is_fake(const judged_vertex *vertex)
{
    return vertex->own.particles < MIN_PARTICLES;
}

static void find_main_vertices(judgement *j)
{
    for (uint32_t c = 0; c < j->collisions.count; c++)
        j->main_vertex[c] = TRK_NONE;
    for (uint32_t v = 0; v < j->vertex_count; v++) {
        if (is_fake(&j->vertices[v]))
            continue;
        uint32_t *best = &j->main_vertex[j->vertices[v].own.collision];
        if (*best == TRK_NONE || j->vertices[v].pt2 > j->vertices[*best].pt2)
            *best = v;
    }
}

static void place_prompt_particles(judgement *j)
{
    for (const held_track *track = j->held; track < j->held + j->held_count; track++) {
        if (track->particle == TRK_NONE || !j->collisions.origins[track->particle].is_prompt)
            continue;
        const bool at_home = j->main_vertex[track->collision] == track->vertex;
        j->vertices[track->vertex].gathered += at_home && !(j->places[track->particle] & AT_HOME);
        j->places[track->particle] |= at_home ? AT_HOME : ELSEWHERE;
    }
}

static trk_status judge(judgement *j, trk_error *error)
{
    const size_t tracks = j->match->event->rows[TRK_TABLE_tracks];
    j->held = calloc(tracks + 1, sizeof *j->held);
    j->vertices = calloc(j->vertex_count + 1, sizeof *j->vertices);
    j->main_vertex = calloc(j->collisions.count, sizeof *j->main_vertex);
    j->places = calloc(j->match->truth->particle_count, sizeof *j->places);
    if (!j->held || !j->vertices || !j->main_vertex || !j->places)
        return trk_fail(error, "out of memory for judging %zu vertices", j->vertex_count);
    for (size_t t = 0; t < tracks; t++)
        hold_track(j, t);
    find_own_collisions(j);
    find_main_vertices(j);
    place_prompt_particles(j);
    return TRK_OK;
}

static bool is_whole(const judged_vertex *clean, const true_collision *collision)
{
    return collision->prompt >= MIN_PARTICLES && 2 * clean->gathered > collision->prompt &&
           clean->own.particles >= PURITY * clean->tracks;
}

static trk_status add_z_error(vertex_tally *tally, const trk_results *event, size_t v, double true_z, trk_error *error)
{
    const double residual = event->vertices_position[POSITION_COUNT * v + Z] - true_z;
    const double variance = event->vertices_covariance[VERTEX_COVARIANCE_COUNT * v + covariance_index(Z, Z)];
    TRK_TRY(samples_add(&tally->z_errors, residual, error));
    return samples_add(&tally->z_pulls, residual / sqrt(variance), error);
}

static trk_status count_kinds(const judgement *j, vertex_figures *figures, vertex_tally *tally, trk_error *error)
{
    for (uint32_t v = 0; v < j->vertex_count; v++) {
        const judged_vertex *vertex = &j->vertices[v];
        figures->found++;
        if (is_fake(vertex)) {
            figures->fake++;
        } else if (j->main_vertex[vertex->own.collision] != v) {
            figures->split++;
        } else if (vertex->own.weight < PURITY * vertex->weight) {
            figures->merged++;
        } else {
            const true_collision *collision = &j->collisions.items[vertex->own.collision];
            figures->clean++;
            figures->whole += is_whole(vertex, collision);
            if (collision->position)
                TRK_TRY(add_z_error(tally, j->match->event, v, collision->position[Z], error));
        }
    }
    return TRK_OK;
}

static void measure_shares(const judgement *j, vertex_figures *figures)
{
    double prompt = 0, tracked = 0, at_home = 0, elsewhere = 0, pt2 = 0, pt2_at_home = 0;
    for (uint32_t p = 0; p < j->match->truth->particle_count; p++) {
        if (!j->collisions.origins[p].is_prompt)
            continue;
        const double *momentum = j->match->truth->particles[p].momentum;
        const double own_pt2 = momentum[0] * momentum[0] + momentum[1] * momentum[1];
        const bool is_at_home = j->places[p] & AT_HOME, is_elsewhere = j->places[p] & ELSEWHERE;
        prompt++;
        tracked += j->match->particles[p].has_genuine_track;
        at_home += is_at_home;
        elsewhere += is_elsewhere;
        pt2 += own_pt2;
        pt2_at_home += is_at_home ? own_pt2 : 0;
    }
    figures->track_share = at_home / fmax(tracked, 1);
    figures->wrong_share = elsewhere / fmax(tracked, 1);
    figures->particle_share = prompt > 0 ? at_home / prompt : NAN;
    figures->pt2_share = prompt > 0 ? pt2_at_home / pt2 : NAN;
}

static double hard_first(const judgement *j)
{
    const true_collision *hardest = collisions_hardest(&j->collisions);
    if (!hardest)
        return NAN;
    return j->vertex_count > 0 && fabs(j->match->event->vertices_position[Z] - hardest->position[Z]) < HARD_DISTANCE;
}

static trk_status add_event(vertex_tally *tally, judgement *j, trk_error *error)
{
    TRK_TRY(judge(j, error));
    vertex_figures figures = {.hard_first = hard_first(j)};
    for (uint32_t c = 0; c < j->collisions.count; c++)
        figures.reconstructable += j->collisions.items[c].prompt >= MIN_PARTICLES;
    TRK_TRY(count_kinds(j, &figures, tally, error));
    measure_shares(j, &figures);
    tally->events++;
#define X(name) mean_add(&tally->name, figures.name);
    VERTEX_EVENT_FIGURES(X)
#undef X
    return TRK_OK;
}

trk_status vertices_add(vertex_tally *tally, const event_match *match, int min_hits, trk_error *error)
{
    TRK_TRY(check_vertices(match->event, error));
    judgement j = {.match = match, .vertex_count = match->event->rows[TRK_TABLE_vertices]};
    tally->vertices += j.vertex_count;
    trk_status status = collisions_find(match, min_hits, &j.collisions, error);
    if (status == TRK_OK && j.collisions.count > 0)
        status = add_event(tally, &j, error);
    collisions_free(&j.collisions);
    free(j.held);
    free(j.vertices);
    free(j.main_vertex);
    free(j.places);
    return status;
}

void vertices_free(vertex_tally *tally)
{
    free(tally->z_errors.values);
    free(tally->z_pulls.values);
    *tally = (vertex_tally){0};
}

static double central_width(sample_list *list)
{
    return (quantile(list->values, list->count, 1 - TAIL) - quantile(list->values, list->count, TAIL)) / 2;
}

vertex_figures vertices_get_figures(vertex_tally *tally)
{
    const spread errors = spread_of(tally->z_errors.values, tally->z_errors.count);
    vertex_figures figures = {
        .z_rms = hypot(errors.mean, errors.rms),
        .z_resolution = central_width(&tally->z_errors),
        .z_pull = central_width(&tally->z_pulls),
    };
#define X(name) figures.name = mean_of(tally->name);
    VERTEX_EVENT_FIGURES(X)
#undef X
    return figures;
}
