#include "gpu/list_order.h"

work_order order_open(trk_stream *stream, trk_count count)
{
    return (work_order){ARENA_ZEROS(stream, uint32_t, ORDER_KEYS + 1), ARENA_NEW(stream, uint8_t, count.capacity),
                        ARENA_NEW(stream, uint32_t, count.capacity), ARENA_NEW(stream, uint32_t, count.capacity)};
}

const uint32_t *order_close(trk_stream *stream, const work_order *order, trk_count count)
{
    stream_scan(stream, order->before, exactly(ORDER_KEYS));
    launch_list_order(stream, count, order);
    return order->items;
}
