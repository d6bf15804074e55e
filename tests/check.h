/* tests/check.h: cmocka, and assertions on real numbers, calls and messages that say what they saw. */
#pragma once

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

/* NaN is in no range. */
#define assert_between(value, low, high)                                                          \
    do {                                                                                          \
        const double seen = (value), lowest = (low), highest = (high);                            \
        if (!(seen >= lowest && seen <= highest))                                                 \
            fail_msg("%s is %.9g, but must be from %.9g to %.9g", #value, seen, lowest, highest); \
    } while (0)

#define assert_near(value, expected, tolerance) \
    assert_between(value, (expected) - (double)(tolerance), (expected) + (double)(tolerance))

/* For a call that fills a trk_error named `error`. */
#define assert_ok(call)                               \
    do {                                              \
        trk_error error;                              \
        if ((call) != TRK_OK)                         \
            fail_msg("%s: %s", #call, error.message); \
    } while (0)

#define assert_says(message, words)                             \
    do {                                                        \
        if (!strstr(message, words))                            \
            fail_msg("\"%s\" does not say %s", message, words); \
    } while (0)

/* As assert_ok, for a call that must end with this status and these words in its message. */
#define assert_fails(call, status, words)  \
    do {                                   \
        trk_error error;                   \
        assert_int_equal(call, status);    \
        assert_says(error.message, words); \
    } while (0)
