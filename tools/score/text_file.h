/* tools/score/text_file.h: a text file that takes its name only once it is whole, and replaces another only if
 * forced. */
#pragma once

#include "model/error.h"

#include <limits.h>
#include <stdbool.h>
#include <stdio.h>

/* Zeroed, it counts as closed. */
typedef struct {
    FILE *stream;
    char path[PATH_MAX], draft[PATH_MAX + 32];
} text_file;

/* Not even `force` replaces an HDF5 file: that is an input given in the wrong place. */
trk_status text_file_create(const char *path, bool force, text_file *file, trk_error *error);

/* Keeps the file if `status`, that of the work on it, is TRK_OK, and removes it otherwise. Returns the first
 * failure. */
trk_status text_file_close(text_file *file, trk_status status, trk_error *error);
