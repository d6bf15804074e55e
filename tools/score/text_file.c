#include "tools/score/text_file.h"

#include "hdf5io/h5/file.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static trk_status check_replaceable(const char *path, bool force, trk_error *error)
{
    struct stat existing;
    if (stat(path, &existing) != 0)
        return TRK_OK;
    if (!S_ISREG(existing.st_mode))
        return trk_fail(error, "%s exists and is not a plain file", path);
    h5_quiet();
    if (H5Fis_hdf5(path) > 0)
        return trk_misuse(error, "%s is an HDF5 file; name a CSV file to write", path);
    return force ? TRK_OK : trk_fail(error, "%s exists; pass --force to replace it", path);
}

trk_status text_file_create(const char *path, bool force, text_file *file, trk_error *error)
{
    file->stream = NULL;
    if (snprintf(file->path, sizeof file->path, "%s", path) >= (int)sizeof file->path)
        return trk_fail(error, "%.200s...: the name is too long", path);
    TRK_TRY(check_replaceable(path, force, error));
    snprintf(file->draft, sizeof file->draft, "%s.%d.tmp", path, (int)getpid());
    file->stream = fopen(file->draft, "wx");
    return file->stream ? TRK_OK : trk_fail(error, "%s: cannot create: %s", path, strerror(errno));
}

trk_status text_file_close(text_file *file, trk_status status, trk_error *error)
{
    if (!file->stream)
        return status;
    const bool written = !ferror(file->stream);
    const bool closed = fclose(file->stream) == 0;
    file->stream = NULL;
    if (status == TRK_OK && (!written || !closed || rename(file->draft, file->path) != 0))
        status = trk_fail(error, "%s: cannot write: %s", file->path, strerror(errno));
    if (status != TRK_OK)
        remove(file->draft);
    return status;
}
