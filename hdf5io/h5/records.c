#include "hdf5io/h5/records.h"

#include "hdf5io/h5/write.h"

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

trk_status records_open(hid_t file, const record_layout *layout, uint64_t rows, record_table *table, trk_error *error)
{
    *table = (record_table){.layout = *layout};
    for (int i = 0; layout->members[i].name; i++) {
        const record_member *member = &layout->members[i];
        char path[RECORD_PATH_SIZE];
        record_path(layout, member, path);
        if (member->required || h5_exists(file, path))
            TRK_TRY(h5_dataset_open(file, path, rows, member->width, &table->datasets[i], error));
    }
    return TRK_OK;
}

void records_close(record_table *table)
{
    for (int i = 0; table->layout.members[i].name; i++)
        h5_dataset_close(&table->datasets[i]);
}

trk_status records_read(record_table *table, uint64_t first, size_t count, void *records, trk_error *error)
{
    const record_layout *layout = &table->layout;
    char *column = malloc(count * layout->size + 1);
    trk_status status = column ? TRK_OK : trk_fail(error, "out of memory for %s", layout->group);
    for (int m = 0; layout->members[m].name && status == TRK_OK; m++) {
        h5_dataset *dataset = &table->datasets[m];
        if (dataset->id <= 0)
            continue;
        status = h5_dataset_read_ahead(dataset, layout->members[m].type, first, count, column, error);
        const size_t bytes = dataset->window.row_bytes;
        for (size_t i = 0; i < count && status == TRK_OK; i++)
            memcpy((char *)records + i * layout->size + layout->members[m].offset, column + i * bytes, bytes);
    }
    free(column);
    return status;
}

trk_status records_read_all(hid_t file, const record_layout *layout, uint64_t rows, void *records, trk_error *error)
{
    record_table table;
    trk_status status = records_open(file, layout, rows, &table, error);
    if (status == TRK_OK)
        status = records_read(&table, 0, rows, records, error);
    records_close(&table);
    return status;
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
