#include "hdf5io/events/clusters_group.h"

#include "hdf5io/events/tables.h"
#include "hdf5io/h5/checksum.h"
#include "hdf5io/h5/write.h"

#include <stdlib.h>

static h5_checksum checksum_of(const void *values, size_t count, size_t size)
{
    h5_checksum sum = {0};
    h5_checksum_add(&sum, size, 0, values, count * size);
    return sum;
}

trk_status clusters_group_write_index(hid_t file, const char *path, const uint64_t *values, uint64_t count,
                                      trk_error *error)
{
    TRK_TRY(h5_write_table(MPI_COMM_SELF, file, path, H5T_NATIVE_UINT64, count, 1, values, error));
    return h5_checksum_write(file, path, checksum_of(values, count, sizeof *values), error);
}

/* A column is a chunk, since its values are much more alike than a row's. */
static trk_status write_frames(hid_t file, const trk_frame *frames, uint32_t count, trk_error *error)
{
    const hid_t properties = H5Pcreate(H5P_DATASET_CREATE);
    H5Pset_chunk(properties, 2, (hsize_t[]){count, 1});
    H5Pset_shuffle(properties);
    H5Pset_deflate(properties, 6);
    h5_column column = {.type = H5T_NATIVE_INT32};
    const hid_t space = H5Screate_simple(2, (hsize_t[]){count, FRAME_COLUMNS}, NULL);
    TRK_TRY(h5_column_create_as(file, CLUSTERS_FRAMES, space, properties, &column, error));
    const bool done = H5Dwrite(column.id, column.type, H5S_ALL, H5S_ALL, H5P_DEFAULT, frames) >= 0;
    const trk_status written = done ? TRK_OK : h5_fail(error, "cannot write " CLUSTERS_FRAMES);
    TRK_TRY(h5_column_close(&column, error));
    TRK_TRY(written);
    return h5_checksum_write(file, CLUSTERS_FRAMES, checksum_of(frames, (size_t)count * FRAME_COLUMNS, sizeof(int32_t)),
                             error);
}

trk_status clusters_group_write(hid_t file, const trk_frame *frames, uint32_t frame_count,
                                const clusters_origin *origin, trk_error *error)
{
    TRK_TRY(h5_write_format(file, EVENTS_FORMAT, EVENTS_CLUSTERS_VERSION, error));
    TRK_TRY(write_frames(file, frames, frame_count, error));
    TRK_TRY(h5_write_text(file, CLUSTERS_GROUP, "program_version", TRKMPI_VERSION, error));
    TRK_TRY(h5_write_text(file, CLUSTERS_GROUP, "configuration", origin->configuration, error));
    TRK_TRY(h5_write_text(file, CLUSTERS_GROUP, "last_stage", origin->last_stage, error));
    if (origin->detector)
        TRK_TRY(h5_write_text(file, CLUSTERS_GROUP, "detector_file", origin->detector, error));
    if (origin->drops_loopers)
        TRK_TRY(
            h5_write_attribute(file, rows_group(true), LOOPERS_DROPPED, H5T_NATIVE_UINT64, 1, &(uint64_t){1}, error));
    return h5_write_attribute(file, CLUSTERS_GROUP, "job", H5T_NATIVE_UINT64, 1, &origin->job, error);
}

static trk_status verify(hid_t file, const char *path, const void *values, size_t count, size_t size, trk_error *error)
{
    h5_checksum stored;
    if (!h5_has_attribute(file, path, "checksum"))
        return TRK_OK;
    TRK_TRY(h5_read_attribute(file, path, "checksum", H5T_NATIVE_UINT64, 2, &stored, error));
    return h5_checksum_compare(path, stored, checksum_of(values, count, size), error);
}

static trk_status read_frames(hid_t file, events_index *index, trk_error *error)
{
    uint64_t count;
    TRK_TRY(h5_count_rows(file, CLUSTERS_FRAMES, TRK_MAX_MODULES, &count, error));
    trk_frame *frames = calloc(count + 1, sizeof *frames);
    index->frames = frames;
    index->frame_count = (uint32_t)count;
    if (!frames)
        return trk_fail(error, "out of memory for " CLUSTERS_FRAMES);
    TRK_TRY(h5_read_all(file, CLUSTERS_FRAMES, H5T_NATIVE_INT32, count, FRAME_COLUMNS, frames, error));
    const hid_t dataset = H5Dopen2(file, CLUSTERS_FRAMES, H5P_DEFAULT);
    index->frame_bytes = H5Dget_storage_size(dataset);
    H5Dclose(dataset);
    TRK_TRY(verify(file, CLUSTERS_FRAMES, frames, count * FRAME_COLUMNS, sizeof(int32_t), error));
    return trk_error_in(CLUSTERS_FRAMES, trk_frames_check(frames, index->frame_count, error), error);
}

trk_status clusters_group_read(hid_t file, events_index *index, trk_error *error)
{
    TRK_TRY(verify(file, EVENT_IDS, index->id, index->count, sizeof(uint64_t), error));
    TRK_TRY(verify(file, row_offsets_path(true), index->offset, index->count + 1, sizeof(uint64_t), error));
    TRK_TRY(verify(file, CLUSTERS_OFFSETS, index->packed_offset, index->count + 1, sizeof(uint64_t), error));
    return read_frames(file, index, error);
}

bool clusters_group_read_job(hid_t file, uint64_t *job)
{
    trk_error ignored;
    double version = 0;
    *job = 0;
    h5_read_attribute(file, CLUSTERS_GROUP, "job", H5T_NATIVE_UINT64, 1, job, &ignored);
    return h5_read_format(file, EVENTS_FORMAT, UINT64_MAX, &version, &ignored) == TRK_OK &&
           version >= EVENTS_CLUSTERS_VERSION && h5_exists(file, CLUSTERS_GROUP);
}
