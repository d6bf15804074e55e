#include "hdf5io/h5/convert.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <sys/param.h>

enum { BLOCK = 1024 }; /* values that stay in the nearest cache from one step to the next */

/* X(type, kind, native) */
#define NUMBERS(X)                             \
    X(uint8_t, H5_NATURAL, H5T_NATIVE_UINT8)   \
    X(uint16_t, H5_NATURAL, H5T_NATIVE_UINT16) \
    X(uint32_t, H5_NATURAL, H5T_NATIVE_UINT32) \
    X(uint64_t, H5_NATURAL, H5T_NATIVE_UINT64) \
    X(int8_t, H5_INTEGER, H5T_NATIVE_INT8)     \
    X(int16_t, H5_INTEGER, H5T_NATIVE_INT16)   \
    X(int32_t, H5_INTEGER, H5T_NATIVE_INT32)   \
    X(int64_t, H5_INTEGER, H5T_NATIVE_INT64)   \
    X(float, H5_REAL, H5T_NATIVE_FLOAT)        \
    X(double, H5_REAL, H5T_NATIVE_DOUBLE)

bool h5_number_of(hid_t type, h5_number *number)
{
    *number = (h5_number){0};
    if (H5Tget_class(type) != H5T_INTEGER && H5Tget_class(type) != H5T_FLOAT)
        return false;
    const H5T_order_t own_order = H5Tget_order(H5T_NATIVE_INT);
    const hid_t reordered = H5Tcopy(type);
    H5Tset_order(reordered, own_order);
#define X(name, kind, native)            \
    if (H5Tequal(reordered, native) > 0) \
        *number = (h5_number){kind, sizeof(name), H5Tget_order(type) != own_order};
    NUMBERS(X)
#undef X
    H5Tclose(reordered);
    return number->size > 0 && H5Tget_order(type) != H5T_ORDER_VAX;
}

static bool is(h5_number number, h5_number_kind kind, size_t size)
{
    return number.kind == kind && number.size == size;
}

bool h5_conversion_is_copy(const h5_conversion *conversion)
{
    return is(conversion->from, conversion->to.kind, conversion->to.size) && !conversion->from.swapped;
}

static uint64_t largest(h5_number integer)
{
    return UINT64_MAX >> (64 - 8 * integer.size + (integer.kind == H5_INTEGER));
}

static int64_t smallest(h5_number integer)
{
    return integer.kind == H5_INTEGER ? -(int64_t)largest(integer) - 1 : 0;
}

trk_status h5_refuse_row(const h5_conversion *conversion, uint64_t row, trk_error *error)
{
    return trk_fail(error, "row %" PRIu64 " is not an exact integer from %" PRId64 " to %" PRIu64, row,
                    smallest(conversion->to), largest(conversion->to));
}

/* Inlined with constant sizes, this becomes vector code. */
static inline void interleave(const uint8_t *const *planes, size_t step, size_t size, size_t count, uint8_t *to)
{
#pragma omp simd
    for (size_t i = 0; i < count; i++) {
#pragma GCC unroll 8
        for (size_t byte = 0; byte < size; byte++)
            to[i * size + byte] = planes[byte][i * step];
    }
}

/* Puts each value's bytes together, in this machine's order. */
static void gather(h5_number number, const uint8_t *from, size_t plane_bytes, size_t count, uint8_t *to)
{
    if (number.size == 1 || (plane_bytes == 0 && !number.swapped)) {
        memcpy(to, from, count * number.size);
        return;
    }
    const uint8_t *planes[sizeof(uint64_t)] = {0};
    for (size_t byte = 0; byte < number.size; byte++)
        planes[byte] = from + (number.swapped ? number.size - 1 - byte : byte) * MAX(plane_bytes, 1);
#define X(bytes)                                 \
    if (number.size == (bytes) && plane_bytes)   \
        interleave(planes, 1, bytes, count, to); \
    else if (number.size == (bytes))             \
        interleave(planes, bytes, bytes, count, to);
    X(2) X(4) X(8)
#undef X
}

typedef union {
#define X(name, ...) name of_##name[BLOCK];
    NUMBERS(X)
#undef X
} block;

static void make_floats(h5_number from, const block *values, size_t count, float *to)
{
    if (is(from, H5_REAL, sizeof(double))) {
        for (size_t i = 0; i < count; i++) {
            const double value = values->of_double[i];
            to[i] = (float)(fabs(value) > FLT_MAX ? copysign(INFINITY, value) : value);
        }
        return;
    }
#define X(name, kind, ...)                 \
    if (is(from, kind, sizeof(name)))      \
        for (size_t i = 0; i < count; i++) \
            to[i] = (float)values->of_##name[i];
    NUMBERS(X)
#undef X
}

static inline bool is_whole(double value)
{
    return fabs(value) <= 0x1p53 && value == (double)(int64_t)value;
}

/* Gives each value in two's complement, or the largest for one that does not fit. Returns the first such. */
static size_t fit_integers(const h5_conversion *conversion, const block *values, size_t count, uint64_t *bits)
{
    const int64_t min = smallest(conversion->to);
    const uint64_t max = largest(conversion->to);
    size_t misfit = count;
#define X(name, kind, ...)                                                                             \
    if (is(conversion->from, kind, sizeof(name)))                                                      \
        for (size_t i = 0; i < count; i++) {                                                           \
            const bool whole = (kind) != H5_REAL || is_whole((double)values->of_##name[i]);            \
            const int64_t value = whole ? (int64_t)values->of_##name[i] : 0;                           \
            bits[i] = (uint64_t)value;                                                                 \
            if (!whole || ((kind) != H5_NATURAL && value < 0 ? value < min : (uint64_t)value > max)) { \
                bits[i] = max;                                                                         \
                misfit = MIN(misfit, i);                                                               \
            }                                                                                          \
        }
    NUMBERS(X)
#undef X
    return misfit;
}

static size_t make_integers(const h5_conversion *conversion, const block *values, size_t count, void *to)
{
    uint64_t bits[BLOCK];
    const size_t misfit = fit_integers(conversion, values, count, bits);
#define X(name, number_kind, ...)                                           \
    if ((number_kind) == H5_NATURAL && conversion->to.size == sizeof(name)) \
        for (size_t i = 0; i < count; i++)                                  \
            ((name *)to)[i] = (name)bits[i];
    NUMBERS(X)
#undef X
    return conversion->saturate ? count : misfit;
}

size_t h5_convert(const h5_conversion *conversion, const void *from, size_t plane_bytes, size_t count, void *to)
{
    const h5_number stored = conversion->from, wanted = conversion->to;
    if (is(stored, wanted.kind, wanted.size)) {
        gather(stored, from, plane_bytes, count, to);
        return count;
    }
    for (size_t done = 0; done < count; done += BLOCK) {
        block values;
        const size_t piece = MIN(count - done, BLOCK);
        void *target = (char *)to + done * wanted.size;
        gather(stored, (const uint8_t *)from + done * (plane_bytes ? 1 : stored.size), plane_bytes, piece,
               (uint8_t *)&values);
        size_t fitting = piece;
        if (wanted.kind == H5_REAL)
            make_floats(stored, &values, piece, target);
        else
            fitting = make_integers(conversion, &values, piece, target);
        if (fitting < piece)
            return done + fitting;
    }
    return count;
}
