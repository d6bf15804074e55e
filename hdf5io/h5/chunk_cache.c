#include "hdf5io/h5/chunk_cache.h"

#include "hdf5io/h5/lock.h"

#include <inttypes.h>
#include <libdeflate.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/param.h>

/* Some rows of a chunk may be another rank's, so it cannot wait for all to be read. */
enum {
    PATIENCE_BYTES = 256 << 20, /* inflated since it was last read; more than all threads' batches span */
    ENOUGH_ENTRIES = 128,       /* two for each thread */
};

typedef struct entry {
    h5_chunk chunk;
    uint64_t number, unread_rows, last_read;
    int users;
    bool loading;
    trk_status status;
    trk_error error;
    h5_buffer stored, inflated;
    struct libdeflate_decompressor *inflater;
    struct entry *next;
} entry;

struct h5_chunk_cache {
    pthread_mutex_t mutex;
    pthread_cond_t loaded;
    entry *entries; /* they keep their memory for later chunks */
    uint64_t clock; /* in bytes inflated */
};

h5_chunk_cache *h5_chunk_cache_create(void)
{
    h5_chunk_cache *cache = malloc(sizeof *cache);
    if (cache)
        *cache = (h5_chunk_cache){.mutex = PTHREAD_MUTEX_INITIALIZER, .loaded = PTHREAD_COND_INITIALIZER};
    return cache;
}

void h5_chunk_cache_destroy(h5_chunk_cache *cache)
{
    for (entry *each = cache ? cache->entries : NULL, *next; each; each = next) {
        next = each->next;
        libdeflate_free_decompressor(each->inflater);
        free(each->stored.bytes);
        free(each->inflated.bytes);
        free(each);
    }
    free(cache);
}

/* HDF5's sum over big-endian pairs of bytes follows the data; its 65535 is 0 modulo 65535. */
static bool passes_fletcher(const uint8_t *data, size_t bytes)
{
    enum { MODULUS = 65535, STRETCH = 1 << 20 };
    uint64_t plain = 0, running = 0;
    for (size_t i = 0; i < bytes; plain %= MODULUS, running %= MODULUS)
        for (const size_t end = MIN(i + STRETCH, bytes); i < end; i += 2) {
            plain += (unsigned)data[i] << 8 | (i + 1 < bytes ? data[i + 1] : 0);
            running += plain;
        }
    const uint8_t *sum = data + bytes;
    return plain == (sum[0] | (unsigned)sum[1] << 8) % MODULUS && running == (sum[2] | (unsigned)sum[3] << 8) % MODULUS;
}

static trk_status undo_filters(const h5_chunks *chunks, h5_chunk_place place, entry *own, trk_error *error)
{
    size_t bytes = place.bytes;
    if (chunks->filter_bits[H5_FLETCHER] & ~place.skipped) {
        if (bytes < sizeof(uint32_t) || !passes_fletcher((uint8_t *)own->stored.bytes, bytes - sizeof(uint32_t)))
            return trk_fail(error, "it is damaged: its Fletcher-32 checksum is wrong");
        bytes -= sizeof(uint32_t);
    }
    own->chunk = (h5_chunk){own->stored.bytes, (chunks->filter_bits[H5_SHUFFLE] & ~place.skipped) != 0};
    if (chunks->filter_bits[H5_DEFLATE] & ~place.skipped) {
        TRK_TRY(h5_buffer_reserve(&own->inflated, chunks->bytes, error));
        own->chunk.bytes = own->inflated.bytes;
        if (libdeflate_zlib_decompress(own->inflater, own->stored.bytes, bytes, own->inflated.bytes, chunks->bytes,
                                       &bytes) != LIBDEFLATE_SUCCESS)
            return trk_fail(error, "it is damaged, and does not inflate");
    }
    if (bytes != chunks->bytes)
        return trk_fail(error, "it is damaged: it has %zu bytes, not %" PRIu64, bytes, chunks->bytes);
    return TRK_OK;
}

static entry *add_entry(h5_chunk_cache *cache)
{
    entry *added = calloc(1, sizeof *added);
    if (!added || !(added->inflater = libdeflate_alloc_decompressor())) {
        free(added);
        return NULL;
    }
    added->next = cache->entries;
    cache->entries = added;
    return added;
}

/* The chunk's entry, or one that the caller is to load it into. */
static entry *choose_entry(h5_chunk_cache *cache, uint64_t number, bool *is_new)
{
    entry *spent = NULL, *oldest = NULL;
    int count = 0;
    for (entry *each = cache->entries; each; each = each->next, count++) {
        if (each->number == number)
            return each;
        if (each->users > 0)
            continue;
        if (each->unread_rows == 0 && (!spent || each->last_read > spent->last_read))
            spent = each; /* the latest is still in the processor's cache */
        if (!oldest || each->last_read < oldest->last_read)
            oldest = each;
    }
    *is_new = true;
    if (oldest && cache->clock - oldest->last_read > PATIENCE_BYTES && oldest->unread_rows > 0)
        return oldest;
    if (spent)
        return spent;
    return oldest && count >= ENOUGH_ENTRIES ? oldest : add_entry(cache);
}

static entry *claim(h5_chunk_cache *cache, const h5_chunks *chunks, uint64_t number, bool *is_new)
{
    pthread_mutex_lock(&cache->mutex);
    entry *own = choose_entry(cache, number, is_new);
    if (own && *is_new) {
        own->number = number;
        own->unread_rows = chunks->rows;
        own->loading = true;
        cache->clock += chunks->bytes;
    }
    if (own)
        own->users++;
    pthread_mutex_unlock(&cache->mutex);
    return own;
}

static void meet_when_loaded(h5_chunk_cache *cache, entry *own, bool has_loaded)
{
    pthread_mutex_lock(&cache->mutex);
    if (has_loaded) {
        own->loading = false;
        pthread_cond_broadcast(&cache->loaded);
    }
    while (own->loading)
        pthread_cond_wait(&cache->loaded, &cache->mutex);
    pthread_mutex_unlock(&cache->mutex);
}

trk_status h5_chunk_borrow(h5_chunk_cache *cache, const h5_chunks *chunks, int descriptor, uint64_t number,
                           h5_chunk **chunk, trk_error *error)
{
    /* The lock is taken before the claim, since a thread that holds it may come to wait for this chunk. */
    if (!chunks->places)
        h5_lock();
    bool is_new = false;
    h5_chunk_place place = {0};
    entry *own = claim(cache, chunks, number, &is_new);
    if (own && is_new)
        own->status = h5_chunk_fetch(chunks, descriptor, number, &place, &own->stored, &own->error);
    if (!chunks->places)
        h5_unlock();
    if (!own)
        return trk_fail(error, "out of host memory");
    if (is_new && own->status == TRK_OK)
        own->status = undo_filters(chunks, place, own, &own->error);
    meet_when_loaded(cache, own, is_new);
    *chunk = &own->chunk;
    if (own->status == TRK_OK)
        return TRK_OK;
    trk_error_set(error, "the chunk from row %" PRIu64 ": %s", number / chunks->abreast * chunks->rows,
                  own->error.message);
    h5_chunk_return(cache, *chunk, chunks->rows);
    return TRK_FAILED;
}

void h5_chunk_return(h5_chunk_cache *cache, h5_chunk *chunk, uint64_t rows)
{
    entry *own = (entry *)chunk;
    pthread_mutex_lock(&cache->mutex);
    own->users--;
    own->unread_rows -= MIN(rows, own->unread_rows);
    own->last_read = cache->clock;
    pthread_mutex_unlock(&cache->mutex);
}
