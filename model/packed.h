/* model/packed.h: the layout of an event's packed cells, in words of 32 bits; docs/packed.md describes it.
 * An event is a list of where its tiles end, and then the tiles. Each tile decodes alone, and so does each run in it.
 */
#pragma once

#include <stdint.h>

enum {
    PACKED_RUN_CELLS = 32,
    PACKED_TILE_RUNS = 64,
    PACKED_TILE_CELLS = PACKED_TILE_RUNS * PACKED_RUN_CELLS,
    PACKED_CLASSES = 4,    /* the most widths that a column's codes have in one tile */
    PACKED_WIDTH_BITS = 6, /* of each in a form; the number of the last class follows them */
};

/* The columns, in their order in a run. */
enum { PACKED_MODULE, PACKED_CHANNEL0, PACKED_CHANNEL1, PACKED_ACTIVATION, PACKED_COLUMNS };

/* Where a tile has what. After the palette come the runs' starts, two a word, and then the runs. */
enum {
    PACKED_CHECKSUM,
    PACKED_PALETTE_SIZE,
    PACKED_FORMS,
    PACKED_BASES = PACKED_FORMS + PACKED_COLUMNS,
    PACKED_PALETTE = PACKED_BASES + PACKED_COLUMNS,
};

#define PACKED_TILES(cells) (((cells) + PACKED_TILE_CELLS - 1) / PACKED_TILE_CELLS)

/* No cells take more: at most 98 bits each in codes, under one bit for their run, and a tile's header and padding. */
#define PACKED_MOST_WORDS(cells, tiles) (3 * (cells) + (cells) / 8 + 16 * (tiles))

/* Where the cells go. Activations are moved as bits, which keeps those of a NaN. */
typedef struct {
    uint32_t *module;
    uint16_t *channel0, *channel1;
    uint32_t *activation;
} unpacked_cells;

typedef struct {
    const uint32_t *words;
    uint32_t size, cells;
} packed_event;
