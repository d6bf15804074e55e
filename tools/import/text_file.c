#include "tools/import/text_file.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { FIRST_CAPACITY = 1 << 17 };

static trk_status make_room(text_file *file, trk_error *error)
{
    file->end -= file->next;
    memmove(file->buffer, file->buffer + file->next, file->end);
    file->next = 0;
    if (file->end > file->longest_line)
        return trk_fail(error, "line %" PRIu64 " is longer than the limit of %zu bytes", file->line + 1,
                        file->longest_line);
    if (file->end < file->capacity)
        return TRK_OK;
    char *grown = realloc(file->buffer, 2 * file->capacity + 1);
    if (!grown)
        return trk_fail(error, "out of memory");
    file->buffer = grown;
    file->capacity *= 2;
    return TRK_OK;
}

static trk_status refill(text_file *file, trk_error *error)
{
    TRK_TRY(make_room(file, error));
    const unsigned wanted = (unsigned)(file->capacity - file->end);
    const int got = gzread(file->stream, file->buffer + file->end, wanted);
    int code;
    gzerror(file->stream, &code);
    if (code == Z_ERRNO)
        return trk_fail(error, "cannot read: %s", strerror(errno));
    if (code != Z_OK || got < 0)
        return trk_fail(error, "the compressed file is %s", code == Z_BUF_ERROR ? "truncated" : "damaged");
    if (memchr(file->buffer + file->end, '\0', (size_t)got))
        return trk_fail(error, "is binary or UTF-16; save it as UTF-8 text, plain or gzipped");
    file->exhausted = (unsigned)got < wanted;
    file->end += (size_t)got;
    file->buffer[file->end] = '\0';
    return TRK_OK;
}

trk_status text_open(const char *path, size_t longest_line, text_file *file, trk_error *error)
{
    *file = (text_file){.capacity = FIRST_CAPACITY, .longest_line = longest_line};
    file->stream = gzopen(path, "rbe");
    if (!file->stream)
        return trk_fail(error, "cannot open: %s", strerror(errno));
    file->buffer = malloc(file->capacity + 1);
    if (!file->buffer)
        return trk_fail(error, "out of memory");
    TRK_TRY(refill(file, error));
    if (strncmp(file->buffer, "\xEF\xBB\xBF", 3) == 0)
        file->next = 3;
    return TRK_OK;
}

void text_close(text_file *file)
{
    if (file->stream)
        gzclose(file->stream);
    free(file->buffer);
    *file = (text_file){0};
}

trk_status text_next_line(text_file *file, char **line, trk_error *error)
{
    size_t length = strcspn(file->buffer + file->next, "\r\n");
    /* One byte more than the line's end must be in sight, as a CR may have an LF after it. */
    while (file->next + length + 1 >= file->end && !file->exhausted) {
        TRK_TRY(refill(file, error));
        length = strcspn(file->buffer, "\r\n");
    }
    *line = file->next < file->end ? file->buffer + file->next : NULL;
    if (!*line)
        return TRK_OK;
    char *ending = *line + length;
    file->next += length + (ending[0] != '\0') + (ending[0] == '\r' && ending[1] == '\n');
    *ending = '\0';
    file->line++;
    return TRK_OK;
}
