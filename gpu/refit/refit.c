/* gpu/refit/refit.c: the fit of given tracks, which gives one row for each. */
#include "gpu/collect/collect.h"
#include "gpu/fit/fit.h"
#include "gpu/refit/keep.h"
#include "gpu/refit/update.h"
#include "gpu/step.h"

static trk_fitted update_states(const trk_batch *batch, const batch_work *work)
{
    trk_stream *stream = batch->stream;
    const uint32_t hits = batch->plan.capacity[BUFFER_track_hits];
    trk_fitted fitted = {.count = stored_tracks(batch, &work->store), .is_outlier = ARENA_ZEROS(stream, uint8_t, hits)};
    fitted.tracks = ARENA_NEW(stream, fitted_track, fitted.count.capacity);
    const size_t scratch = arena_save(stream);
    const update_given_args update = {plain_ckf_space(batch, &work->measurements, (trk_grid){0}), work->store,
                                      work->given_states, ARENA_NEW(stream, filter_step, hits), fitted};
    launch_update_given(stream, fitted.count, &update);
    arena_restore(stream, scratch);
    return fitted;
}

static void refit_tracks(const trk_batch *batch, batch_work *work)
{
    const given_input *given = &work->input.given;
    const trk_fitted fitted =
        given->hit_offset ? fit_run(batch, &work->measurements, &work->store) : update_states(batch, work);
    launch_keep_given(batch->stream, fitted.count,
                      &(keep_given_args){given->pass, work->given_strays, has_given_seeds(batch), fitted});
    fit_write(batch, &fitted, work);
}

const pipeline_step refit_step = {.stage = TRK_STAGE_fit, .enqueue = refit_tracks};
