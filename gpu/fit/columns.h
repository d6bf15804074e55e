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
    uint32_t *users;                       /* by measurement, zeroed: the first legs that have it in the end */
    trk_tally *tally;
    bool counts_plane_hits;
    trk_results out; /* its columns are on the device */
    uint32_t *rows;  /* out: of each table */
} output_args;

typedef output_args size_output_args, write_track_args, write_later_hits_args, count_tracks_args;

TRK_INLINE uint32_t event_of_track(const output_args *a, uint32_t track)
{
    return owner_of(a->store.track_index.group_count, a->events * a->store.passes, track) / a->store.passes;
}

TRK_KERNEL void size_output(const output_args *a, uint32_t i)
{
    const later_legs none = {0, 0};
    fitted_track *track = &a->fitted.tracks[i];
    track->later = a->store.later ? a->store.later[i] : none;
    a->tracks_before[i] = track->good;
    a->hits_before[i] = track->good ? (uint32_t)(track->hit_count - track->outliers) + track->later.hit_count : 0;
    atomic_tally(&a->tally->passes[least_u32(track->pass, a->store.passes - 1)][track->good          ? PASS_tracks
                                                                                : track->is_left_out ? PASS_ambiguous
                                                                                                     : PASS_fit_failed],
                 1);
    for (uint32_t hit = track->first_hit; track->good && hit < track->first_hit + track->hit_count; hit++)
        if (!a->fitted.is_outlier[hit])
            atomic_add(&a->users[a->store.hits[hit]], 1);
}
TRK_EACH(size_output, SHAPE_LIGHT)

TRK_INLINE void write_hit(const output_args *a, uint32_t measurement, uint32_t row, uint32_t first_measurement)
{
    const trk_results *out = &a->out;
    const trk_measurement *m = &a->measurements.items[measurement];
    out->hits_module[row] = m->module;
    out->hits_measurement[row] = measurement - first_measurement;
    copy_floats(out->hits_local, row, m->local, 2);
}

TRK_INLINE void write_state(const trk_results *out, uint32_t row, const smoothed_hit *smoothed)
{
    copy_floats(out->hits_residual, row, smoothed->residual, 2);
    copy_floats(out->hits_residual_variance, row, smoothed->residual_variance, 2);
    copy_floats(out->hits_state, row, smoothed->state, 6);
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
            write_hit(a, a->store.hits[hit], hit_row, first_measurement);
        if (out->hits_module && a->fitted.smoothed)
            write_state(out, hit_row, &a->fitted.smoothed[hit]);
        if (out->hits_module && a->fitted.smoothed && track->lacks_momentum) /* not the one that scattering assumed */
            out->hits_state[6 * (size_t)hit_row + 5] = track->parameters[4];
        hit_row++;
        shared += a->users[a->store.hits[hit]] > 1;
    }
    out->tracks_shared_hits[row] = (uint8_t)shared;
}
TRK_EACH(write_track, SHAPE_LIGHT)

/* A group for each track, since these may be thousands. They are not fitted, and so have no states. */
TRK_KERNEL void write_later_hits(const output_args *a, uint32_t i)
{
    const fitted_track *track = &a->fitted.tracks[i];
    const later_legs later = track->later;
    if (!track->good || later.hit_count == 0)
        return;
    const uint32_t first_row = a->hits_before[i + 1] - later.hit_count,
                   first_measurement = a->measurements.event_offset[event_of_track(a, i)];
    const float none = not_a_number();
    const smoothed_hit unfitted = {{none, none}, {none, none}, {none, none, none, none, none, none}};
    FOR_LANES (k, 0, later.hit_count) {
        write_hit(a, a->store.later_hits[later.first_hit + k], first_row + k, first_measurement);
        if (a->fitted.smoothed)
            write_state(&a->out, first_row + k, &unfitted);
    }
}
TRK_EACH_GROUP(write_later_hits, SHAPE_MODULE)

TRK_KERNEL void count_tracks(const output_args *a, uint32_t event)
{
    const uint32_t *offset = a->store.track_index.group_count;
    const uint32_t first = offset[event * a->store.passes], end = offset[(event + 1) * a->store.passes];
    a->out.events_track_count[event] = a->tracks_before[end] - a->tracks_before[first];
    if (a->counts_plane_hits)
        atomic_add64(&a->tally->sums[RUN_plane_hits],
                     a->measurements.event_offset[event + 1] - a->measurements.event_offset[event]);
    if (event + 1 == a->events) {
        a->rows[TRK_TABLE_tracks] = a->tracks_before[end];
        a->rows[TRK_TABLE_hits] = a->hits_before[end];
    }
}
TRK_EACH(count_tracks, SHAPE_LIGHT)
