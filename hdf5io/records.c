#include "hdf5io/records.h"

#include "hdf5io/h5_read.h"
#include "hdf5io/h5_write.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static size_t member_bytes(const record_member *member)
{
    return member->width * H5Tget_size(member->type);
}

void record_path(const record_layout *layout, const record_member *member, char path[RECORD_PATH_SIZE])
{
    snprintf(path, RECORD_PATH_SIZE, "%s/%s", layout->group, member->name);
}

trk_status records_count(hid_t file, const record_layout *layout, uint64_t limit, uint64_t *rows, trk_error *error)
{
    char path[RECORD_PATH_SIZE];
    record_path(layout, &layout->members[0], path);
    return h5_count_rows(file, path, limit, rows, error);
}

static trk_status read_member(const h5_dataset *dataset, const record_layout *layout, const record_member *member,
                              uint64_t first, size_t count, char *records, trk_error *error)
{
    const size_t bytes = member_bytes(member);
    char *column = malloc(count * bytes + 1);
    if (!column)
        return trk_fail(error, "out of memory for %s", dataset->path);
    const trk_status status = h5_dataset_read(dataset, member->type, first, count, column, error);
    for (size_t i = 0; i < count && status == TRK_OK; i++)
        memcpy(records + i * layout->size + member->offset, column + i * bytes, bytes);
    free(column);
    return status;
}

trk_status records_read(hid_t file, const record_layout *layout, uint64_t rows, uint64_t first, size_t count,
                        void *records, trk_error *error)
{
    for (const record_member *member = layout->members; member->name; member++) {
        char path[RECORD_PATH_SIZE];
        record_path(layout, member, path);
        if (!member->required && !h5_exists(file, path))
            continue;
        h5_dataset dataset;
        TRK_TRY(h5_dataset_open(file, path, rows, member->width, &dataset, error));
        const trk_status status = read_member(&dataset, layout, member, first, count, records, error);
        h5_dataset_close(&dataset);
        TRK_TRY(status);
    }
    return TRK_OK;
}

void *records_gather(const record_layout *layout, const record_member *member, const void *records, size_t count,
                     void *column)
{
    const size_t bytes = member_bytes(member);
    for (size_t i = 0; i < count; i++)
        memcpy((char *)column + i * bytes, (const char *)records + i * layout->size + member->offset, bytes);
    return (char *)column + count * bytes;
}

trk_status records_write(MPI_Comm ranks, hid_t file, const record_layout *layout, const void *records, size_t count,
                         trk_error *error)
{
    void *column = malloc(count * layout->size + 1);
    trk_status status = h5_agree(ranks, column ? TRK_OK : trk_fail(error, "out of memory"), error);
    for (const record_member *member = layout->members; member->name && column && status == TRK_OK; member++) {
        char path[RECORD_PATH_SIZE];
        record_path(layout, member, path);
        records_gather(layout, member, records, count, column);
        const hsize_t shape[] = {count, member->width};
        status = h5_write_all(ranks, file, path, member->type, member->width == 1 ? 1 : 2, shape, column, error);
        status = h5_agree(ranks, status, error);
    }
    free(column);
    return status;
}
