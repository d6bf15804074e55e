#include "hdf5io/paths.h"

#include <string.h>
#include <strings.h>
#include <sys/stat.h>

file_stamp paths_stamp(const char *path)
{
    struct stat file;
    if (!path || stat(path, &file) != 0)
        return (file_stamp){0};
    return (file_stamp){file.st_dev, file.st_ino, (uint64_t)file.st_size, (uint64_t)file.st_mtim.tv_sec,
                        (uint64_t)file.st_mtim.tv_nsec};
}

int paths_compare_places(const void *left, const void *right)
{
    const file_stamp *a = left, *b = right;
    return a->device != b->device ? (a->device > b->device) - (a->device < b->device)
                                  : (a->inode > b->inode) - (a->inode < b->inode);
}

bool paths_are_same_file(const char *a, const char *b)
{
    const file_stamp first = paths_stamp(a), second = paths_stamp(b);
    return first.inode != 0 && paths_compare_places(&first, &second) == 0;
}

bool paths_end_with(const char *path, const char *ending)
{
    const size_t length = strlen(path), wanted = strlen(ending);
    return length >= wanted && strcasecmp(path + length - wanted, ending) == 0;
}
