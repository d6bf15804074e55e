/* model/error.h: library code returns a status and fills a message; only app/ prints and exits. */
#pragma once

#include <stddef.h>

/* The values are the program's exit statuses. */
typedef enum { TRK_OK = 0, TRK_FAILED = 1, TRK_USAGE = 2, TRK_STOPPED = 3 } trk_status;

typedef struct {
    char message[1024]; /* where, what, and what to do; no trailing newline */
} trk_error;

void trk_error_set(trk_error *error, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Puts "CONTEXT: " before the message, as an error passes through code that knows the file or the event. */
void trk_error_prefix(trk_error *error, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Hands the status on, with "PLACE: " before the message if it is a failure. */
static inline trk_status trk_error_in(const char *place, trk_status status, trk_error *error)
{
    if (status != TRK_OK)
        trk_error_prefix(error, "%s", place);
    return status;
}

/* Macros, so that static analysis sees which status comes back. */
#define trk_fail(error, ...) (trk_error_set(error, __VA_ARGS__), TRK_FAILED)
#define trk_misuse(error, ...) (trk_error_set(error, __VA_ARGS__), TRK_USAGE)

#define TRK_TRY(call)                    \
    do {                                 \
        const trk_status tried = (call); \
        if (tried != TRK_OK)             \
            return tried;                \
    } while (0)

/* Adds an item to a list that is separated by commas. */
void trk_list_add(char *list, size_t capacity, const char *item);
