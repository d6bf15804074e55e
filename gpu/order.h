/* gpu/order.h: an order of work in which tracks that go alike follow one another. A GPU's lanes then meet the same
 * layers at the same time, and finish together. It changes no result. */
#pragma once

#include "gpu/math/scalar.h"
#include "gpu/runtime/launch.h"
#include "gpu/runtime/warp.h"

enum { ORDER_KEYS = 256 };
enum { ORDER_IS_KEPT = TRK_WARP > 1 }; /* a CPU's one lane gains more from a warm cache, and takes items as they come */

typedef struct {
    uint32_t *before; /* by key, zeroed */
    uint8_t *keys;    /* by item */
    uint32_t *ranks;  /* likewise */
    uint32_t *items;  /* out */
} work_order;

work_order order_open(trk_stream *stream, trk_count count);

/* After a kernel has entered every item. Returns them in order. */
const uint32_t *order_close(trk_stream *stream, const work_order *order, trk_count count);

/* Lower keys come first, so they should be the slower items'. */
TRK_INLINE void order_enter(const work_order *order, uint32_t item, uint32_t key)
{
    key = ORDER_IS_KEPT ? key : 0;
    order->keys[item] = (uint8_t)key;
    order->ranks[item] = atomic_add(&order->before[key], 1);
}

/* Once it is closed. */
TRK_INLINE uint32_t order_count(const work_order *order, uint32_t key)
{
    return order->before[key + 1] - order->before[key];
}
