/* The runtime's prefix sum against a loop. */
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

int main(void)
{
    test_device();
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(counts_become_offsets_and_nothing_beyond_is_touched),
        cmocka_unit_test(a_count_beyond_the_capacity_stops_there),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
