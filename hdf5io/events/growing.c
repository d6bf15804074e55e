#include "hdf5io/events/growing.h"

#include <math.h>
#include <sys/param.h>

enum { MIN_CHUNK_ROWS = 256, MAX_CHUNK_ROWS = 1 << 25, INDEX_BYTES_A_CHUNK = 256 };

trk_status growing_create(const tracks_access *access, const char *path, hid_t type, size_t width, double expected_rows,
                          growing_column *target, trk_error *error)
{
    target->chunk_rows = (uint64_t)fmin(fmax(ceil(expected_rows / CHUNKS_WANTED), MIN_CHUNK_ROWS), MAX_CHUNK_ROWS);
    const h5_storage storage = {.chunk_rows = target->chunk_rows};
    return h5_agree(access->ranks, h5_column_create(access->file, path, type, width, storage, &target->column, error),
                    error);
}

trk_status growing_append(tracks_access *access, growing_column *target, h5_share share, const void *values,
                          trk_error *error)
{
    h5_column *column = &target->column;
    const uint64_t rows = target->chunk_rows, chunk_bytes = rows * column->width * H5Tget_size(column->type);
    const uint64_t new_chunks = howmany(column->rows + share.total, rows) - howmany(column->rows, rows);
    TRK_TRY(tracks_access_reserve(access, new_chunks * (chunk_bytes + INDEX_BYTES_A_CHUNK), error));
    return h5_agree(access->ranks, h5_column_append(column, share, values, error), error);
}
