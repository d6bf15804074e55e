#include "hdf5io/h5/copy_dataset.h"

#include "hdf5io/h5/read.h"

#include <stdlib.h>
#include <sys/param.h>

enum { BLOCK_BYTES = 16 << 20 };

typedef struct {
    hid_t from, to, type, space;
    const char *path;
    int dimensions;
    hsize_t shape[H5S_MAX_RANK];
} dataset_copy;

static trk_status copy_selection(const dataset_copy *copy, hid_t memory, trk_error *error)
{
    void *values = calloc((size_t)H5Sget_select_npoints(memory), H5Tget_size(copy->type));
    if (!values)
        return trk_fail(error, "out of memory for %s", copy->path);
    const bool done = H5Dread(copy->from, copy->type, memory, copy->space, H5P_DEFAULT, values) >= 0 &&
                      H5Dwrite(copy->to, copy->type, memory, copy->space, H5P_DEFAULT, values) >= 0;
    const trk_status status = done ? TRK_OK : h5_fail(error, "cannot copy %s", copy->path);
    H5Dvlen_reclaim(copy->type, memory, H5P_DEFAULT, values);
    free(values);
    return status;
}

static trk_status copy_rows(const dataset_copy *copy, trk_error *error)
{
    if (copy->dimensions == 0)
        return copy_selection(copy, copy->space, error);
    const hsize_t rows = copy->shape[0], width = (hsize_t)H5Sget_simple_extent_npoints(copy->space) / rows;
    const hsize_t step = MAX(BLOCK_BYTES / H5Tget_size(copy->type) / width, 1);
    trk_status status = TRK_OK;
    for (hsize_t first = 0; first < rows && status == TRK_OK; first += step) {
        const hid_t memory = h5_select_rows(copy->space, first, MIN(step, rows - first));
        status = copy_selection(copy, memory, error);
        H5Sclose(memory);
    }
    return status;
}

static trk_status copy_chunk(const dataset_copy *copy, const hsize_t *corner, size_t bytes, trk_error *error)
{
    void *stored = malloc(bytes);
    if (!stored)
        return trk_fail(error, "out of memory for %s", copy->path);
    uint32_t filters;
    const bool done = H5Dread_chunk(copy->from, H5P_DEFAULT, corner, &filters, stored) >= 0 &&
                      H5Dwrite_chunk(copy->to, H5P_DEFAULT, filters, corner, bytes, stored) >= 0;
    free(stored);
    return done ? TRK_OK : h5_fail(error, "cannot copy %s", copy->path);
}

/* False after the last. */
static bool next_corner(const dataset_copy *copy, const hsize_t *chunk, hsize_t *corner)
{
    for (int axis = copy->dimensions - 1; axis >= 0; corner[axis--] = 0)
        if ((corner[axis] += chunk[axis]) < copy->shape[axis])
            return true;
    return false;
}

/* As they are stored, so that nothing is compressed again. HDF5 does not tell a missing chunk from a failure to find
 * it, so they are counted. */
static trk_status copy_chunks(const dataset_copy *copy, hid_t properties, trk_error *error)
{
    hsize_t chunk[H5S_MAX_RANK], corner[H5S_MAX_RANK] = {0}, left = 0;
    if (H5Pget_chunk(properties, H5S_MAX_RANK, chunk) < 0 || H5Dget_num_chunks(copy->from, copy->space, &left) < 0)
        return h5_fail(error, "cannot list the chunks of %s", copy->path);
    for (bool more = true; more && left > 0; more = next_corner(copy, chunk, corner)) {
        hsize_t bytes = 0;
        if (H5Dget_chunk_storage_size(copy->from, corner, &bytes) < 0 || bytes == 0)
            continue;
        TRK_TRY(copy_chunk(copy, corner, bytes, error));
        left--;
    }
    return left == 0 ? TRK_OK : trk_fail(error, "cannot find all the chunks of %s", copy->path);
}

static trk_status copy_values(const dataset_copy *copy, hid_t properties, bool lies_elsewhere, trk_error *error)
{
    if (H5Sget_simple_extent_npoints(copy->space) == 0)
        return TRK_OK;
    /* Values of variable length are stored as addresses in their own file. */
    const bool may_be_addresses = H5Tdetect_class(copy->type, H5T_VLEN) || H5Tdetect_class(copy->type, H5T_STRING);
    if (H5Pget_layout(properties) == H5D_CHUNKED && !may_be_addresses)
        return copy_chunks(copy, properties, error);
    H5D_space_status_t written = H5D_SPACE_STATUS_ALLOCATED;
    if (!lies_elsewhere)
        H5Dget_space_status(copy->from, &written);
    return written == H5D_SPACE_STATUS_NOT_ALLOCATED ? TRK_OK : copy_rows(copy, error);
}

trk_status h5_copy_dataset(hid_t dataset, hid_t to_file, const char *path, trk_error *error)
{
    const hid_t stored = H5Dget_type(dataset); /* it may be an object of its file */
    dataset_copy copy = {.from = dataset, .type = H5Tcopy(stored), .space = H5Dget_space(dataset), .path = path};
    H5Tclose(stored);
    copy.dimensions = H5Sget_simple_extent_dims(copy.space, copy.shape, NULL);
    hid_t properties = H5Dget_create_plist(dataset);
    const bool lies_elsewhere = H5Pget_layout(properties) == H5D_VIRTUAL || H5Pget_external_count(properties) > 0;
    if (lies_elsewhere) {
        H5Pclose(properties);
        properties = H5Pcreate(H5P_DATASET_CREATE);
        H5Sset_extent_simple(copy.space, copy.dimensions, copy.shape, NULL);
    }
    H5Pset_alloc_time(properties, H5D_ALLOC_TIME_DEFAULT);
    H5Pset_obj_track_times(properties, false);
    copy.to = H5Dcreate2(to_file, path, copy.type, copy.space, H5P_DEFAULT, properties, H5P_DEFAULT);
    trk_status status =
        copy.to < 0 ? h5_fail(error, "cannot create %s", path) : copy_values(&copy, properties, lies_elsewhere, error);
    if (H5Dclose(copy.to) < 0 && status == TRK_OK)
        status = h5_fail(error, "cannot finish %s", path);
    H5Pclose(properties);
    H5Sclose(copy.space);
    H5Tclose(copy.type);
    return status;
}
