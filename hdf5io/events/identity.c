/* hdf5io/events/identity.c: what an input is recognised by, without reading all of it. */
#include "hdf5io/crc.h"
#include "hdf5io/events/packing.h"
#include "hdf5io/events/reader_state.h"

#include <stdlib.h>
#include <sys/param.h>

enum { SAMPLE_ROWS = 4096 };

/* Adds what the plain columns would. */
static uint32_t add_packed_sample(uint32_t sum, events_reader *reader, uint64_t event)
{
    _Static_assert(SAMPLE_ROWS % PACKED_TILE_CELLS == 0, "the sample is whole tiles");
    const uint64_t *offset = &reader->index.packed_offset[event];
    const uint32_t cells = (uint32_t)(reader->index.offset[event + 1] - reader->index.offset[event]);
    const uint32_t rows = MIN(cells, SAMPLE_ROWS), tiles = PACKED_TILES(rows);
    const uint32_t size = (uint32_t)MIN(offset[1] - offset[0], PACKED_TILES(cells) + PACKED_MOST_WORDS(rows, tiles));
    uint32_t *words = malloc(size * sizeof *words + 1), module[SAMPLE_ROWS], activation[SAMPLE_ROWS];
    uint16_t channel0[SAMPLE_ROWS], channel1[SAMPLE_ROWS];
    const unpacked_cells sample = {module, channel0, channel1, activation};
    trk_error ignored;
    if (words && events_read_rows(reader, TRK_INPUT_PACKED, offset[0], size, words, &ignored) == TRK_OK &&
        unpack_event(&(packed_event){words, size, cells}, tiles, &sample, 0, &ignored) == TRK_OK) {
        sum = crc_add(crc_add(sum, module, rows * sizeof *module), channel0, rows * sizeof *channel0);
        sum = crc_add(crc_add(sum, channel1, rows * sizeof *channel1), activation, rows * sizeof *activation);
    }
    free(words);
    return sum;
}

/* They begin with the checksums of all the event's words and clusters. */
static uint32_t add_first_words(uint32_t sum, events_reader *reader, uint64_t event)
{
    const uint64_t *offset = &reader->index.packed_offset[event], size = MIN(offset[1] - offset[0], SAMPLE_ROWS);
    uint32_t words[SAMPLE_ROWS];
    trk_error ignored;
    const bool is_read = events_read_rows(reader, TRK_INPUT_PACKED, offset[0], size, words, &ignored) == TRK_OK;
    return is_read ? crc_add(sum, words, size * sizeof *words) : sum;
}

static uint32_t add_sample(uint32_t sum, events_reader *reader, uint64_t event)
{
    if (!event_is_readable(&reader->index, event))
        return sum;
    const uint64_t *offset = &reader->index.offset[event], rows = MIN(offset[1] - offset[0], SAMPLE_ROWS);
    if (reader->index.packed_offset)
        sum = reader->index.clustered ? add_first_words(sum, reader, event) : add_packed_sample(sum, reader, event);
    FOR_INPUT_COLUMNS (c, reader->stored) {
#define X(name, type, width, ...) type name[SAMPLE_ROWS * (width)];
        union {
            TRK_INPUT_COLUMNS(X)
        } values;
#undef X
        trk_error ignored; /* a fault shows when its event is read */
        if (events_read_rows(reader, c, offset[0], rows, &values, &ignored) == TRK_OK)
            sum = crc_add(sum, &values, rows * trk_input_columns[c].row_bytes);
    }
    return sum;
}

uint64_t events_checksum(events_reader *reader)
{
    const events_index *index = &reader->index;
    const uint32_t of_ids = crc_add(0, index->id, index->count * sizeof *index->id);
    const uint64_t of_index = crc_add(of_ids, index->offset, (index->count + 1) * sizeof *index->offset);
    const uint32_t of_ends = add_sample(add_sample(0, reader, 0), reader, index->count - 1);
    return of_index << 32 | add_sample(of_ends, reader, index->count / 2);
}

h5_age events_age(const events_reader *reader)
{
    h5_age age = {0};
    FOR_STORED_COLUMNS (c, reader)
        h5_sources_add_age(&reader->columns[c].dataset.sources, &age);
    return age;
}
