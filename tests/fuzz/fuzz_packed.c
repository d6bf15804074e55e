/* Any bytes, taken for cells, come back from their packed form. Taken for packed words, they are refused or decoded
 * within bounds, also when their checksums are made to match. */
#include "gpu/unpack/tile.h"
#include "hdf5io/events/packing.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_CELLS = 3 * PACKED_TILE_CELLS };

/* Each array is a block of its exact size, so that the sanitizer sees one value too many. */
static unpacked_cells new_cells(size_t count)
{
    return (unpacked_cells){calloc(count, 4), calloc(count, 2), calloc(count, 2), calloc(count, 4)};
}

static void free_cells(unpacked_cells cells)
{
    free(cells.module);
    free(cells.channel0);
    free(cells.channel1);
    free(cells.activation);
}

static void take_for_words(const uint8_t *data, size_t size, uint32_t cells)
{
    uint32_t *words = malloc(size);
    memcpy(words, data, size);
    const packed_event event = {words, (uint32_t)(size / sizeof *words), cells};
    const unpacked_cells out = new_cells(cells);
    trk_error error;
    unpack_event(&event, PACKED_TILES(cells), &out, 0, &error);
    if (event.size >= PACKED_TILES(cells))
        words[PACKED_TILES(cells) - 1] = event.size;
    for (uint32_t index = 0; index < PACKED_TILES(cells); index++) {
        const packed_tile tile = tile_of(&event, index);
        if (tile.size > 0)
            words[tile.words - words] = tile_checksum(&tile);
    }
    unpack_event(&event, PACKED_TILES(cells), &out, 0, &error);
    free_cells(out);
    free(words);
}

/* The bytes repeat until there are enough. */
static void fill(void *column, size_t bytes, const uint8_t *data, size_t size, size_t start)
{
    for (size_t i = 0; i < bytes; i++)
        ((uint8_t *)column)[i] = data[(start + i) % size];
}

static void take_for_cells(const uint8_t *data, size_t size, size_t count)
{
    const unpacked_cells in = new_cells(count), out = new_cells(count);
    fill(in.module, 4 * count, data, size, 0);
    fill(in.channel0, 2 * count, data, size, size / 4);
    fill(in.channel1, 2 * count, data, size, size / 2);
    fill(in.activation, 4 * count, data, size, size / 4 * 3);
    const trk_events events = {.count = 1,
                               .offset = (uint64_t[]){0, count},
                               .module = in.module,
                               .channel0 = in.channel0,
                               .channel1 = in.channel1,
                               .activation = (const float *)in.activation};
    uint32_t *words = malloc(PACKED_MOST_WORDS(count, PACKED_TILES(count)) * sizeof *words);
    const packed_event event = {words, pack_event(&events, 0, words), (uint32_t)count};
    trk_error error;
    if (unpack_event(&event, PACKED_TILES(event.cells), &out, 0, &error) != TRK_OK ||
        memcmp(in.module, out.module, 4 * count) != 0 || memcmp(in.channel0, out.channel0, 2 * count) != 0 ||
        memcmp(in.channel1, out.channel1, 2 * count) != 0 || memcmp(in.activation, out.activation, 4 * count) != 0)
        abort();
    free(words);
    free_cells(in);
    free_cells(out);
}

/* The first two bytes give the number of cells, less one, and the rest of the first word the use. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size <= 4)
        return 0;
    const uint32_t cells = (data[0] | (uint32_t)data[1] << 8) % MOST_CELLS + 1;
    if (data[2] & data[3] & 1)
        take_for_cells(data + 4, size - 4, cells);
    else
        take_for_words(data + 4, size - 4, cells);
    return 0;
}
