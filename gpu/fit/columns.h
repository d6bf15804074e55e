/* gpu/fit/columns.h: writes /tracks and /hits, without the tracks and hits that the fit has dropped. */
#pragma once

#include "gpu/batch.h"
#include "gpu/clustering/measurement.h"
#include "gpu/fit/fitted.h"
#include "gpu/runtime/launch.h"

typedef struct {
    uint32_t events;
    trk_measurements measurements;
    trk_store store;
    trk_fitted fitted;
    uint32_t *tracks_before, *hits_before; /* by fitted track */
    uint32_t *users;                       /* by measurement, zeroed: the tracks that have it in the end */
    trk_tally *tally;
    trk_results out; /* its columns are on the device */
    uint32_t *rows;  /* out: of each table */
} output_args;

typedef output_args size_output_args, write_track_args, count_tracks_args;

TRK_INLINE uint32_t event_of_track(const output_args *a, uint32_t track)
{
    return owner_of(a->store.track_index.group_count, a->events * a->store.passes, track) / a->store.passes;
}

TRK_KERNEL void size_output(const output_args *a, uint32_t i)
{
    const fitted_track *track = &a->fitted.tracks[i];
    a->tracks_before[i] = track->good;
    a->hits_before[i] = track->good ? (uint32_t)(track->hit_count - track->outliers) : 0;
    atomic_tally(&a->tally->passes[least_u32(track->pass, a->store.passes - 1)][track->good        ? PASS_tracks
                                                                                : track->is_joined ? PASS_ambiguous
                                                                                                   : PASS_fit_failed],
                 1);
    for (uint32_t hit = track->first_hit; track->good && hit < track->first_hit + track->hit_count; hit++)
        if (!a->fitted.is_outlier[hit])
            atomic_add(&a->users[a->store.hits[hit]], 1);
}
TRK_EACH(size_output, SHAPE_LIGHT)

TRK_INLINE void write_hit(const output_args *a, uint32_t hit, uint32_t row, uint32_t first_measurement)
{
    const trk_results *out = &a->out;
    const trk_measurement *m = &a->measurements.items[a->store.hits[hit]];
    out->hits_module[row] = m->module;
    out->hits_measurement[row] = a->store.hits[hit] - first_measurement;
    copy_floats(out->hits_local, row, m->local, 2);
    if (a->fitted.smoothed) {
        copy_floats(out->hits_residual, row, a->fitted.smoothed[hit].residual, 2);
        copy_floats(out->hits_residual_variance, row, a->fitted.smoothed[hit].residual_variance, 2);
        copy_floats(out->hits_state, row, a->fitted.smoothed[hit].state, 6);
    }
}

TRK_KERNEL void write_track(const output_args *a, uint32_t i)
{
    const fitted_track *track = &a->fitted.tracks[i];
    if (!track->good)
        return;
    const trk_results *out = &a->out;
    const uint32_t row = a->tracks_before[i], first_measurement = a->measurements.event_offset[event_of_track(a, i)];
    write_fitted(out, row, track);
    uint32_t shared = 0;
    for (uint32_t hit = track->first_hit, hit_row = a->hits_before[i]; hit < track->first_hit + track->hit_count;
         hit++) {
        if (a->fitted.is_outlier[hit])
            continue;
        if (out->hits_module)
            write_hit(a, hit, hit_row++, first_measurement);
        shared += a->users[a->store.hits[hit]] > 1;
    }
    out->tracks_shared_hits[row] = (uint8_t)shared;
}
TRK_EACH(write_track, SHAPE_LIGHT)

TRK_KERNEL void count_tracks(const output_args *a, uint32_t event)
{
    const uint32_t *offset = a->store.track_index.group_count;
    const uint32_t first = offset[event * a->store.passes], end = offset[(event + 1) * a->store.passes];
    a->out.events_track_count[event] = a->tracks_before[end] - a->tracks_before[first];
    if (event + 1 == a->events) {
        a->rows[TRK_TABLE_tracks] = a->tracks_before[end];
        a->rows[TRK_TABLE_hits] = a->hits_before[end];
    }
}
TRK_EACH(count_tracks, SHAPE_LIGHT)
