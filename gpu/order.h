/* gpu/order.h: an order of work in which tracks that go alike follow one another. A GPU's lanes then meet the same
 * layers at the same time, and finish together. It changes no result. */
#pragma once

#include "gpu/math/helix.h"
#include "gpu/runtime/launch.h"

enum { ORDER_SLOPES = 32, ORDER_KINDS = 8, ORDER_KEYS = ORDER_SLOPES * ORDER_KINDS };

typedef struct {
    uint32_t *before; /* by key, zeroed */
    uint8_t *keys;    /* by item */
    uint32_t *ranks;  /* likewise */
    uint32_t *items;  /* out */
} work_order;

work_order order_open(trk_stream *stream, trk_count count);

/* After a kernel has entered every item. Returns them in order. */
const uint32_t *order_close(trk_stream *stream, const work_order *order, trk_count count);

/* Lower kinds come first, so they should be the slower ones. */
TRK_INLINE void order_enter(const work_order *order, uint32_t item, float slope, uint32_t kind)
{
    const float steps_an_eta = 8; /* so the keys reach eta = 4 */
    const float eta = rough_log(fabsf(slope) + sqrtf(stretch_of(slope)));
    const uint32_t is_sorted = TRK_LANES > 1; /* a CPU's one lane gains more from a warm cache */
    const uint32_t key = is_sorted * (kind * ORDER_SLOPES + bin_of(steps_an_eta * eta, ORDER_SLOPES));
    order->keys[item] = (uint8_t)key;
    order->ranks[item] = atomic_add(&order->before[key], 1);
}
