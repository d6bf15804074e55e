/* hdf5io/events/reader.c: opening checks the file's structure; the values in an event are the pipeline's to check. */
#include "hdf5io/events/clusters_group.h"
#include "hdf5io/events/detector_group.h"
#include "hdf5io/events/reader_state.h"
#include "model/clusters.h"
#include "model/packed.h"
#include "model/plausibility.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MAX_ROWS (UINT64_C(1) << 56) /* so that sizes in bytes cannot overflow */

static trk_status open_column(events_reader *reader, int c, const char *path, uint64_t rows, trk_error *error)
{
    row_column *column = &reader->columns[c];
    reader->stored |= 1U << c;
    TRK_TRY(h5_dataset_open(reader->file, path, rows, column->member.width, &column->dataset, error));
    column->dataset.saturate = true;
    column->is_direct = h5_direct_locate(reader->file, &column->dataset, column->member.type, &column->direct);
    return TRK_OK;
}

/* Packed rows have no dataset with a row for each, so the index alone says how many there are. */
static trk_status count_packed_rows(const events_reader *reader, uint64_t *rows, trk_error *error)
{
    uint64_t events;
    TRK_TRY(h5_count_rows(reader->file, EVENT_IDS, EVENTS_MAX_COUNT, &events, error));
    return h5_read_row(reader->file, row_offsets_path(reader->index.clustered), events + 1, events, rows, error);
}

static trk_status open_columns(events_reader *reader, unsigned possible, bool packed, uint64_t *rows, trk_error *error)
{
    const record_layout layout = row_layout(reader->index.clustered, possible);
    TRK_TRY(packed ? count_packed_rows(reader, rows, error)
                   : records_count(reader->file, &layout, MAX_ROWS, rows, error));
    const unsigned decoded = packed ? trk_packed_columns(reader->index.clustered) : 0;
    FOR_INPUT_COLUMNS (c, possible) {
        row_column *column = &reader->columns[c];
        column->member = row_member(c);
        char path[RECORD_PATH_SIZE];
        record_path(&layout, &column->member, path);
        if (!(decoded >> c & 1) && !column->member.required && !h5_exists(reader->file, path))
            continue;
        reader->index.columns |= 1U << c;
        if (!(decoded >> c & 1))
            TRK_TRY(open_column(reader, c, path, *rows, error));
        else if (h5_exists(reader->file, path))
            return trk_fail(error, "has both %s and %s; keep the one to start from",
                            packed_group(reader->index.clustered), path);
    }
    return TRK_OK;
}

static trk_status read_index(events_reader *reader, uint64_t rows, trk_error *error)
{
    events_index *index = &reader->index;
    TRK_TRY(h5_count_rows(reader->file, EVENT_IDS, EVENTS_MAX_COUNT, &index->count, error));
    uint64_t *id = malloc((index->count + 1) * sizeof *id), *offset = malloc((index->count + 1) * sizeof *offset);
    index->id = id;
    index->offset = offset;
    if (!id || !offset)
        return trk_fail(error, "out of memory for the index of %" PRIu64 " events", index->count);
    TRK_TRY(
        h5_read_offsets(reader->file, row_offsets_path(index->clustered), "event", index->count, rows, offset, error));
    return h5_read_all(reader->file, EVENT_IDS, H5T_NATIVE_UINT64, index->count, 1, id, error);
}

/* Buffers are sized by the rows, so no event may have more words than those can take. */
static bool can_take(bool clustered, uint64_t rows, uint64_t words)
{
    if (clustered)
        return words == 0 ? rows == 0 : words >= CLUSTERS_FEWEST_WORDS && words <= CLUSTERS_MOST_WORDS(rows);
    return words >= PACKED_TILES(rows) * PACKED_PALETTE && words <= PACKED_MOST_WORDS(rows, PACKED_TILES(rows));
}

static trk_status check_packed_sizes(const events_index *index, trk_error *error)
{
    for (uint64_t event = 0; event < index->count; event++) {
        const uint64_t rows = index->offset[event + 1] - index->offset[event];
        const uint64_t words = index->packed_offset[event + 1] - index->packed_offset[event];
        if (rows > TRK_MAX_EVENT_CELLS || !can_take(index->clustered, rows, words))
            return trk_fail(error,
                            "is damaged: the event in row %" PRIu64 " cannot have %" PRIu64 " %s in %" PRIu64
                            " words; see %s and %s",
                            event, rows, index->clustered ? "clusters" : "cells", words,
                            row_offsets_path(index->clustered), packed_offsets_path(index->clustered));
    }
    return TRK_OK;
}

static trk_status open_words(events_reader *reader, trk_error *error)
{
    events_index *index = &reader->index;
    uint64_t words, *offset = malloc((index->count + 1) * sizeof *offset);
    index->packed_offset = offset;
    if (!offset)
        return trk_fail(error, "out of memory for the index of %" PRIu64 " events", index->count);
    reader->columns[TRK_INPUT_PACKED].member = (record_member){.type = H5_TYPE(uint32_t), .width = 1};
    const char *path = index->clustered ? CLUSTERS_WORDS : PACKED_WORDS;
    TRK_TRY(h5_count_rows(reader->file, path, MAX_ROWS, &words, error));
    TRK_TRY(open_column(reader, TRK_INPUT_PACKED, path, words, error));
    TRK_TRY(h5_read_offsets(reader->file, packed_offsets_path(index->clustered), "event", index->count, words, offset,
                            error));
    if (index->clustered)
        TRK_TRY(clusters_group_read(reader->file, index, error));
    return check_packed_sizes(index, error);
}

static trk_status open_parts(events_reader *reader, trk_error *error)
{
    TRK_TRY(h5_open(reader->path, &reader->file, error));
    double version;
    TRK_TRY(h5_read_format(reader->file, EVENTS_FORMAT, EVENTS_CLUSTERS_VERSION, &version, error));
    reader->descriptor = open(reader->path, O_RDONLY | O_CLOEXEC);
    if (reader->descriptor < 0)
        return trk_fail(error, "cannot open: %s", strerror(errno));
    reader->index.has_truth = h5_exists(reader->file, "/truth");
    reader->index.clustered = h5_exists(reader->file, rows_group(true));
    if (reader->index.clustered && h5_exists(reader->file, rows_group(false)))
        return trk_fail(error, "has both /cells and /measurements; keep the one to start from");
    const bool clustered = reader->index.clustered;
    reader->index.lacks_loopers = h5_has_attribute(reader->file, rows_group(true), LOOPERS_DROPPED);
    const bool packed = version == (clustered ? EVENTS_CLUSTERS_VERSION : EVENTS_PACKED_VERSION) &&
                        h5_exists(reader->file, packed_group(clustered));
    /* In an earlier version, a dataset with the name of an optional column is the user's own. */
    const unsigned possible =
        version == EVENTS_CLUSTERS_VERSION ? trk_possible_columns(clustered) : trk_required_columns(clustered);
    reader->index.has_ids = version == EVENTS_CLUSTERS_VERSION && !packed && h5_exists(reader->file, MEASUREMENT_IDS);
    uint64_t rows;
    TRK_TRY(open_columns(reader, possible, packed, &rows, error));
    TRK_TRY(read_index(reader, rows, error));
    return packed ? open_words(reader, error) : TRK_OK;
}

trk_status events_open(const char *path, events_reader **reader, trk_error *error)
{
    *reader = NULL;
    events_reader *opened = calloc(1, sizeof *opened);
    if (!opened || !(opened->path = strdup(path))) {
        free(opened);
        return trk_fail(error, "%s: out of memory", path);
    }
    opened->descriptor = -1;
    if (trk_error_in(opened->path, open_parts(opened, error), error) != TRK_OK) {
        events_close(opened);
        return TRK_FAILED;
    }
    *reader = opened;
    return TRK_OK;
}

void events_close(events_reader *reader)
{
    if (!reader)
        return;
    FOR_STORED_COLUMNS (c, reader) {
        h5_dataset_close(&reader->columns[c].dataset);
        h5_direct_free(&reader->columns[c].direct);
    }
    h5_dataset_close(&reader->ids);
    truth_group_close(&reader->truth);
    if (reader->file > 0)
        H5Fclose(reader->file);
    if (reader->descriptor >= 0)
        close(reader->descriptor);
    free((void *)reader->index.id);
    free((void *)reader->index.offset);
    free((void *)reader->index.packed_offset);
    free((void *)reader->index.frames);
    free(reader->path);
    free(reader);
}

const events_index *events_get_index(const events_reader *reader)
{
    return &reader->index;
}

trk_status events_read_detector(events_reader *reader, trk_detector *detector, trk_error *error)
{
    TRK_TRY(trk_error_in(reader->path, detector_group_read(reader->file, detector, error), error));
    const uint32_t modules = detector->module_count;
    if (!reader->index.frames || modules == reader->index.frame_count)
        return TRK_OK;
    trk_detector_free(detector);
    return trk_fail(error, "%s: its /detector has %u modules, but its clusters were packed for %u", reader->path,
                    modules, reader->index.frame_count);
}

trk_status events_vet_detector(const events_reader *reader, const trk_detector *detector, trk_error *error)
{
    TRK_TRY(trk_error_in(reader->path, detector_group_check_all_read(reader->file, detector, error), error));
    return trk_error_in(reader->path, trk_detector_vet(detector, error), error);
}

trk_status events_detector_of(const char *path, bool vetted, trk_detector *detector, trk_error *error)
{
    events_reader *reader = NULL;
    TRK_TRY(events_open(path, &reader, error));
    trk_status status = events_read_detector(reader, detector, error);
    if (status == TRK_OK && vetted && (status = events_vet_detector(reader, detector, error)) != TRK_OK)
        trk_detector_free(detector);
    events_close(reader);
    return status;
}

trk_status events_open_truth(events_reader *reader, trk_error *error)
{
    if (!reader->index.has_truth)
        return trk_fail(error, "%s: has no /truth to hold tracks against", reader->path);
    if (reader->truth.is_open)
        return TRK_OK;
    return trk_error_in(reader->path, truth_group_open(reader->file, reader->index.count, &reader->truth, error),
                        error);
}

trk_status events_read_truth(events_reader *reader, uint64_t event, trk_truth *truth, trk_error *error)
{
    const events_index *index = &reader->index;
    *truth = (trk_truth){0};
    TRK_TRY(events_open_truth(reader, error));
    if (event >= index->count)
        return trk_fail(error, "%s: has only %" PRIu64 " events", reader->path, index->count);
    if (truth_group_read(&reader->truth, event, truth, error) == TRK_OK)
        return TRK_OK;
    trk_error_prefix(error, "%s: event %" PRIu64, reader->path, index->id[event]);
    return TRK_FAILED;
}
