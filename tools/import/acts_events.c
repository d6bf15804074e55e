/* tools/import/acts_events.c: one event of ACTS's CSV files. Its true hits are the measurements, each labelled with the
 * particle of the first simulated hit that maps to it; without that map, they are the simulated hits themselves. */
#include "tools/import/acts.h"

#include "model/fan.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

typedef struct {
    imported_event *event;
    bool labels_measurements;
    bool lists_collisions;        /* in a column of the particles file, so that the ids say nothing of them */
    int32_t *simulated_particles; /* of each row of the hits file */
    uint32_t simulated_count, measurement_count;
    id_map measurement_rows;
} reading;

static trk_status find_module(const imported_event *event, uint64_t geometry_id, uint32_t *row, trk_error *error)
{
    TRK_TRY(geometry_find(event->geometry, geometry_id, row, error));
    if (event->clustered || !event->geometry->notes[*row].lacks_cells)
        return TRK_OK;
    return trk_fail(error,
                    "the cells of geometry_id %" PRIu64 " are unknown; give a --digitization with its segmentation, "
                    "or start --from measurements",
                    geometry_id);
}

static const csv_column cell_columns[] = {
    CSV_NEEDS("geometry_id", WHOLE),
    CSV_NEEDS("channel0", WHOLE),
    CSV_NEEDS("channel1", WHOLE),
    CSV_NEEDS("value", REAL),
    {0},
};

static trk_status take_cell(void *context, const csv_row *row, trk_error *error)
{
    enum { GEOMETRY_ID, CHANNEL0, CHANNEL1, VALUE };
    const reading *r = context;
    uint32_t module;
    TRK_TRY(find_module(r->event, row->whole[GEOMETRY_ID], &module, error));
    const bool is_polar = r->event->geometry->notes[module].is_polar; /* r comes first, and runs along v */
    return event_add_cell(r->event, module, row->whole[CHANNEL0 + is_polar], row->whole[CHANNEL1 - is_polar],
                          row->real[VALUE], error);
}

/* Newer files give a particle's id in five parts. */
enum { ID_PARTS = 5, PARTICLE_ID_COLUMN_COUNT = 1 + ID_PARTS };
#define PARTICLE_ID_COLUMNS                                                                                           \
    CSV_MAY_HAVE("particle_id", WHOLE), CSV_MAY_HAVE("particle_id_pv", WHOLE), CSV_MAY_HAVE("particle_id_sv", WHOLE), \
        CSV_MAY_HAVE("particle_id_part", WHOLE), CSV_MAY_HAVE("particle_id_gen", WHOLE),                              \
        CSV_MAY_HAVE("particle_id_subpart", WHOLE)

/* Packs the parts as older files did. Parts that have outgrown those fields are hashed instead. */
static trk_status read_particle_id(const csv_row *row, uint64_t *id, trk_error *error)
{
    static const int bits[ID_PARTS] = {12, 12, 16, 8, 16};
    *id = row->whole[0];
    if (row->has[0])
        return TRK_OK;
    uint64_t hash = 0, overflow = 0;
    for (int i = 0; i < ID_PARTS; i++) {
        if (!row->has[1 + i])
            return trk_fail(error, "needs the column particle_id, or its five parts from particle_id_pv on");
        const uint64_t part = row->whole[1 + i];
        *id = *id << bits[i] | part;
        overflow |= part >> bits[i];
        hash = (hash ^ hash >> 32 ^ part) * UINT64_C(0x9e3779b97f4a7c15);
    }
    *id = overflow ? hash : *id;
    return TRK_OK;
}

/* From the first part itself, since a hashed id has lost it. */
static uint32_t primary_vertex(const csv_row *row)
{
    if (row->has[0])
        return collision_of_barcode(row->whole[0]);
    return row->whole[1] < TRK_NONE ? (uint32_t)row->whole[1] : TRK_NONE;
}

static uint32_t listed_collision(double value)
{
    return value >= 0 && value < TRK_NONE ? (uint32_t)value : TRK_NONE;
}

static const csv_column particle_columns[] = {
    PARTICLE_ID_COLUMNS, PARTICLE_COLUMNS, CSV_MAY_HAVE("collision", REAL), {0}};

static trk_status take_particle(void *context, const csv_row *row, trk_error *error)
{
    enum { COLLISION = PARTICLE_ID_COLUMN_COUNT + PARTICLE_COLUMN_COUNT };
    reading *r = context;
    trk_particle particle = particle_of_columns(&row->real[PARTICLE_ID_COLUMN_COUNT]);
    TRK_TRY(read_particle_id(row, &particle.id, error));
    r->lists_collisions = row->has[COLLISION];
    particle.collision = r->lists_collisions ? listed_collision(row->real[COLLISION]) : primary_vertex(row);
    return event_add_particle(r->event, &particle, error);
}

static const csv_column hit_columns[] = {
    PARTICLE_ID_COLUMNS,   CSV_NEEDS("geometry_id", WHOLE), CSV_NEEDS("tx", REAL),
    CSV_NEEDS("ty", REAL), CSV_NEEDS("tz", REAL),           {0},
};

static trk_status take_simulated_hit(void *context, const csv_row *row, trk_error *error)
{
    enum { GEOMETRY_ID = PARTICLE_ID_COLUMN_COUNT, POSITION };
    reading *r = context;
    imported_event *event = r->event;
    uint64_t particle_id;
    trk_true_hit hit = {.particle = TRK_HIT_NOISE, .measurement_id = TRK_NO_ID};
    TRK_TRY(read_particle_id(row, &particle_id, error));
    const uint32_t collision = r->lists_collisions ? TRK_NONE : primary_vertex(row);
    if (particle_id != 0 || id_map_find(&event->particle_rows, 0) != TRK_NONE) /* traccc counts particles from 0 */
        TRK_TRY(event_find_particle(event, particle_id, collision, &hit.particle, error));
    if (r->labels_measurements)
        return APPEND(r->simulated_particles, r->simulated_count, &hit.particle, TRK_MAX_EVENT_CELLS, "hits", error);
    TRK_TRY(geometry_find(event->geometry, row->whole[GEOMETRY_ID], &hit.module, error));
    module_to_local(&event->geometry->detector.modules[hit.module], &row->real[POSITION], hit.local);
    return event_add_hit(event, &hit, error);
}

static const csv_column measurement_columns[] = {
    CSV_MAY_HAVE("measurement_id", WHOLE),
    CSV_NEEDS("geometry_id", WHOLE),
    CSV_NEEDS("local_key", BYTE),
    CSV_NEEDS("local0", REAL),
    CSV_NEEDS("local1", REAL),
    CSV_NEEDS("var_local0", REAL),
    CSV_NEEDS("var_local1", REAL),
    {0},
};

enum { HAS_LOCAL0 = 2, HAS_LOCAL1 = 4 }; /* in local_key */

/* What was not measured is anywhere on the module. */
static trk_status set_position(const geometry *g, uint64_t key, const double local[2], const double variance[2],
                               imported_measurement *measurement, trk_error *error)
{
    const trk_module *module = &g->detector.modules[measurement->module];
    const module_notes *notes = &g->notes[measurement->module];
    bool measured[2] = {key & HAS_LOCAL0, key & HAS_LOCAL1};
    trk_place place = {{local[0], local[1]}}, spread = {{variance[0], variance[1]}};
    if (notes->is_polar) {
        if (isnan(notes->middle_phi))
            return trk_fail(error,
                            "geometry_id %" PRIu64 " is an annulus, and an events file does not say where its phi "
                            "begins; give ACTS's own --detector, or a --digitization with its segmentation",
                            module->geometry_id);
        const double radius = module->fan_radius;
        measured[0] = key & HAS_LOCAL1;
        measured[1] = key & HAS_LOCAL0;
        place = (trk_place){{radius * remainder(local[1] - notes->middle_phi, 2 * M_PI), local[0] - radius}};
        spread = (trk_place){{radius * radius * variance[1], variance[0]}};
    }
    for (int axis = 0; axis < 2; axis++) {
        const float half = trk_module_half_size(module, axis);
        place.at[axis] = measured[axis] ? place.at[axis] : 0;
        measurement->variance[axis] = measured[axis] ? (float)spread.at[axis] : half * half / 3;
    }
    if (notes->is_polar && fabs(place.at[0]) > M_PI_2 * module->fan_radius)
        return trk_fail(error, "phi = %g lies outside the annulus, whose middle is at %g", local[1], notes->middle_phi);
    if (module->fan_radius != 0)
        place = trk_measured_local(module, notes->is_polar ? place : trk_grid_of_local(module, place));
    for (int axis = 0; axis < 2; axis++)
        measurement->local[axis] = (float)place.at[axis];
    return TRK_OK;
}

static trk_status take_measurement(void *context, const csv_row *row, trk_error *error)
{
    enum { MEASUREMENT_ID, GEOMETRY_ID, LOCAL_KEY, LOCAL, VARIANCE = LOCAL + 2 };
    reading *r = context;
    imported_event *event = r->event;
    const uint32_t place = r->measurement_count++;
    imported_measurement measurement = {.id = row->has[MEASUREMENT_ID] ? row->whole[MEASUREMENT_ID] : place};
    TRK_TRY(find_module(event, row->whole[GEOMETRY_ID], &measurement.module, error));
    const uint64_t key = row->whole[LOCAL_KEY];
    if (!(key & (HAS_LOCAL0 | HAS_LOCAL1)))
        return trk_fail(error, "local_key %" PRIu64 " has neither 2 (local0) nor 4 (local1)", key);
    TRK_TRY(set_position(event->geometry, key, &row->real[LOCAL], &row->real[VARIANCE], &measurement, error));
    if (event->clustered)
        TRK_TRY(event_add_measurement(event, measurement, error));
    if (!r->labels_measurements)
        return TRK_OK;
    TRK_TRY(id_map_add(&r->measurement_rows, measurement.id, place, "measurement_id", error));
    const trk_true_hit hit = {.module = measurement.module,
                              .particle = TRK_HIT_NOISE,
                              .local = {measurement.local[0], measurement.local[1]},
                              .measurement_id = measurement.id};
    return event_add_hit(event, &hit, error);
}

static const csv_column link_columns[] = {CSV_NEEDS("measurement_id", WHOLE), CSV_NEEDS("hit_id", WHOLE), {0}};

static trk_status take_link(void *context, const csv_row *row, trk_error *error)
{
    enum { MEASUREMENT_ID, HIT_ID };
    const reading *r = context;
    const uint32_t measurement = id_map_find(&r->measurement_rows, row->whole[MEASUREMENT_ID]);
    if (measurement == TRK_NONE)
        return trk_fail(error, "measurement_id %" PRIu64 " is not in the measurements file",
                        row->whole[MEASUREMENT_ID]);
    if (row->whole[HIT_ID] >= r->simulated_count)
        return trk_fail(error, "hit_id is %" PRIu64 ", but the hits file has %u rows", row->whole[HIT_ID],
                        r->simulated_count);
    trk_true_hit *hit = &r->event->truth.hits[measurement];
    if (hit->particle == TRK_HIT_NOISE)
        hit->particle = r->simulated_particles[row->whole[HIT_ID]];
    return TRK_OK;
}

static trk_status read_truth(const event_files *files, reading *r, trk_error *error)
{
    /* ACTS has given this file three names. */
    const event_file_kind kind = files->path[FILE_PARTICLES_INITIAL]     ? FILE_PARTICLES_INITIAL
                                 : files->path[FILE_PARTICLES_SIMULATED] ? FILE_PARTICLES_SIMULATED
                                                                         : FILE_PARTICLES;
    if (files->path[kind])
        TRK_TRY(event_files_read(files, kind, particle_columns, take_particle, r, error));
    const uint32_t listed = r->event->truth.particle_count;
    TRK_TRY(event_files_read(files, FILE_HITS, hit_columns, take_simulated_hit, r, error));
    if (r->labels_measurements)
        TRK_TRY(event_files_read(files, FILE_SIMHIT_MAP, link_columns, take_link, r, error));
    event_count_hits(r->event, listed);
    return TRK_OK;
}

static trk_status read_files(const event_files *files, reading *r, trk_error *error)
{
    if (!r->event->clustered)
        TRK_TRY(event_files_read(files, FILE_CELLS, cell_columns, take_cell, r, error));
    /* Read even if nothing is kept of them: a measurement on a module without cells would be lost unnoticed. */
    if (r->event->clustered || files->path[FILE_MEASUREMENTS])
        TRK_TRY(event_files_read(files, FILE_MEASUREMENTS, measurement_columns, take_measurement, r, error));
    return files->path[FILE_HITS] ? read_truth(files, r, error) : TRK_OK;
}

trk_status acts_read_event(const event_files *files, imported_event *event, trk_error *error)
{
    reading r = {.event = event};
    r.labels_measurements = files->path[FILE_MEASUREMENTS] && files->path[FILE_SIMHIT_MAP] && files->path[FILE_HITS];
    const trk_status status = read_files(files, &r, error);
    free(r.simulated_particles);
    id_map_free(&r.measurement_rows);
    return status;
}
