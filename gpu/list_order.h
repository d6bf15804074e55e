/* gpu/list_order.h: the last step of a counting sort. */
#pragma once

#include "gpu/order.h"

typedef work_order list_order_args;

TRK_KERNEL void list_order(const work_order *order, uint32_t item)
{
    order->items[order->before[order->keys[item]] + order->ranks[item]] = item;
}
TRK_EACH(list_order, SHAPE_LIGHT)
