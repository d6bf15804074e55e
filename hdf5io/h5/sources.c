#include "hdf5io/h5/sources.h"

#include "hdf5io/crc.h"

#include <inttypes.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

enum { DEEPEST_NESTING = 8 }; /* of virtual datasets, which may also refer to each other in a circle */

/* A file that holds some of the outermost dataset's rows. */
typedef struct {
    h5_sources *sources;
    uint64_t first, end;
    int depth;
} search;

typedef struct {
    int dimensions;
    hsize_t shape[H5S_MAX_RANK], chunk[H5S_MAX_RANK]; /* an unchunked dataset is one chunk */
    hsize_t points;
    bool chunked;
} extent;

static trk_status follow(hid_t dataset, search at, trk_error *error);

static extent extent_of(hid_t dataset)
{
    extent e = {0};
    const hid_t space = H5Dget_space(dataset), properties = H5Dget_create_plist(dataset);
    e.dimensions = H5Sget_simple_extent_dims(space, e.shape, NULL);
    e.points = (hsize_t)H5Sget_simple_extent_npoints(space);
    e.chunked = H5Pget_layout(properties) == H5D_CHUNKED;
    if (e.chunked)
        H5Pget_chunk(properties, H5S_MAX_RANK, e.chunk);
    H5Pclose(properties);
    H5Sclose(space);
    return e;
}

static hsize_t chunks_abreast(const extent *e)
{
    hsize_t chunks = 1;
    for (int axis = 1; axis < e->dimensions; axis++)
        chunks *= howmany(e->shape[axis], e->chunk[axis]);
    return chunks;
}

static bool has_gaps(hid_t dataset)
{
    const extent e = extent_of(dataset);
    if (e.points == 0)
        return false;
    if (!e.chunked) {
        H5D_space_status_t status = H5D_SPACE_STATUS_ERROR;
        H5Dget_space_status(dataset, &status);
        return status == H5D_SPACE_STATUS_NOT_ALLOCATED;
    }
    hsize_t written = 0;
    const hid_t space = H5Dget_space(dataset);
    H5Dget_num_chunks(dataset, space, &written);
    H5Sclose(space);
    return written < howmany(e.shape[0], e.chunk[0]) * chunks_abreast(&e);
}

static bool has_chunks_from(hid_t dataset, const extent *e, hsize_t row)
{
    for (hsize_t i = 0; i < chunks_abreast(e); i++) {
        hsize_t corner[H5S_MAX_RANK] = {row}, rest = i, bytes = 0;
        for (int axis = 1; axis < e->dimensions; axis++) {
            const hsize_t along = howmany(e->shape[axis], e->chunk[axis]);
            corner[axis] = rest % along * e->chunk[axis];
            rest /= along;
        }
        if (H5Dget_chunk_storage_size(dataset, corner, &bytes) < 0 || bytes == 0)
            return false;
    }
    return true;
}

trk_status h5_check_written(hid_t dataset, uint64_t first, uint64_t end, trk_error *error)
{
    const extent e = extent_of(dataset);
    for (uint64_t row = first; row < end; row += e.chunk[0] - row % e.chunk[0])
        if (!e.chunked || !has_chunks_from(dataset, &e, row - row % e.chunk[0]))
            return trk_fail(error, "row %" PRIu64 " was never written; did the program that made the file finish?",
                            row);
    return TRK_OK;
}

static trk_status add_file(const char *path, search at, trk_error *error)
{
    h5_sources *sources = at.sources;
    h5_source *files = reallocarray(sources->files, sources->count + 1, sizeof *files);
    if (!files)
        return trk_fail(error, "out of host memory");
    sources->files = files;
    files[sources->count] = (h5_source){strdup(path), paths_stamp(path), at.first, at.end};
    return files[sources->count++].path ? TRK_OK : trk_fail(error, "out of host memory");
}

static trk_status check_filters(hid_t properties, trk_error *error)
{
    for (int i = 0; i < H5Pget_nfilters(properties); i++) {
        char name[64] = "";
        const H5Z_filter_t id = H5Pget_filter2(properties, (unsigned)i, NULL, NULL, NULL, sizeof name, name, NULL);
        if (H5Zfilter_avail(id) <= 0)
            return trk_fail(error,
                            "it needs the filter \"%s\" (number %d), which this HDF5 lacks; write it with gzip or "
                            "none, or name the folder of the filter's plug-in in HDF5_PLUGIN_PATH",
                            name, id);
    }
    return TRK_OK;
}

/* Looks in each folder of a list such as HDF5_VDS_PREFIX, in which ${ORIGIN} is that of the file `from`. */
static bool find_in(const char *folders, const char *from, const char *name, char path[PATH_MAX])
{
    static const char origin[] = "${ORIGIN}";
    char copy[PATH_MAX];
    snprintf(copy, sizeof copy, "%s", from);
    const char *home = dirname(copy);
    for (const char *folder = folders; folder && *folder; folder += strspn(folder, ":")) {
        const bool beside = strncmp(folder, origin, strlen(origin)) == 0;
        folder += beside ? strlen(origin) : 0;
        const int length = (int)strcspn(folder, ":");
        if (snprintf(path, PATH_MAX, "%s%.*s/%s", beside ? home : "", length, folder, name) < PATH_MAX &&
            access(path, F_OK) == 0)
            return true;
        folder += length;
    }
    return false;
}

/* In the order in which HDF5 tries them. */
static bool find_virtual_source(const char *from, const char *name, char path[PATH_MAX])
{
    snprintf(path, PATH_MAX, "%s", strcmp(name, ".") == 0 ? from : name);
    if (strcmp(name, ".") == 0 || (name[0] == '/' && access(name, F_OK) == 0))
        return true;
    name = name[0] == '/' ? strrchr(name, '/') + 1 : name;
    char real[PATH_MAX];
    return find_in(getenv("HDF5_VDS_PREFIX"), from, name, path) || find_in("${ORIGIN}:.", from, name, path) ||
           (realpath(from, real) && find_in("${ORIGIN}", real, name, path));
}

/* The files of raw bytes that hold a dataset in place of the HDF5 file. */
static trk_status follow_external(hid_t dataset, hid_t properties, const char *from, search at, trk_error *error)
{
    const hid_t type = H5Dget_type(dataset);
    hsize_t left = extent_of(dataset).points * H5Tget_size(type);
    H5Tclose(type);
    for (int i = 0; i < H5Pget_external_count(properties) && left > 0; i++) {
        char name[PATH_MAX] = "", path[PATH_MAX];
        off_t offset = 0;
        hsize_t bytes = 0;
        H5Pget_external(properties, (unsigned)i, sizeof name - 1, name, &offset, &bytes);
        if (name[0] == '/' || !find_in(getenv("HDF5_EXTFILE_PREFIX"), from, name, path))
            memcpy(path, name, sizeof path);
        bytes = MIN(bytes, left);
        left -= bytes;
        if (paths_stamp(path).bytes < (uint64_t)offset + bytes)
            return trk_fail(error, "its external file %.500s is missing or too short", name);
        TRK_TRY(add_file(path, at, error));
    }
    return TRK_OK;
}

/* `points` is how many values are taken from the source, in the places that `taken` selects. */
static trk_status follow_source(hid_t source, hid_t taken, hsize_t points, search at, trk_error *error)
{
    const extent e = extent_of(source);
    hsize_t low[H5S_MAX_RANK] = {0}, high[H5S_MAX_RANK] = {e.shape[0] - 1};
    if (H5Sget_select_type(taken) != H5S_SEL_ALL)
        H5Sget_select_bounds(taken, low, high);
    if (e.points < points || high[0] >= e.shape[0])
        return trk_fail(error, "it has fewer rows than are taken from it");
    if (has_gaps(source))
        TRK_TRY(h5_check_written(source, low[0], high[0] + 1, error));
    return follow(source, at, error);
}

static trk_status follow_mapping(hid_t properties, size_t i, hsize_t points, const char *from, search at,
                                 trk_error *error)
{
    char name[PATH_MAX] = "", inside[PATH_MAX] = "", path[PATH_MAX];
    H5Pget_virtual_filename(properties, i, name, sizeof name);
    H5Pget_virtual_dsetname(properties, i, inside, sizeof inside);
    if (!find_virtual_source(from, name, path))
        return trk_fail(error, "it is virtual, and its source %.500s is missing", name);
    hid_t file = H5I_INVALID_HID;
    trk_status status = h5_open(path, &file, error);
    if (status == TRK_OK) {
        const hid_t taken = H5Pget_virtual_srcspace(properties, i), source = H5Dopen2(file, inside, H5P_DEFAULT);
        status = source < 0 ? h5_fail(error, "cannot open it") : follow_source(source, taken, points, at, error);
        H5Dclose(source);
        H5Sclose(taken);
        H5Fclose(file);
    }
    if (status != TRK_OK)
        trk_error_prefix(error, "its source %.200s in %.300s", inside, path);
    return status;
}

static trk_status follow_virtual(hid_t dataset, hid_t properties, const char *from, search at, trk_error *error)
{
    if (at.depth == DEEPEST_NESTING)
        return trk_fail(error, "virtual datasets are nested more than %d deep", DEEPEST_NESTING);
    size_t mappings = 0;
    H5Pget_virtual_count(properties, &mappings);
    hsize_t unmapped = extent_of(dataset).points;
    for (size_t i = 0; i < mappings; i++) {
        hsize_t low[H5S_MAX_RANK] = {0}, high[H5S_MAX_RANK] = {0};
        const hid_t place = H5Pget_virtual_vspace(properties, i);
        const hsize_t points = (hsize_t)H5Sget_select_npoints(place);
        H5Sget_select_bounds(place, low, high);
        H5Sclose(place);
        unmapped -= MIN(points, unmapped);
        const search inner = {at.sources, at.depth ? at.first : low[0], at.depth ? at.end : high[0] + 1, at.depth + 1};
        if (points > 0 && points != H5S_UNLIMITED) /* a mapping without an end stops where its sources do */
            TRK_TRY(follow_mapping(properties, i, points, from, inner, error));
    }
    return unmapped == 0
               ? TRK_OK
               : trk_fail(error, "it is virtual, and %" PRIu64 " of its values have no source", (uint64_t)unmapped);
}

static trk_status follow(hid_t dataset, search at, trk_error *error)
{
    char path[PATH_MAX] = "";
    H5Fget_name(dataset, path, sizeof path); /* of the file behind any external link */
    TRK_TRY(add_file(path, at, error));
    const hid_t properties = H5Dget_create_plist(dataset);
    trk_status status = check_filters(properties, error);
    if (status == TRK_OK)
        status = H5Pget_layout(properties) == H5D_VIRTUAL ? follow_virtual(dataset, properties, path, at, error)
                                                          : follow_external(dataset, properties, path, at, error);
    H5Pclose(properties);
    return status;
}

trk_status h5_sources_find(hid_t dataset, h5_sources *sources, trk_error *error)
{
    *sources = (h5_sources){.has_gaps = has_gaps(dataset)};
    return follow(dataset, (search){sources, 0, UINT64_MAX, 0}, error);
}

void h5_sources_free(h5_sources *sources)
{
    for (size_t i = 0; i < sources->count; i++)
        free(sources->files[i].path);
    free(sources->files);
    *sources = (h5_sources){0};
}

trk_status h5_sources_check_unchanged(const h5_sources *sources, uint64_t first, uint64_t end, trk_error *error)
{
    for (size_t i = 0; i < sources->count; i++) {
        const h5_source *file = &sources->files[i];
        if (file->end <= first || file->first >= end)
            continue;
        const file_stamp now = paths_stamp(file->path);
        if (memcmp(&now, &file->stamp, sizeof now) != 0)
            return trk_fail(error, "%s has been %s since it was opened", file->path,
                            now.inode == 0                  ? "removed"
                            : now.bytes < file->stamp.bytes ? "truncated or replaced"
                                                            : "changed");
    }
    return TRK_OK;
}

void h5_sources_add_age(const h5_sources *sources, h5_age *age)
{
    for (size_t i = 0; i < sources->count; i++) {
        const file_stamp stamp = sources->files[i].stamp;
        const uint64_t words[] = {stamp.bytes, stamp.seconds};
        age->checksum = crc_add((uint32_t)age->checksum, words, sizeof words);
        age->nanoseconds += stamp.nanoseconds;
    }
}
