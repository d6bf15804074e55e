#include "tools/import/event.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

trk_status event_add_cell(imported_event *event, uint32_t module, uint64_t channel0, uint64_t channel1,
                          double activation, trk_error *error)
{
    const trk_module *on = &event->geometry->detector.modules[module];
    const uint32_t columns = trk_module_channels(on, 0), rows = trk_module_channels(on, 1);
    if (channel0 >= columns || channel1 >= rows)
        return trk_fail(error, "the channels (%" PRIu64 ", %" PRIu64 ") lie outside the module's %u x %u", channel0,
                        channel1, columns, rows);
    if (activation < 0)
        return trk_fail(error, "the value %g is negative", activation);
    const imported_cell cell = {module, (uint16_t)channel0, (uint16_t)channel1, (float)fabs(activation) /* not -0 */};
    return APPEND(event->cells, event->row_count, &cell, TRK_MAX_EVENT_CELLS, "cells", error);
}

trk_status event_add_measurement(imported_event *event, imported_measurement measurement, trk_error *error)
{
    const trk_module *on = &event->geometry->detector.modules[measurement.module];
    for (int axis = 0; axis < 2; axis++) {
        const float half = trk_module_half_size(on, axis);
        if (trk_module_channels(on, axis) == 1) {
            measurement.local[axis] = 0;
            measurement.variance[axis] = half * half / 3;
            continue;
        }
        measurement.local[axis] -= event->geometry->notes[measurement.module].hit_bias[axis];
        if (!(fabsf(measurement.local[axis]) <= 2 * half))
            return trk_fail(error, "%s = %g lies outside the module, which ends at +-%g", axis ? "v" : "u",
                            measurement.local[axis], half);
        if (!(measurement.variance[axis] > 0))
            return trk_fail(error, "the variance of %s is not positive", axis ? "v" : "u");
    }
    return APPEND(event->measurements, event->row_count, &measurement, TRK_MAX_EVENT_CELLS, "measurements", error);
}

trk_status event_add_particle(imported_event *event, const trk_particle *particle, trk_error *error)
{
    trk_truth *truth = &event->truth;
    TRK_TRY(id_map_add(&event->particle_rows, particle->id, truth->particle_count, "particle_id", error));
    return APPEND(truth->particles, truth->particle_count, particle, TRK_MAX_EVENT_CELLS, "particles", error);
}

trk_status event_add_hit(imported_event *event, const trk_true_hit *hit, trk_error *error)
{
    return APPEND(event->truth.hits, event->truth.hit_count, hit, TRK_MAX_EVENT_CELLS, "hits", error);
}

trk_particle particle_of_columns(const double values[PARTICLE_COLUMN_COUNT])
{
    return (trk_particle){.vertex = {values[0], values[1], values[2]},
                          .momentum = {values[3], values[4], values[5]},
                          .charge = (float)values[6],
                          .pdg = fabs(values[7]) <= INT32_MAX ? (int32_t)values[7] : 0};
}

trk_status event_find_particle(imported_event *event, uint64_t id, uint32_t collision, int32_t *row, trk_error *error)
{
    if (id_map_find(&event->particle_rows, id) == TRK_NONE)
        TRK_TRY(event_add_particle(event, &(trk_particle){.id = id, .collision = collision}, error));
    *row = (int32_t)id_map_find(&event->particle_rows, id);
    return TRK_OK;
}

void event_count_hits(imported_event *event, uint32_t count)
{
    trk_truth *truth = &event->truth;
    for (uint32_t i = 0; i < count; i++)
        truth->particles[i].hits = 0;
    for (uint32_t i = 0; i < truth->hit_count; i++)
        if (truth->hits[i].particle >= 0 && truth->hits[i].particle < (int32_t)count)
            truth->particles[truth->hits[i].particle].hits++;
}

#define ORDER_BY(key)                        \
    do {                                     \
        if (x->key != y->key)                \
            return x->key < y->key ? -1 : 1; \
    } while (0)

static int compare_cells(const void *a, const void *b)
{
    const imported_cell *x = a, *y = b;
    ORDER_BY(module);
    ORDER_BY(channel1);
    ORDER_BY(channel0);
    ORDER_BY(activation);
    return 0;
}

static int compare_measurements(const void *a, const void *b)
{
    const imported_measurement *x = a, *y = b;
    ORDER_BY(module);
    ORDER_BY(local[1]);
    ORDER_BY(local[0]);
    ORDER_BY(variance[1]);
    ORDER_BY(variance[0]);
    ORDER_BY(id); /* only of rows that reconstruction cannot tell apart */
    return 0;
}

void event_sort(imported_event *event)
{
    if (event->cells)
        qsort(event->cells, event->row_count, sizeof *event->cells, compare_cells);
    if (event->measurements)
        qsort(event->measurements, event->row_count, sizeof *event->measurements, compare_measurements);
}

void event_free(imported_event *event)
{
    free(event->cells);
    free(event->measurements);
    trk_truth_free(&event->truth);
    id_map_free(&event->particle_rows);
    *event = (imported_event){0};
}
