#include "gpu/alignment/alignment.h"

#include "gpu/alignment/add_track.h"
#include "gpu/engine_state.h"

#include <stdlib.h>
#include <sys/param.h>

#define SMALL_POOL_ADVICE "raise --memory, of which they take at most half"

void alignment_add_tracks(const trk_batch *batch, const fit_track_args *fit)
{
    const uint32_t *capacity = batch->plan.capacity;
    add_track_args args = {
        .fit = *fit,
        .config = batch->config->alignment,
        .hits = ARENA_NEW(batch->stream, aligning_hit, capacity[BUFFER_track_hits] + capacity[BUFFER_tracks]),
        .hits_taken = ARENA_ZEROS(batch->stream, uint32_t, 1),
        .table = *batch->alignment,
    };
    /* The fit's long pieces err in a solenoid's fringe by too little for one track, but all of them alike. */
    const float longest_piece = 100; /* mm */
    trk_geometry *g = &args.fit.geometry;
    g->pieces_a_mm = most(g->pieces_a_mm, 1 / longest_piece);
    g->most_pieces = most_u32(g->most_pieces, 64);
    launch_add_track(batch->stream, fit->out.count, &args);
}

trk_status alignment_place_table(char *pool, size_t *pool_bytes, uint32_t modules, alignment_table *table,
                                 trk_error *error)
{
    enum { ALIGNMENT = 256, PARTS = 5, MOST_PAIRS = 1 << 30 };
    const size_t a_pair = sizeof *table->pairs + 2 * sizeof *table->slots;
    const size_t constants = (size_t)modules * TRK_CONSTANTS * sizeof *table->constants;
    const size_t fixed = constants + modules * sizeof *table->modules + (size_t)(PARTS + 1) * ALIGNMENT;
    if (*pool_bytes / 2 < fixed + a_pair)
        return trk_fail(error, "no room for the sums of %u modules; " SMALL_POOL_ADVICE, modules);
    const size_t all_pairs = (size_t)modules * (modules + 1) / 2;
    const size_t pairs = MIN(MIN(all_pairs, MOST_PAIRS), (*pool_bytes / 2 - fixed) / a_pair);
    const size_t sizes[PARTS] = {pairs * sizeof *table->pairs, 2 * pairs * sizeof *table->slots,
                                 sizeof *table->pair_count, modules * sizeof *table->modules, constants};
    void *parts[PARTS];
    for (int i = 0; i < PARTS; i++) {
        *pool_bytes = (*pool_bytes - sizes[i] - 16) / ALIGNMENT * ALIGNMENT; /* a fill may go on for 16 bytes */
        parts[i] = pool + *pool_bytes;
    }
    *table = (alignment_table){parts[4], parts[3], parts[2], parts[1], parts[0], modules, (uint32_t)pairs};
    return TRK_OK;
}

trk_status trk_engine_begin_sums(trk_engine *engine, const float *constants, trk_error *error)
{
    const alignment_table *table = &engine->alignment;
    trk_stream *stream = &engine->runners[0].stream;
    stream_fill(stream, table->modules, 0, table->module_count * sizeof *table->modules);
    stream_fill(stream, table->pair_count, 0, sizeof *table->pair_count);
    stream_fill(stream, table->slots, 0, 2 * (size_t)table->pair_capacity * sizeof *table->slots);
    stream_upload(stream, table->constants, constants, (size_t)table->module_count * TRK_CONSTANTS * sizeof *constants);
    return stream_wait(stream, error);
}

trk_status trk_engine_take_sums(trk_engine *engine, trk_alignment_sums *sums, trk_error *error)
{
    const alignment_table *table = &engine->alignment;
    trk_stream *stream = &engine->runners[0].stream;
    uint32_t pairs = 0;
    *sums = (trk_alignment_sums){0};
    stream_download(stream, &pairs, table->pair_count, sizeof pairs);
    TRK_TRY(stream_wait(stream, error));
    if (pairs > table->pair_capacity)
        return trk_fail(error, "tracks link over %u pairs of modules, whose sums have no room; " SMALL_POOL_ADVICE,
                        table->pair_capacity);
    *sums = (trk_alignment_sums){malloc(table->module_count * sizeof *sums->modules),
                                 malloc(pairs * sizeof *sums->pairs + 1), pairs};
    if (!sums->modules || !sums->pairs)
        return trk_fail(error, "out of host memory");
    stream_download(stream, sums->modules, table->modules, table->module_count * sizeof *sums->modules);
    stream_download(stream, sums->pairs, table->pairs, pairs * sizeof *sums->pairs);
    return stream_wait(stream, error);
}
