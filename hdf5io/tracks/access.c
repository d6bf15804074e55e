#include "hdf5io/tracks/access.h"

#include "hdf5io/h5/memory_file.h"
#include "hdf5io/h5/write.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/statvfs.h>
#include <unistd.h>

enum { METADATA_BLOCK = 64 << 10, METADATA_ROOM = 8 * METADATA_BLOCK };

static void set_hint(MPI_Info info, const char *hint)
{
    const size_t length = strcspn(hint, "=");
    char key[MPI_MAX_INFO_KEY];
    snprintf(key, sizeof key, "%.*s", (int)length, hint);
    MPI_Info_set(info, key, hint + length + 1);
    /* On Lustre, Open MPI 4.1's own I/O layer knows the standard's two hints only by other names. */
    if (strcmp(key, "striping_factor") == 0)
        MPI_Info_set(info, "stripe_width", hint + length + 1);
    if (strcmp(key, "striping_unit") == 0)
        MPI_Info_set(info, "stripe_size", hint + length + 1);
}

static bool has_fallocate(const tracks_access *access)
{
    const int probe = access->rank == 0 ? open(access->path, O_WRONLY | O_CREAT | O_CLOEXEC, 0666) : -1;
    int has = probe < 0 || fallocate(probe, 0, 0, 1) == 0 || errno != EOPNOTSUPP;
    if (probe >= 0)
        close(probe);
    MPI_Bcast(&has, 1, MPI_INT, 0, access->ranks);
    return has;
}

static void use_mpi_io(hid_t properties, const tracks_access *access, const tracks_storage *storage)
{
    h5_write_individually(!access->can_reserve);
    MPI_Info info;
    MPI_Info_create(&info);
    set_hint(info, "romio_ds_write=disable"); /* data sieving reads before it writes, and needs locks */
    for (int i = 0; i < storage->hint_count; i++)
        set_hint(info, storage->hints[i]);
    H5Pset_fapl_mpio(properties, access->ranks, info);
    MPI_Info_free(&info);
    H5Pset_coll_metadata_write(properties, access->can_reserve && storage->collective_metadata);
    H5Pset_all_coll_metadata_ops(properties, storage->collective_metadata);
}

static trk_status create_file(tracks_access *access, const tracks_storage *storage, trk_error *error)
{
    const hid_t properties = H5Pcreate(H5P_FILE_ACCESS);
    if (access->rank_count > 1)
        use_mpi_io(properties, access, storage);
    else
        H5Pset_fclose_degree(properties, H5F_CLOSE_STRONG); /* abandoning closes its datasets too */
    /* Compressed chunks have odd sizes, and padding them would undo the gain. */
    if (storage->alignment > 1 && !storage->compress)
        H5Pset_alignment(properties, storage->alignment / 2 + 1, storage->alignment);
    if (storage->large_attributes)
        H5Pset_libver_bounds(properties, H5F_LIBVER_V18, H5F_LIBVER_V110);
    H5Pset_meta_block_size(properties, METADATA_BLOCK);
    access->file = H5Fcreate(access->path, H5F_ACC_TRUNC, H5P_DEFAULT, properties);
    const trk_status status = access->file < 0 ? h5_fail(error, "cannot create") : TRK_OK;
    H5Pclose(properties);
    return status;
}

static trk_status open_descriptor(tracks_access *access, trk_error *error)
{
    access->descriptor = open(access->path, O_RDWR | O_CLOEXEC);
    if (access->descriptor < 0)
        return trk_fail(error, "cannot open: %s", strerror(errno));
    access->in_memory = access->rank_count == 1 && h5_is_in_memory(access->descriptor);
    return TRK_OK;
}

static bool are_on_one_node(MPI_Comm ranks, int count)
{
    MPI_Comm node;
    int on_node = 0;
    MPI_Comm_split_type(ranks, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
    MPI_Comm_size(node, &on_node);
    MPI_Comm_free(&node);
    return on_node == count;
}

trk_status tracks_access_create(MPI_Comm ranks, const char *path, const tracks_storage *storage, tracks_access *access,
                                trk_error *error)
{
    *access = (tracks_access){.ranks = ranks, .descriptor = -1};
    MPI_Comm_rank(ranks, &access->rank);
    MPI_Comm_size(ranks, &access->rank_count);
    access->one_node = are_on_one_node(ranks, access->rank_count);
    snprintf(access->path, sizeof access->path, "%s", path);
    access->can_reserve = access->rank_count == 1 || has_fallocate(access);
    h5_quiet();
    trk_status status = h5_agree(ranks, create_file(access, storage, error), error);
    if (status == TRK_OK)
        status = h5_agree(ranks, open_descriptor(access, error), error);
    if (status != TRK_OK)
        tracks_access_abandon(access);
    return status;
}

/* Takes the room where the file system can, and measures it where it cannot. Returns an errno. */
static int take_room(int descriptor, uint64_t from, uint64_t bytes)
{
    int failure = EINTR;
    while (failure == EINTR)
        failure = fallocate(descriptor, 0, (off_t)from, (off_t)bytes) == 0 ? 0 : errno;
    if (failure != EOPNOTSUPP)
        return failure;
    struct statvfs disk;
    if (fstatvfs(descriptor, &disk) != 0)
        return errno;
    return (uint64_t)disk.f_bavail * disk.f_frsize < bytes ? ENOSPC : 0;
}

trk_status tracks_access_reserve(tracks_access *access, uint64_t bytes, trk_error *error)
{
    if (access->rank_count == 1 || bytes == 0)
        return TRK_OK;
    const uint64_t room = bytes + (access->reserved == 0 ? METADATA_ROOM : 0);
    const int failure = access->rank == 0 ? take_room(access->descriptor, access->reserved, room) : 0;
    access->reserved += room;
    return h5_agree(access->ranks, failure ? trk_fail(error, "cannot write: %s", strerror(failure)) : TRK_OK, error);
}

/* Ranks hang inside HDF5 if one of them cannot write its metadata on closing. A quota shows only when it is tried. */
static trk_status try_room_for_metadata(const tracks_access *access, trk_error *error)
{
    char path[PATH_MAX + 8];
    snprintf(path, sizeof path, "%s.room", access->path);
    const int scratch = creat(path, 0666);
    int failure = scratch < 0 ? errno : posix_fallocate(scratch, 0, METADATA_ROOM); /* here, by writing */
    if (scratch >= 0 && close(scratch) != 0)
        failure = errno;
    unlink(path);
    return failure ? trk_fail(error, "cannot write: %s", strerror(failure)) : TRK_OK;
}

trk_status tracks_access_close(tracks_access *access, trk_error *error)
{
    if (!access->can_reserve &&
        h5_agree(access->ranks, access->rank == 0 ? try_room_for_metadata(access, error) : TRK_OK, error) != TRK_OK) {
        tracks_access_abandon(access);
        return TRK_FAILED;
    }
    trk_status status = H5Fclose(access->file) < 0 ? h5_fail(error, "cannot finish") : TRK_OK;
    access->file = H5I_INVALID_HID;
    if (status == TRK_OK && fsync(access->descriptor) != 0)
        status = trk_fail(error, "cannot write: %s", strerror(errno));
    status = h5_agree(access->ranks, status, error);
    if (status == TRK_OK)
        close(access->descriptor);
    else
        tracks_access_abandon(access);
    return status;
}

/* To close, HDF5 writes what it has cached, and the ranks hang if one of them finds no room. So MPI's file is closed
 * beneath it, and HDF5's handles are never used again. */
static void close_without_writing(hid_t file)
{
    void *handle = NULL;
    if (H5Fget_vfd_handle(file, H5P_DEFAULT, &handle) >= 0)
        MPI_File_close(handle);
}

void tracks_access_abandon(tracks_access *access)
{
    if (access->file >= 0 && access->rank_count > 1)
        close_without_writing(access->file);
    else if (access->file >= 0)
        H5Fclose(access->file);
    if (access->descriptor >= 0)
        close(access->descriptor);
    if (access->rank == 0)
        unlink(access->path);
}
