/* gpu/coding/entropy.h: numbers to bits and back, by range asymmetric numeral systems (rANS). A number is a symbol,
 * whose cost follows from its context's table, and then any low bits that the symbol leaves open. */
#pragma once

#include "gpu/coding/numbers.h"

enum {
    SHARE_BITS = 13, /* a table deals out this many slots, as a power of two */
    HALF_BITS = 16,  /* move between the state and the words at a time */
    LEAST_STATE = 1 << HALF_BITS,
    EXACT_SYMBOLS = 32,
    SMALL_FLOAT_SYMBOL = 16, /* added to the small float of a larger number */
    HEAVIEST_WEIGHT = 100,
    TABLE_ENTRIES = 128,
};

/* Each symbol's first slot. Those after the last symbol stand at the end, which spares the search a bound. */
typedef struct {
    uint16_t start[TABLE_ENTRIES];
} symbol_table;

TRK_INLINE uint32_t symbol_of(uint32_t number)
{
    return number < EXACT_SYMBOLS ? number : SMALL_FLOAT_SYMBOL + small_float_of(number);
}

TRK_INLINE uint32_t open_bits(uint32_t symbol)
{
    return symbol < EXACT_SYMBOLS ? 0 : small_float_dropped_bits(symbol - SMALL_FLOAT_SYMBOL);
}

TRK_INLINE uint32_t least_number_of(uint32_t symbol)
{
    return symbol < EXACT_SYMBOLS ? symbol : small_float_value(symbol - SMALL_FLOAT_SYMBOL);
}

TRK_INLINE uint32_t weight_value(uint8_t weight)
{
    return small_float_value(least_u32(weight, HEAVIEST_WEIGHT));
}

/* A symbol that occurs gets one slot, and its share of the others. */
TRK_INLINE void fill_table(const uint8_t *weights, uint32_t size, symbol_table *table)
{
    uint64_t total = 0, before = 0;
    uint32_t occurring = 0, earlier = 0;
    for (uint32_t symbol = 0; symbol < size; symbol++) {
        total += weight_value(weights[symbol]);
        occurring += weights[symbol] > 0;
    }
    for (uint32_t symbol = 0; symbol < TABLE_ENTRIES; symbol++) {
        if (symbol >= size || total == 0) {
            table->start[symbol] = symbol > 0 ? 1 << SHARE_BITS : 0;
            continue;
        }
        table->start[symbol] = (uint16_t)(earlier + before * ((1U << SHARE_BITS) - occurring) / total);
        before += weight_value(weights[symbol]);
        earlier += weights[symbol] > 0;
    }
}

/* Reads zeros beyond its last half word. */
typedef struct {
    const uint32_t *words;
    uint32_t state, next, halves;
} number_reader;

TRK_INLINE void refill(number_reader *r)
{
    if (r->state >= LEAST_STATE)
        return;
    const uint32_t word = r->next < r->halves ? r->words[r->next / 2] : 0;
    r->state = r->state << HALF_BITS | low_bits(word >> r->next % 2 * HALF_BITS, HALF_BITS);
    r->next++;
}

TRK_INLINE number_reader reader_of(const uint32_t *words, uint32_t size)
{
    const number_reader reader = {words, size > 0 ? words[0] : 0, 2, 2 * size};
    return reader;
}

TRK_INLINE uint32_t read_bits(number_reader *r, uint32_t bits)
{
    const uint32_t value = low_bits(r->state, bits);
    r->state >>= bits;
    refill(r);
    return value;
}

TRK_INLINE uint32_t read_number(number_reader *r, const symbol_table *table)
{
    const uint32_t slot = low_bits(r->state, SHARE_BITS);
    uint32_t symbol = 0;
    TRK_UNROLL
    for (uint32_t step = TABLE_ENTRIES / 2; step > 0; step /= 2)
        symbol += table->start[symbol + step] <= slot ? step : 0;
    const uint32_t start = table->start[symbol], bits = open_bits(symbol);
    r->state = (table->start[symbol + 1] - start) * (r->state >> SHARE_BITS) + slot - start;
    refill(r);
    uint32_t number = least_number_of(symbol);
    if (bits > 0)
        number += read_bits(r, least_u32(bits, HALF_BITS));
    if (bits > HALF_BITS)
        number += read_bits(r, bits - HALF_BITS) << HALF_BITS;
    return number;
}

/* Takes the numbers from the last to the first, and writes backwards. */
typedef struct {
    uint16_t *first;
    uint32_t state;
} number_writer;

TRK_INLINE void write_slots(number_writer *w, uint32_t start, uint32_t slots, uint32_t bits)
{
    if (w->state >> (32 - bits) >= slots) {
        *--w->first = (uint16_t)w->state;
        w->state >>= HALF_BITS;
    }
    /* NOLINTNEXTLINE(clang-analyzer-core.DivideZero): every symbol was counted first, and so has a slot */
    w->state = (w->state / slots << bits) + w->state % slots + start;
}

TRK_INLINE void write_number(number_writer *w, const symbol_table *table, uint32_t number)
{
    const uint32_t symbol = symbol_of(number), bits = open_bits(symbol), rest = low_bits(number, bits);
    if (bits > HALF_BITS)
        write_slots(w, rest >> HALF_BITS, 1, bits - HALF_BITS);
    if (bits > 0)
        write_slots(w, low_bits(rest, HALF_BITS), 1, least_u32(bits, HALF_BITS));
    write_slots(w, table->start[symbol], table->start[symbol + 1] - table->start[symbol], SHARE_BITS);
}

TRK_INLINE void write_state(number_writer *w)
{
    *--w->first = (uint16_t)(w->state >> HALF_BITS);
    *--w->first = (uint16_t)w->state;
}
