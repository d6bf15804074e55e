/* gpu/coding/numbers.h: the forms in which packed clusters hold numbers. */
#pragma once

#include "gpu/math/scalar.h"
#include "model/clusters.h"

TRK_INLINE uint32_t low_bits(uint32_t value, uint32_t bits)
{
    return value & ((1U << bits) - 1);
}

/* A small float keeps a number's first three bits. Those below 8 stand for themselves; then 4 share each octave. */
TRK_INLINE uint32_t small_float_of(uint32_t number)
{
    const uint32_t dropped = number < 8 ? 0 : highest_bit(number) - 2;
    return 4 * dropped + (number >> dropped);
}

TRK_INLINE uint32_t small_float_dropped_bits(uint32_t small)
{
    return small < 8 ? 0 : small / 4 - 1;
}

/* The least number that has it. */
TRK_INLINE uint32_t small_float_value(uint32_t small)
{
    const uint32_t dropped = small_float_dropped_bits(small);
    return (small - 4 * dropped) << dropped;
}

/* A difference modulo 2^bits, as 0, -1, 1, -2... become 0, 1, 2, 3... */
TRK_INLINE uint32_t folded(uint32_t difference, uint32_t bits)
{
    const uint32_t sign = difference >> (bits - 1) & 1;
    return low_bits(difference << 1 ^ (0U - sign), bits);
}

TRK_INLINE uint32_t unfolded(uint32_t number)
{
    return number >> 1 ^ (0U - (number & 1));
}

enum { CHARGE_DROPPED_BITS = 20 };

/* To the nearest that is finite. */
TRK_INLINE uint32_t rounded_charge(float charge)
{
    const uint32_t largest = 0x7f7;
    return least_u32((float_bits(charge) + (1U << (CHARGE_DROPPED_BITS - 1))) >> CHARGE_DROPPED_BITS, largest);
}

TRK_INLINE float charge_value(uint32_t rounded)
{
    return bits_float(rounded << CHARGE_DROPPED_BITS);
}

/* To the nearest above 0, which is kept for a single cell. */
TRK_INLINE uint32_t rounded_width(float cells)
{
    const float steps = clamp(cells * CLUSTER_WIDTH_STEPS, 1, 1 << CLUSTER_POSITION_BITS);
    const uint32_t below = small_float_of((uint32_t)steps);
    return below + (2 * steps >= (float)(small_float_value(below) + small_float_value(below + 1)));
}

TRK_INLINE float width_value(uint32_t rounded)
{
    return (float)small_float_value(rounded) * (1.f / CLUSTER_WIDTH_STEPS);
}
