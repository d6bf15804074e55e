/* gpu/spacepoints/place.h: puts each measurement in global coordinates and sorts the points into the grid by counting.
 * A strip's point is its middle. */
#pragma once

#include "gpu/batch.h"
#include "gpu/clustering/measurement.h"
#include "gpu/runtime/launch.h"
#include "gpu/spacepoints/grid.h"

enum { MAX_BIN_POINTS = 1 << 14 };

typedef struct {
    uint32_t bin, rank; /* the rank is by arrival; the bin is TRK_NONE for a measurement that is left out */
} point_place;

/* A cluster this wide both ways is a blot. One or two are noisy modules; more are a jet whose tracks have run together,
 * which is marked rather than lost in silence. */
enum { BLOT_CELLS = 64, MAX_BLOTS = 2 };

typedef struct {
    trk_geometry geometry;
    trk_measurements measurements;
    uint32_t events;
    uint32_t *faults;
    uint32_t *blots; /* by event, zeroed */
    bool use_shapes;
    trk_point *unsorted; /* these two by measurement */
    point_place *places;
    uint32_t *members; /* each bin's measurements, by arrival */
    trk_grid grid;     /* out */
} place_args;

typedef place_args place_point_args, list_members_args, sort_point_args;

/* Only a module that lies flat in its layer turns a cluster's length into a bound on the slope. */
TRK_INLINE void note_length(const trk_sensor *sensor, const trk_layer *layer, const trk_measurement *m, trk_point *p)
{
    const vec3 along = layer->is_disc ? vec3_of(p->x / p->r, p->y / p->r, 0) : vec3_of(0, 0, 1);
    const bool flat = layer->is_disc ? fabsf(sensor->normal.z) > 0.9999f : fabsf(sensor->normal.z) < 0.01f;
    TRK_UNROLL
    for (int k = 0; k < 2; k++) {
        const float tangent = sensor->pitch[k] / sensor->thickness * TANGENT_SCALE;
        if (flat && fabsf(vec3_dot(sensor->axis[k], along)) > 0.9f && sensor->drift[k] == 0 && tangent < 65535) {
            p->cells = (uint8_t)least_u32(m->size[k], 255);
            p->cut_short = m->at_edge[0] || m->at_edge[1] || m->size[k] > 255 || m->size[k] == 0;
            p->cell_tangent = (uint16_t)tangent;
        }
    }
}

TRK_KERNEL void place_point(const place_args *a, uint32_t i)
{
    const trk_geometry *g = &a->geometry;
    const trk_measurement *m = &a->measurements.items[i];
    const trk_sensor *sensor = &g->sensors[m->module];
    const uint32_t event = owner_of(a->measurements.event_offset, a->events, i);
    point_place place = {TRK_NONE, 0};
    if (a->faults[event] == TRK_NONE && sensor->dead_cell_count != TRK_NONE) {
        const trk_layer *layer = &g->layers[sensor->layer];
        const vec3 at = sensor_point(sensor, m->local);
        trk_point p = {most(vec3_perp(at), 1e-3f),
                       at.z,
                       trk_atan2(at.y, at.x),
                       0,
                       1,
                       0,
                       at.x,
                       at.y,
                       i,
                       (uint16_t)event,
                       sensor->layer};
        if (a->use_shapes && !m->is_cloud)
            note_length(sensor, layer, m, &p);
        a->unsorted[i] = p;
        if (least_u32(m->size[0], m->size[1]) >= BLOT_CELLS && atomic_add(&a->blots[event], 1) >= MAX_BLOTS)
            atomic_min(&a->faults[event], TRK_EVENT_TOO_DENSE);
        const uint32_t first_row = grid_first_row(g, event, layer), row = layer_row(layer, point_along(&p, layer));
        place.bin = first_row * PHI_BINS + unwrapped_phi_bin(p.phi) % PHI_BINS * layer->rows + row;
        place.rank = atomic_add(&a->grid.bin_offset[place.bin], 1);
        atomic_add(&a->grid.row_count[first_row + row], 1);
    }
    a->places[i] = place;
}
TRK_EACH(place_point, SHAPE_LIGHT)

TRK_KERNEL void list_members(const place_args *a, uint32_t i)
{
    const point_place place = a->places[i];
    if (place.bin != TRK_NONE)
        a->members[a->grid.bin_offset[place.bin] + place.rank] = i;
}
TRK_EACH(list_members, SHAPE_LIGHT)

/* Bins hold a few points, so each finds its place by counting the members before it. A bin so full that this would take
 * too long marks its event. */
TRK_KERNEL void sort_point(const place_args *a, uint32_t i)
{
    const uint32_t bin = a->places[i].bin;
    if (bin == TRK_NONE)
        return;
    const uint32_t begin = a->grid.bin_offset[bin], end = a->grid.bin_offset[bin + 1];
    if (end - begin > MAX_BIN_POINTS) {
        atomic_min(&a->faults[a->unsorted[i].event], TRK_EVENT_TOO_DENSE);
        a->grid.points[begin + a->places[i].rank] = a->unsorted[i];
        return;
    }
    uint32_t place = begin;
    for (uint32_t j = begin; j < end; j++)
        place += a->members[j] < i;
    a->grid.points[place] = a->unsorted[i];
}
TRK_EACH(sort_point, SHAPE_LIGHT)
