#include "dist/parts.h"

#include "dist/ranks.h"
#include "hdf5io/events_file.h"
#include "hdf5io/paths.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

enum { LONGEST_NAME = 64 };
static const char segment_prefix[] = "segment-";
static const char open_name[] = "open.tmp";
static const char lock_name[] = "lock";
static const char force_name[] = "force"; /* its presence lets a resumed run replace the output too */

static parts_path inside(const parts_folder *parts, const char *name)
{
    parts_path path;
    snprintf(path.text, sizeof path.text, "%.*s/%s", PATH_MAX - LONGEST_NAME - 2, parts->folder.text, name);
    return path;
}

parts_path parts_segment_path(const parts_folder *parts, uint64_t segment)
{
    char name[LONGEST_NAME];
    snprintf(name, sizeof name, "%s%06" PRIu64 ".h5", segment_prefix, segment);
    return inside(parts, name);
}

static bool exists(const char *path)
{
    struct stat status;
    return lstat(path, &status) == 0;
}

static bool is_rank_0(const parts_folder *parts)
{
    return ranks_self(parts->ranks) == 0;
}

static bool is_events_file(const char *path)
{
    trk_error ignored;
    hid_t file = H5I_INVALID_HID;
    if (h5_open(path, &file, &ignored) != TRK_OK)
        return false;
    const bool is_events = h5_check_format(file, EVENTS_FORMAT, UINT64_MAX, &ignored) == TRK_OK;
    H5Fclose(file);
    return is_events;
}

static trk_status refuse_existing(const char *output, trk_error *error)
{
    return trk_fail(error, "%s exists; pass --force to replace it", output);
}

static trk_status check_output(const char *output, job_start start, const char *const *inputs, int input_count,
                               trk_error *error)
{
    if (output[0] == '\0' || strlen(output) > PATH_MAX - 2 * LONGEST_NAME)
        return trk_misuse(error, "the output's path is %s", output[0] ? "too long" : "empty");
    for (int i = 0; i < input_count; i++)
        if (paths_are_same_file(inputs[i], output))
            return trk_misuse(error, "the output %s is also the input %s; name another output", output, inputs[i]);
    struct stat status;
    if (stat(output, &status) == 0 && !S_ISREG(status.st_mode))
        return trk_fail(error, "%s exists, and is not a regular file", output);
    if (is_events_file(output))
        return trk_misuse(error,
                          "%s exists and is an events file, which is never replaced; the last argument names "
                          "the output",
                          output);
    return start == JOB_FRESH && exists(output) ? refuse_existing(output, error) : TRK_OK;
}

trk_status parts_check_output(MPI_Comm ranks, const char *output, job_start start, const char *const *inputs,
                              int input_count, trk_error *error)
{
    const bool checks = ranks_self(ranks) == 0;
    return ranks_agree(ranks, checks ? check_output(output, start, inputs, input_count, error) : TRK_OK, error);
}

/* A file system that has no locks leaves the folder unguarded, which is no reason to fail. */
static trk_status lock_folder(parts_folder *parts, trk_error *error)
{
    if (mkdir(parts->folder.text, 0777) != 0 && errno != EEXIST)
        return trk_fail(error, "%s: cannot create %s: %s", parts->output, parts->folder.text, strerror(errno));
    const int lock = open(inside(parts, lock_name).text, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    if (lock < 0)
        return trk_fail(error, "%s: cannot write in %s: %s", parts->output, parts->folder.text, strerror(errno));
    if (flock(lock, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
        close(lock);
        return trk_fail(error, "%s: another run is writing it", parts->output);
    }
    parts->lock = lock;
    return TRK_OK;
}

/* The files whose names have this prefix and do not sort before `first`. */
static void remove_files(const parts_folder *parts, const char *prefix, const char *first)
{
    DIR *folder = opendir(parts->folder.text);
    for (const struct dirent *entry; folder && (entry = readdir(folder));)
        if (strncmp(entry->d_name, prefix, strlen(prefix)) == 0 && strverscmp(entry->d_name, first) >= 0)
            unlinkat(dirfd(folder), entry->d_name, 0);
    if (folder)
        closedir(folder);
}

static void remove_segments_from(const parts_folder *parts, uint64_t first)
{
    const parts_path bound = parts_segment_path(parts, first);
    remove_files(parts, segment_prefix, strrchr(bound.text, '/') + 1);
}

/* With the scratch files that MPI keeps beside it, and leaves if a run is killed. */
static void remove_open_file(const parts_folder *parts)
{
    remove_files(parts, open_name, open_name);
}

static trk_status read_saved(const char *path, const tracks_header *wanted, tracks_extent *extent, trk_error *error)
{
    tracks_header saved;
    trk_status status = tracks_header_read(path, &saved, extent, error);
    if (status == TRK_OK && (status = tracks_header_same_job(&saved, wanted, error)) != TRK_OK) {
        const trk_error difference = *error;
        trk_error_set(error, "%s %s", path, difference.message);
    }
    tracks_header_free(&saved);
    if (status != TRK_OK) {
        const trk_error cause = *error;
        trk_error_set(error, "cannot resume: %s; --force starts afresh", cause.message);
    }
    return status;
}

static trk_status find_progress(parts_folder *parts, const tracks_header *header, trk_error *error)
{
    parts_progress *saved = &parts->saved;
    tracks_extent extent = {0};
    if (exists(parts->output) && !exists(inside(parts, force_name).text)) {
        TRK_TRY(read_saved(parts->output, header, &extent, error));
        saved->finished = extent.complete;
        saved->events = extent.events;
        return extent.complete ? TRK_OK : refuse_existing(parts->output, error);
    }
    for (; exists(parts_segment_path(parts, saved->segments).text); saved->segments++) {
        TRK_TRY(read_saved(parts_segment_path(parts, saved->segments).text, header, &extent, error));
        saved->events += extent.events;
    }
    if (saved->events > header->range[1] - header->range[0])
        return trk_fail(error, "%s holds more events than the job has; --force starts afresh", parts->folder.text);
    return TRK_OK;
}

static trk_status prepare_folder(parts_folder *parts, job_start start, const tracks_header *header, trk_error *error)
{
    TRK_TRY(lock_folder(parts, error));
    if (start == JOB_FRESH && exists(parts_segment_path(parts, 0).text))
        return trk_fail(error, "%s holds an unfinished run; pass --resume to go on with it or --force to start afresh",
                        parts->folder.text);
    if (start == JOB_RESUME)
        TRK_TRY(find_progress(parts, header, error));
    remove_segments_from(parts, parts->saved.segments);
    remove_open_file(parts); /* not truncated: a rank of a killed run may still have it open */
    if (start == JOB_FRESH)
        unlink(inside(parts, force_name).text);
    if (start == JOB_FORCE && close(creat(inside(parts, force_name).text, 0666)) != 0)
        return trk_fail(error, "%s: cannot write in %s", parts->output, parts->folder.text);
    return TRK_OK;
}

trk_status parts_open(MPI_Comm ranks, const char *output, job_start start, const tracks_header *header,
                      parts_folder *parts, trk_error *error)
{
    *parts = (parts_folder){.ranks = ranks, .output = output, .lock = -1};
    snprintf(parts->folder.text, sizeof parts->folder.text, "%s.parts", output);
    parts->open = inside(parts, open_name);
    const trk_status status =
        ranks_agree(ranks, is_rank_0(parts) ? prepare_folder(parts, start, header, error) : TRK_OK, error);
    ranks_broadcast(ranks, 0, &parts->saved, sizeof parts->saved);
    if (status != TRK_OK)
        parts_close(parts);
    return status;
}

/* A rename outlasts a crash only once the folder that has the new name is synced. */
static trk_status rename_durably(const char *from, const char *to, const char *folder, trk_error *error)
{
    if (rename(from, to) != 0)
        return trk_fail(error, "cannot rename %s to %s: %s", from, to, strerror(errno));
    const int descriptor = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (descriptor >= 0) {
        fsync(descriptor);
        close(descriptor);
    }
    return TRK_OK;
}

trk_status parts_keep(parts_folder *parts, uint64_t events, trk_error *error)
{
    const parts_path segment = parts_segment_path(parts, parts->saved.segments);
    const trk_status status =
        is_rank_0(parts) ? rename_durably(parts->open.text, segment.text, parts->folder.text, error) : TRK_OK;
    TRK_TRY(ranks_agree(parts->ranks, status, error));
    parts->saved.segments++;
    parts->saved.events += events;
    return TRK_OK;
}

static trk_status put_in_place(const parts_folder *parts, trk_error *error)
{
    if (exists(parts->output) && !exists(inside(parts, force_name).text))
        return refuse_existing(parts->output, error);
    TRK_TRY(rename_durably(parts->open.text, parts->output, inside(parts, "..").text, error));
    unlink(inside(parts, force_name).text);
    remove_segments_from(parts, 0);
    return TRK_OK;
}

trk_status parts_publish(parts_folder *parts, trk_error *error)
{
    return ranks_agree(parts->ranks, is_rank_0(parts) ? put_in_place(parts, error) : TRK_OK, error);
}

void parts_close(parts_folder *parts)
{
    if (parts->lock < 0)
        return;
    remove_open_file(parts);
    const bool holds_work = exists(parts_segment_path(parts, 0).text);
    close(parts->lock);
    parts->lock = -1;
    if (!holds_work) {
        unlink(inside(parts, force_name).text);
        unlink(inside(parts, lock_name).text);
        rmdir(parts->folder.text);
    }
}
