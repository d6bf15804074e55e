#include "hdf5io/h5/chunks.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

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

static bool find_filters(hid_t properties, size_t value_bytes, h5_chunks *chunks)
{
    const H5Z_filter_t known[] = {
        [H5_SHUFFLE] = H5Z_FILTER_SHUFFLE, [H5_DEFLATE] = H5Z_FILTER_DEFLATE, [H5_FLETCHER] = H5Z_FILTER_FLETCHER32};
    const int count = H5Pget_nfilters(properties);
    for (h5_filter filter = 0; filter < H5_FILTER_COUNT && chunks->filter_count < count; filter++) {
        unsigned setting = 0;
        const H5Z_filter_t next =
            H5Pget_filter2(properties, (unsigned)chunks->filter_count, NULL, &(size_t){1}, &setting, 0, NULL, NULL);
        if (next == known[filter] && (filter != H5_SHUFFLE || setting == value_bytes))
            chunks->filter_bits[filter] = 1U << chunks->filter_count++;
    }
    unsigned options = 0; /* its only one leaves the last chunks unfiltered, and unmarked */
    H5Pget_chunk_opts(properties, &options);
    return chunks->filter_count == count && options == 0;
}

/* If rows can grow wider, HDF5's listings give chunks the wrong corners. */
static bool find_shape(const h5_dataset *dataset, hid_t properties, h5_chunks *chunks)
{
    hsize_t chunk[2] = {0, 1}, largest[H5S_MAX_RANK] = {0, 1};
    const hid_t space = H5Dget_space(dataset->id);
    H5Sget_simple_extent_dims(space, NULL, largest);
    H5Sclose(space);
    if (H5Pget_chunk(properties, 2, chunk) > 2 || chunk[0] == 0 || largest[1] != dataset->width ||
        (chunk[1] != dataset->width && chunk[1] != 1))
        return false;
    chunks->rows = chunk[0];
    chunks->width = chunk[1];
    chunks->abreast = dataset->width / chunk[1];
    chunks->count = howmany(dataset->rows, chunks->rows) * chunks->abreast;
    return true;
}

static void corner_of(const h5_chunks *chunks, uint64_t chunk, hsize_t corner[2])
{
    corner[0] = chunk / chunks->abreast * chunks->rows;
    corner[1] = chunk % chunks->abreast;
}

#if H5_VERSION_GE(1, 14, 1)
static int note_place(const hsize_t *corner, unsigned skipped, haddr_t address, hsize_t bytes, void *context)
{
    const h5_chunks *chunks = context;
    const uint64_t chunk = corner[0] / chunks->rows * chunks->abreast + (chunks->abreast > 1 ? corner[1] : 0);
    if (chunk < chunks->count)
        chunks->places[chunk] = (h5_chunk_place){address, (uint32_t)MIN(bytes, UINT32_MAX), skipped};
    return H5_ITER_CONT;
}

static const uint64_t most_listed = UINT64_MAX;

static void list_places(h5_chunks *chunks)
{
    H5Dchunk_iter(chunks->dataset, H5P_DEFAULT, note_place, chunks);
}
#else
/* This HDF5 walks the whole index to report one chunk's address, so listing them all takes quadratic time. */
static const uint64_t most_listed = 2048;

static void list_places(h5_chunks *chunks)
{
    for (uint64_t chunk = 0; chunk < chunks->count; chunk++) {
        hsize_t corner[2], bytes = 0;
        unsigned skipped = 0;
        haddr_t address = HADDR_UNDEF;
        corner_of(chunks, chunk, corner);
        H5Dget_chunk_info_by_coord(chunks->dataset, corner, &skipped, &address, &bytes);
        chunks->places[chunk] = (h5_chunk_place){address, (uint32_t)bytes, skipped};
    }
}
#endif

static bool find_places(bool contiguous, h5_chunks *chunks)
{
    if (chunks->count > most_listed)
        return true;
    chunks->places = calloc(chunks->count, sizeof *chunks->places);
    if (!chunks->places)
        return false;
    if (contiguous)
        chunks->places->address = H5Dget_offset(chunks->dataset);
    else
        list_places(chunks);
    for (uint64_t chunk = 0; chunk < chunks->count; chunk++)
        if (chunks->places[chunk].address == 0 || chunks->places[chunk].address == HADDR_UNDEF)
            return false;
    return true;
}

bool h5_chunks_find(hid_t file, const h5_dataset *dataset, h5_chunks *chunks)
{
    *chunks = (h5_chunks){dataset->id, dataset->rows, .count = 1, .width = dataset->width, .abreast = 1};
    const hid_t type = H5Dget_type(dataset->id), properties = H5Dget_create_plist(dataset->id);
    const size_t value_bytes = H5Tget_size(type);
    const bool contiguous = H5Pget_layout(properties) == H5D_CONTIGUOUS && H5Pget_external_count(properties) == 0;
    const bool chunked = H5Pget_layout(properties) == H5D_CHUNKED && find_shape(dataset, properties, chunks) &&
                         find_filters(properties, value_bytes, chunks);
    H5Pclose(properties);
    H5Tclose(type);
    chunks->bytes = chunks->rows * chunks->width * value_bytes;
    return (contiguous || chunked) && !dataset->sources.has_gaps && addresses_are_plain(file, dataset->id) &&
           find_places(contiguous, chunks);
}

void h5_chunks_free(h5_chunks *chunks)
{
    free(chunks->places);
    chunks->places = NULL;
}

trk_status h5_read_bytes(int descriptor, uint64_t address, size_t bytes, void *to, trk_error *error)
{
    const size_t cap = h5_max_transfer();
    for (size_t done = 0; done < bytes;) {
        const ssize_t got = pread(descriptor, (char *)to + done, MIN(bytes - done, cap), (off_t)(address + done));
        if (got == 0)
            return trk_fail(error, "the file is truncated");
        if (got < 0 && errno != EINTR)
            return trk_fail(error, "%s", strerror(errno));
        done += got > 0 ? (size_t)got : 0;
    }
    return TRK_OK;
}

/* HDF5 finds a chunk quickly if it need not tell the address. */
static trk_status ask_for_chunk(const h5_chunks *chunks, uint64_t chunk, h5_chunk_place *place, h5_buffer *stored,
                                trk_error *error)
{
    hsize_t corner[2], bytes = 0;
    corner_of(chunks, chunk, corner);
    if (H5Dget_chunk_storage_size(chunks->dataset, corner, &bytes) < 0)
        return h5_fail(error, "cannot find it");
    place->bytes = (uint32_t)bytes;
    TRK_TRY(h5_buffer_reserve(stored, bytes, error));
    return H5Dread_chunk(chunks->dataset, H5P_DEFAULT, corner, &place->skipped, stored->bytes) < 0
               ? h5_fail(error, "cannot fetch it")
               : TRK_OK;
}

trk_status h5_chunk_fetch(const h5_chunks *chunks, int descriptor, uint64_t chunk, h5_chunk_place *place,
                          h5_buffer *stored, trk_error *error)
{
    if (!chunks->places)
        return ask_for_chunk(chunks, chunk, place, stored, error);
    *place = chunks->places[chunk];
    TRK_TRY(h5_buffer_reserve(stored, place->bytes, error));
    return h5_read_bytes(descriptor, place->address, place->bytes, stored->bytes, error);
}
