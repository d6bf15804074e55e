/* tools/import/json_file.h: loads JSON through Jansson, and takes typed values from it with messages that name the
 * key. */
#pragma once

#include "model/error.h"

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

/* The file may be gzipped, and must hold an object. Messages leave its name to the caller. */
trk_status json_file_load(const char *path, json_t **root, trk_error *error);

/* Keys match in any letter case. NULL if the key is absent or null, or `object` is none. */
json_t *json_member(const json_t *object, const char *key);

/* Refuses a key that is not among the space-separated `keys`, or is there twice. "comment" is always allowed. */
trk_status json_check_keys(const json_t *object, const char *keys, trk_error *error);

/* Whether the value is an integer from 0 to 2^64 - 1, or a string of one. */
bool json_to_id(const json_t *value, uint64_t *id);

/* These fail if the key is absent or of another type. A `count` of 1 is a number; any other, a list. */
trk_status json_get_id(const json_t *object, const char *key, uint64_t *id, trk_error *error);
trk_status json_get_reals(const json_t *object, const char *key, size_t count, double *values, trk_error *error);
trk_status json_get_text(const json_t *object, const char *key, const char **text, trk_error *error);

/* These leave the values alone if the key is absent. */
trk_status json_update_reals(const json_t *object, const char *key, size_t count, double *values, trk_error *error);
trk_status json_update_floats(const json_t *object, const char *key, size_t count, float *values, trk_error *error);

typedef trk_status json_taker(void *context, const json_t *item, trk_error *error);

/* Calls `take` for each object of a list that may be absent, and puts "key[index]" before its message. */
trk_status json_for_each(const json_t *object, const char *key, json_taker *take, void *context, trk_error *error);
