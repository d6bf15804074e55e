#include "hdf5io/h5/read.h"

#include "hdf5io/h5/convert.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum { CONVERSION_BYTES = 8 << 20, WINDOW_BYTES = 256 << 10, LEAST_CACHE_BYTES = 16 << 20 };

static trk_status check_type(const h5_dataset *dataset, trk_error *error)
{
    const hid_t type = H5Dget_type(dataset->id);
    const H5T_class_t kind = H5Tget_class(type);
    H5Tclose(type);
    /* h5py stores booleans as an enumeration. */
    if (kind == H5T_INTEGER || kind == H5T_FLOAT || kind == H5T_ENUM)
        return TRK_OK;
    return trk_fail(error, "%s does not hold plain numbers", dataset->path);
}

static trk_status check_shape(h5_dataset *dataset, uint64_t rows, size_t width, trk_error *error)
{
    hsize_t shape[H5S_MAX_RANK];
    const hid_t space = H5Dget_space(dataset->id);
    const int dimensions = H5Sget_simple_extent_dims(space, shape, NULL);
    H5Sclose(space);
    if (dimensions < 1)
        return trk_fail(error, "%s is a single value, not an array", dataset->path);
    dataset->rows = shape[0];
    dataset->width = 1;
    for (int i = 1; i < dimensions; i++)
        if (__builtin_mul_overflow(dataset->width, shape[i], &dataset->width))
            return trk_fail(error, "%s is too large", dataset->path);
    if (rows != H5_ANY_ROWS && dataset->rows != rows)
        return trk_fail(error, "%s has %" PRIu64 " rows, but should have %" PRIu64, dataset->path, dataset->rows, rows);
    if (width != 0 && dataset->rows == 0)
        dataset->width = width; /* an empty Python list has no second dimension */
    if (width != 0 && dataset->width != width)
        return trk_fail(error, "%s has %zu values a row, but should have %zu", dataset->path, dataset->width, width);
    return TRK_OK;
}

static hid_t open_with_cache(hid_t file, const char *path, size_t cache_bytes)
{
    const hid_t access = H5Pcreate(H5P_DATASET_ACCESS);
    H5Pset_chunk_cache(access, 521, cache_bytes, 1);
    H5Pset_virtual_view(access, H5D_VDS_FIRST_MISSING);
    const hid_t dataset = H5Dopen2(file, path, access);
    H5Pclose(access);
    return dataset;
}

/* A compressed chunk that does not fit the cache is inflated anew for every read from it. */
static size_t cache_wanted(const h5_dataset *dataset)
{
    const hid_t properties = H5Dget_create_plist(dataset->id), type = H5Dget_type(dataset->id);
    hsize_t chunk_rows = 0;
    if (H5Pget_nfilters(properties) > 0)
        H5Pget_chunk(properties, 1, &chunk_rows);
    const size_t bytes = 2 * chunk_rows * dataset->width * H5Tget_size(type);
    H5Tclose(type);
    H5Pclose(properties);
    return bytes;
}

/* The caller closes the dataset, also after a failure. */
static trk_status open_for_shape(hid_t file, const char *path, uint64_t rows, size_t width, h5_dataset *dataset,
                                 trk_error *error)
{
    *dataset = (h5_dataset){.id = open_with_cache(file, path, LEAST_CACHE_BYTES)};
    snprintf(dataset->path, sizeof dataset->path, "%s", path);
    if (dataset->id < 0) {
        TRK_TRY(h5_check_links(file, path, error));
        return h5_exists(file, path) ? trk_fail(error, "%s is not a dataset", path)
                                     : trk_fail(error, "the dataset %s is missing", path);
    }
    TRK_TRY(check_type(dataset, error));
    return check_shape(dataset, rows, width, error);
}

trk_status h5_dataset_open(hid_t file, const char *path, uint64_t rows, size_t width, h5_dataset *dataset,
                           trk_error *error)
{
    trk_status status = open_for_shape(file, path, rows, width, dataset, error);
    const size_t cache_bytes = status == TRK_OK ? cache_wanted(dataset) : 0;
    if (cache_bytes > LEAST_CACHE_BYTES) {
        H5Dclose(dataset->id);
        dataset->id = open_with_cache(file, path, cache_bytes);
    }
    if (status == TRK_OK)
        status = trk_error_in(path, h5_sources_find(dataset->id, &dataset->sources, error), error);
    if (status != TRK_OK)
        h5_dataset_close(dataset);
    return status;
}

void h5_dataset_close(h5_dataset *dataset)
{
    if (dataset->id > 0)
        H5Dclose(dataset->id);
    dataset->id = 0;
    h5_sources_free(&dataset->sources);
    free(dataset->window.values);
    dataset->window = (h5_window){0};
}

hid_t h5_native_type(const h5_dataset *dataset)
{
    const hid_t stored = H5Dget_type(dataset->id), native = H5Tget_native_type(stored, H5T_DIR_ASCEND);
    H5Tclose(stored);
    return native;
}

hid_t h5_select_rows(hid_t space, uint64_t first, uint64_t rows)
{
    hsize_t start[H5S_MAX_RANK] = {first}, count[H5S_MAX_RANK];
    const int dimensions = H5Sget_simple_extent_dims(space, count, NULL);
    count[0] = rows > 0 ? rows : 1;
    const hid_t memory = H5Screate_simple(dimensions, count, NULL);
    if (rows > 0) {
        H5Sselect_hyperslab(space, H5S_SELECT_SET, start, NULL, count, NULL);
    } else {
        H5Sselect_none(space);
        H5Sselect_none(memory);
    }
    return memory;
}

static trk_status read_piece(const h5_dataset *dataset, hid_t type, uint64_t first, uint64_t rows, void *values,
                             trk_error *error)
{
    const hid_t space = H5Dget_space(dataset->id);
    const hid_t memory = h5_select_rows(space, first, rows);
    const bool done = H5Dread(dataset->id, type, memory, space, H5P_DEFAULT, values) >= 0;
    const trk_status status = done ? TRK_OK : h5_fail(error, "cannot read %s", dataset->path);
    H5Sclose(memory);
    H5Sclose(space);
    TRK_TRY(
        trk_error_in(dataset->path, h5_sources_check_unchanged(&dataset->sources, first, first + rows, error), error));
    return status;
}

/* HDF5 gives the widest type of the stored kind, which loses nothing. */
static hid_t widest_like(hid_t stored)
{
    if (H5Tget_class(stored) == H5T_FLOAT)
        return H5T_NATIVE_DOUBLE;
    return H5Tget_sign(stored) == H5T_SGN_NONE ? H5T_NATIVE_UINT64 : H5T_NATIVE_INT64;
}

static trk_status read_converted(const h5_dataset *dataset, hid_t wide_type, hid_t type, uint64_t first, uint64_t rows,
                                 void *values, trk_error *error)
{
    h5_conversion conversion = {.saturate = dataset->saturate};
    h5_number_of(wide_type, &conversion.from);
    h5_number_of(type, &conversion.to);
    const size_t count = rows * dataset->width;
    void *wide = malloc(count * conversion.from.size);
    if (!wide)
        return trk_fail(error, "out of memory for %s", dataset->path);
    trk_status status = read_piece(dataset, wide_type, first, rows, wide, error);
    const size_t fitting = status == TRK_OK ? h5_convert(&conversion, wide, 0, count, values) : count;
    if (fitting < count)
        status =
            trk_error_in(dataset->path, h5_refuse_row(&conversion, first + fitting / dataset->width, error), error);
    free(wide);
    return status;
}

trk_status h5_dataset_check_written(const h5_dataset *dataset, uint64_t first, uint64_t rows, trk_error *error)
{
    if (!dataset->sources.has_gaps)
        return TRK_OK;
    return trk_error_in(dataset->path, h5_check_written(dataset->id, first, first + rows, error), error);
}

trk_status h5_dataset_read(const h5_dataset *dataset, hid_t type, uint64_t first, uint64_t rows, void *values,
                           trk_error *error)
{
    if (first > dataset->rows || rows > dataset->rows - first)
        return trk_fail(error, "%s has %" PRIu64 " rows, but row %" PRIu64 " is needed", dataset->path, dataset->rows,
                        first + rows - 1);
    const size_t row_bytes = dataset->width * H5Tget_size(type);
    if (row_bytes == 0)
        return TRK_OK;
    TRK_TRY(h5_dataset_check_written(dataset, first, rows, error));
    const hid_t stored = H5Dget_type(dataset->id);
    const bool convert = H5Tget_class(type) == H5T_INTEGER && H5Tequal(stored, type) <= 0;
    const hid_t wide_type = widest_like(stored);
    H5Tclose(stored);

    const uint64_t fitting =
        convert ? CONVERSION_BYTES / (dataset->width * sizeof(uint64_t)) : h5_max_transfer() / row_bytes;
    const uint64_t step = fitting > 0 ? fitting : 1;
    for (uint64_t done = 0; done < rows; done += step) {
        const uint64_t piece = rows - done < step ? rows - done : step;
        void *target = (char *)values + done * row_bytes;
        TRK_TRY(convert ? read_converted(dataset, wide_type, type, first + done, piece, target, error)
                        : read_piece(dataset, type, first + done, piece, target, error));
    }
    return TRK_OK;
}

static void move_window(h5_dataset *dataset, hid_t type, uint64_t first)
{
    h5_window *window = &dataset->window;
    trk_error ignored; /* the row at fault is named when it is asked for */
    window->first = first;
    window->end = MIN(first + WINDOW_BYTES / window->row_bytes, dataset->rows);
    if (!window->values)
        window->values = malloc(WINDOW_BYTES);
    window->sound = window->values &&
                    h5_dataset_read(dataset, type, first, window->end - first, window->values, &ignored) == TRK_OK;
}

trk_status h5_dataset_read_ahead(h5_dataset *dataset, hid_t type, uint64_t first, uint64_t rows, void *values,
                                 trk_error *error)
{
    h5_window *window = &dataset->window;
    if (window->row_bytes == 0)
        window->row_bytes = dataset->width * H5Tget_size(type);
    if (first > dataset->rows || rows > dataset->rows - first || rows * window->row_bytes > WINDOW_BYTES / 4)
        return h5_dataset_read(dataset, type, first, rows, values, error);
    if (rows == 0 || window->row_bytes == 0)
        return TRK_OK;
    if (first < window->first || first + rows > window->end)
        move_window(dataset, type, first);
    if (!window->sound)
        return h5_dataset_read(dataset, type, first, rows, values, error);
    memcpy(values, window->values + (first - window->first) * window->row_bytes, rows * window->row_bytes);
    return TRK_OK;
}

trk_status h5_read_all(hid_t file, const char *path, hid_t type, uint64_t rows, size_t width, void *values,
                       trk_error *error)
{
    h5_dataset dataset;
    TRK_TRY(h5_dataset_open(file, path, rows, width, &dataset, error));
    const trk_status status = h5_dataset_read(&dataset, type, 0, rows, values, error);
    h5_dataset_close(&dataset);
    return status;
}

trk_status h5_read_row(hid_t file, const char *path, uint64_t rows, uint64_t row, uint64_t *value, trk_error *error)
{
    h5_dataset dataset;
    TRK_TRY(h5_dataset_open(file, path, rows, 1, &dataset, error));
    const trk_status status = h5_dataset_read(&dataset, H5T_NATIVE_UINT64, row, 1, value, error);
    h5_dataset_close(&dataset);
    return status;
}

trk_status h5_count_rows(hid_t file, const char *path, uint64_t limit, uint64_t *rows, trk_error *error)
{
    h5_dataset dataset;
    const trk_status status = open_for_shape(file, path, H5_ANY_ROWS, 0, &dataset, error);
    *rows = dataset.rows;
    h5_dataset_close(&dataset);
    TRK_TRY(status);
    if (*rows > limit)
        return trk_fail(error, "%s has %" PRIu64 " rows, but the limit is %" PRIu64, path, *rows, limit);
    return TRK_OK;
}

static trk_status check_ends(const char *path, uint64_t start, uint64_t end, uint64_t owned_rows, trk_error *error)
{
    if (start != 0)
        return trk_fail(error, "%s starts at %" PRIu64 ", not at 0", path, start);
    if (end < owned_rows)
        return trk_fail(error, "%s ends at %" PRIu64 ", but there are %" PRIu64 " rows; the rest would be lost", path,
                        end, owned_rows);
    if (end > owned_rows)
        return trk_fail(error, "%s overruns: it reaches %" PRIu64 " of %" PRIu64 " rows", path, end, owned_rows);
    return TRK_OK;
}

trk_status h5_check_offset_ends(const h5_dataset *offsets, uint64_t owned_rows, trk_error *error)
{
    uint64_t start = 0, end = 0;
    TRK_TRY(h5_dataset_read(offsets, H5T_NATIVE_UINT64, 0, 1, &start, error));
    TRK_TRY(h5_dataset_read(offsets, H5T_NATIVE_UINT64, offsets->rows - 1, 1, &end, error));
    return check_ends(offsets->path, start, end, owned_rows, error);
}

trk_status h5_check_offsets(const char *path, const uint64_t *offsets, uint64_t owners, uint64_t owned_rows,
                            trk_error *error)
{
    for (uint64_t i = 0; i < owners; i++)
        if (offsets[i + 1] < offsets[i])
            return trk_fail(error, "%s falls from %" PRIu64 " to %" PRIu64, path, offsets[i], offsets[i + 1]);
    if (offsets[owners] > owned_rows)
        return trk_fail(error, "%s overruns: it reaches %" PRIu64 " of %" PRIu64 " rows", path, offsets[owners],
                        owned_rows);
    return TRK_OK;
}

trk_status h5_read_offsets(hid_t file, const char *path, const char *owner, uint64_t owners, uint64_t owned_rows,
                           uint64_t *offsets, trk_error *error)
{
    TRK_TRY(h5_read_all(file, path, H5T_NATIVE_UINT64, owners + 1, 1, offsets, error));
    for (uint64_t i = 0; i < owners; i++) {
        if (offsets[i + 1] < offsets[i])
            return trk_fail(error, "%s falls from %" PRIu64 " to %" PRIu64 " at the %s in row %" PRIu64, path,
                            offsets[i], offsets[i + 1], owner, i);
        if (offsets[i + 1] > owned_rows)
            return trk_fail(error, "%s overruns: the %s in row %" PRIu64 " ends at %" PRIu64 " of %" PRIu64 " rows",
                            path, owner, i, offsets[i + 1], owned_rows);
    }
    return check_ends(path, offsets[0], offsets[owners], owned_rows, error);
}
