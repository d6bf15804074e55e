/* gpu/spacepoints/place.h: puts each measurement in global coordinates and sorts the points into the grid by counting.
 * A strip's point is its middle. */
#pragma once

#include "gpu/batch.h"
#include "gpu/clustering/measurement.h"
#include "gpu/runtime/launch.h"
#include "gpu/spacepoints/grid.h"

enum { MAX_BIN_POINTS = 1 << 10 };

/* A bin is in a jet with so many points, and so many times as many as the others of its row. On a plane, that is only
 * the beam. */
enum { JET_POINTS = 12, JET_CONTRAST = 6 };

typedef struct {
    uint32_t bin, rank; /* the rank is by arrival; the bin is TRK_NONE for a measurement that is left out */
} point_place;

/* What a layer's measurements declare beyond their modules' variances, along phi, r and z. */
typedef struct {
    int64_t sum[3]; /* in mm2 times VARIANCE_STEPS */
} excess_variance;

enum { VARIANCE_STEPS = 1 << 20 };

typedef struct {
    trk_geometry geometry;
    trk_measurements measurements;
    uint32_t events;
    const uint32_t *faults;
    reached_bounds *limited;
    bool use_shapes;
    trk_point *unsorted; /* these two by measurement */
    point_place *places;
    uint32_t *members;       /* each bin's measurements, by arrival */
    excess_variance *excess; /* [event][layer], zeroed */
    trk_grid grid;           /* out */
} place_args;

typedef place_args place_point_args, leave_crowd_args, list_members_args, sort_point_args, size_errors_args;

/* Only a module that lies flat in its layer turns a cluster's length into a bound on the slope. */
TRK_INLINE void note_length(const trk_sensor *sensor, const trk_layer *layer, const trk_measurement *m, trk_point *p)
{
    const float aligned = 0.9f; /* cosine: an axis within 26 degrees runs along the layer */
    const vec3 along = shape_along_axis(layer->shape, point_vec3r(p));
    const bool flat = shape_holds_flat(layer->shape, sensor->normal);
    TRK_UNROLL
    for (int k = 0; k < 2; k++) {
        const float tangent = sensor->pitch[k] / sensor->thickness * TANGENT_SCALE;
        if (flat && fabsf(vec3_dot(sensor->axis[k], along)) > aligned && sensor->drift[k] == 0 &&
            tangent < UINT16_MAX) {
            p->cells = (uint8_t)least_u32(m->size[k], UINT8_MAX);
            p->flags =
                m->at_edge[0] || m->at_edge[1] || m->size[k] > UINT8_MAX || m->size[k] == 0 ? POINT_CUT_SHORT : 0;
            p->cell_tangent = (uint16_t)tangent;
        }
    }
}

/* Of a unit vector, in the direction of phi. */
TRK_INLINE float share_around(vec3 axis, vec3r at)
{
    return fmaf(axis.y, at.x, -axis.x * at.y) / at.r;
}

TRK_INLINE void add_excess(excess_variance *excess, const trk_point *p, vec3 axis, float variance)
{
    const float steps = variance * VARIANCE_STEPS;
    if (steps < 1)
        return;
    atomic_add64(&excess->sum[0], (int64_t)(steps * square(share_around(axis, point_vec3r(p)))));
    atomic_add64(&excess->sum[1], (int64_t)(steps * square(fmaf(axis.x, p->x, axis.y * p->y) / p->r)));
    atomic_add64(&excess->sum[2], (int64_t)(steps * square(axis.z)));
}

TRK_INLINE void note_excess(const trk_sensor *sensor, const trk_measurement *m, const trk_point *p,
                            excess_variance *excess)
{
    const float most_variance = 25; /* mm2, so that a few wild ones do not open every window */
    TRK_UNROLL
    for (int k = 0; k < 2; k++)
        add_excess(excess, p, sensor->axis[k], least(m->variance[k] - square(sensor->sigma[k]), most_variance));
}

/* Counts it in its bin, as the i-th of the unsorted. */
TRK_INLINE void enter_point(const place_args *a, const trk_point *p, uint32_t i)
{
    const trk_geometry *g = &a->geometry;
    const trk_layer *layer = &g->layers[p->layer];
    const uint32_t bin = (grid_first_row(g, p->event, layer) + layer_row(layer, point_along(p, layer))) * PHI_BINS +
                         unwrapped_phi_bin(zoomed_phi(g, p->phi)) % PHI_BINS;
    const point_place place = {bin, atomic_add(&a->grid.bin_offset[bin], 1)};
    atomic_add(grid_row_count(g, &a->grid, p), 1);
    a->unsorted[i] = *p;
    a->places[i] = place;
}

TRK_KERNEL void place_point(const place_args *a, uint32_t i)
{
    const trk_geometry *g = &a->geometry;
    TRK_WHOLE(trk_measurement, m, &a->measurements.items[i]);
    TRK_WHOLE(trk_sensor, sensor, &g->sensors[m->module]);
    const uint32_t event = owner_of(a->measurements.event_offset, a->events, i);
    if (a->faults[event] == TRK_NONE && g->conditions[m->module].dead_cell_count != TRK_NONE) {
        const trk_layer *layer = &g->layers[sensor->layer];
        const vec3 at = sensor_point(sensor, m->local);
        trk_point p = {most(vec3_perp(at), TRK_TINY_LENGTH),
                       at.z,
                       trk_atan2(at.y, at.x),
                       0,
                       POINT_CUT_SHORT,
                       0,
                       at.x,
                       at.y,
                       i,
                       (uint16_t)event,
                       sensor->layer};
        if (a->use_shapes && !m->is_cloud)
            note_length(sensor, layer, m, &p);
        if (m->size[0] == 0)
            note_excess(sensor, m, &p, &a->excess[event * g->layer_counts.count + p.layer]);
        enter_point(a, &p, i);
    } else {
        a->places[i].bin = TRK_NONE;
    }
}
TRK_EACH(place_point, SHAPE_LIGHT)

TRK_KERNEL void size_errors(const place_args *a, uint32_t i)
{
    const trk_geometry *g = &a->geometry;
    const trk_layer *layer = &g->layers[i % g->layer_counts.count];
    uint32_t points = 0;
    for (uint32_t row = 0; row < layer->rows; row++)
        points += a->grid.row_count[grid_first_row(g, i / g->layer_counts.count, layer) + row];
    const int64_t *sum = a->excess[i].sum;
    const float per_step = 1 / (VARIANCE_STEPS * (float)most_u32(points, 1));
    a->grid.hit_sigma[i] = vec3_of(sqrtf(fmaf((float)sum[0], per_step, square(layer->sigma_phi))),
                                   sqrtf(fmaf((float)sum[1], per_step, square(layer->sigma_r))),
                                   sqrtf(fmaf((float)sum[2], per_step, square(layer->sigma_z))));
}
TRK_EACH(size_errors, SHAPE_LIGHT)

/* In a bin so full, chance fits any track, so all its points are left out. The first to have arrived empties it, which
 * tells the others the same as its count would have. */
TRK_KERNEL void leave_crowd(const place_args *a, uint32_t i)
{
    const point_place place = a->places[i];
    if (place.bin == TRK_NONE)
        return;
    const uint32_t count = a->grid.bin_offset[place.bin];
    if (count > 0 && count <= MAX_BIN_POINTS)
        return;
    a->places[i].bin = TRK_NONE;
    atomic_add(grid_row_count(&a->geometry, &a->grid, &a->unsorted[i]), ~0U);
    if (place.rank == 0) {
        a->grid.bin_offset[place.bin] = 0;
        note_bound(a->limited, a->unsorted[i].event, TRK_BOUND_BIN);
    }
}
TRK_EACH(leave_crowd, SHAPE_LIGHT)

TRK_KERNEL void list_members(const place_args *a, uint32_t i)
{
    const point_place place = a->places[i];
    if (place.bin != TRK_NONE)
        a->members[a->grid.bin_offset[place.bin] + place.rank] = i;
}
TRK_EACH(list_members, SHAPE_LIGHT)

/* Bins hold a few points, so each finds its place by counting the members before it. */
TRK_KERNEL void sort_point(const place_args *a, uint32_t i)
{
    const uint32_t bin = a->places[i].bin;
    if (bin == TRK_NONE)
        return;
    const uint32_t begin = a->grid.bin_offset[bin], end = a->grid.bin_offset[bin + 1];
    uint32_t place = begin;
    for (uint32_t j = begin; j < end; j++)
        place += a->members[j] < i;
    trk_point p = a->unsorted[i];
    if (!has_planes(&a->geometry) && end - begin >= JET_POINTS &&
        (end - begin) * PHI_BINS > JET_CONTRAST * *grid_row_count(&a->geometry, &a->grid, &p)) {
        p.flags = POINT_IN_JET | POINT_CUT_SHORT;
        p.cells = 0; /* clusters run together there, and their lengths say nothing */
    }
    a->grid.points[place] = p;
}
TRK_EACH(sort_point, SHAPE_LIGHT)
