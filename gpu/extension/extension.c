#include "gpu/extension/extension.h"

#include "gpu/collect/collect.h"
#include "gpu/extension/append.h"
#include "gpu/fit/fit.h"
#include "gpu/given/take.h"
#include "gpu/refit/update.h"

static ckf_space space_of(const trk_batch *batch, const trk_measurements *measurements, trk_grid grid)
{
    const trk_pass_config road = {
        .scattering = 1, .hit_errors = 1, .chi2_max = batch->config->extension.chi2_max, .chi2_tail = TRK_HUGE};
    return (ckf_space){{*batch->geometry, road, grid, batch->faults, batch->limited, NULL},
                       batch->config->clustering,
                       measurements->items};
}

trk_state *given_store(const trk_batch *batch, const given_input *given, const trk_measurements *measurements,
                       const trk_store *store)
{
    trk_state *states = ARENA_NEW(batch->stream, trk_state, batch->plan.capacity[BUFFER_tracks]);
    const size_t scratch = arena_save(batch->stream);
    const take_given_args take = {
        .ckf = space_of(batch, measurements, (trk_grid){0}),
        .given = *given,
        .events = batch->plan.events,
        .measurement_offset = measurements->event_offset,
        .store = *store,
        .states = states,
        .paths = ARENA_NEW(batch->stream, float, batch->plan.capacity[BUFFER_track_hits]),
        .sorted = ARENA_NEW(batch->stream, uint32_t, batch->plan.capacity[BUFFER_track_hits]),
    };
    launch_index_given(batch->stream, exactly(batch->plan.events), &take);
    launch_take_given(batch->stream, stored_tracks(batch, store), &take);
    arena_restore(batch->stream, scratch);
    return states;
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

void extension_run(const trk_batch *batch, const trk_measurements *measurements, const trk_grid *grid, trk_state *given,
                   const trk_store *store)
{
    trk_stream *stream = batch->stream;
    const trk_extension_config *config = &batch->config->extension;
    const trk_count tracks = stored_tracks(batch, store);
    const size_t scratch = arena_save(stream);
    const extend_track_args search = {
        .ckf = space_of(batch, measurements, *grid),
        .config = *config,
        .store = *store,
        .states = given ? given : ARENA_NEW(stream, trk_state, tracks.capacity),
        .hypotheses = ARENA_NEW(stream, hypothesis, (size_t)tracks.capacity * 2 * (size_t)config->hypotheses),
        .best = ARENA_NEW(stream, hypothesis, tracks.capacity),
    };
    if (!given)
        launch_leave_inner(stream, tracks, &search);
    launch_extend_track(stream, tracks, &search);
    append_best(batch, search.best, store);
    arena_restore(stream, scratch);
}

static trk_fitted update_run(const trk_batch *batch, const trk_state *states, const trk_measurements *measurements,
                             const trk_store *store)
{
    trk_stream *stream = batch->stream;
    const uint32_t hits = batch->plan.capacity[BUFFER_track_hits];
    trk_fitted fitted = {.count = stored_tracks(batch, store), .is_outlier = ARENA_ZEROS(stream, uint8_t, hits)};
    fitted.tracks = ARENA_NEW(stream, fitted_track, fitted.count.capacity);
    const size_t scratch = arena_save(stream);
    const update_given_args update = {space_of(batch, measurements, (trk_grid){0}), *store, states,
                                      ARENA_NEW(stream, filter_step, hits), fitted};
    launch_update_given(stream, fitted.count, &update);
    arena_restore(stream, scratch);
    return fitted;
}

trk_fitted given_fit(const trk_batch *batch, const given_input *given, const trk_state *states,
                     const trk_measurements *measurements, const trk_store *store)
{
    const trk_fitted fitted = batch->plan.given & GIVEN_HITS ? fit_run(batch, measurements, store)
                                                             : update_run(batch, states, measurements, store);
    launch_keep_given(batch->stream, fitted.count, &(keep_given_args){given->pass, fitted});
    return fitted;
}
