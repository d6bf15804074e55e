#include "hdf5io/h5/write.h"

#include "hdf5io/h5/deflate.h"
#include "hdf5io/h5/read.h"

#include <limits.h>
#include <stdio.h>
#include <time.h>

static bool writes_individually;

void h5_write_individually(bool individually)
{
    writes_individually = individually;
}

trk_status h5_agree(MPI_Comm ranks, trk_status status, trk_error *error)
{
    int rank;
    MPI_Comm_rank(ranks, &rank);
    struct {
        int rank, status;
    } first = {status == TRK_OK ? INT_MAX : rank, (int)status};
    MPI_Allreduce(MPI_IN_PLACE, &first, 1, MPI_2INT, MPI_MINLOC, ranks);
    if (first.rank == INT_MAX)
        return TRK_OK;
    MPI_Bcast(error->message, sizeof error->message, MPI_CHAR, first.rank, ranks);
    return (trk_status)first.status;
}

void h5_abort(MPI_Comm ranks, trk_status status)
{
    /* MPICH's mpiexec drops what it has not read of standard error when the abort reaches it. */
    const struct timespec time_to_read = {.tv_nsec = 300 * 1000 * 1000};
    nanosleep(&time_to_read, NULL);
    MPI_Abort(ranks, (int)status);
}

h5_share h5_share_rows(MPI_Comm ranks, uint64_t mine)
{
    h5_share share = {.mine = mine};
    MPI_Scan(&mine, &share.before, 1, MPI_UINT64_T, MPI_SUM, ranks);
    uint64_t largest[2] = {share.before, mine};
    MPI_Allreduce(MPI_IN_PLACE, largest, 2, MPI_UINT64_T, MPI_MAX, ranks);
    share.before -= mine;
    share.total = largest[0];
    share.most = largest[1];
    return share;
}

static bool uses_mpi_io(hid_t file)
{
    const hid_t access = H5Fget_access_plist(file);
    const bool uses = H5Pget_driver(access) == H5FD_MPIO;
    H5Pclose(access);
    return uses;
}

trk_status h5_column_create_as(hid_t file, const char *path, hid_t space, hid_t properties, h5_column *column,
                               trk_error *error)
{
    snprintf(column->path, sizeof column->path, "%s", path);
    column->collective = uses_mpi_io(file) && !writes_individually;
    const hid_t links = H5Pcreate(H5P_LINK_CREATE);
    H5Pset_create_intermediate_group(links, 1);
    H5Pset_obj_track_times(properties, false);
    column->id = H5Dcreate2(file, path, column->type, space, links, properties, H5P_DEFAULT);
    const trk_status status = column->id < 0 ? h5_fail(error, "cannot create %s", path) : TRK_OK;
    H5Pclose(links);
    H5Pclose(properties);
    H5Sclose(space);
    return status;
}

trk_status h5_column_create(hid_t file, const char *path, hid_t type, size_t width, h5_storage storage,
                            h5_column *column, trk_error *error)
{
    *column = (h5_column){.type = type, .width = width};
    const int dimensions = width == 1 ? 1 : 2;
    const hsize_t shape[] = {0, width}, largest[] = {H5S_UNLIMITED, width}, chunk[] = {storage.chunk_rows, width};
    const hid_t properties = H5Pcreate(H5P_DATASET_CREATE);
    H5Pset_chunk(properties, dimensions, chunk);
    if (storage.early)
        H5Pset_alloc_time(properties, H5D_ALLOC_TIME_EARLY);
    if (storage.compressed) {
        H5Pset_shuffle(properties);
        H5Pset_deflate(properties, H5_DEFLATE_LEVEL);
    } else {
        H5Pset_fill_time(properties, H5D_FILL_TIME_NEVER);
    }
    return h5_column_create_as(file, path, H5Screate_simple(dimensions, shape, largest), properties, column, error);
}

static trk_status write_piece(const h5_column *column, uint64_t first, uint64_t rows, const void *values,
                              trk_error *error)
{
    const hid_t transfer = H5Pcreate(H5P_DATASET_XFER);
    if (column->collective)
        H5Pset_dxpl_mpio(transfer, H5FD_MPIO_COLLECTIVE);
    const hid_t space = H5Dget_space(column->id);
    const hid_t memory = h5_select_rows(space, first, rows);
    const bool done = H5Dwrite(column->id, column->type, memory, space, transfer, values) >= 0;
    const trk_status status = done ? TRK_OK : h5_fail(error, "cannot write %s", column->path);
    H5Sclose(memory);
    H5Sclose(space);
    H5Pclose(transfer);
    return status;
}

/* All ranks make as many transfers as the one with the most rows needs. */
static trk_status write_share(const h5_column *column, h5_share share, const char *values, trk_error *error)
{
    const size_t row_bytes = column->width * H5Tget_size(column->type), cap = h5_max_transfer();
    const uint64_t step = cap > row_bytes ? cap / row_bytes : 1;
    trk_status status = TRK_OK;
    for (uint64_t done = 0; done < share.most; done += step) {
        const uint64_t left = share.mine > done ? share.mine - done : 0;
        const char *source = left > 0 ? values + done * row_bytes : ""; /* HDF5 refuses NULL */
        if (write_piece(column, column->rows + share.before + done, left < step ? left : step, source, error) != TRK_OK)
            status = TRK_FAILED;
    }
    return status;
}

trk_status h5_column_resize(const h5_column *column, uint64_t rows, trk_error *error)
{
    const hsize_t shape[] = {rows, column->width};
    return H5Dset_extent(column->id, shape) < 0 ? h5_fail(error, "cannot extend %s", column->path) : TRK_OK;
}

trk_status h5_column_append(h5_column *column, h5_share share, const void *values, trk_error *error)
{
    if (share.total == 0)
        return TRK_OK;
    const trk_status grown = h5_column_resize(column, column->rows + share.total, error);
    trk_error later;
    const trk_status written = write_share(column, share, values, grown == TRK_OK ? error : &later);
    column->rows += share.total;
    return grown == TRK_OK ? written : grown;
}

trk_status h5_column_close(h5_column *column, trk_error *error)
{
    const bool done = column->id <= 0 || H5Dclose(column->id) >= 0;
    column->id = 0;
    return done ? TRK_OK : h5_fail(error, "cannot finish %s", column->path);
}

trk_status h5_write_all(MPI_Comm ranks, hid_t file, const char *path, hid_t type, int dimensions, const hsize_t *shape,
                        const void *values, trk_error *error)
{
    h5_column column = {.type = type, .width = 1};
    for (int i = 1; i < dimensions; i++)
        column.width *= shape[i];
    const hid_t space = H5Screate_simple(dimensions, shape, NULL);
    TRK_TRY(
        h5_agree(ranks, h5_column_create_as(file, path, space, H5Pcreate(H5P_DATASET_CREATE), &column, error), error));

    int rank;
    MPI_Comm_rank(ranks, &rank);
    const h5_share share = {.mine = rank == 0 ? shape[0] : 0, .total = shape[0], .most = shape[0]};
    const trk_status written = write_share(&column, share, values, error);
    trk_error later;
    const trk_status closed = h5_column_close(&column, written == TRK_OK ? error : &later);
    return written == TRK_OK ? closed : written;
}

trk_status h5_write_table(MPI_Comm ranks, hid_t file, const char *path, hid_t type, hsize_t rows, hsize_t width,
                          const void *values, trk_error *error)
{
    const hsize_t shape[] = {rows, width};
    return h5_agree(ranks, h5_write_all(ranks, file, path, type, width == 1 ? 1 : 2, shape, values, error), error);
}

trk_status h5_open_to_write(const char *path, bool creates, hid_t *file, trk_error *error)
{
    const hid_t properties = H5Pcreate(H5P_FILE_ACCESS);
    H5Pset_libver_bounds(properties, H5F_LIBVER_V18, H5F_LIBVER_V110); /* for large attributes */
    *file = creates ? H5Fcreate(path, H5F_ACC_TRUNC, H5P_DEFAULT, properties) : H5Fopen(path, H5F_ACC_RDWR, properties);
    const trk_status status = *file < 0 ? h5_fail(error, creates ? "cannot create" : "cannot open") : TRK_OK;
    H5Pclose(properties);
    return status;
}

trk_status h5_close_written(hid_t file, trk_error *error)
{
    return H5Fclose(file) < 0 ? h5_fail(error, "cannot finish") : TRK_OK;
}
