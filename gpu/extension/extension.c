/* gpu/extension/extension.c: follows the stored tracks into the outer layers. */
#include "gpu/collect/collect.h"
#include "gpu/extension/append.h"
#include "gpu/step.h"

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
        .ckf = plain_ckf_space(batch, &work->measurements, work->points.grid),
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

static trk_status check_layers(const trk_geometry *g, const trk_config *config, trk_error *error)
{
    const layer_range outer = cylinders_between(g, config->extension.r_min, config->extension.r_max);
    if (outer.begin < outer.end)
        return TRK_OK;
    const bool expects_gas = config->passes[0].finder == TRK_FINDER_AUTOMATON;
    return trk_misuse(
        error, "there is no cylinder layer to extend into between extension.r_min and extension.r_max, %g and %g mm%s",
        config->extension.r_min, config->extension.r_max, expects_gas && g->gas_count == 0 ? NO_GAS_ADVICE : "");
}

const pipeline_step extension_step = {
    .stage = TRK_STAGE_extension, .enqueue = extend_tracks, .is_wanted = is_enabled, .check = check_layers};
