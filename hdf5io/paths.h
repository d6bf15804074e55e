/* hdf5io/paths.h: tells whether two paths lead to one file. */
#pragma once

#include <stdbool.h>

/* False if either is NULL or does not exist. */
bool paths_are_same_file(const char *a, const char *b);
