/* app/options.h: a command describes its options in one table, from which parsing, range checks and --help follow.
 *
 *     const option options[] = {
 *         {"events", "N", "how many to make", .count = &events, .min = 1},
 *         {"force", NULL, "replace an existing file", .flag = &force},
 *         {0},
 *     };
 *     const command_syntax syntax = {"simulate [OPTION]... EVENTS.h5", "Makes events.", options, 1, 1};
 *     text_list files;
 *     TRK_TRY(options_parse(argc, argv, &syntax, &files, error));
 */
#pragma once

#include "model/error.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct {
    const char *const *items; /* into argv */
    int count;
} text_list;

enum { OPTION_MAX_REPEATS = 256 };

typedef struct {
    const char *items[OPTION_MAX_REPEATS];
    int count;
} option_repeats;

/* Exactly one pointer is set. What it points to keeps its default unless the option is given. */
typedef struct {
    const char *name;     /* without the dashes; NULL ends the table */
    const char *argument; /* its name in --help; NULL for a flag */
    const char *help;
    bool *flag;
    const char **text;
    option_repeats *repeats; /* every use, in order */
    int *integer;
    uint64_t *count;
    double *real;
    size_t *bytes;   /* 4096, 512K, 256M, 1.5G: powers of 1024 */
    double *seconds; /* 90, 90s, 15m, 1.5h or 1:30:00 */
    double min, max; /* of a number, both allowed; a max of 0 means no bound */
} option;

typedef struct {
    const char *usage;       /* what follows "trkmpi " */
    const char *description; /* no trailing newline */
    const option *options;
    int min_operands, max_operands;
} command_syntax;

/* For --help, rank 0 prints it and the program exits. Every rank gets the same status. */
trk_status options_parse(int argc, char **argv, const command_syntax *syntax, text_list *operands, trk_error *error);

/* The whole text must be a number of that kind. */
bool parse_count(const char *text, uint64_t *value);
bool parse_real(const char *text, double *value);
