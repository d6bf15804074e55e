#include "hdf5io/h5/direct.h"

#include <string.h>
#include <sys/param.h>

enum { BLOCK_VALUES = 16 << 10 }; /* on the stack, between two steps */

bool h5_direct_locate(hid_t file, const h5_dataset *dataset, hid_t type, h5_direct *direct)
{
    *direct = (h5_direct){.row_bytes = dataset->width * H5Tget_size(type), .conversion.saturate = dataset->saturate};
    if (dataset->rows == 0)
        return true;
    const hid_t stored = H5Dget_type(dataset->id);
    bool located = h5_number_of(stored, &direct->conversion.from) && h5_number_of(type, &direct->conversion.to) &&
                   h5_chunks_find(file, dataset, &direct->chunks);
    H5Tclose(stored);
    if (located && (direct->chunks.filter_count > 0 || !direct->chunks.places)) {
        direct->cache = h5_chunk_cache_create();
        located = direct->cache != NULL;
    }
    if (!located)
        h5_direct_free(direct);
    return located;
}

void h5_direct_free(h5_direct *direct)
{
    h5_chunks_free(&direct->chunks);
    h5_chunk_cache_destroy(direct->cache);
    direct->cache = NULL;
}

/* Consecutive values of one chunk. */
typedef struct {
    uint64_t chunk, first, count;
    char *to; /* the first one's place; the next is as many values further as there are chunks abreast */
} stretch;

static stretch block_of(const h5_direct *direct, stretch whole, uint64_t done)
{
    return (stretch){whole.chunk, whole.first + done, MIN(whole.count - done, BLOCK_VALUES),
                     whole.to + done * direct->chunks.abreast * direct->conversion.to.size};
}

static trk_status deliver_block(const h5_direct *direct, stretch part, const void *from, size_t plane_bytes,
                                trk_error *error)
{
    const h5_chunks *chunks = &direct->chunks;
    const size_t size = direct->conversion.to.size;
    uint64_t column[BLOCK_VALUES];
    const size_t fitting =
        h5_convert(&direct->conversion, from, plane_bytes, part.count, chunks->abreast > 1 ? (char *)column : part.to);
    if (fitting < part.count)
        return h5_refuse_row(&direct->conversion,
                             part.chunk / chunks->abreast * chunks->rows + (part.first + fitting) / chunks->width,
                             error);
    for (size_t i = 0; chunks->abreast > 1 && i < part.count; i++)
        memcpy(part.to + i * chunks->abreast * size, (char *)column + i * size, size);
    return TRK_OK;
}

static trk_status read_from_file(const h5_direct *direct, int descriptor, stretch whole, trk_error *error)
{
    const size_t size = direct->conversion.from.size;
    const uint64_t address = direct->chunks.places[whole.chunk].address;
    if (h5_conversion_is_copy(&direct->conversion) && direct->chunks.abreast == 1)
        return h5_read_bytes(descriptor, address + whole.first * size, whole.count * size, whole.to, error);
    for (uint64_t done = 0; done < whole.count; done += BLOCK_VALUES) {
        uint64_t stored[BLOCK_VALUES];
        const stretch part = block_of(direct, whole, done);
        TRK_TRY(h5_read_bytes(descriptor, address + part.first * size, part.count * size, stored, error));
        TRK_TRY(deliver_block(direct, part, stored, 0, error));
    }
    return TRK_OK;
}

static trk_status read_from_cache(const h5_direct *direct, int descriptor, stretch whole, trk_error *error)
{
    h5_chunk *chunk = NULL;
    TRK_TRY(h5_chunk_borrow(direct->cache, &direct->chunks, descriptor, whole.chunk, &chunk, error));
    const size_t step = chunk->shuffled ? 1 : direct->conversion.from.size;
    const size_t plane_bytes = chunk->shuffled ? direct->chunks.rows * direct->chunks.width : 0;
    trk_status status = TRK_OK;
    for (uint64_t done = 0; done < whole.count && status == TRK_OK; done += BLOCK_VALUES) {
        const stretch part = block_of(direct, whole, done);
        status = deliver_block(direct, part, chunk->bytes + part.first * step, plane_bytes, error);
    }
    h5_chunk_return(direct->cache, chunk, whole.count / direct->chunks.width);
    return status;
}

trk_status h5_direct_read(const h5_direct *direct, int descriptor, uint64_t first, uint64_t rows, void *values,
                          trk_error *error)
{
    const h5_chunks *chunks = &direct->chunks;
    for (uint64_t done = 0, piece; done < rows; done += piece) {
        const uint64_t band = (first + done) / chunks->rows, within = (first + done) % chunks->rows;
        piece = MIN(rows - done, chunks->rows - within);
        for (size_t across = 0; across < chunks->abreast; across++) {
            const stretch part = {band * chunks->abreast + across, within * chunks->width, piece * chunks->width,
                                  (char *)values + done * direct->row_bytes + across * direct->conversion.to.size};
            TRK_TRY(direct->cache ? read_from_cache(direct, descriptor, part, error)
                                  : read_from_file(direct, descriptor, part, error));
        }
    }
    return TRK_OK;
}
