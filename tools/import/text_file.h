/* tools/import/text_file.h: the lines of a text file, gzipped or not, with any line ending and without a byte-order
 * mark. */
#pragma once

#include "model/error.h"

#include <stdbool.h>
#include <stdint.h>
#include <zlib.h>

typedef struct {
    gzFile stream;
    char *buffer;
    size_t capacity, next, end; /* buffer[next] up to buffer[end] is still to be given out */
    size_t longest_line;
    bool exhausted;
    uint64_t line; /* the number of the last one given, from 1 */
} text_file;

/* Messages leave the file's name to the caller. Close it also after a failure. */
trk_status text_open(const char *path, size_t longest_line, text_file *file, trk_error *error);
void text_close(text_file *file);

/* `*line` is NULL at the end. It may be changed in place, and lasts until the next call. */
trk_status text_next_line(text_file *file, char **line, trk_error *error);
