#include "hdf5io/h5/memory_file.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/vfs.h>

#ifndef MADV_POPULATE_READ /* before glibc 2.35 */
#define MADV_POPULATE_READ 22
#endif
#ifndef MADV_POPULATE_WRITE
#define MADV_POPULATE_WRITE 23
#endif
#ifndef MADV_COLLAPSE /* before glibc 2.37 */
#define MADV_COLLAPSE 25
#endif

enum {
    ROOM_BYTES = 2 * H5_HUGE_PAGE, /* which hold an aligned page */
    THREADS_FOR_SMALL_PAGES = 4,   /* mapping one costs more than the write saves */
};

bool h5_is_in_memory(int descriptor)
{
    struct statfs disk;
    return fstatfs(descriptor, &disk) == 0 && disk.f_type == TMPFS_MAGIC;
}

/* Returns NULL, or the page within `*room`, which the caller unmaps. */
static char *map_page(int descriptor, uint64_t start, int protection, char **room)
{
    *room = mmap(NULL, ROOM_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (*room == MAP_FAILED)
        return NULL;
    char *page = *room + -(uintptr_t)*room % H5_HUGE_PAGE;
    if (mmap(page, H5_HUGE_PAGE, protection, MAP_SHARED | MAP_FIXED, descriptor, (off_t)start) == page)
        return page;
    munmap(*room, ROOM_BYTES);
    return NULL;
}

/* The file must reach the page's end and have a byte in it. Before Linux 6.1 there are only small pages. */
static bool make_huge(char *page)
{
    return madvise(page, H5_HUGE_PAGE, MADV_COLLAPSE) == 0;
}

void h5_take_huge_page(int descriptor, uint64_t start, int threads)
{
    if (fallocate(descriptor, 0, (off_t)(start + H5_HUGE_PAGE - 1), 1) != 0)
        return;
    char *room, *page = map_page(descriptor, start, PROT_READ, &room);
    if (!page)
        return;
    if (!make_huge(page) && threads >= THREADS_FOR_SMALL_PAGES)
        madvise(page, H5_HUGE_PAGE, MADV_POPULATE_READ);
    munmap(room, ROOM_BYTES);
}

/* Populating fails where a store would raise SIGBUS. */
bool h5_write_huge_page(int descriptor, uint64_t start, const char *data)
{
    char *room, *page = map_page(descriptor, start, PROT_READ | PROT_WRITE, &room);
    if (!page)
        return false;
    const bool is_taken = madvise(page, 1, MADV_POPULATE_WRITE) == 0 && make_huge(page) &&
                          madvise(page, H5_HUGE_PAGE, MADV_POPULATE_WRITE) == 0;
    if (is_taken)
        memcpy(page, data, H5_HUGE_PAGE);
    munmap(room, ROOM_BYTES);
    return is_taken;
}
