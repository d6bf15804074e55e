#include "hdf5io/draft.h"

#include "hdf5io/h5/write.h"
#include "hdf5io/paths.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum { LONGEST_NAME = 64 };
static const char open_prefix[] = "open"; /* also of the scratch files that MPI keeps beside the file */
static const char lock_name[] = "lock";

draft_path draft_inside(const output_draft *draft, const char *name)
{
    draft_path path;
    snprintf(path.text, sizeof path.text, "%.*s/%.*s", PATH_MAX - LONGEST_NAME - 2, draft->folder.text, LONGEST_NAME,
             name);
    return path;
}

trk_status draft_check_name(const char *output, trk_error *error)
{
    static const char *const other_formats[] = {".root", ".csv", ".tsv", ".json", ".parquet", ".npy", ".npz", ".gz"};
    if (output[0] == '\0' || strlen(output) > PATH_MAX - 2 * LONGEST_NAME)
        return trk_misuse(error, "the output's path is %s", output[0] ? "too long" : "empty");
    const char *ending = strrchr(output, '.');
    for (size_t i = 0; ending && i < sizeof other_formats / sizeof *other_formats; i++)
        if (strcasecmp(ending, other_formats[i]) == 0)
            return trk_misuse(error,
                              "%s: the output is an HDF5 file, so name it .h5, not %s; `trkmpi export` writes tracks "
                              "as CSV, and `trkmpi-convert` as ROOT or Parquet",
                              output, ending);
    struct stat status;
    if (stat(output, &status) == 0 && !S_ISREG(status.st_mode))
        return trk_fail(error, "%s exists, and is not a regular file", output);
    return TRK_OK;
}

trk_status draft_refuse_existing(const char *output, trk_error *error)
{
    return trk_fail(error, "%s exists; pass --force to replace it", output);
}

trk_status draft_check_target(const char *output, bool force, trk_error *error)
{
    TRK_TRY(draft_check_name(output, error));
    return force || access(output, F_OK) != 0 ? TRK_OK : draft_refuse_existing(output, error);
}

void draft_remove(const output_draft *draft, const char *prefix, const char *first)
{
    DIR *folder = opendir(draft->folder.text);
    for (const struct dirent *entry; folder && (entry = readdir(folder));)
        if (strncmp(entry->d_name, prefix, strlen(prefix)) == 0 && strverscmp(entry->d_name, first) >= 0)
            unlinkat(dirfd(folder), entry->d_name, 0);
    if (folder)
        closedir(folder);
}

/* A writer that was ending may have removed the lock just after it was opened here. */
static bool is_in_place(int lock, const char *path)
{
    struct stat status;
    return fstat(lock, &status) == 0 && status.st_ino == paths_stamp(path).inode;
}

/* A file system that has no locks leaves the folder unguarded. A second writer then ends the first, by removing its
 * file, but never mixes with it. */
static trk_status lock_folder(output_draft *draft, trk_error *error)
{
    if (mkdir(draft->folder.text, 0777) != 0 && errno != EEXIST)
        return trk_fail(error, "%s: cannot create %s: %s", draft->output, draft->folder.text, strerror(errno));
    const draft_path path = draft_inside(draft, lock_name);
    const int lock = open(path.text, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    if (lock < 0)
        return trk_fail(error, "%s: cannot write in %s: %s", draft->output, draft->folder.text, strerror(errno));
    if ((flock(lock, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) || !is_in_place(lock, path.text)) {
        close(lock);
        return trk_fail(error, "%s: another run is writing it", draft->output);
    }
    draft->lock = lock;
    draft_remove(draft, open_prefix, "");
    return TRK_OK;
}

void draft_renew(output_draft *draft)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    uint64_t marks[] = {(uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec, (uint64_t)getpid()};
    MPI_Bcast(marks, 2, MPI_UINT64_T, 0, draft->ranks);
    char name[LONGEST_NAME];
    snprintf(name, sizeof name, "%s-%" PRIx64 "-%" PRIx64 ".tmp", open_prefix, marks[0], marks[1]);
    draft->file = draft_inside(draft, name);
}

trk_status draft_open(MPI_Comm ranks, const char *output, output_draft *draft, trk_error *error)
{
    *draft = (output_draft){.ranks = ranks, .output = output, .lock = -1};
    snprintf(draft->folder.text, sizeof draft->folder.text, "%s.parts", output);
    draft_renew(draft);
    int rank;
    MPI_Comm_rank(ranks, &rank);
    return h5_agree(ranks, rank == 0 ? lock_folder(draft, error) : TRK_OK, error);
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

trk_status draft_keep(const output_draft *draft, const char *name, trk_error *error)
{
    return rename_durably(draft->file.text, draft_inside(draft, name).text, draft->folder.text, error);
}

trk_status draft_publish(const output_draft *draft, trk_error *error)
{
    return rename_durably(draft->file.text, draft->output, draft_inside(draft, "..").text, error);
}

void draft_close(output_draft *draft)
{
    if (draft->lock < 0)
        return;
    draft_remove(draft, open_prefix, "");
    unlink(draft_inside(draft, lock_name).text);
    close(draft->lock);
    draft->lock = -1;
    rmdir(draft->folder.text);
}
