/* gpu/unpack/tile.h: a group verifies and decodes one tile of packed cells, a run for each lane. The events reader uses
 * the same functions on the host. Whatever the words are, none outside the event is read. */
#pragma once

#include "gpu/unpack/scrambled.h"
#include "model/packed.h"

typedef struct {
    const uint32_t *words; /* NULL if the event's list of ends is at fault */
    uint32_t size;
    uint32_t first_cell, cells, runs;
    uint32_t salt; /* ties the checksum to the tile's place, and to the event's number of cells */
} packed_tile;

/* A tile's cells, without its words. */
TRK_INLINE packed_tile tile_outline(uint32_t event_cells, uint32_t index)
{
    const uint32_t first = index * PACKED_TILE_CELLS, left = event_cells - first;
    const uint32_t cells = left < PACKED_TILE_CELLS ? left : (uint32_t)PACKED_TILE_CELLS;
    const packed_tile tile = {
        NULL, 0, first, cells, (cells + PACKED_RUN_CELLS - 1) / PACKED_RUN_CELLS, scrambled(event_cells, index)};
    return tile;
}

TRK_INLINE packed_tile tile_of(const packed_event *event, uint32_t index)
{
    packed_tile tile = tile_outline(event->cells, index);
    const uint32_t tiles = PACKED_TILES(event->cells);
    if (event->size < tiles)
        return tile;
    const uint32_t begin = index > 0 ? event->words[index - 1] : tiles, end = event->words[index];
    if (begin < end && end <= event->size && (index + 1 < tiles || end == event->size)) {
        tile.words = event->words + begin;
        tile.size = end - begin;
    }
    return tile;
}

TRK_INLINE uint32_t tile_checksum(const packed_tile *tile)
{
    return words_checksum(tile->words, tile->size, tile->salt);
}

TRK_INLINE uint32_t class_width(uint32_t form, uint32_t number)
{
    return form >> PACKED_WIDTH_BITS * number & ((1U << PACKED_WIDTH_BITS) - 1);
}

/* Every lane gets the same answer. */
TRK_INLINE bool tile_is_sound(const packed_tile *tile)
{
    const uint32_t fixed_words = PACKED_PALETTE + (tile->runs + 1) / 2;
    if (!tile->words || tile->size < fixed_words || tile->words[PACKED_PALETTE_SIZE] > tile->size - fixed_words)
        return false;
    for (uint32_t column = 0; column < PACKED_COLUMNS; column++)
        for (uint32_t number = 0; number < PACKED_CLASSES; number++)
            if (class_width(tile->words[PACKED_FORMS + column], number) > 32)
                return false;
    return tile_checksum(tile) == tile->words[PACKED_CHECKSUM];
}

/* A byte for each value of a code's first three bits: the width of its number, and above that the length of its
 * prefix. The prefix is as many ones as the number of the class, and then a zero unless that class is the last. */
TRK_INLINE uint64_t code_shapes(uint32_t form)
{
    const uint32_t last = form >> PACKED_WIDTH_BITS * PACKED_CLASSES & (PACKED_CLASSES - 1);
    uint64_t shapes = 0;
    TRK_UNROLL
    for (uint32_t bits = 0; bits < 8; bits++) {
        const uint32_t ones = (bits & 1) + ((bits & 3) == 3) + (bits == 7), number = ones < last ? ones : last;
        shapes |= (uint64_t)(class_width(form, number) | (number + (number < last)) << PACKED_WIDTH_BITS) << 8 * bits;
    }
    return shapes;
}

/* Takes each word from memory once, since the lanes' words lie too far apart to be fetched together. */
typedef struct {
    uint64_t bits;
    uint32_t held, next_word;
} bit_reader;

TRK_INLINE void take_word(const packed_tile *tile, bit_reader *reader)
{
    reader->bits |= (uint64_t)(reader->next_word < tile->size ? tile->words[reader->next_word] : 0) << reader->held;
    reader->next_word++;
    reader->held += 32;
}

TRK_INLINE void drop_bits(bit_reader *reader, uint32_t count)
{
    reader->bits >>= count;
    reader->held -= count;
}

TRK_INLINE uint32_t read_number(const packed_tile *tile, uint64_t shapes, bit_reader *reader)
{
    if (reader->held < 32)
        take_word(tile, reader);
    const uint32_t shape = (uint8_t)(shapes >> 8 * (reader->bits & 7)), width = class_width(shape, 0);
    drop_bits(reader, shape >> PACKED_WIDTH_BITS);
    if (reader->held < width)
        take_word(tile, reader);
    const uint32_t number = (uint32_t)(reader->bits & (((uint64_t)1 << width) - 1));
    drop_bits(reader, width);
    return number;
}

/* Decodes one column of a run from the bit `position` on, and returns where the next column begins. */
TRK_INLINE uint32_t decode_run(const packed_tile *tile, uint32_t column, uint64_t shapes, uint32_t position,
                               uint32_t count, uint32_t *values)
{
    bit_reader reader = {0, 0, position / 32};
    take_word(tile, &reader);
    drop_bits(&reader, position % 32);
    const bool has_palette = column == PACKED_ACTIVATION && tile->words[PACKED_PALETTE_SIZE] > 0;
    uint32_t value = tile->words[PACKED_BASES + column];
    for (uint32_t i = 0; i < count; i++) {
        const uint32_t number = read_number(tile, shapes, &reader);
        value += number >> 1 ^ (0 - (number & 1));
        values[i] = has_palette ? number : value;
    }
    return 32 * reader.next_word - reader.held;
}

TRK_INLINE void store_value(const packed_tile *tile, uint32_t column, uint32_t value, const unpacked_cells *out,
                            size_t row)
{
    const uint32_t entries = tile->words[PACKED_PALETTE_SIZE];
    if (column == PACKED_MODULE)
        out->module[row] = value;
    else if (column == PACKED_CHANNEL0)
        out->channel0[row] = (uint16_t)value;
    else if (column == PACKED_CHANNEL1)
        out->channel1[row] = (uint16_t)value;
    else
        out->activation[row] = entries ? tile->words[PACKED_PALETTE + (value < entries ? value : entries - 1)] : value;
}

/* The tile must be sound. Its event's cells begin at `first_row` of `out`. */
TRK_INLINE void decode_tile(const packed_tile *tile, const unpacked_cells *out, size_t first_row)
{
    enum { STRIDE = PACKED_RUN_CELLS + 1 }; /* puts the lanes' values in different banks */
    TRK_SHARED uint32_t values[PACKED_TILE_RUNS * STRIDE], position[PACKED_TILE_RUNS];
    const uint32_t *starts = tile->words + PACKED_PALETTE + tile->words[PACKED_PALETTE_SIZE];
    FOR_LANES (run, 0, tile->runs)
        position[run] = 8 * (starts[run / 2] >> 16 * (run % 2) & 0xffff);
    TRK_UNROLL
    for (uint32_t column = 0; column < PACKED_COLUMNS; column++) {
        const uint64_t shapes = code_shapes(tile->words[PACKED_FORMS + column]);
        FOR_LANES (run, 0, tile->runs) {
            const uint32_t left = tile->cells - run * PACKED_RUN_CELLS;
            const uint32_t count = left < PACKED_RUN_CELLS ? left : (uint32_t)PACKED_RUN_CELLS;
            position[run] = decode_run(tile, column, shapes, position[run], count, values + run * STRIDE);
        }
        group_barrier(); /* neighbouring lanes store neighbouring cells, which other lanes have decoded */
        FOR_LANES (i, 0, tile->cells)
            store_value(tile, column, values[i + i / PACKED_RUN_CELLS], out, first_row + tile->first_cell + i);
        group_barrier(); /* the next column overwrites them */
    }
}
