#include "hdf5io/h5/file.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

void h5_quiet(void)
{
    H5Eset_auto2(H5E_DEFAULT, NULL, NULL);
}

typedef struct {
    char text[300];
    bool locking, truncated, newer;
} failure_reason;

static herr_t note_reason(unsigned depth, const H5E_error2_t *entry, void *data)
{
    failure_reason *reason = data;
    const char *text = entry->desc ? entry->desc : "";
    reason->locking |= strstr(text, "unable to lock") != NULL;
    reason->truncated |= entry->min_num == H5E_TRUNCATED;
    reason->newer |= entry->min_num == H5E_VERSION || strstr(text, "version number") || strstr(text, "bad version");
    if (depth > 0)
        return 0;
    /* Of a failed system call, HDF5 gives a page of addresses and sizes around the system's own words. */
    static const char quote[] = "error message = '";
    const char *system_words = strstr(text, quote);
    if (system_words)
        text = system_words + strlen(quote);
    /* MPICH gives a stack of calls, one a line, with the cause last. */
    static const char stack[] = "error stack:\n";
    if (strstr(text, stack))
        text = strrchr(text, '\n') + 1;
    snprintf(reason->text, sizeof reason->text, "%.*s", (int)strcspn(text, system_words ? "'" : "\n"), text);
    return 0;
}

/* Open MPI keeps the system's cause to itself: version 4 writes too few bytes, and version 5 gives a catch-all. */
static bool is_unexplained_write(const char *text)
{
    return strcmp(text, "file write failed") == 0 || (strstr(text, "MPI_File_write") && strstr(text, "MPI_ERR_OTHER"));
}

void h5_append_reason(trk_error *error)
{
    failure_reason reason = {.text = "HDF5 gives no reason"};
    H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, note_reason, &reason);
    const trk_error context = *error;
    if (reason.locking)
        trk_error_set(error,
                      "%s: the file cannot be locked (%s); if no other program has it open, set "
                      "HDF5_USE_FILE_LOCKING=FALSE, as NFS and Lustre often need",
                      context.message, reason.text);
    else if (reason.truncated)
        trk_error_set(error, "%s: the file is truncated; copy or write it again (%s)", context.message, reason.text);
    else if (reason.newer)
        trk_error_set(error,
                      "%s: it is damaged, or has the layout of a newer HDF5 than this build's %d.%d (%s); write it "
                      "without h5py's libver=\"latest\", or build trkmpi with the HDF5 that wrote it",
                      context.message, H5_VERS_MAJOR, H5_VERS_MINOR, reason.text);
    else if (is_unexplained_write(reason.text))
        trk_error_set(error, "%s: only part of it was written; is the disk full, or a quota reached?", context.message);
    else
        trk_error_set(error, "%s: %s", context.message, reason.text);
}

size_t h5_max_transfer(void)
{
    const size_t most = (size_t)1 << 30;
    const char *setting = getenv("TRKMPI_MAX_TRANSFER");
    const size_t wanted = setting ? strtoull(setting, NULL, 10) : 0;
    return wanted > 0 && wanted < most ? wanted : most;
}

trk_status h5_open(const char *path, hid_t *file, trk_error *error)
{
    h5_quiet();
    *file = H5I_INVALID_HID;
    struct stat status;
    if (stat(path, &status) != 0 || access(path, R_OK) != 0)
        return trk_fail(error, "cannot open: %s", strerror(errno));
    if (!S_ISREG(status.st_mode))
        return trk_fail(error, "is %s, not an HDF5 file", S_ISDIR(status.st_mode) ? "a directory" : "a pipe or device");
    if (status.st_size == 0)
        return trk_fail(error, "is empty, not an HDF5 file");
    if (H5Fis_hdf5(path) == 0)
        return trk_fail(error, "is not an HDF5 file");
    *file = H5Fopen(path, H5F_ACC_RDONLY, H5P_DEFAULT);
    return *file < 0 ? h5_fail(error, "cannot open") : TRK_OK;
}

trk_status h5_read_format(hid_t file, const char *format, uint64_t newest_version, double *version, trk_error *error)
{
    if (!h5_has_attribute(file, "/", "format"))
        return trk_fail(error, "is not a %s file: it has no root attribute `format`", format);
    char *found;
    TRK_TRY(h5_read_text(file, "/", "format", &found, error));
    const bool same = strcmp(found, format) == 0;
    if (!same)
        trk_error_set(error, "is not a %s file: its `format` is \"%.80s\"", format, found);
    free(found);
    if (!same)
        return TRK_FAILED;

    TRK_TRY(h5_read_attribute(file, "/", "format_version", H5T_NATIVE_DOUBLE, 1, version, error));
    if (*version > (double)newest_version)
        return trk_fail(error, "has format_version %g, but this trkmpi reads up to %" PRIu64 "; use a newer trkmpi",
                        *version, newest_version);
    return *version >= 1 ? TRK_OK : trk_fail(error, "has format_version %g, but versions start at 1", *version);
}

trk_status h5_check_format(hid_t file, const char *format, uint64_t newest_version, trk_error *error)
{
    double version;
    return h5_read_format(file, format, newest_version, &version, error);
}

trk_status h5_write_format(hid_t file, const char *format, uint64_t version, trk_error *error)
{
    TRK_TRY(h5_write_text(file, "/", "format", format, error));
    return h5_write_attribute(file, "/", "format_version", H5T_NATIVE_UINT64, 1, &version, error);
}

bool h5_exists(hid_t file, const char *path)
{
    /* A missing step on the way is an error to HDF5, and as good as "no" here. */
    return strcmp(path, "/") == 0 || H5Lexists(file, path, H5P_DEFAULT) > 0;
}

trk_status h5_check_links(hid_t file, const char *path, trk_error *error)
{
    for (const char *end = path; *end;) {
        end += 1 + strcspn(end + 1, "/");
        char step[256], link[1024];
        snprintf(step, sizeof step, "%.*s", (int)(end - path), path);
        if (!h5_exists(file, step))
            break;
        const hid_t object = H5Oopen(file, step, H5P_DEFAULT);
        if (object >= 0) {
            H5Oclose(object);
            continue;
        }
        const trk_status status = h5_fail(error, "cannot open %s", step);
        const char *other_file = NULL, *target = NULL;
        H5L_info_t info;
        if (H5Lget_info(file, step, &info, H5P_DEFAULT) >= 0 && info.type == H5L_TYPE_EXTERNAL &&
            info.u.val_size <= sizeof link && H5Lget_val(file, step, link, sizeof link, H5P_DEFAULT) >= 0 &&
            H5Lunpack_elink_val(link, info.u.val_size, NULL, &other_file, &target) >= 0)
            trk_error_prefix(error, "it links to %s in %s", target, other_file);
        return status;
    }
    return TRK_OK;
}

bool h5_has_attribute(hid_t file, const char *object, const char *name)
{
    return H5Aexists_by_name(file, object, name, H5P_DEFAULT) > 0;
}

static trk_status open_attribute(hid_t file, const char *object, const char *name, size_t count, hid_t *attribute,
                                 trk_error *error)
{
    if (!h5_has_attribute(file, object, name))
        return trk_fail(error, "%s lacks the attribute `%s`", object, name);
    *attribute = H5Aopen_by_name(file, object, name, H5P_DEFAULT, H5P_DEFAULT);
    if (*attribute < 0)
        return h5_fail(error, "cannot open the attribute `%s` of %s", name, object);
    const hid_t space = H5Aget_space(*attribute);
    const long long found = H5Sget_simple_extent_npoints(space);
    H5Sclose(space);
    if (found == (long long)count)
        return TRK_OK;
    H5Aclose(*attribute);
    return trk_fail(error, "the attribute `%s` of %s has %lld values, not %zu", name, object, found, count);
}

static char *read_string(hid_t attribute, hid_t type)
{
    if (H5Tis_variable_str(type) > 0) {
        char *stored = NULL;
        if (H5Aread(attribute, type, (void *)&stored) < 0)
            return NULL;
        char *text = strdup(stored ? stored : "");
        H5free_memory(stored);
        return text;
    }
    size_t length = H5Tget_size(type);
    char *text = calloc(length + 1, 1);
    if (!text || H5Aread(attribute, type, text) < 0) {
        free(text);
        return NULL;
    }
    while (H5Tget_strpad(type) == H5T_STR_SPACEPAD && length > 0 && text[length - 1] == ' ')
        text[--length] = '\0';
    return text;
}

trk_status h5_read_text(hid_t file, const char *object, const char *name, char **text, trk_error *error)
{
    hid_t attribute;
    TRK_TRY(open_attribute(file, object, name, 1, &attribute, error));
    const hid_t type = H5Aget_type(attribute);
    *text = H5Tget_class(type) == H5T_STRING ? read_string(attribute, type) : NULL;
    H5Tclose(type);
    H5Aclose(attribute);
    return *text ? TRK_OK : trk_fail(error, "the attribute `%s` of %s is not a string", name, object);
}

trk_status h5_read_attribute(hid_t file, const char *object, const char *name, hid_t type, size_t count, void *values,
                             trk_error *error)
{
    hid_t attribute;
    TRK_TRY(open_attribute(file, object, name, count, &attribute, error));
    const bool done = H5Aread(attribute, type, values) >= 0;
    H5Aclose(attribute);
    return done ? TRK_OK : trk_fail(error, "the attribute `%s` of %s is not a number", name, object);
}

trk_status h5_ensure_group(hid_t file, const char *path, trk_error *error)
{
    if (h5_exists(file, path))
        return TRK_OK;
    const hid_t links = H5Pcreate(H5P_LINK_CREATE);
    H5Pset_create_intermediate_group(links, 1);
    const hid_t group = H5Gcreate2(file, path, links, H5P_DEFAULT, H5P_DEFAULT);
    const trk_status status = group < 0 ? h5_fail(error, "cannot create %s", path) : TRK_OK;
    H5Gclose(group);
    H5Pclose(links);
    return status;
}

trk_status h5_write_attribute(hid_t file, const char *object, const char *name, hid_t type, size_t count,
                              const void *values, trk_error *error)
{
    TRK_TRY(h5_ensure_group(file, object, error));
    const hid_t owner = H5Oopen(file, object, H5P_DEFAULT);
    if (H5Aexists(owner, name) > 0)
        H5Adelete(owner, name);
    const hsize_t length = count;
    const hid_t space = count == 1 ? H5Screate(H5S_SCALAR) : H5Screate_simple(1, &length, NULL);
    const hid_t attribute = H5Acreate2(owner, name, type, space, H5P_DEFAULT, H5P_DEFAULT);
    const bool done = attribute >= 0 && H5Awrite(attribute, type, values) >= 0;
    const trk_status status = done ? TRK_OK : h5_fail(error, "cannot write the attribute `%s` of %s", name, object);
    H5Aclose(attribute);
    H5Sclose(space);
    H5Oclose(owner);
    return status;
}

trk_status h5_write_text(hid_t file, const char *object, const char *name, const char *text, trk_error *error)
{
    /* Parallel HDF5 cannot write strings of variable length. */
    const hid_t type = H5Tcopy(H5T_C_S1);
    H5Tset_size(type, strlen(text) + 1);
    H5Tset_cset(type, H5T_CSET_UTF8);
    const trk_status status = h5_write_attribute(file, object, name, type, 1, text, error);
    H5Tclose(type);
    return status;
}
