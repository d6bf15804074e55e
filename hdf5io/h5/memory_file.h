/* hdf5io/h5/memory_file.h: a file on tmpfs. There pwrite takes pages and copies under the file's lock, so threads gain
 * only by doing that through a mapping. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { H5_HUGE_PAGE = 2 << 20 };

bool h5_is_in_memory(int descriptor);

/* Takes the page that begins at `start`, if it can, for later calls of pwrite. */
void h5_take_huge_page(int descriptor, uint64_t start, int threads);

/* Takes and writes a whole page inside the file. If not, as on a full disk, pwrite must do it or tell why. */
bool h5_write_huge_page(int descriptor, uint64_t start, const char *data);
