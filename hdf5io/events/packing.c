/* hdf5io/events/packing.c: the encoder turns each column of a tile into numbers that are mostly small, and gives them
 * the widths that make it shortest, so that a few outliers widen only themselves. The decoder is the kernel's. */
#include "hdf5io/events/packing.h"

#include "gpu/unpack/tile.h"

#include <string.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "bytes are written into words from their low end");

enum {
    LENGTHS = 33,     /* of a number, in bits: from 0 to 32 */
    RARE_SHARE = 128, /* a length that fewer than one in so many numbers have is not tried as a width */
    MOST_ENTRIES = PACKED_TILE_CELLS / 2,
    HASH_BITS = 12,
    MOST_TILE_WORDS = PACKED_MOST_WORDS(PACKED_TILE_CELLS, 1),
};

typedef struct {
    uint32_t width, members;
} code_class;

typedef struct {
    code_class classes[PACKED_CLASSES]; /* by falling members, since the first have the shortest prefixes */
    uint32_t count, bits;
} column_code;

typedef struct {
    uint32_t numbers[PACKED_TILE_CELLS];
    uint32_t base;
    column_code code;
} tile_column;

static uint32_t length_of(uint32_t number)
{
    return 63 - (uint32_t)__builtin_clzll(2 * (uint64_t)number + 1);
}

static uint32_t prefix_length(const column_code *code, uint32_t number)
{
    return number + (number + 1 < code->count);
}

/* `widths` never fall, and `within[w]` numbers fit in w bits. */
static column_code code_with(const uint32_t widths[PACKED_CLASSES], const uint32_t within[LENGTHS])
{
    column_code code = {0};
    for (uint32_t k = 0, covered = 0; k < PACKED_CLASSES; covered = within[widths[k++]]) {
        const code_class added = {widths[k], within[widths[k]] - covered};
        if (added.members == 0)
            continue;
        uint32_t place = code.count++;
        for (; place > 0 && code.classes[place - 1].members < added.members; place--)
            code.classes[place] = code.classes[place - 1];
        code.classes[place] = added;
    }
    for (uint32_t k = 0; k < code.count; k++)
        code.bits += code.classes[k].members * (code.classes[k].width + prefix_length(&code, k));
    return code;
}

static column_code shortest_code(const uint32_t *numbers, uint32_t count)
{
    uint32_t counts[4][LENGTHS] = {0}; /* in turns, or equal lengths would wait for each other */
    for (uint32_t i = 0; i < count; i++)
        counts[i % 4][length_of(numbers[i])]++;
    uint32_t within[LENGTHS] = {0}, tried[LENGTHS], tries = 0;
    for (uint32_t length = 0, sum = 0; sum < count; length++) {
        const uint32_t members = counts[0][length] + counts[1][length] + counts[2][length] + counts[3][length];
        within[length] = sum += members;
        if (members * RARE_SHARE >= count || sum == count)
            tried[tries++] = length;
    }
    column_code best = {.bits = UINT32_MAX};
    for (uint32_t a = 0; a < tries; a++)
        for (uint32_t b = a; b < tries; b++)
            for (uint32_t c = b; c < tries; c++) {
                const column_code code =
                    code_with((uint32_t[]){tried[a], tried[b], tried[c], tried[tries - 1]}, within);
                best = code.bits < best.bits ? code : best;
            }
    return best;
}

static void code_differences(const uint32_t *values, uint32_t count, tile_column *column)
{
    column->base = values[count / 2];
    for (uint32_t i = 0; i < count; i++) {
        const uint32_t step = values[i] - (i % PACKED_RUN_CELLS ? values[i - 1] : column->base);
        column->numbers[i] = step << 1 ^ (0 - (step >> 31));
    }
    column->code = shortest_code(column->numbers, count);
}

/* Lists the values as they first appear, which puts the frequent ones early. Returns how many there are, or 0 if they
 * are too many. */
static uint32_t find_palette(const uint32_t *values, uint32_t count, uint32_t *palette, uint32_t *numbers)
{
    uint16_t table[1 << HASH_BITS] = {0}; /* places in the palette, from 1 */
    uint32_t entries = 0;
    for (uint32_t i = 0; i < count; i++) {
        uint32_t slot = values[i] * 0x9e3779b9U >> (32 - HASH_BITS);
        while (table[slot] && palette[table[slot] - 1] != values[i])
            slot = (slot + 1) % (1 << HASH_BITS);
        if (!table[slot]) {
            if (entries == MOST_ENTRIES)
                return 0;
            palette[entries++] = values[i];
            table[slot] = (uint16_t)entries;
        }
        numbers[i] = table[slot] - 1U;
    }
    return entries;
}

/* Takes the place of the column's differences if it is shorter. Returns the palette's size, or 0. */
static uint32_t try_palette(const uint32_t *values, uint32_t count, uint32_t *palette, tile_column *column)
{
    uint32_t numbers[PACKED_TILE_CELLS];
    const uint32_t entries = find_palette(values, count, palette, numbers);
    if (entries == 0)
        return 0;
    const column_code code = shortest_code(numbers, count);
    if (code.bits + 32 * entries >= column->code.bits)
        return 0;
    memcpy(column->numbers, numbers, count * sizeof *numbers);
    column->base = 0;
    column->code = code;
    return entries;
}

static uint32_t form_of(const column_code *code)
{
    uint32_t form = (code->count - 1) << PACKED_WIDTH_BITS * PACKED_CLASSES;
    for (uint32_t k = 0; k < code->count; k++)
        form |= code->classes[k].width << PACKED_WIDTH_BITS * k;
    return form;
}

typedef struct {
    uint8_t prefix, prefix_length, length;
} code_shape;

/* Each length of a number goes to the narrowest class that holds it. */
static void list_shapes(const column_code *code, code_shape shapes[LENGTHS])
{
    for (uint32_t length = 0; length < LENGTHS; length++) {
        shapes[length] = (code_shape){0};
        for (uint32_t k = 0, narrowest = LENGTHS; k < code->count; k++) {
            const uint32_t width = code->classes[k].width, prefix = prefix_length(code, k);
            if (width >= length && width < narrowest) {
                narrowest = width;
                shapes[length] = (code_shape){(uint8_t)((1U << k) - 1), (uint8_t)prefix, (uint8_t)(prefix + width)};
            }
        }
    }
}

/* Returns the end of the run's bytes, and writes up to eight zeros beyond it. */
static uint8_t *write_run(const tile_column *columns, code_shape shapes[][LENGTHS], uint32_t first, uint32_t end,
                          uint8_t *to)
{
    uint64_t bits = 0;
    uint32_t held = 0;
    for (int c = 0; c < PACKED_COLUMNS; c++)
        for (uint32_t i = first; i < end; i++) {
            const uint32_t number = columns[c].numbers[i];
            const code_shape shape = shapes[c][length_of(number)];
            bits |= ((uint64_t)number << shape.prefix_length | shape.prefix) << held;
            held += shape.length;
            memcpy(to, &bits, sizeof bits);
            to += held / 8;
            bits >>= held / 8 * 8;
            held %= 8;
        }
    return to + (held > 0);
}

/* Returns the tile's size. Its words have their palette, and are zeros after it. */
static uint32_t write_tile(const packed_tile *tile, const tile_column *columns, uint32_t *words)
{
    code_shape shapes[PACKED_COLUMNS][LENGTHS];
    for (int c = 0; c < PACKED_COLUMNS; c++) {
        words[PACKED_FORMS + c] = form_of(&columns[c].code);
        words[PACKED_BASES + c] = columns[c].base;
        list_shapes(&columns[c].code, shapes[c]);
    }
    uint32_t *starts = words + PACKED_PALETTE + words[PACKED_PALETTE_SIZE];
    uint8_t *const begin = (uint8_t *)words, *next = (uint8_t *)(starts + (tile->runs + 1) / 2);
    for (uint32_t run = 0; run < tile->runs; run++) {
        starts[run / 2] |= (uint32_t)(next - begin) << 16 * (run % 2);
        const uint32_t first = run * PACKED_RUN_CELLS;
        next = write_run(columns, shapes, first, run + 1 < tile->runs ? first + PACKED_RUN_CELLS : tile->cells, next);
    }
    return (uint32_t)(next - begin + 3) / 4;
}

static uint32_t pack_tile(const trk_events *event, packed_tile tile, uint32_t *to)
{
    uint32_t values[PACKED_COLUMNS][PACKED_TILE_CELLS], palette[MOST_ENTRIES];
    for (uint32_t i = 0; i < tile.cells; i++) {
        values[PACKED_MODULE][i] = event->module[tile.first_cell + i];
        values[PACKED_CHANNEL0][i] = event->channel0[tile.first_cell + i];
        values[PACKED_CHANNEL1][i] = event->channel1[tile.first_cell + i];
    }
    memcpy(values[PACKED_ACTIVATION], event->activation + tile.first_cell, tile.cells * sizeof(float));
    tile_column columns[PACKED_COLUMNS];
    for (int c = 0; c < PACKED_COLUMNS; c++)
        code_differences(values[c], tile.cells, &columns[c]);
    const uint32_t entries = try_palette(values[PACKED_ACTIVATION], tile.cells, palette, &columns[PACKED_ACTIVATION]);

    uint32_t words[MOST_TILE_WORDS + 2] = {[PACKED_PALETTE_SIZE] = entries};
    memcpy(words + PACKED_PALETTE, palette, entries * sizeof *palette);
    tile.words = words;
    tile.size = write_tile(&tile, columns, words);
    words[PACKED_CHECKSUM] = tile_checksum(&tile);
    memcpy(to, words, tile.size * sizeof *words);
    return tile.size;
}

uint32_t pack_event(const trk_events *events, uint32_t event, uint32_t *words)
{
    const trk_events alone = trk_events_slice(events, event, 1);
    const uint32_t cells = (uint32_t)(alone.offset[1] - alone.offset[0]), tiles = PACKED_TILES(cells);
    uint32_t size = tiles;
    for (uint32_t index = 0; index < tiles; index++)
        words[index] = size += pack_tile(&alone, tile_outline(cells, index), words + size);
    return size;
}

trk_status unpack_event(const packed_event *event, uint32_t tiles, const unpacked_cells *out, size_t first_row,
                        trk_error *error)
{
    for (uint32_t index = 0; index < tiles; index++) {
        const packed_tile tile = tile_of(event, index);
        if (!tile_is_sound(&tile))
            return trk_fail(error, "its packed cells are damaged: the tile of cells %u to %u %s; see /cells/packed",
                            tile.first_cell, tile.first_cell + tile.cells - 1,
                            !tile.words ? "has an impossible start or end" : "does not match its checksum");
        decode_tile(&tile, out, first_row);
    }
    return TRK_OK;
}
