#include "tools/import/csv.h"

#include "tools/import/text_file.h"

#include <ctype.h>
#include <errno.h>
#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_FIELDS = 512, LONGEST_LINE = 1 << 16, LONGEST_HEADER = 1 << 13, MAX_TITLE_LINES = 100 };

static const char SEPARATORS[] = ",;\t| "; /* a space stands for any run of blanks */

typedef struct {
    char *text[MAX_FIELDS];
    int count, filled; /* all of them, and those up to the last that is not empty */
} field_list;

typedef struct {
    const csv_table *table;
    char separator; /* 0 until the header is found */
    int fields;
    int place[CSV_MAX_COLUMNS]; /* each column's field, or -1 */
    char decimal_mark;          /* 0 until one is seen */
    int most_names;             /* that any line had, */
    const char *missing;        /* and a required one that it lacked */
    csv_row row;
} csv_reader;

static bool is_padding(char c, char separator)
{
    return c == ' ' || (c == '\t' && separator != '\t');
}

/* Ends the field at `text` with a NUL, without its padding and quotes. Returns the next one's start, or NULL. */
static char *cut_field(char *text, char separator, char **field)
{
    while (is_padding(*text, separator))
        text++;
    char *closing = *text == '"' ? strchr(text + 1, '"') : NULL;
    while (closing && closing[1] == '"')
        closing = strchr(closing + 2, '"');
    char *end = closing ? closing : text;
    while (*end && *end != separator && !(separator == ' ' && *end == '\t'))
        end++;
    char *next = *end ? end + 1 : NULL;
    while (end > text && is_padding(end[-1], separator))
        end--;
    if (closing && closing + 1 == end) {
        text++;
        end--;
    }
    *end = '\0';
    *field = text;
    return next;
}

static void split(char *line, char separator, field_list *fields)
{
    fields->count = fields->filled = 0;
    while (line && fields->count < MAX_FIELDS) {
        line = cut_field(line, separator, &fields->text[fields->count]);
        if (*fields->text[fields->count++])
            fields->filled = fields->count;
    }
}

/* "Hit ID" and "hitId" are hit_id. */
static bool same_name(const char *found, const char *name)
{
    for (;; found++, name++) {
        found += strspn(found, " _-#");
        name += strspn(name, "_");
        if (tolower((unsigned char)*found) != tolower((unsigned char)*name))
            return false;
        if (*name == '\0')
            return true;
    }
}

/* Sets reader->separator if the line, so separated, is the header. */
static trk_status try_header(csv_reader *reader, const char *line, char separator, trk_error *error)
{
    char copy[LONGEST_HEADER];
    snprintf(copy, sizeof copy, "%s", line + strspn(line, "#%"));
    field_list fields;
    split(copy, separator, &fields);
    const csv_column *columns = reader->table->columns;
    const char *missing = NULL, *repeated = NULL;
    int names = 0;
    for (int c = 0; columns[c].name; c++) {
        reader->place[c] = -1;
        for (int f = 0; f < fields.count; f++) {
            if (!same_name(fields.text[f], columns[c].name))
                continue;
            repeated = reader->place[c] >= 0 ? columns[c].name : repeated;
            reader->place[c] = f;
        }
        reader->row.has[c] = reader->place[c] >= 0;
        names += reader->row.has[c];
        if (!reader->row.has[c] && !columns[c].optional && !missing)
            missing = columns[c].name;
    }
    if (names > reader->most_names || !reader->missing) {
        reader->most_names = names;
        reader->missing = missing;
    }
    if (missing)
        return TRK_OK;
    reader->separator = separator;
    reader->fields = fields.filled;
    return repeated ? trk_fail(error, "the header has the column %s twice", repeated) : TRK_OK;
}

/* 0 unless the line consists of numbers. */
static int count_numbers(const char *line, char separator)
{
    char copy[LONGEST_HEADER];
    snprintf(copy, sizeof copy, "%s", line);
    field_list fields;
    split(copy, separator, &fields);
    for (int f = 0; f < fields.filled; f++)
        if (fields.text[f][strspn(fields.text[f], "0123456789+-.eE")] != '\0')
            return 0;
    return fields.filled;
}

/* Returns whether the line is already a row of a file without a header. */
static bool try_implied_headers(csv_reader *reader, const char *line)
{
    for (const char *const *header = reader->table->implied_headers; header && *header; header++) {
        csv_reader implied = *reader;
        trk_error unused;
        try_header(&implied, *header, ',', &unused);
        for (const char *separator = SEPARATORS; *separator; separator++) {
            if (count_numbers(line, *separator) == implied.fields) {
                *reader = implied;
                reader->separator = *separator;
                return true;
            }
        }
    }
    return false;
}

static trk_status parse_real(csv_reader *reader, char *text, double *value, trk_error *error)
{
    char *mark = strpbrk(text, ".,");
    const char found = mark ? *mark : reader->decimal_mark;
    if (mark)
        *mark = '.';
    char *end;
    *value = strtod(text, &end);
    if (mark)
        *mark = found;
    if (*end != '\0' || end == text)
        return trk_fail(error, "is not a number");
    if (!(fabs(*value) <= FLT_MAX))
        return trk_fail(error, "is not a finite number");
    if (found == ',' && reader->separator == ',')
        return trk_fail(error, "has a comma, which may mark decimals or thousands; write numbers as 1234.5");
    if (reader->decimal_mark && found != reader->decimal_mark)
        return trk_fail(error, "is ambiguous, as the file has both . and , in numbers; write them as 1234.5");
    reader->decimal_mark = found;
    return TRK_OK;
}

static trk_status parse_whole(csv_reader *reader, char *text, uint64_t *value, trk_error *error)
{
    char *end;
    errno = 0;
    *value = strtoull(text, &end, 10);
    if (isdigit((unsigned char)*text) && *end == '\0')
        return errno == 0 ? TRK_OK : trk_fail(error, "does not fit 64 bits");
    if (strcmp(end, ".000") == 0 || strcmp(end, ",000") == 0)
        if (*value > 0 && *value < 1000)
            return trk_fail(error, "may have decimals or thousands; write whole numbers with digits alone");

    /* pandas, NumPy and spreadsheets write whole numbers as reals; spreadsheets round them from 12 digits on. */
    double real;
    TRK_TRY(parse_real(reader, text, &real, error));
    if (real < 0 || real != floor(real))
        return trk_fail(error, "is not a whole number of 0 or more");
    if (real >= (strpbrk(text, "eE") ? 1e11 : 0x1p53))
        return trk_fail(error, "has lost digits as a floating-point number; save the column as integers or text");
    *value = (uint64_t)real;
    return TRK_OK;
}

static trk_status parse_field(csv_reader *reader, int column, char *text, trk_error *error)
{
    const csv_kind kind = reader->table->columns[column].kind;
    if (*text == '\0')
        return trk_fail(error, "is empty");
    if (kind == CSV_REAL)
        return parse_real(reader, text, &reader->row.real[column], error);
    if (kind == CSV_BYTE && text[1] == '\0' && !isdigit((unsigned char)*text)) {
        reader->row.whole[column] = (unsigned char)*text;
        return TRK_OK;
    }
    return parse_whole(reader, text, &reader->row.whole[column], error);
}

static trk_status take_row(csv_reader *reader, char *line, void *context, trk_error *error)
{
    field_list fields;
    split(line, reader->separator, &fields);
    if (fields.filled == 0 || fields.text[0][0] == '#')
        return TRK_OK;
    if (fields.count < reader->fields || fields.filled > reader->fields)
        return trk_fail(error, "has %d fields, but the header has %d", fields.count, reader->fields);
    const csv_column *columns = reader->table->columns;
    for (int c = 0; columns[c].name; c++) {
        if (reader->row.has[c] && parse_field(reader, c, fields.text[reader->place[c]], error) != TRK_OK) {
            const trk_error cause = *error;
            return trk_fail(error, "%s \"%.40s\" %.200s", columns[c].name, fields.text[reader->place[c]],
                            cause.message);
        }
    }
    return reader->table->take(context, &reader->row, error);
}

static trk_status take_line(csv_reader *reader, char *line, void *context, trk_error *error)
{
    if (reader->separator || try_implied_headers(reader, line))
        return take_row(reader, line, context, error);
    for (const char *separator = SEPARATORS; *separator && !reader->separator; separator++)
        TRK_TRY(try_header(reader, line, *separator, error));
    return TRK_OK;
}

static trk_status read_lines(text_file *file, csv_reader *reader, void *context, trk_error *error)
{
    while (reader->separator || file->line <= MAX_TITLE_LINES) {
        char *line;
        TRK_TRY(text_next_line(file, &line, error));
        if (!line)
            break;
        if (take_line(reader, line, context, error) != TRK_OK) {
            trk_error_prefix(error, "line %" PRIu64, file->line);
            return TRK_FAILED;
        }
    }
    if (reader->separator)
        return TRK_OK;
    return file->line == 0 ? trk_fail(error, "is empty: it needs at least a header")
                           : trk_fail(error, "has no header with the column %s", reader->missing);
}

trk_status csv_read(const char *path, const csv_table *table, void *context, trk_error *error)
{
    csv_reader reader = {.table = table};
    text_file file;
    trk_status status = text_open(path, LONGEST_LINE, &file, error);
    if (status == TRK_OK)
        status = read_lines(&file, &reader, context, error);
    text_close(&file);
    return trk_error_in(path, status, error);
}
