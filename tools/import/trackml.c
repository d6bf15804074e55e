#include "tools/import/trackml.h"

#include <inttypes.h>

#define ADDRESS_COLUMNS CSV_NEEDS("volume_id", WHOLE), CSV_NEEDS("layer_id", WHOLE), CSV_NEEDS("module_id", WHOLE)

enum { VOLUME, LAYER, MODULE, AFTER_ADDRESS };

static trk_status take_module(void *context, const csv_row *row, trk_error *error)
{
    enum { CENTER = AFTER_ADDRESS, ROTATION = CENTER + 3, DEPTH = ROTATION + 9, MIN_HU, MAX_HU, HV, PITCH_U, PITCH_V };
    trk_module module = module_placed(&row->real[CENTER], &row->real[ROTATION]);
    TRK_TRY(geometry_id_pack(row->whole[VOLUME], row->whole[LAYER], row->whole[MODULE], &module.geometry_id, error));
    module.thickness = (float)row->real[DEPTH];
    module.half_u[0] = (float)row->real[MIN_HU];
    module.half_u[1] = (float)row->real[MAX_HU];
    module.half_v = (float)row->real[HV];
    module.pitch[0] = (float)row->real[PITCH_U];
    module.pitch[1] = (float)row->real[PITCH_V];
    return geometry_add_module(context, module, geometry_id_unpack(module.geometry_id), error);
}

trk_status trackml_read_detector(const char *path, geometry *g, trk_error *error)
{
    static const csv_column columns[] = {
        ADDRESS_COLUMNS,
        PLACEMENT_COLUMNS,
        CSV_NEEDS("module_t", REAL),
        CSV_NEEDS("module_minhu", REAL),
        CSV_NEEDS("module_maxhu", REAL),
        CSV_NEEDS("module_hv", REAL),
        CSV_NEEDS("pitch_u", REAL),
        CSV_NEEDS("pitch_v", REAL),
        {0},
    };
    return csv_read(path, &(csv_table){.columns = columns, .take = take_module}, g, error);
}

typedef struct {
    imported_event *event;
    id_map hit_rows;
    bool has_hit_counts;
    uint32_t labels;
} reading;

static trk_status find_hit(const reading *r, uint64_t id, trk_true_hit **hit, trk_error *error)
{
    const uint32_t row = id_map_find(&r->hit_rows, id);
    if (row == TRK_NONE)
        return trk_fail(error, "hit_id %" PRIu64 " is not in the hits file", id);
    *hit = &r->event->truth.hits[row];
    return TRK_OK;
}

static imported_measurement measurement_of(const trk_module *module, const trk_true_hit *hit)
{
    imported_measurement measurement = {.module = hit->module, .local = {hit->local[0], hit->local[1]}, .id = hit->id};
    for (int axis = 0; axis < 2; axis++) {
        const float sigma = module->resolution[axis], pitch = module->pitch[axis];
        measurement.variance[axis] = sigma > 0 ? sigma * sigma : pitch * pitch / 12;
    }
    return measurement;
}

static const csv_column hit_columns[] = {
    ADDRESS_COLUMNS, CSV_NEEDS("hit_id", WHOLE), CSV_NEEDS("x", REAL), CSV_NEEDS("y", REAL), CSV_NEEDS("z", REAL), {0},
};

static trk_status take_hit(void *context, const csv_row *row, trk_error *error)
{
    enum { HIT_ID = AFTER_ADDRESS, POSITION };
    reading *r = context;
    imported_event *event = r->event;
    if (row->whole[HIT_ID] > UINT32_MAX)
        return trk_fail(error, "hit_id %" PRIu64 " does not fit 32 bits", row->whole[HIT_ID]);
    trk_true_hit hit = {
        .particle = TRK_HIT_UNLABELLED, .id = (uint32_t)row->whole[HIT_ID], .measurement_id = row->whole[HIT_ID]};
    uint64_t geometry_id;
    TRK_TRY(geometry_id_pack(row->whole[VOLUME], row->whole[LAYER], row->whole[MODULE], &geometry_id, error));
    TRK_TRY(geometry_find(event->geometry, geometry_id, &hit.module, error));
    const trk_module *module = &event->geometry->detector.modules[hit.module];
    module_to_local(module, &row->real[POSITION], hit.local);
    TRK_TRY(id_map_add(&r->hit_rows, hit.id, event->truth.hit_count, "hit_id", error));
    TRK_TRY(event_add_hit(event, &hit, error));
    return event->clustered ? event_add_measurement(event, measurement_of(module, &hit), error) : TRK_OK;
}

static const csv_column cell_columns[] = {
    CSV_NEEDS("hit_id", WHOLE), CSV_NEEDS("ch0", WHOLE), CSV_NEEDS("ch1", WHOLE), CSV_NEEDS("value", REAL), {0},
};

static trk_status take_cell(void *context, const csv_row *row, trk_error *error)
{
    enum { HIT_ID, CH0, CH1, VALUE };
    const reading *r = context;
    trk_true_hit *hit;
    TRK_TRY(find_hit(r, row->whole[HIT_ID], &hit, error));
    return event_add_cell(r->event, hit->module, row->whole[CH0], row->whole[CH1], row->real[VALUE], error);
}

static const csv_column particle_columns[] = {
    PARTICLE_COLUMNS, CSV_NEEDS("particle_id", WHOLE), CSV_MAY_HAVE("nhits", WHOLE), {0}};

static trk_status take_particle(void *context, const csv_row *row, trk_error *error)
{
    enum { PARTICLE_ID = PARTICLE_COLUMN_COUNT, HITS };
    reading *r = context;
    trk_particle particle = particle_of_columns(row->real);
    particle.id = row->whole[PARTICLE_ID];
    particle.collision = collision_of_barcode(particle.id);
    particle.hits = row->whole[HITS] < UINT32_MAX ? (uint32_t)row->whole[HITS] : UINT32_MAX;
    r->has_hit_counts = row->has[HITS];
    return event_add_particle(r->event, &particle, error);
}

static const csv_column label_columns[] = {
    CSV_NEEDS("hit_id", WHOLE), CSV_NEEDS("particle_id", WHOLE), CSV_MAY_HAVE("weight", REAL), {0}};

static trk_status take_label(void *context, const csv_row *row, trk_error *error)
{
    enum { HIT_ID, PARTICLE_ID, WEIGHT };
    reading *r = context;
    trk_true_hit *hit;
    TRK_TRY(find_hit(r, row->whole[HIT_ID], &hit, error));
    if (hit->particle != TRK_HIT_UNLABELLED)
        return trk_fail(error, "hit_id %" PRIu32 " appears twice", hit->id);
    hit->weight = (float)row->real[WEIGHT];
    hit->particle = TRK_HIT_NOISE;
    r->labels++;
    r->event->truth.weighted = row->has[WEIGHT];
    const uint64_t particle_id = row->whole[PARTICLE_ID];
    if (particle_id == 0)
        return TRK_OK;
    return event_find_particle(r->event, particle_id, collision_of_barcode(particle_id), &hit->particle, error);
}

static trk_status read_files(const event_files *files, reading *r, trk_error *error)
{
    TRK_TRY(event_files_read(files, FILE_HITS, hit_columns, take_hit, r, error));
    if (!r->event->clustered)
        TRK_TRY(event_files_read(files, FILE_CELLS, cell_columns, take_cell, r, error));
    if (!files->path[FILE_TRUTH])
        return TRK_OK;
    if (files->path[FILE_PARTICLES])
        TRK_TRY(event_files_read(files, FILE_PARTICLES, particle_columns, take_particle, r, error));
    const uint32_t listed = r->event->truth.particle_count;
    TRK_TRY(event_files_read(files, FILE_TRUTH, label_columns, take_label, r, error));
    /* nhits goes stale when hits are cut from an event, so it serves only where labels are missing. */
    if (!r->has_hit_counts || r->labels == r->event->truth.hit_count)
        event_count_hits(r->event, listed);
    return TRK_OK;
}

trk_status trackml_read_event(const event_files *files, imported_event *event, trk_error *error)
{
    reading r = {.event = event};
    const trk_status status = read_files(files, &r, error);
    id_map_free(&r.hit_rows);
    return status;
}
