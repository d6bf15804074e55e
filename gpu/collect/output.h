/* gpu/collect/output.h: writes the batch's results as the columns of trk_results, ready to be copied to the host. */
#pragma once

#include "gpu/batch.h"
#include "gpu/clustering/measurement.h"
#include "gpu/fit/fitted.h"
#include "gpu/runtime/launch.h"

typedef struct {
    uint32_t events;
    const uint32_t *cell_offset; /* NULL if the input has no cells */
    trk_measurements measurements;
    trk_store store;
    trk_fitted fitted;
    uint32_t *tracks_before, *hits_before; /* by fitted track */
    uint32_t *users;                       /* by measurement, zeroed: the tracks that have it in the end */
    const reached_bounds *limited;
    trk_tally *tally;
    trk_results out; /* its columns are on the device */
    uint32_t *rows;  /* out: of each table */
} output_args;

typedef output_args size_output_args, write_track_args, write_event_args, write_measurement_args, write_seed_args;

TRK_INLINE uint32_t event_of_track(const output_args *a, uint32_t track)
{
    return owner_of(a->store.track_index.group_count, a->events * a->store.passes, track) / a->store.passes;
}

TRK_KERNEL void size_output(const output_args *a, uint32_t i)
{
    const fitted_track *track = &a->fitted.tracks[i];
    a->tracks_before[i] = track->good;
    a->hits_before[i] = track->good ? (uint32_t)(track->hit_count - track->outliers) : 0;
    atomic_add64(&a->tally->passes[least_u32(track->pass, a->store.passes - 1)][track->good        ? PASS_tracks
                                                                                : track->is_joined ? PASS_ambiguous
                                                                                                   : PASS_fit_failed],
                 1);
    for (uint32_t hit = track->first_hit; track->good && hit < track->first_hit + track->hit_count; hit++)
        if (!a->fitted.is_outlier[hit])
            atomic_add(&a->users[a->store.hits[hit]], 1);
}
TRK_EACH(size_output, SHAPE_LIGHT)

TRK_INLINE void copy_floats(float *column, size_t row, const float *values, size_t width)
{
    for (size_t k = 0; k < width; k++)
        column[row * width + k] = values[k];
}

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
    copy_floats(out->tracks_parameters, row, track->parameters, PAR_COUNT);
    copy_floats(out->tracks_covariance, row, track->covariance, 15);
    out->tracks_chi2[row] = track->chi2;
    out->tracks_ndf[row] = track->ndf;
    out->tracks_holes[row] = track->holes;
    out->tracks_pass[row] = track->pass;
    out->tracks_hit_count[row] = a->hits_before[i + 1] - a->hits_before[i];
    out->tracks_inner_holes[row] = track->inner_holes;
    out->tracks_outliers[row] = (uint8_t)(track->found_hits - out->tracks_hit_count[row]);
    uint32_t shared = 0;
    for (uint32_t hit = track->first_hit, hit_row = a->hits_before[i]; hit < track->first_hit + track->hit_count;
         hit++) {
        if (a->fitted.is_outlier[hit])
            continue;
        write_hit(a, hit, hit_row++, first_measurement);
        shared += a->users[a->store.hits[hit]] > 1;
    }
    out->tracks_shared_hits[row] = (uint8_t)shared;
}
TRK_EACH(write_track, SHAPE_LIGHT)

TRK_KERNEL void write_measurement(const output_args *a, uint32_t i)
{
    const trk_measurement *m = &a->measurements.items[i];
    a->out.measurements_module[i] = m->module;
    copy_floats(a->out.measurements_local, i, m->local, 2);
    copy_floats(a->out.measurements_variance, i, m->variance, 2);
    for (size_t k = 0; k < 2; k++)
        a->out.measurements_size[2 * (size_t)i + k] = m->size[k];
}
TRK_EACH(write_measurement, SHAPE_LIGHT)

TRK_KERNEL void write_seed(const output_args *a, uint32_t i)
{
    const stored_seed *seed = &a->store.seeds[i];
    const size_t row = final_place(&a->store.seed_index, seed->place);
    for (size_t k = 0; k < TRK_SEED_HITS; k++)
        a->out.seeds_measurements[row * TRK_SEED_HITS + k] = seed->measurements[k];
    a->out.seeds_pass[row] = (uint8_t)(seed->place.group % a->store.passes);
    a->out.seeds_fate[row] = (uint8_t)seed->fate;
}
TRK_EACH(write_seed, SHAPE_LIGHT)

/* Counts an event's rows in one table, and the last event notes the table's length. */
TRK_INLINE void count_rows(const output_args *a, uint32_t event, trk_table table, uint32_t *counts, uint32_t begin,
                           uint32_t end)
{
    if (!counts)
        return;
    counts[event] = end - begin;
    if (event + 1 == a->events)
        a->rows[table] = end;
}

TRK_KERNEL void write_event(const output_args *a, uint32_t event)
{
    const trk_results *out = &a->out;
    const uint32_t group = event * a->store.passes, next_group = group + a->store.passes;
    const uint32_t *track_offset = a->store.track_index.group_count, *seed_offset = a->store.seed_index.group_count;
    const uint32_t first = a->fitted.tracks ? track_offset[group] : 0,
                   end = a->fitted.tracks ? track_offset[next_group] : 0;
    out->events_status[event] = TRK_EVENT_GOOD;
    uint32_t limited = 0;
    for (int bound = 0; bound < TRK_BOUND_COUNT; bound++)
        limited |= (uint32_t)a->limited[event].reached[bound] << bound;
    out->events_limited[event] = limited;
    count_rows(a, event, TRK_TABLE_tracks, out->events_track_count, a->tracks_before[first], a->tracks_before[end]);
    count_rows(a, event, TRK_TABLE_measurements, out->events_measurement_count, a->measurements.event_offset[event],
               a->measurements.event_offset[event + 1]);
    count_rows(a, event, TRK_TABLE_cell_links, out->events_cell_link_count, a->cell_offset ? a->cell_offset[event] : 0,
               a->cell_offset ? a->cell_offset[event + 1] : 0);
    count_rows(a, event, TRK_TABLE_seeds, out->events_seed_count, seed_offset[group], seed_offset[next_group]);
    if (event + 1 == a->events) {
        a->rows[TRK_TABLE_hits] = a->hits_before[end];
        a->rows[TRK_TABLE_events] = a->events;
    }
}
TRK_EACH(write_event, SHAPE_LIGHT)
