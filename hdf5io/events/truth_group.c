#include "hdf5io/events/truth_group.h"

#include "hdf5io/events/tables.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

static trk_status open_table(hid_t file, const char *offsets_path, record_layout layout, uint64_t events,
                             owned_table *table, trk_error *error)
{
    uint64_t rows;
    TRK_TRY(records_count(file, &layout, UINT64_MAX, &rows, error));
    TRK_TRY(h5_dataset_open(file, offsets_path, events + 1, 1, &table->offsets, error));
    TRK_TRY(h5_check_offset_ends(&table->offsets, rows, error));
    return records_open(file, &layout, rows, &table->records, error);
}

/* Files are older than this column, so what has its name but not one integer a particle is the user's own. */
static bool has_collisions(hid_t file, uint64_t particles)
{
    h5_dataset dataset;
    if (h5_dataset_open(file, "/truth/particles/collision", particles, 1, &dataset, &(trk_error){""}) != TRK_OK)
        return false;
    const hid_t type = h5_native_type(&dataset);
    const bool is_integer = H5Tget_class(type) == H5T_INTEGER;
    H5Tclose(type);
    h5_dataset_close(&dataset);
    return is_integer;
}

static trk_status open_particles(hid_t file, uint64_t events, truth_group *group, trk_error *error)
{
    record_layout layout = particle_layout();
    uint64_t rows;
    TRK_TRY(records_count(file, &layout, UINT64_MAX, &rows, error));
    group->has_hit_counts = h5_exists(file, "/truth/particles/hits");
    group->has_collisions = has_collisions(file, rows);
    if (!group->has_collisions)
        layout.members[PARTICLE_COLLISION_MEMBER].name = NULL;
    TRK_TRY(open_table(file, PARTICLE_OFFSETS, layout, events, &group->particles, error));
    group->particles.records.datasets[PARTICLE_COLLISION_MEMBER].saturate = true; /* a signed -1 reads as TRK_NONE */
    return TRK_OK;
}

static trk_status open_hits(hid_t file, uint64_t events, truth_group *group, trk_error *error)
{
    record_layout layout = true_hit_layout();
    group->has_measurement_ids = h5_has_attribute(file, TRUE_HIT_IDS, TRUE_HIT_IDS_MARK);
    if (!group->has_measurement_ids)
        layout.members[TRUE_HIT_IDS_MEMBER].name = NULL;
    return open_table(file, TRUE_HIT_OFFSETS, layout, events, &group->hits, error);
}

trk_status truth_group_open(hid_t file, uint64_t events, truth_group *group, trk_error *error)
{
    group->is_open =
        open_particles(file, events, group, error) == TRK_OK && open_hits(file, events, group, error) == TRK_OK &&
        h5_count_rows(file, "/detector/modules/geometry_id", TRK_MAX_MODULES, &group->modules, error) == TRK_OK;
    if (group->is_open)
        return TRK_OK;
    truth_group_close(group);
    return TRK_FAILED;
}

void truth_group_close(truth_group *group)
{
    h5_dataset_close(&group->particles.offsets);
    records_close(&group->particles.records);
    h5_dataset_close(&group->hits.offsets);
    records_close(&group->hits.records);
    group->is_open = false;
}

static trk_status read_owned_rows(owned_table *table, uint64_t event, void **records, uint32_t *count, trk_error *error)
{
    const record_layout *layout = &table->records.layout;
    const char *offsets_path = table->offsets.path;
    const uint64_t rows = table->records.datasets[0].rows;
    uint64_t range[2];
    TRK_TRY(h5_dataset_read_ahead(&table->offsets, H5T_NATIVE_UINT64, event, 2, range, error));
    TRK_TRY(h5_check_offsets(offsets_path, range, 1, rows, error));
    if (range[1] - range[0] > TRK_MAX_EVENT_CELLS)
        return trk_fail(error, "%s gives it more rows than the limit of %d", offsets_path, TRK_MAX_EVENT_CELLS);
    *count = (uint32_t)(range[1] - range[0]);
    *records = calloc(*count + 1, layout->size);
    if (!*records)
        return trk_fail(error, "out of memory for %s", layout->group);
    return records_read(&table->records, range[0], *count, *records, error);
}

static trk_status check_particles(const trk_truth *truth, trk_error *error)
{
    for (uint32_t i = 0; i < truth->particle_count; i++) {
        const trk_particle *particle = &truth->particles[i];
        double sum = particle->charge;
        for (int axis = 0; axis < 3; axis++)
            sum += particle->vertex[axis] + particle->momentum[axis];
        if (!isfinite(sum))
            return trk_fail(error, "/truth/particles: the charge, vertex or momentum of particle %u is not finite", i);
    }
    return TRK_OK;
}

static trk_status check_hits(const trk_truth *truth, uint64_t modules, trk_error *error)
{
    for (uint32_t i = 0; i < truth->hit_count; i++) {
        const trk_true_hit *hit = &truth->hits[i];
        if (hit->module >= modules)
            return trk_fail(error, "/truth/hits/module: hit %u names module %u, but the detector has %" PRIu64, i,
                            hit->module, modules);
        if (hit->particle < TRK_HIT_UNLABELLED || hit->particle >= (int32_t)truth->particle_count)
            return trk_fail(error, "/truth/hits/particle: hit %u names row %d, but the event has %u particles", i,
                            hit->particle, truth->particle_count);
        if (!isfinite(hit->local[0] + hit->local[1] + hit->weight))
            return trk_fail(error, "/truth/hits: the position or weight of hit %u is not finite", i);
    }
    return TRK_OK;
}

static trk_status read_truth(truth_group *group, uint64_t event, trk_truth *truth, trk_error *error)
{
    TRK_TRY(read_owned_rows(&group->particles, event, (void **)&truth->particles, &truth->particle_count, error));
    TRK_TRY(read_owned_rows(&group->hits, event, (void **)&truth->hits, &truth->hit_count, error));
    TRK_TRY(check_particles(truth, error));
    TRK_TRY(check_hits(truth, group->modules, error));
    truth->has_measurement_ids = group->has_measurement_ids;
    for (uint32_t i = 0; i < truth->particle_count && !group->has_collisions; i++)
        truth->particles[i].collision = TRK_NONE;
    for (uint32_t i = 0; i < truth->hit_count; i++) {
        truth->weighted |= truth->hits[i].weight > 0;
        if (!group->has_hit_counts && truth->hits[i].particle >= 0)
            truth->particles[truth->hits[i].particle].hits++;
    }
    return TRK_OK;
}

trk_status truth_group_read(truth_group *group, uint64_t event, trk_truth *truth, trk_error *error)
{
    *truth = (trk_truth){0};
    const trk_status status = read_truth(group, event, truth, error);
    if (status != TRK_OK)
        trk_truth_free(truth);
    return status;
}
