/* The runtime's prefix sum against a loop, and the fills and limits that share launches. */
#include "tests/gpu/device.h"
#include "tests/gpu/input.h"

#include <stdlib.h>

/* `count` is on the device unless it is all that there is room for. */
static void check_scan(trk_stream *stream, uint32_t count, uint32_t capacity)
{
    sim_random random = sim_random_stream(count, capacity);
    const size_t mark = arena_save(stream), bytes = (capacity + 1) * sizeof(uint32_t);
    uint32_t *values = malloc(bytes), *found = malloc(bytes), total;
    for (uint32_t i = 0; i <= capacity; i++)
        values[i] = random_below(&random, 1000);
    uint32_t *on_device = to_device(stream, values, bytes);
    const uint32_t *length = count == capacity ? NULL : to_device(stream, &count, sizeof count);
    from_device(stream, &total, stream_scan(stream, on_device, counted(length, capacity)), sizeof total);
    from_device(stream, found, on_device, bytes);

    const uint32_t end = count < capacity ? count : capacity;
    uint32_t sum = 0;
    for (uint32_t i = 0; i <= capacity; i++) {
        assert_int_equal(found[i], i <= end ? sum : values[i]);
        sum += i < end ? values[i] : 0;
    }
    assert_int_equal(total, sum);
    free(values);
    free(found);
    arena_restore(stream, mark);
}

static void counts_become_offsets_and_nothing_beyond_is_touched(void **state)
{
    const uint32_t counts[] = {0, 1, 2, 255, 256, 1023, 1024, 1025, 4096, 70001, 524287, 524288, 524289, 2500000};
    trk_stream stream;
    open_stream(&stream);
    for (size_t i = 0; i < COUNT_OF(counts); i++) {
        check_scan(&stream, counts[i], counts[i]);
        check_scan(&stream, counts[i], counts[i] + 600000);
    }
    close_stream(&stream);
}

static void a_count_beyond_the_capacity_stops_there(void **state)
{
    trk_stream stream;
    open_stream(&stream);
    check_scan(&stream, UINT32_MAX, 5000);
    close_stream(&stream);
}

static void neighbouring_fills_share_a_launch(void **state)
{
    enum { FILLS = TRK_MAX_FILLS + 1, LARGEST = 3 << 20 };
    trk_stream stream;
    open_stream(&stream);
    stream_flush(&stream);
    const uint32_t launches = stream.launches;
    const void *filled[FILLS];
    for (int i = 0; i < FILLS; i++)
        filled[i] = arena_take_filled(&stream, (LARGEST >> i) + 1, 0xf0 + i);
    uint8_t *found = malloc(LARGEST + 1);
    for (int i = 0; i < FILLS; i++) {
        from_device(&stream, found, filled[i], (LARGEST >> i) + 1);
        assert_int_equal(found[0], 0xf0 + i);
        assert_memory_equal(found, found + 1, LARGEST >> i);
    }
    assert_int_equal(stream.launches - launches, 2);
    free(found);
    close_stream(&stream);
}

/* The limit is on a scan's total, whose launch it shares, or on the same number after the last value. */
static void check_limit(uint32_t count, uint32_t capacity, bool on_total)
{
    trk_stream stream;
    open_stream(&stream);
    uint32_t *most = ARENA_ZEROS(&stream, uint32_t, 1), found, halted;
    uint32_t *values = arena_take_filled(&stream, (count + 1) * sizeof *values, 0);
    stream_upload(&stream, values + count / 2, &(uint32_t){1000}, sizeof *values);
    const uint32_t launches = stream.launches, *total = stream_scan(&stream, values, exactly(count));
    stream_limit(&stream, (trk_limit){on_total ? total : values + count, capacity, most});
    from_device(&stream, &found, most, sizeof found);
    from_device(&stream, &halted, stream.halted, sizeof halted);
    assert_int_equal(found, 1000);
    assert_int_equal(halted, capacity < 1000);
    assert_int_equal(stream.launches - launches, on_total ? 1 : 2);
    close_stream(&stream);
}

static void a_limit_halts_the_stream_only_when_it_is_exceeded(void **state)
{
    for (int i = 0; i < 8; i++)
        check_limit(i & 1 ? 900000 : 5, i & 2 ? 1000 : 999, i & 4);
}

int main(void)
{
    test_device();
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(counts_become_offsets_and_nothing_beyond_is_touched),
        cmocka_unit_test(a_count_beyond_the_capacity_stops_there),
        cmocka_unit_test(neighbouring_fills_share_a_launch),
        cmocka_unit_test(a_limit_halts_the_stream_only_when_it_is_exceeded),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
