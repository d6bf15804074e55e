#include "gpu/fit/fit.h"

#include "gpu/fit/fit_track.h"

trk_fitted fit_run(const trk_batch *batch, const trk_measurements *measurements, const trk_store *store)
{
    trk_stream *stream = batch->stream;
    const uint32_t tracks = batch->plan.capacity[BUFFER_tracks], hits = batch->plan.capacity[BUFFER_track_hits];
    const bool states = batch->plan.requests & TRK_WRITE_STATES;
    const trk_fitted fitted = {
        .tracks = ARENA_NEW(stream, fitted_track, tracks),
        .count = counted(store->track_index.pass_offset + store->passes, tracks),
        .is_outlier = ARENA_ZEROS(stream, uint8_t, hits),
        .smoothed = states ? ARENA_NEW(stream, smoothed_hit, hits) : NULL,
    };
    const size_t scratch = arena_save(stream);
    const fit_track_args fit = {
        .geometry = *batch->geometry,
        .clustering = batch->config->clustering,
        .config = batch->config->fit,
        .measurements = measurements->items,
        .store = *store,
        .steps = ARENA_NEW(stream, filter_step, hits),
        .predictions = states ? ARENA_NEW(stream, filter_prediction, hits) : NULL,
        .out = fitted,
    };
    launch_fit_track(stream, fitted.count, &fit);
    arena_restore(stream, scratch);
    return fitted;
}
