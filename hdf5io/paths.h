/* hdf5io/paths.h: tells whether two paths lead to one file, whether a file is as it was, and how a name ends. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* All zero for a file that does not exist. */
typedef struct {
    uint64_t device, inode, bytes, seconds, nanoseconds; /* the last two date its last change */
} file_stamp;

file_stamp paths_stamp(const char *path);

/* Orders files by where they are, for qsort; 0 if both are the same. */
int paths_compare_places(const void *left, const void *right);

/* False if either is NULL or does not exist. */
bool paths_are_same_file(const char *a, const char *b);

/* In any letter case. */
bool paths_end_with(const char *path, const char *ending);
