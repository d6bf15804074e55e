/* Any cells come back from their packed form bit for bit, on the host and on the device, and any damage is noticed. */
#include "gpu/unpack/unpack.h"
#include "hdf5io/events/packing.h"
#include "tests/gpu/device.h"

#include <stdlib.h>

enum { EVENTS = 60, KINDS = 7 };

typedef struct {
    uint32_t *words;
    uint64_t offset[EVENTS + 1];
} packed_batch;

static uint32_t random_bits(sim_random *random, uint32_t width)
{
    const uint32_t bits = random_below(random, 1 << 16) << 16 | random_below(random, 1 << 16);
    return width == 0 ? 0 : bits >> (32 - width);
}

static uint32_t next_value(uint32_t kind, uint32_t last, sim_random *random)
{
    static const uint32_t extremes[] = {0, 1, 0x7fffffff, 0x80000000, 0xffffffff, 0x7f800001, 0xffc12345, 0xffff};
    const uint32_t choices[KINDS] = {
        last,
        last + random_bits(random, 2) - 1,
        random_bits(random, 32),
        last + random_bits(random, random_below(random, 33)),
        random_below(random, 300) ? last + 1 : random_bits(random, 32),
        extremes[random_below(random, COUNT_OF(extremes))],
        random_below(random, 700) * 0x01234567,
    };
    return choices[kind];
}

/* Sizes on either side of a run and a tile. The first event is noise in every column, which is the worst case. */
static test_input any_cells(uint64_t seed)
{
    static const uint32_t sizes[] = {4096, 0, 1, 2, 31, 32, 33, 0, 0, 64, 65, 2047, 2048, 2049};
    sim_random random = sim_random_stream(seed, 0);
    test_input input = {0};
    for (uint32_t event = 0; event < EVENTS; event++) {
        uint32_t kinds[PACKED_COLUMNS], values[PACKED_COLUMNS];
        for (int c = 0; c < PACKED_COLUMNS; c++) {
            kinds[c] = event == 0 ? 2 : random_below(&random, KINDS);
            values[c] = random_bits(&random, 32);
        }
        const uint32_t cells = event < COUNT_OF(sizes) ? sizes[event] : random_below(&random, 5000);
        for (uint32_t i = 0; i < cells; i++) {
            for (int c = 0; c < PACKED_COLUMNS; c++)
                values[c] = next_value(kinds[c], values[c], &random);
            float activation;
            memcpy(&activation, &values[PACKED_ACTIVATION], sizeof activation);
            add_cell(&input, values[0], values[1] & 0xffff, values[2] & 0xffff, activation);
        }
        end_event(&input);
    }
    return input;
}

static packed_batch packed(const trk_events *events)
{
    const uint64_t rows = events->offset[events->count];
    packed_batch batch = {.words = malloc(PACKED_MOST_WORDS(rows, rows / PACKED_TILE_CELLS + events->count) * 4)};
    for (uint32_t i = 0; i < events->count; i++) {
        const uint64_t cells = events->offset[i + 1] - events->offset[i];
        const uint32_t size = pack_event(events, i, batch.words + batch.offset[i]);
        assert_true(size <= PACKED_MOST_WORDS(cells, PACKED_TILES(cells)));
        batch.offset[i + 1] = batch.offset[i] + size;
    }
    return batch;
}

static packed_event event_in(const packed_batch *batch, const trk_events *events, uint32_t i)
{
    return (packed_event){batch->words + batch->offset[i], (uint32_t)(batch->offset[i + 1] - batch->offset[i]),
                          (uint32_t)(events->offset[i + 1] - events->offset[i])};
}

static unpacked_cells new_cells(size_t rows)
{
    uint32_t *memory = calloc(rows, 12);
    uint16_t *channels = (uint16_t *)(memory + 2 * rows);
    return (unpacked_cells){memory, channels, channels + rows, memory + rows};
}

static void assert_same_cells(unpacked_cells found, const trk_events *expected)
{
    const size_t rows = expected->offset[expected->count];
    assert_memory_equal(found.module, expected->module, 4 * rows);
    assert_memory_equal(found.channel0, expected->channel0, 2 * rows);
    assert_memory_equal(found.channel1, expected->channel1, 2 * rows);
    assert_memory_equal(found.activation, expected->activation, 4 * rows);
    free(found.module);
}

static unpacked_cells unpacked_on_host(const packed_batch *batch, const trk_events *events)
{
    const unpacked_cells out = new_cells(events->offset[EVENTS]);
    for (uint32_t i = 0; i < EVENTS; i++) {
        const packed_event event = event_in(batch, events, i);
        assert_ok(unpack_event(&event, PACKED_TILES(event.cells), &out, events->offset[i], &error));
    }
    return out;
}

static uint32_t *offsets_to_device(trk_stream *stream, const uint64_t *offsets)
{
    uint32_t narrow[EVENTS + 1];
    for (int i = 0; i <= EVENTS; i++)
        narrow[i] = (uint32_t)offsets[i];
    return to_device(stream, narrow, sizeof narrow);
}

static unpacked_cells unpacked_on_device(const packed_batch *batch, const trk_events *events)
{
    const size_t rows = events->offset[EVENTS];
    trk_stream stream;
    open_stream(&stream);
    const batch_input in = {.events = EVENTS,
                            .offset = offsets_to_device(&stream, events->offset),
                            .module = ARENA_NEW(&stream, uint32_t, rows),
                            .channel0 = ARENA_NEW(&stream, uint16_t, rows),
                            .channel1 = ARENA_NEW(&stream, uint16_t, rows),
                            .activation = ARENA_NEW(&stream, float, rows),
                            .packed_offset = offsets_to_device(&stream, batch->offset),
                            .packed = to_device(&stream, batch->words, 4 * batch->offset[EVENTS])};
    launch_unpack_tile(&stream, exactly((uint32_t)rows / PACKED_TILE_CELLS + EVENTS),
                       &(unpack_tile_args){in, ARENA_ONES(&stream, uint32_t, EVENTS)});
    const unpacked_cells out = new_cells(rows);
    from_device(&stream, out.module, in.module, 4 * rows);
    from_device(&stream, out.channel0, in.channel0, 2 * rows);
    from_device(&stream, out.channel1, in.channel1, 2 * rows);
    from_device(&stream, out.activation, in.activation, 4 * rows);
    close_stream(&stream);
    return out;
}

static void any_cells_come_back_bit_for_bit(void **state)
{
    for (uint64_t seed = 1; seed <= 4; seed++) {
        test_input input = any_cells(seed);
        const trk_events events = events_of(&input);
        const packed_batch batch = packed(&events);
        assert_same_cells(unpacked_on_host(&batch, &events), &events);
        assert_same_cells(unpacked_on_device(&batch, &events), &events);
        free(batch.words);
        free_input(&input);
    }
}

static void a_change_of_any_word_or_of_the_count_is_noticed(void **state)
{
    test_input input = any_cells(5);
    const trk_events events = events_of(&input);
    const packed_batch batch = packed(&events);
    const unpacked_cells out = new_cells(events.offset[EVENTS]);
    sim_random random = sim_random_stream(5, 1);
    for (uint32_t i = 0; i < EVENTS; i++) {
        packed_event event = event_in(&batch, &events, i);
        for (uint32_t w = 0; w < event.size; w += w < 64 || w + 64 > event.size ? 1 : 61) {
            const uint32_t flip = 1U << random_below(&random, 32);
            batch.words[batch.offset[i] + w] ^= flip;
            assert_fails(unpack_event(&event, PACKED_TILES(event.cells), &out, 0, &error), TRK_FAILED, "damaged");
            batch.words[batch.offset[i] + w] ^= flip;
        }
        event.cells++;
        assert_fails(unpack_event(&event, PACKED_TILES(event.cells), &out, 0, &error), TRK_FAILED, "damaged");
    }
    free(out.module);
    free(batch.words);
    free_input(&input);
}

/* Steps of one need 2 bits, and a prefix of one bit sets the leaps apart. One width for all would be over 20. */
static void a_few_outliers_widen_only_themselves(void **state)
{
    test_input input = {0};
    for (uint32_t i = 0; i < PACKED_TILE_CELLS; i++)
        add_cell(&input, i % 500 == 7 ? 1000000 : i, 0, 0, 1);
    end_event(&input);
    const trk_events events = events_of(&input);
    const packed_batch batch = packed(&events);
    assert_between(32. * (double)batch.offset[1] / PACKED_TILE_CELLS, 3, 5);
    free(batch.words);
    free_input(&input);
}

static trk_status read_words(void *words, int column, uint64_t first, uint64_t count, void *to, trk_error *error)
{
    assert_int_equal(column, TRK_INPUT_PACKED);
    memcpy(to, (const uint32_t *)words + first, 4 * count);
    return TRK_OK;
}

static void packed_events_give_the_same_tracks_and_a_damaged_one_none(void **state)
{
    enum { COUNT = 4, DAMAGED = 2 };
    trk_detector detector = built_in("barrel-endcap");
    const trk_config config = preset(NULL);
    sim_batch simulated = simulate_particles(&detector, 150, COUNT);
    const packed_batch batch = packed(&simulated.events);
    batch.words[batch.offset[DAMAGED + 1] - 5] ^= 16;
    const trk_events events = {.count = COUNT,
                               .offset = simulated.events.offset,
                               .source = {read_words, batch.words, trk_required_columns(false)},
                               .packed_offset = batch.offset};
    trk_results found = reconstruct(&detector, &config, &events);
    assert_int_equal(found.events_status[DAMAGED], TRK_EVENT_DAMAGED);
    found.events_status[DAMAGED] = TRK_EVENT_GOOD;

    test_input emptied = {0};
    for (uint32_t event = 0; event < COUNT; event++)
        if (event == DAMAGED)
            end_event(&emptied);
        else
            add_event_of(&emptied, &simulated.events, event);
    const trk_events plain = events_of(&emptied);
    trk_results expected = reconstruct(&detector, &config, &plain);
    assert_true(expected.rows[TRK_TABLE_tracks] > 100);
    assert_same_results(&found, &expected);
    trk_results_free(&expected);
    trk_results_free(&found);
    free_input(&emptied);
    free(batch.words);
    sim_batch_free(&simulated);
    trk_detector_free(&detector);
}

int main(void)
{
    test_device();
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_cells_come_back_bit_for_bit),
        cmocka_unit_test(a_change_of_any_word_or_of_the_count_is_noticed),
        cmocka_unit_test(a_few_outliers_widen_only_themselves),
        cmocka_unit_test(packed_events_give_the_same_tracks_and_a_damaged_one_none),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
