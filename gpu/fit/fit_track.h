/* gpu/fit/fit_track.h: the final fit. After each run of the filter, the smoother looks for the one hit or accident that
 * would explain most of the chi-square, and if there is one the filter runs again, without the hit or with the
 * accident. */
#pragma once

#include "gpu/fit/filter.h"
#include "gpu/fit/perigee.h"

typedef struct {
    uint32_t hit; /* the worst */
    float chi2;
    accident likeliest;
} fit_culprits;

TRK_INLINE float ndf_of(const filter_run *run)
{
    return (float)(int32_t)(most_u32(run->coordinates, PAR_COUNT) - PAR_COUNT);
}

TRK_INLINE fit_culprits run_smoother(const fit_track_args *a, const stored_track *track, const filter_run *run,
                                     bool seeks_accidents)
{
    const trk_geometry *g = &a->geometry;
    adjoint back;
    memset(&back, 0, sizeof back);
    fit_culprits worst = {TRK_NONE, 0, {TRK_NONE, 0, 0}};
    for (uint32_t hit = track->first_hit, end = hit + track->hit_count; hit < end; hit++) {
        const filter_step step = load_step(run->steps, hit);
        if (!a->out.is_outlier[hit]) {
            smoothed_hit smoothed;
            const float chi2 = smooth_hit(&back, &step, &smoothed);
            worst.hit = chi2 > worst.chi2 ? hit : worst.hit;
            worst.chi2 = most(chi2, worst.chi2);
            TRK_UNROLL
            for (int k = 0; k < 2; k++)
                note_of(run->steps, hit)->pull[k] = smoothed.residual[k] / sqrtf(smoothed.residual_variance[k]);
            if (a->predictions) {
                smooth_state(g, &a->clustering, &back, &a->predictions[hit], &a->measurements[a->store.hits[hit]],
                             &smoothed);
                a->out.smoothed[hit] = smoothed;
            }
        }
        if (seeks_accidents && hit + 1 < end)
            weigh_accidents(&back, &run->state.helix, &step.jacobian, hit, a->accidents[hit], &worst.likeliest);
        undo_transport(&back, &step.jacobian);
    }
    return worst;
}

TRK_INLINE vec3 hit_position(const fit_track_args *a, uint32_t hit)
{
    const trk_measurement *m = &a->measurements[a->store.hits[hit]];
    return sensor_point(&a->geometry.sensors[m->module], m->local);
}

/* A fit that no outlier explains has nearly always lost its way in one long step, to a hit that chance put in a wide
 * window. Ends the track before its longest step, and starts afresh from the hits that remain. */
TRK_INLINE void cut_at_longest_step(const fit_track_args *a, stored_track *track)
{
    const uint32_t first = track->first_hit, end = first + track->hit_count;
    uint32_t last = first + 2;
    float longest = 0;
    for (uint32_t hit = first + 2; hit + 1 < end; hit++) {
        const vec3 step = vec3_sub(hit_position(a, hit + 1), hit_position(a, hit));
        last = vec3_dot(step, step) > longest ? hit : last;
        longest = most(vec3_dot(step, step), longest);
    }
    for (uint32_t hit = first; hit < end; hit++)
        a->out.is_outlier[hit] = hit > last;
    track->hit_count = (uint16_t)(last + 1 - first);
    const vec3 middle = hit_position(a, (first + last) / 2), outer = hit_position(a, last);
    const float curvature = curvature_through(hit_position(a, first), middle, outer);
    const float q_over_pt = track->last.q_over_pt;
    track->last = helix_between(middle, outer, curvature);
    helix_set_curvature(&a->geometry, &track->last, curvature);
    helix_advance(&track->last, helix_path_to_point(&track->last, outer));
    if (has_planes(&a->geometry)) /* the field where those hits are may tell nothing */
        track->last.q_over_pt = q_over_pt;
}

/* No hit's chi-square can exceed the whole track's. */
TRK_INLINE bool is_suspect(const fit_track_args *a, const filter_run *run)
{
    /* From so many a hit can be told to be the wrong one, and spared. Planes often stand in close pairs. */
    const uint32_t fewest_coordinates = has_planes(&a->geometry) ? 10 : 8;
    return run->chi2 > a->config.outlier_chi2 && run->coordinates >= fewest_coordinates && a->config.max_outliers > 0;
}

TRK_INLINE bool may_have_had_accident(const fit_track_args *a, const filter_run *run)
{
    const float accident_share = 0.5f; /* of the cut, that the chi-square must be above its mean to pay for a search */
    return is_suspect(a, run) && run->chi2 > ndf_of(run) + accident_share * a->config.outlier_chi2;
}

/* Drops a hit or allows an accident; false if neither is called for. Where all the errors are too small, no single hit
 * is to blame, so the cut grows with the chi-square that two such hits would leave. */
TRK_INLINE bool mend_track(const fit_track_args *a, const stored_track *track, const filter_run *run,
                           fit_progress *used, float *worst_share)
{
    const float accident_handicap = 12; /* its evidence has paid for its freedom, and a hit's chi-square has not */
    const trk_fit_config *config = &a->config;
    const float ndf = ndf_of(run);
    const bool may_drop = is_suspect(a, run) && used->outliers < config->max_outliers;
    const bool may_allow = may_have_had_accident(a, run) && used->accidents < config->max_kinks;
    const fit_culprits worst = run_smoother(a, track, run, may_allow);
    const float as_accident = may_allow ? worst.likeliest.evidence + accident_handicap : 0,
                as_outlier = may_drop ? worst.chi2 : 0;
    const float blame = most(as_accident, worst.chi2);
    *worst_share = worst.chi2 / run->chi2;
    const float cut = config->outlier_chi2 * most((run->chi2 - 2 * blame) / most(ndf, 1), 1);
    if (as_outlier > cut && as_outlier >= as_accident) {
        a->out.is_outlier[worst.hit] = 1;
        used->outliers++;
        return true;
    }
    if (!(as_accident > cut) || worst.likeliest.hit == TRK_NONE)
        return false;
    a->accidents[worst.likeliest.hit] |= (uint8_t)worst.likeliest.kind;
    used->accidents++;
    return true;
}

TRK_INLINE void forget_remedies(const fit_track_args *a, const stored_track *track, fit_progress *used)
{
    for (uint32_t hit = track->first_hit; hit < track->first_hit + track->hit_count; hit++)
        a->out.is_outlier[hit] = a->accidents[hit] = 0;
    used->outliers = used->accidents = 0;
}

/* A chi-square that chance would not give shows errors that are too small, and the track's own grow alike. */
TRK_INLINE void widen_by_chi2(filter_run *run)
{
    const float sigmas = 5, tails = 10; /* of the chi-square above its mean; the second is for few degrees of freedom */
    const float ndf = ndf_of(run), trusted = 4; /* degrees of freedom that the declared errors count for */
    if (!(run->chi2 > ndf + fmaf(sigmas, sqrtf(2 * ndf), tails)))
        return;
    TRK_UNROLL
    for (int k = 0; k < PAR_COUNT; k++)
        run->state.covariance.diagonal[k] *= (run->chi2 + trusted) / (ndf + trusted);
}

typedef struct {
    trk_store store;
    work_order order;
} order_track_args;

TRK_KERNEL void order_track(const order_track_args *a, uint32_t index)
{
    order_enter(&a->order, index, key_of_length(a->store.tracks[index].hit_count));
}
TRK_EACH(order_track, SHAPE_LIGHT)

TRK_KERNEL void fit_track(const fit_track_args *a, uint32_t job)
{
    /* A fit is lost beyond this chi-square for each coordinate, and this many times the cut on outliers. */
    const float usual_per_coordinate = 4, usual_outliers = 3;
    const float one_hits_share = 0.5f;        /* of the chi-square, below which all errors are to blame */
    const int most_cuts = 2, fewest_hits = 3; /* each cut costs a fit, and three hits fix a helix */
    const float measured_variance = 0.1f;     /* of q/pT in 1/GeV^2: a tenth of the least that the filter starts with */
    const float most_understated = 9;         /* variances, by this factor */
    const fit_progress fresh = {a->resumed ? 0 : a->order.items[job], 0, 0};
    fit_progress used = a->resumed ? a->resumed[job] : fresh;
    stored_track track = a->store.tracks[used.track];
    fitted_track out;
    memset(&out, 0, sizeof out);
    out.pass = (uint8_t)(track.place.group % a->store.passes);
    out.found_hits = track.hit_count;
    out.is_left_out = track.is_left_out;
    if (track.is_left_out) {
        a->out.tracks[final_place(&a->store.track_index, track.place)] = out;
        return;
    }
    filter_run run;
    run.steps = a->resumed ? a->steps[used.track] : place_steps(a->pieces, &a->order, job, &track);
    a->steps[used.track] = run.steps;
    run.floored = run.never_settles = false;
    const trk_ionisation *particle = &a->ionisation[final_place(&a->store.track_index, track.place)];
    run.mass = particle->mass;
    track.last.q_over_pt = particle->last_q_over_pt != 0 ? particle->last_q_over_pt : track.last.q_over_pt;
    bool lost = false;
    for (int cuts_left = most_cuts;;) {
        run_filter(a, &track, &run);
        /* Few tracks need the search for an accident, or another run, so their warps do not wait for those. */
        const bool may_defer = a->deferred && !run.floored;
        float worst_share = 0;
        if ((may_defer && !a->resumed && may_have_had_accident(a, &run)) ||
            mend_track(a, &track, &run, &used, &worst_share)) {
            if (!may_defer)
                continue;
            a->deferred[atomic_add(a->deferred_count, 1)] = used;
            return;
        }
        const float usual = fmaf(usual_per_coordinate, (float)run.coordinates, usual_outliers * a->config.outlier_chi2);
        lost = a->config.max_outliers > 0 &&
               !(run.chi2 < (run.floored && worst_share < one_hits_share ? most_understated * usual : usual));
        if (!lost || (run.floored && (cuts_left-- == 0 || track.hit_count <= fewest_hits)))
            break;
        forget_remedies(a, &track, &used);
        if (run.floored)
            cut_at_longest_step(a, &track);
        run.floored = true;
    }
    widen_by_chi2(&run);
    const uint32_t row = final_place(&a->store.track_index, track.place);
    if (frame_is_turned(&a->geometry.frame))
        a->ends[row] = run.state;
    else
        finish_at_perigee(&run.state, &out);
    out.chi2 = run.chi2;
    out.first_hit = track.first_hit;
    out.hit_count = track.hit_count;
    out.outliers = used.outliers;
    out.holes = track.hit_count < out.found_hits ? (uint8_t)least_u32(track.holes, run.holes) : track.holes;
    out.inner_holes = (uint8_t)least_u32(run.inner_holes, UINT8_MAX);
    out.good = !lost && is_sound(&out);
    const float variance = covariance_element(&run.state.covariance, PAR_Q_OVER_PT, PAR_Q_OVER_PT);
    const bool has_momentum = has_planes(&a->geometry)
                                  ? momentum_is_measured(&a->geometry, run.state.helix.q_over_pt, variance)
                                  : field_bends(&a->geometry) || variance < measured_variance;
    out.ndf = (uint16_t)(ndf_of(&run) + (float)!has_momentum);
    out.lacks_momentum = !has_momentum;
    if (!has_momentum)
        forget_momentum(&out);
    out.dedx = a->ionisation[row].dedx;
    out.mass = run.mass;
    a->out.tracks[row] = out;
}
TRK_HOT(fit_track, SHAPE_FILTER)
