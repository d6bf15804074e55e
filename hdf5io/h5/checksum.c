#include "hdf5io/h5/checksum.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum { BLOCK_BYTES = 4 << 20 };

/* Fletcher's running sums need no multiplication: the second weights each value by its distance from the end. */
#define RUN_THROUGH(type)                                                   \
    for (size_t i = 0; i < count; i++) {                                    \
        type bits;                                                          \
        memcpy(&bits, (const char *)values + i * sizeof bits, sizeof bits); \
        plain += bits;                                                      \
        from_end += plain;                                                  \
    }

void h5_checksum_add(h5_checksum *sum, size_t size, uint64_t offset, const void *values, size_t bytes)
{
    const size_t count = bytes / size;
    uint64_t plain = 0, from_end = 0;
    if (size == 1) {
        RUN_THROUGH(uint8_t)
    } else if (size == 2) {
        RUN_THROUGH(uint16_t)
    } else if (size == 4) {
        RUN_THROUGH(uint32_t)
    } else {
        RUN_THROUGH(uint64_t)
    }
    __atomic_fetch_add(&sum->plain, plain, __ATOMIC_RELAXED);
    __atomic_fetch_add(&sum->weighted, (offset / size + count + 1) * plain - from_end, __ATOMIC_RELAXED);
}

trk_status h5_checksum_write(hid_t file, const char *path, h5_checksum sum, trk_error *error)
{
    return h5_write_attribute(file, path, "checksum", H5T_NATIVE_UINT64, 2, &sum, error);
}

bool h5_checksum_read(const h5_dataset *dataset, h5_checksum *sum)
{
    trk_error ignored;
    return h5_read_attribute(dataset->id, ".", "checksum", H5T_NATIVE_UINT64, 2, sum, &ignored) == TRK_OK;
}

trk_status h5_checksum_compare(const char *path, h5_checksum stored, h5_checksum found, trk_error *error)
{
    if (stored.plain == found.plain && stored.weighted == found.weighted)
        return TRK_OK;
    return trk_fail(error, "%s is damaged, or was edited: its values do not match its attribute `checksum`", path);
}

trk_status h5_checksum_verify(const h5_dataset *dataset, hid_t type, trk_error *error)
{
    h5_checksum stored, found = {0};
    if (!h5_checksum_read(dataset, &stored))
        return TRK_OK;
    const size_t size = H5Tget_size(type), row_bytes = size * dataset->width, step = BLOCK_BYTES / row_bytes;
    void *block = malloc(BLOCK_BYTES);
    trk_status status = block ? TRK_OK : trk_fail(error, "out of host memory");
    for (uint64_t first = 0; first < dataset->rows && status == TRK_OK; first += step) {
        const uint64_t rows = MIN(step, dataset->rows - first);
        status = h5_dataset_read(dataset, type, first, rows, block, error);
        if (status == TRK_OK)
            h5_checksum_add(&found, size, first * row_bytes, block, rows * row_bytes);
    }
    free(block);
    return status == TRK_OK ? h5_checksum_compare(dataset->path, stored, found, error) : status;
}
