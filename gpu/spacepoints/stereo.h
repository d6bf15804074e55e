/* gpu/spacepoints/stereo.h: a second grid, for seeding alone. It has a point wherever a track of the pass could have
 * crossed two unused strips of a stereo pair, and the pixels' points as they are. Most of the former may be ghosts, of
 * two particles' strips. They are counted first, and then made again in order. */
#pragma once

#include "gpu/geometry/strip.h"
#include "gpu/seeding/seed.h"
#include "gpu/spacepoints/place.h"
#include "gpu/spacepoints/stereo_point.h"

/* Ghosts grow with the square of the hits. A strip that crosses more, or has more near it, makes no point. */
enum { MAX_STRIP_POINTS = 64, MAX_STRIP_TRIES = 1 << 11 };

#define END_SIGMAS 3.5f /* by which a point may lie beyond a strip's end */

typedef struct {
    search_space space;
    uint32_t *made_before; /* by point of the space's grid */
    place_args place;      /* its measurements are the batch's, and the rest is by stereo point */
    stereo_points out;
} stereo_args;

typedef stereo_args count_stereo_points_args, make_stereo_points_args;

typedef struct {
    strip_line line;
    float variance; /* across it */
} strip_hit;

TRK_INLINE strip_hit strip_hit_of(const trk_sensor *sensor, const trk_measurement *m)
{
    const int k = 1 - strip_axis(sensor);
    const strip_hit hit = {strip_through(sensor, m->local), most(m->variance[k], square(sensor->sigma[k]))};
    return hit;
}

/* From their middles to where a track along `d` meets both. */
typedef struct {
    float first, second;
} strip_places;

TRK_INLINE strip_places places_seen(const strip_line *first, const strip_line *second, vec3 d)
{
    const vec3 apart = vec3_sub(second->middle, first->middle);
    const float per_sine = 1 / vec3_dot(vec3_cross(first->direction, second->direction), d);
    const strip_places places = {per_sine * vec3_dot(vec3_cross(apart, second->direction), d),
                                 per_sine * vec3_dot(vec3_cross(apart, first->direction), d)};
    return places;
}

/* The directions in which the pass's tracks come by a place. */
typedef struct {
    float lean, slope; /* the widest, and that from the beam spot */
    float lean_sigma;  /* once a seed has told it */
    float slope_reach;
} track_fan;

TRK_INLINE track_fan tracks_at(const search_space *space, vec3r at)
{
    const float unsure = 0.01f; /* radians, from scattering and an uneven field */
    const trk_geometry *g = &space->geometry;
    const float by_d0 = space->d0_sigma / at.r;
    const track_fan fan = {least(fmaf(0.5f * space->max_curvature, at.r, D0_SIGMAS * by_d0), WIDEST_LEAN),
                           (at.z - g->source.z) / at.r, norm2(unsure, from_spot(g) ? by_d0 : 0),
                           pass_z0_max(g, &space->pass) / at.r};
    return fan;
}

/* Narrows the shares of the way from `from` to `to` to those within `limit` of 0. */
TRK_INLINE interval shares_within(interval shares, float from, float to, float limit)
{
    const float per_mm = 1 / (fabsf(to - from) > TRK_TINY_LENGTH ? to - from : TRK_TINY_LENGTH);
    const float one = (-limit - from) * per_mm, other = (limit - from) * per_mm;
    const interval within = {most(least(one, other), shares.low), least(most(one, other), shares.high)};
    return within;
}

typedef struct {
    vec3 position;  /* for the stiffest track that crosses both strips */
    float variance; /* along the first */
    stereo_point point;
} strip_crossing;

TRK_INLINE bool cross_strips(const search_space *space, const strip_hit *own, const strip_hit *other,
                             strip_crossing *out)
{
    const strip_line *first = &own->line, *second = &other->line;
    const vec3r middle = vec3r_of(first->middle);
    const float rough = places_seen(first, second, leaning_direction(middle, 0, tracks_at(space, middle).slope)).first;
    const vec3r at =
        vec3r_of(vec3_step(first->middle, clamp(rough, -first->half_length, first->half_length), first->direction));
    const track_fan fan = tracks_at(space, at);
    const strip_places straight = places_seen(first, second, leaning_direction(at, 0, fan.slope)),
                       left = places_seen(first, second, leaning_direction(at, fan.lean, fan.slope)),
                       right = places_seen(first, second, leaning_direction(at, -fan.lean, fan.slope)),
                       leaning = places_seen(first, second, leaning_direction(at, fan.lean_sigma, fan.slope)),
                       steeper = places_seen(first, second, leaning_direction(at, 0, fan.slope + fan.slope_reach));
    const vec3 normal = vec3_cross(first->direction, second->direction);
    const float anywhere = square(first->half_length) / 3; /* the variance of a place that is not measured at all */
    const float of_hits = least((own->variance + other->variance) / vec3_dot(normal, normal), anywhere);
    const float variance = of_hits + square(leaning.first - straight.first);
    const float sigmas = END_SIGMAS * space->pass.hit_errors;
    const strip_places margin = {fmaf(sigmas, sqrtf(variance), fabsf(steeper.first - straight.first)),
                                 fmaf(sigmas, sqrtf(of_hits + square(leaning.second - straight.second)),
                                      fabsf(steeper.second - straight.second))};
    interval shares = {0, 1};
    shares = shares_within(shares, left.first, right.first, first->half_length + margin.first);
    shares = shares_within(shares, left.second, right.second, second->half_length + margin.second);
    if (!(shares.low <= shares.high && is_finite(variance)))
        return false;
    const float one = lerp_between(left.first, right.first, shares.low),
                two = lerp_between(left.first, right.first, shares.high);
    const float limit = first->half_length + margin.first;
    const float low = most(least(one, two) - margin.first, -limit), high = least(most(one, two) + margin.first, limit);
    const float place = clamp(straight.first, least(one, two), most(one, two));
    out->position = vec3_step(first->middle, place, first->direction);
    out->variance = least(variance, anywhere);
    out->point.direction = first->direction;
    out->point.lever = vec3_cross(vec3_sub(second->middle, out->position), second->direction);
    out->point.normal = normal;
    out->point.slides.low = low - place;
    out->point.slides.high = high - place;
    return true;
}

/* The part of the grid that holds the middles of those of a mate's strips that this one may cross. */
TRK_INLINE grid_window open_mate(const search_space *space, const trk_point *p, const strip_line *own,
                                 const trk_sensor *mate)
{
    const float least_reach = 1; /* mm, for the hits' errors and the Lorentz shift */
    const trk_layer *layer = &space->geometry.layers[p->layer];
    const track_fan fan = tracks_at(space, point_vec3r(p));
    const float gap = vec3_dot(vec3_sub(mate->center, own->middle), mate->normal);
    interval places[2] = {{TRK_HUGE, -TRK_HUGE}, {TRK_HUGE, -TRK_HUGE}};
    TRK_ROLLED
    for (int corner = 0; corner < 8; corner++) {
        const vec3 end = vec3_step(own->middle, corner & 1 ? own->half_length : -own->half_length, own->direction);
        const float lean = least(fmaf(END_SIGMAS, fan.lean_sigma, fan.lean), WIDEST_LEAN);
        const vec3 d = leaning_direction(vec3r_of(end), corner & 2 ? lean : -lean,
                                         corner & 4 ? fan.slope + fan.slope_reach : fan.slope - fan.slope_reach);
        const strip_line met = strip_facing(mate, vec3_step(end, gap / vec3_dot(d, mate->normal), d));
        float local[2];
        local_of(mate, met.middle, local);
        TRK_UNROLL
        for (int k = 0; k < 2; k++) {
            const float play = mate->measures[k] ? fmaf(0.5f, mate->pitch[k], least_reach) : 0;
            places[k].low = least(local[k] - play, places[k].low);
            places[k].high = most(local[k] + play, places[k].high);
        }
    }
    float middle[2], half_width[2];
    TRK_UNROLL
    for (int k = 0; k < 2; k++) {
        const float edge = least_reach - mate->corner[k];
        const float low = most(places[k].low, -edge), high = least(places[k].high, edge);
        if (!(low <= high))
            return no_window();
        middle[k] = 0.5f * (low + high);
        half_width[k] = 0.5f * (high - low);
    }
    const vec3r at = vec3r_of(sensor_point(mate, middle));
    const float reach = norm2(half_width[0], half_width[1]), along = shape_along(layer->shape, at);
    const float around = fmaf(half_width[0], fabsf(share_around(mate->axis[0], at)),
                              half_width[1] * fabsf(share_around(mate->axis[1], at)));
    return window_open(&space->geometry, &space->grid, p->event, layer, trk_atan2(at.y, at.x),
                       reach < at.r ? around / (at.r - reach) : TRK_PI, along - reach, along + reach, MAX_STRIP_TRIES);
}

TRK_INLINE void place_stereo_point(const stereo_args *a, const trk_point *strip, const strip_crossing *crossing,
                                   uint32_t index)
{
    const float most_variance = 2500; /* mm2, so that a few wild ones do not open every window */
    const trk_geometry *g = &a->space.geometry;
    const uint32_t of_layer = strip->event * g->layer_counts.count + strip->layer;
    trk_point p = *strip;
    move_point(&p, crossing->position);
    p.cells = 0;
    p.flags = POINT_CUT_SHORT;
    p.measurement = index;
    a->out.points[index] = crossing->point;
    enter_point(&a->place, &p, index);

    const vec3 direction = crossing->point.direction;
    add_excess(&a->place.excess[of_layer], &p, direction, least(crossing->variance, most_variance));
    const float slide = most(-crossing->point.slides.low, crossing->point.slides.high);
    const vec3 along = shape_along_axis(g->layers[p.layer].shape, point_vec3r(&p));
    atomic_max(&a->out.reach[of_layer].along, float_bits(slide * fabsf(vec3_dot(direction, along))));
    atomic_max(&a->out.reach[of_layer].around, float_bits(slide * fabsf(share_around(direction, point_vec3r(&p)))));
}

/* Returns how many points one of the grid gives, and makes them from `first` on unless that is TRK_NONE. */
TRK_INLINE uint32_t give_points(const stereo_args *a, uint32_t index, uint32_t first)
{
    const search_space *space = &a->space;
    const trk_geometry *g = &space->geometry;
    const trk_measurement *measurements = a->place.measurements.items;
    trk_point p = space->grid.points[index];
    const trk_measurement *m = &measurements[p.measurement];
    const trk_sensor *sensor = &g->sensors[m->module];
    strip_crossing crossing;
    memset(&crossing, 0, sizeof crossing);
    crossing.point.measurements[0] = p.measurement;
    crossing.point.measurements[1] = TRK_NONE;
    if (!g->mates[m->module].is_paired) {
        if (!sensor->measures[0] || !sensor->measures[1])
            return 0;
        if (first != TRK_NONE) {
            a->out.points[first] = crossing.point;
            p.measurement = first;
            enter_point(&a->place, &p, first);
            if (m->size[0] == 0)
                note_excess(sensor, m, &p, &a->place.excess[p.event * g->layer_counts.count + p.layer]);
        }
        return 1;
    }
    const strip_hit own = strip_hit_of(sensor, m);
    uint32_t count = 0;
    TRK_ROLLED
    for (int k = 0; k < MAX_MATES; k++) {
        const uint32_t mate = g->mates[m->module].modules[k];
        if (mate == TRK_NONE)
            continue;
        grid_window window = open_mate(space, &p, &own.line, &g->sensors[mate]);
        for (uint32_t other; count <= MAX_STRIP_POINTS && window_next(&window, &other);) {
            const uint32_t its = crossing.point.measurements[1] = space->grid.points[other].measurement;
            if (measurements[its].module != mate)
                continue;
            const strip_hit second = strip_hit_of(&g->sensors[mate], &measurements[its]);
            if (!cross_strips(space, &own, &second, &crossing))
                continue;
            if (first != TRK_NONE)
                place_stereo_point(a, &p, &crossing, first + count);
            count++;
        }
        if (window.starved || count > MAX_STRIP_POINTS) {
            note_bound(space->limited, p.event, TRK_BOUND_GHOSTS);
            return 0;
        }
    }
    return count;
}

TRK_KERNEL void count_stereo_points(const stereo_args *a, uint32_t index)
{
    a->made_before[index] = give_points(a, index, TRK_NONE);
}
TRK_EACH(count_stereo_points, SHAPE_SEARCH)

TRK_KERNEL void make_stereo_points(const stereo_args *a, uint32_t index)
{
    if (a->made_before[index + 1] > a->made_before[index])
        give_points(a, index, a->made_before[index]);
}
TRK_EACH(make_stereo_points, SHAPE_SEARCH)
