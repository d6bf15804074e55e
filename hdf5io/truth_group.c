/* hdf5io/truth_group.c: reads /truth one event at a time. Opening an events file does not touch it. */
#include "hdf5io/events_tables.h"
#include "hdf5io/h5_read.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

static trk_status read_owned_rows(hid_t file, const char *offsets_path, record_layout layout, uint64_t events,
                                  uint64_t event, void **records, uint32_t *count, trk_error *error)
{
    uint64_t rows, range[2];
    TRK_TRY(records_count(file, &layout, UINT64_MAX, &rows, error));
    h5_dataset offsets;
    TRK_TRY(h5_dataset_open(file, offsets_path, events + 1, 1, &offsets, error));
    const trk_status status = h5_dataset_read(&offsets, H5T_NATIVE_UINT64, event, 2, range, error);
    h5_dataset_close(&offsets);
    TRK_TRY(status);
    if (range[1] < range[0])
        return trk_fail(error, "%s falls from %" PRIu64 " to %" PRIu64, offsets_path, range[0], range[1]);
    if (range[1] > rows)
        return trk_fail(error, "%s overruns: it reaches %" PRIu64 " of %" PRIu64 " rows", offsets_path, range[1], rows);
    if (range[1] - range[0] > TRK_MAX_EVENT_CELLS)
        return trk_fail(error, "%s gives it more rows than the limit of %d", offsets_path, TRK_MAX_EVENT_CELLS);
    *count = (uint32_t)(range[1] - range[0]);
    *records = calloc(*count + 1, layout.size);
    if (!*records)
        return trk_fail(error, "out of memory for %s", layout.group);
    return records_read(file, &layout, rows, range[0], *count, *records, error);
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

static trk_status read_truth(hid_t file, uint64_t events, uint64_t event, trk_truth *truth, trk_error *error)
{
    TRK_TRY(read_owned_rows(file, PARTICLE_OFFSETS, particle_layout(), events, event, (void **)&truth->particles,
                            &truth->particle_count, error));
    TRK_TRY(read_owned_rows(file, TRUE_HIT_OFFSETS, true_hit_layout(), events, event, (void **)&truth->hits,
                            &truth->hit_count, error));
    uint64_t modules;
    TRK_TRY(h5_count_rows(file, "/detector/modules/geometry_id", TRK_MAX_MODULES, &modules, error));
    TRK_TRY(check_particles(truth, error));
    TRK_TRY(check_hits(truth, modules, error));

    const bool counted = h5_exists(file, "/truth/particles/hits");
    for (uint32_t i = 0; i < truth->hit_count; i++) {
        truth->weighted |= truth->hits[i].weight > 0;
        if (!counted && truth->hits[i].particle >= 0)
            truth->particles[truth->hits[i].particle].hits++;
    }
    return TRK_OK;
}

trk_status truth_group_read(hid_t file, uint64_t events, uint64_t event, trk_truth *truth, trk_error *error)
{
    *truth = (trk_truth){0};
    const trk_status status = read_truth(file, events, event, truth, error);
    if (status != TRK_OK)
        trk_truth_free(truth);
    return status;
}
