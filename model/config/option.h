/* model/config/option.h: one option, and its value as a number, as text and as JSON. `owner` is the struct that holds
 * it. Messages start with the option's name; callers say where it stands. */
#pragma once

#include "model/error.h"

#include <jansson.h>
#include <stdbool.h>
#include <stddef.h>

typedef struct {
    const char *name; /* NULL ends a list of options */
    const char *meaning;
    const char *const *words; /* a choice's spellings by value, ending in NULL; a number has none */
    bool real;                /* stored as a float; all others as an int */
    size_t offset;
    double fallback, min, max;
} trk_option;

void trk_option_reset(const trk_option *option, void *owner);
trk_status trk_option_parse(const trk_option *option, const char *text, void *owner, trk_error *error);
trk_status trk_option_from_json(const trk_option *option, const json_t *value, void *owner, trk_error *error);

/* NULL if memory runs out. */
json_t *trk_option_to_json(const trk_option *option, const void *owner);

typedef struct {
    char text[256];
} trk_phrase;

/* "a number from 0 to 10", "a whole number from 0 to 16" or "one of ckf, automaton". */
trk_phrase trk_option_range(const trk_option *option);
