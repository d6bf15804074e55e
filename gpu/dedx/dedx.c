#include "gpu/dedx/dedx.h"

#include "gpu/collect/collect.h"
#include "gpu/dedx/identify.h"
#include "gpu/dedx/measure.h"
#include "gpu/dedx/slow.h"

/* A user who asks for another mass knows the particles. */
static bool identifies(const trk_batch *batch)
{
    const trk_fit_config *config = &batch->config->fit;
    const float rounding = 0.001f; /* GeV */
    return config->identify && fabsf(config->mass - PION_MASS) < rounding && field_bends(batch->geometry);
}

const trk_ionisation *dedx_run(const trk_batch *batch, const trk_measurements *measurements, const trk_store *store)
{
    trk_stream *stream = batch->stream;
    const trk_count tracks = stored_tracks(batch, store);
    trk_ionisation *out = ARENA_NEW(stream, trk_ionisation, tracks.capacity);
    const size_t scratch = arena_save(stream);
    const measure_dedx_args measure = {
        .geometry = *batch->geometry,
        .outer_radius = batch->config->extension.r_min,
        .measurements = measurements->items,
        .store = *store,
        .charges = ARENA_NEW(stream, float, batch->plan.capacity[BUFFER_track_hits]),
        .out = out,
    };
    launch_measure_dedx(stream, tracks, &measure);
    const identify_args identify = {
        .gas_gain = batch->geometry->usual_gain[MEDIUM_GAS],
        .trusts_gain = batch->config->fit.identify == 2,
        .store = *store,
        .levels = ARENA_NEW(stream, uint16_t, tracks.capacity),
        .tracks = out,
    };
    if (identifies(batch)) {
        launch_identify(stream, exactly(batch->plan.events), &identify);
        if (batch->geometry->gas_count > 0)
            launch_slow_down(stream, tracks, &measure);
    }
    arena_restore(stream, scratch);
    return out;
}
