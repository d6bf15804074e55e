/* gpu/unpack/scrambled.h: what the checksums of packed cells and clusters add up. */
#pragma once

#include "gpu/runtime/portable.h"

/* One to one, so a change within one word always changes the checksum. */
TRK_INLINE uint32_t scrambled(uint32_t word, uint32_t place)
{
    word += place * 0x9e3779b9U;
    word = (word ^ word >> 16) * 0x85ebca6bU;
    word = (word ^ word >> 13) * 0xc2b2ae35U;
    return word ^ word >> 16;
}

/* Of all words but the first, which holds it. For a group, whose lanes all get it. */
TRK_INLINE uint32_t words_checksum(const uint32_t *words, uint32_t size, uint32_t salt)
{
    TRK_SHARED uint32_t sum;
    if (TRK_LANE == 0)
        sum = salt;
    uint32_t own = 0;
    FOR_LANES (i, 1, size)
        own += scrambled(words[i], i);
    group_barrier(); /* the sum has its start */
    atomic_add(&sum, own);
    group_barrier(); /* and every lane's share */
    return sum;
}
