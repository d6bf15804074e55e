/* gpu/math/scalar.h: elementary functions that give the same bits on the CPU and the GPU, because they use only
 * operations that IEEE 754 rounds exactly. The series are Taylor's, on ranges reduced until float precision is
 * reached. */
#pragma once

#include "gpu/runtime/portable.h"

#include <math.h>
#include <string.h>

#define TRK_PI 3.14159265f
#define TRK_ROOT_2PI 2.5066283f
#define TRK_TAN_PI_8 0.41421356f
#define TRK_LOG_2 0.69314718f
#define TRK_HUGE 1e30f

/* Floors for divisors. Like the powers of ten in most(x, 1e-6f) and its kind, they are not tuned: any value too small
 * to be measured would do. */
#define TRK_TINY_LENGTH 1e-3f /* mm */
#define TRK_TINY_SLOPE 1e-3f

typedef struct {
    float low, high;
} interval;

TRK_INLINE float square(float x)
{
    return x * x;
}

/* Unlike fminf and fmaxf, these are one instruction on the CPU. A NaN in `a` gives `b`. */
TRK_INLINE float least(float a, float b)
{
    return a < b ? a : b;
}

TRK_INLINE float most(float a, float b)
{
    return a > b ? a : b;
}

TRK_INLINE float clamp(float x, float low, float high)
{
    return least(most(x, low), high);
}

TRK_INLINE float lerp_between(float a, float b, float fraction)
{
    return fmaf(b - a, fraction, a);
}

TRK_INLINE float norm2(float x, float y)
{
    return sqrtf(fmaf(x, x, y * y));
}

TRK_INLINE uint32_t least_u32(uint32_t a, uint32_t b)
{
    return a < b ? a : b;
}

TRK_INLINE uint32_t most_u32(uint32_t a, uint32_t b)
{
    return a > b ? a : b;
}

/* The bin that x falls in, of `bins` that are one wide. Clamping first keeps the conversion defined, also for NaN. */
TRK_INLINE uint32_t bin_of(float x, uint32_t bins)
{
    return (uint32_t)(int32_t)clamp(x, 0, (float)(int32_t)(bins - 1));
}

TRK_INLINE uint32_t float_bits(float x)
{
    uint32_t bits;
    memcpy(&bits, &x, sizeof bits);
    return bits;
}

TRK_INLINE float bits_float(uint32_t bits)
{
    float x;
    memcpy(&x, &bits, sizeof x);
    return x;
}

/* Devices differ in the NaN that they compute. */
TRK_INLINE float not_a_number(void)
{
    return bits_float(0x7fc00000);
}

/* An integer that sorts as x does. */
TRK_INLINE uint32_t ordered_bits(float x)
{
    const uint32_t bits = float_bits(x);
    return bits >> 31 ? ~bits : bits | 0x80000000U;
}

TRK_INLINE float unordered_bits(uint32_t bits)
{
    return bits_float(bits >> 31 ? bits & 0x7fffffffU : ~bits);
}

/* A score and then the bidder, so the highest is the same in any order. */
TRK_INLINE uint64_t bid_of(float score, uint32_t bidder)
{
    return (uint64_t)ordered_bits(score) << 32 | bidder;
}

TRK_INLINE float score_of_bid(uint64_t bid)
{
    return unordered_bits((uint32_t)(bid >> 32));
}

TRK_INLINE bool is_finite(float x)
{
    return fabsf(x) < 3e38f; /* just below the largest float */
}

/* For differences of two angles in [-pi, pi]. */
TRK_INLINE float wrap_angle(float angle)
{
    return angle > TRK_PI ? angle - 2 * TRK_PI : angle < -TRK_PI ? angle + 2 * TRK_PI : angle;
}

/* atan(x) / x, given x squared, for |x| up to tan(pi / 8). */
TRK_INLINE float atan_series(float x2)
{
    const float tail = fmaf(x2, fmaf(x2, fmaf(x2, -1.f / 15, 1.f / 13), -1.f / 11), 1.f / 9);
    return fmaf(x2, fmaf(x2, fmaf(x2, fmaf(x2, tail, -1.f / 7), 1.f / 5), -1.f / 3), 1);
}

TRK_INLINE float trk_atan2(float y, float x)
{
    const float low = least(fabsf(x), fabsf(y)), high = most(most(fabsf(x), fabsf(y)), 1e-30f);
    const bool diagonal = low > TRK_TAN_PI_8 * high;
    const float ratio = (diagonal ? low - high : low) / (diagonal ? low + high : high);
    float angle = fmaf(ratio, atan_series(ratio * ratio), diagonal ? TRK_PI / 4 : 0);
    angle = fabsf(y) > fabsf(x) ? TRK_PI / 2 - angle : angle;
    angle = x < 0 ? TRK_PI - angle : angle;
    return y < 0 ? -angle : angle;
}

/* atan(x) / x, which stays exact as x goes to 0. */
TRK_INLINE float atan_ratio(float x)
{
    return fabsf(x) < TRK_TAN_PI_8 ? atan_series(x * x) : trk_atan2(x, 1) / x;
}

/* asin(x) / x; beyond |x| = 1 it is pi / 2 over |x|. */
TRK_INLINE float asin_ratio(float x)
{
    const float x2 = x * x;
    if (x2 < 0.1f) /* where five terms reach float precision */
        return fmaf(x2, fmaf(x2, fmaf(x2, fmaf(x2, 35.f / 1152, 15.f / 336), 3.f / 40), 1.f / 6), 1);
    return trk_atan2(x, sqrtf(most(1 - x2, 0))) / x;
}

/* (1 - cos x) / x^2, for |x| up to pi. */
TRK_INLINE float cos_remainder(float x)
{
    const float x2 = x * x;
    const float tail = fmaf(x2, fmaf(x2, fmaf(x2, 1.f / 87178291200.f, -1.f / 479001600), 1.f / 3628800), -1.f / 40320);
    return fmaf(x2, fmaf(x2, fmaf(x2, tail, 1.f / 720), -1.f / 24), 0.5f);
}

/* (x - sin x) / x^3, for |x| up to pi. */
TRK_INLINE float sin_remainder(float x)
{
    const float x2 = x * x;
    const float tail = fmaf(x2, fmaf(x2, -1.f / 6227020800.f, 1.f / 39916800), -1.f / 362880);
    return fmaf(x2, fmaf(x2, fmaf(x2, tail, 1.f / 5040), -1.f / 120), 1.f / 6);
}

/* sin(x) / x, for |x| up to pi. */
TRK_INLINE float sin_ratio(float x)
{
    return fmaf(-x * x, sin_remainder(x), 1);
}

/* Both for |x| up to pi. */
TRK_INLINE float trk_sin(float x)
{
    return x * sin_ratio(x);
}

TRK_INLINE float trk_cos(float x)
{
    return fmaf(-x * x, cos_remainder(x), 1);
}

/* For positive, normal x. */
TRK_INLINE float trk_log(float x)
{
    const uint32_t shifted = float_bits(x) + (0x3f800000U - 0x3f3504f3U); /* centres the mantissa on 1 */
    const float exponent = (float)((int32_t)(shifted >> 23) - 127);
    const float mantissa = bits_float((shifted & 0x7fffffU) + 0x3f3504f3U);
    const float s = (mantissa - 1) / (mantissa + 1), s2 = s * s;
    return fmaf(exponent, TRK_LOG_2, 2 * s * fmaf(s2, fmaf(s2, fmaf(s2, 1.f / 7, 1.f / 5), 1.f / 3), 1));
}

/* Within 0.006, and without a division: for scores, and for the logarithms in material formulas. */
TRK_INLINE float rough_log(float x)
{
    const float bulge = 0.24f; /* of the parabola that mends the straight line from one power of two to the next */
    const uint32_t bits = float_bits(x);
    const float above_one = bits_float((bits & 0x7fffffU) | 0x3f800000U) - 1;
    return fmaf((float)(int32_t)bits, TRK_LOG_2 / (1 << 23), -127 * TRK_LOG_2) + bulge * above_one * (1 - above_one);
}
