#include "tools/import/convert.h"

#include "hdf5io/h5/write.h"

#include <omp.h>
#include <stdlib.h>

enum { MAX_THREADS = 32 };

/* One rank's events of one round. */
typedef struct {
    uint32_t count;
    imported_event events[MAX_THREADS];
    uint64_t ids[MAX_THREADS], offset[MAX_THREADS + 1];
    trk_truth truth[MAX_THREADS]; /* borrowed from the events */
    trk_events batch;
    void *columns; /* of the batch */
} round_part;

static trk_status read_events(const conversion *job, uint32_t first, round_part *part, trk_error *error)
{
    trk_status statuses[MAX_THREADS];
    trk_error errors[MAX_THREADS];
#pragma omp parallel for num_threads(part->count > 0 ? part->count : 1)
    for (uint32_t i = 0; i < part->count; i++) {
        part->events[i] = (imported_event){.geometry = job->geometry, .clustered = job->layout.clustered};
        statuses[i] = job->read_event(&job->folder->events[first + i], &part->events[i], &errors[i]);
        if (statuses[i] == TRK_OK)
            event_sort(&part->events[i]);
    }
    for (uint32_t i = 0; i < part->count; i++) {
        if (statuses[i] != TRK_OK) {
            *error = errors[i];
            return statuses[i];
        }
        part->ids[i] = job->folder->events[first + i].id;
        part->offset[i + 1] = part->offset[i] + part->events[i].row_count;
        part->truth[i] = part->events[i].truth;
    }
    return TRK_OK;
}

static void gather_cells(round_part *part, size_t rows)
{
    uint32_t *module = part->columns;
    float *activation = (float *)(module + rows);
    uint16_t *channel0 = (uint16_t *)(activation + rows), *channel1 = channel0 + rows;
    part->batch = (trk_events){.module = module, .channel0 = channel0, .channel1 = channel1, .activation = activation};
    for (const imported_event *event = part->events; event < part->events + part->count; event++) {
        for (uint32_t i = 0; i < event->row_count; i++) {
            *module++ = event->cells[i].module;
            *channel0++ = event->cells[i].channel0;
            *channel1++ = event->cells[i].channel1;
            *activation++ = event->cells[i].activation;
        }
    }
}

static void gather_measurements(round_part *part, size_t rows)
{
    uint64_t *id = part->columns;
    uint32_t *module = (uint32_t *)(id + rows);
    float *local = (float *)(module + rows), *variance = local + 2 * rows;
    part->batch = (trk_events){.clustered = true, .module = module, .local = local, .variance = variance, .id = id};
    for (const imported_event *event = part->events; event < part->events + part->count; event++) {
        for (uint32_t i = 0; i < event->row_count; i++) {
            *id++ = event->measurements[i].id;
            *module++ = event->measurements[i].module;
            for (int axis = 0; axis < 2; axis++) {
                *local++ = event->measurements[i].local[axis];
                *variance++ = event->measurements[i].variance[axis];
            }
        }
    }
}

static trk_status make_batch(const conversion *job, uint32_t first, round_part *part, trk_error *error)
{
    TRK_TRY(read_events(job, first, part, error));
    const size_t rows = part->offset[part->count];
    const bool clustered = job->layout.clustered;
    part->columns = malloc((rows + 1) * (clustered ? sizeof(imported_measurement) : sizeof(imported_cell)));
    if (!part->columns)
        return trk_fail(error, "out of memory");
    if (clustered)
        gather_measurements(part, rows);
    else
        gather_cells(part, rows);
    part->batch.count = part->count;
    part->batch.offset = part->offset;
    return TRK_OK;
}

static trk_status convert_round(MPI_Comm ranks, const conversion *job, uint32_t first, uint32_t count,
                                events_writer *writer, uint64_t *rows, trk_error *error)
{
    round_part part = {.count = count};
    trk_status status = h5_agree(ranks, make_batch(job, first, &part, error), error);
    if (status == TRK_OK)
        status = events_append(writer, &part.batch, part.ids, part.truth, error);
    *rows += part.offset[count];
    for (uint32_t i = 0; i < count; i++)
        event_free(&part.events[i]);
    free(part.columns);
    return status;
}

trk_status convert_events(MPI_Comm ranks, const conversion *job, const char *output, uint64_t *rows, trk_error *error)
{
    events_writer *writer;
    TRK_TRY(events_create(ranks, output, &job->geometry->detector, job->layout, &writer, error));
    const uint64_t threads = omp_get_max_threads() < MAX_THREADS ? omp_get_max_threads() : MAX_THREADS;
    const h5_share share = h5_share_rows(ranks, threads);
    const uint64_t total = job->folder->count;
    *rows = 0;
    for (uint64_t start = 0; start < total; start += share.total) {
        const uint64_t first = start + share.before < total ? start + share.before : total;
        const uint64_t count = total - first < threads ? total - first : threads;
        if (convert_round(ranks, job, (uint32_t)first, (uint32_t)count, writer, rows, error) != TRK_OK) {
            events_abandon(writer);
            return TRK_FAILED;
        }
    }
    MPI_Allreduce(MPI_IN_PLACE, rows, 1, MPI_UINT64_T, MPI_SUM, ranks);
    return events_finish(writer, error);
}
