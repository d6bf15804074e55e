#include "gpu/extension/extension.h"

#include "gpu/collect/collect.h"
#include "gpu/extension/append.h"
#include "gpu/step.h"

ckf_space extension_road(const trk_batch *batch, const trk_measurements *measurements, trk_grid grid)
{
    const trk_pass_config road = {
        .scattering = 1, .hit_errors = 1, .chi2_max = batch->config->extension.chi2_max, .chi2_tail = TRK_HUGE};
    return (ckf_space){{*batch->geometry, road, grid, batch->faults, batch->limited, NULL},
                       batch->config->clustering,
                       measurements->items};
}

static void append_best(const trk_batch *batch, const hypothesis *best, const trk_store *store)
{
    trk_stream *stream = batch->stream;
    const trk_count tracks = stored_tracks(batch, store);
    const append_args append = {*store, best, ARENA_NEW(stream, uint32_t, tracks.capacity + 1),
                                ARENA_NEW(stream, uint32_t, batch->plan.capacity[BUFFER_track_hits])};
    launch_size_extended(stream, tracks, &append);
    const trk_count hits = batch_require(batch, BUFFER_track_hits, stream_scan(stream, append.hits_before, tracks));
    launch_append_picks(stream, tracks, &append);
    launch_restore_hit(stream, hits, &append);
}

/* Each track starts from its given state, or else from its own hits. */
static void extend_tracks(const trk_batch *batch, batch_work *work)
{
    const trk_extension_config *config = &batch->config->extension;
    trk_stream *stream = batch->stream;
    const trk_count tracks = stored_tracks(batch, &work->store);
    const size_t scratch = arena_save(stream);
    const extend_track_args search = {
        .ckf = extension_road(batch, &work->measurements, work->points.grid),
        .config = *config,
        .store = work->store,
        .states = batch->plan.given ? work->given_states : ARENA_NEW(stream, trk_state, tracks.capacity),
        .hypotheses = ARENA_NEW(stream, hypothesis, (size_t)tracks.capacity * 2 * (size_t)config->hypotheses),
        .best = ARENA_NEW(stream, hypothesis, tracks.capacity),
    };
    if (!batch->plan.given)
        launch_leave_inner(stream, tracks, &search);
    launch_extend_track(stream, tracks, &search);
    append_best(batch, search.best, &work->store);
    arena_restore(stream, scratch);
}

static bool is_enabled(const trk_config *config)
{
    return config->extension.enabled;
}

const pipeline_step extension_step = {.stage = TRK_STAGE_extension, .enqueue = extend_tracks, .is_wanted = is_enabled};
