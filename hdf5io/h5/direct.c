#include "hdf5io/h5/direct.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* HDF5 walks the whole index to report one chunk's address, so listing them all takes quadratic time. */
enum { MAX_CHUNKS = 2048 };

/* Not so behind an external link. With a user block, HDF5's releases differ on where chunk addresses count from. */
static bool addresses_are_plain(hid_t file, hid_t dataset)
{
    const hid_t owner = H5Iget_file_id(dataset), properties = H5Fget_create_plist(file);
    hsize_t user_block = 1;
    H5Pget_userblock(properties, &user_block);
    const bool plain = owner == file && user_block == 0;
    H5Pclose(properties);
    H5Fclose(owner);
    return plain;
}

/* 0 if the storage does not consist of whole, unfiltered rows. */
static uint64_t rows_per_chunk(const h5_dataset *dataset, hid_t properties)
{
    if (H5Pget_nfilters(properties) != 0 || H5Pget_external_count(properties) != 0)
        return 0;
    if (H5Pget_layout(properties) == H5D_CONTIGUOUS)
        return dataset->rows;
    hsize_t chunk[2] = {0, 1};
    if (H5Pget_layout(properties) != H5D_CHUNKED || H5Pget_chunk(properties, 2, chunk) > 2)
        return 0;
    return chunk[1] == dataset->width ? chunk[0] : 0;
}

static haddr_t chunk_address(hid_t dataset, hid_t properties, uint64_t first_row)
{
    if (H5Pget_layout(properties) == H5D_CONTIGUOUS)
        return H5Dget_offset(dataset);
    const hsize_t corner[2] = {first_row, 0};
    unsigned filters;
    haddr_t address;
    hsize_t size;
    return H5Dget_chunk_info_by_coord(dataset, corner, &filters, &address, &size) < 0 ? HADDR_UNDEF : address;
}

static bool list_chunks(const h5_dataset *dataset, hid_t properties, h5_direct *direct)
{
    direct->chunk_rows = rows_per_chunk(dataset, properties);
    if (direct->chunk_rows == 0)
        return false;
    const uint64_t chunks = (dataset->rows - 1) / direct->chunk_rows + 1;
    direct->address = chunks <= MAX_CHUNKS ? malloc(chunks * sizeof *direct->address) : NULL;
    if (!direct->address)
        return false;
    for (uint64_t i = 0; i < chunks; i++) {
        direct->address[i] = chunk_address(dataset->id, properties, i * direct->chunk_rows);
        if (direct->address[i] == HADDR_UNDEF) /* never written: HDF5 supplies the fill value */
            return false;
    }
    return true;
}

bool h5_direct_locate(hid_t file, const h5_dataset *dataset, hid_t type, h5_direct *direct)
{
    *direct = (h5_direct){.row_bytes = dataset->width * H5Tget_size(type)};
    if (dataset->rows == 0)
        return true;
    const hid_t stored = H5Dget_type(dataset->id), properties = H5Dget_create_plist(dataset->id);
    const bool located = H5Tequal(stored, type) > 0 && addresses_are_plain(file, dataset->id) &&
                         list_chunks(dataset, properties, direct);
    H5Pclose(properties);
    H5Tclose(stored);
    if (!located)
        h5_direct_free(direct);
    return located;
}

void h5_direct_free(h5_direct *direct)
{
    free(direct->address);
    direct->address = NULL;
}

static trk_status read_bytes(int descriptor, uint64_t address, size_t bytes, char *target, trk_error *error)
{
    const size_t cap = h5_max_transfer();
    for (size_t done = 0; done < bytes;) {
        const size_t wanted = bytes - done < cap ? bytes - done : cap;
        const ssize_t got = pread(descriptor, target + done, wanted, (off_t)(address + done));
        if (got == 0)
            return trk_fail(error, "the file is truncated");
        if (got < 0 && errno != EINTR)
            return trk_fail(error, "%s", strerror(errno));
        done += got > 0 ? (size_t)got : 0;
    }
    return TRK_OK;
}

trk_status h5_direct_read(const h5_direct *direct, int descriptor, uint64_t first, uint64_t rows, void *values,
                          trk_error *error)
{
    for (uint64_t done = 0; done < rows;) {
        const uint64_t chunk = (first + done) / direct->chunk_rows, within = (first + done) % direct->chunk_rows;
        const uint64_t room = direct->chunk_rows - within, piece = rows - done < room ? rows - done : room;
        TRK_TRY(read_bytes(descriptor, direct->address[chunk] + within * direct->row_bytes, piece * direct->row_bytes,
                           (char *)values + done * direct->row_bytes, error));
        done += piece;
    }
    return TRK_OK;
}
