#include "tools/import/event_files.h"

#include "hdf5io/events/file.h"
#include "tools/import/containers.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

static const char *const kind_names[] = {
#define X(constant, name) name,
    EVENT_FILE_KINDS(X)
#undef X
};

static bool parse_name(const char *name, uint64_t *id, event_file_kind *kind)
{
    const size_t prefix = strlen("event");
    if (strncasecmp(name, "event", prefix) != 0 || !isdigit((unsigned char)name[prefix]))
        return false;
    char *rest;
    *id = strtoull(name + prefix, &rest, 10);
    if (*rest++ != '-')
        return false;
    for (*kind = 0; *kind < FILE_KIND_COUNT; ++*kind) {
        const size_t length = strlen(kind_names[*kind]);
        if (strncasecmp(rest, kind_names[*kind], length) == 0 &&
            (strcasecmp(rest + length, ".csv") == 0 || strcasecmp(rest + length, ".csv.gz") == 0))
            return true;
    }
    return false;
}

static bool is_gzipped_twin(const char *path, const char *plain)
{
    return strncmp(path, plain, strlen(plain)) == 0 && strlen(path) > strlen(plain);
}

/* Takes over `path`. */
static trk_status add_path(event_folder *folder, event_files *files, event_file_kind kind, char *path, trk_error *error)
{
    char *earlier = files->path[kind];
    if (!earlier || is_gzipped_twin(earlier, path)) {
        folder->having[kind] += !earlier;
        files->path[kind] = path;
        free(earlier);
        return TRK_OK;
    }
    const trk_status status =
        is_gzipped_twin(path, earlier) ? TRK_OK : trk_fail(error, "%s and %s name the same event", earlier, path);
    free(path);
    return status;
}

static trk_status add_file(event_folder *folder, id_map *rows, const char *directory, const char *name,
                           trk_error *error)
{
    uint64_t id;
    event_file_kind kind;
    if (!parse_name(name, &id, &kind))
        return TRK_OK;
    if (id_map_find(rows, id) == TRK_NONE) {
        TRK_TRY(id_map_add(rows, id, folder->count, "event", error));
        TRK_TRY(APPEND(folder->events, folder->count, &(event_files){.id = id}, EVENTS_MAX_COUNT, "events", error));
    }
    char *path;
    if (asprintf(&path, "%s/%s", directory, name) < 0)
        return trk_fail(error, "out of memory");
    return add_path(folder, &folder->events[id_map_find(rows, id)], kind, path, error);
}

static int compare_ids(const void *a, const void *b)
{
    const event_files *x = a, *y = b;
    return (x->id > y->id) - (x->id < y->id);
}

trk_status event_folder_list(const char *path, event_folder *folder, trk_error *error)
{
    *folder = (event_folder){0};
    DIR *directory = opendir(path);
    if (!directory)
        return trk_fail(error, "%s: cannot open the folder: %s", path, strerror(errno));
    id_map rows = {0};
    trk_status status = TRK_OK;
    for (const struct dirent *entry; status == TRK_OK && (entry = readdir(directory));)
        status = add_file(folder, &rows, path, entry->d_name, error);
    closedir(directory);
    id_map_free(&rows);
    TRK_TRY(status);
    if (folder->count == 0)
        return trk_fail(error, "%s: has no files named like event000000001-cells.csv or -hits.csv.gz", path);
    qsort(folder->events, folder->count, sizeof *folder->events, compare_ids);
    return TRK_OK;
}

void event_folder_free(event_folder *folder)
{
    for (uint32_t i = 0; i < folder->count; i++)
        for (int kind = 0; kind < FILE_KIND_COUNT; kind++)
            free(folder->events[i].path[kind]);
    free(folder->events);
    *folder = (event_folder){0};
}

trk_status event_files_read(const event_files *files, event_file_kind kind, const csv_column *columns, csv_taker *take,
                            void *context, trk_error *error)
{
    if (files->path[kind])
        return csv_read(files->path[kind], &(csv_table){.columns = columns, .take = take}, context, error);
    const char *sibling = NULL;
    for (int other = 0; !sibling; other++)
        sibling = files->path[other];
    const char *dash = strchr(strrchr(sibling, '/'), '-');
    return trk_fail(error, "%.*s-%s.csv is missing, though %s is there", (int)(dash - sibling), sibling,
                    kind_names[kind], sibling);
}
