/* gpu/alignment/relinearise.h: runs a track's filter once more, about the path that it would have taken without
 * scattering. The fit's own path follows the hits, so derivatives along it are correlated with the residuals. That
 * would push each weak mode a little with every track, and move the last discs of a barrel by millimetres. */
#pragma once

#include "gpu/fit/filter.h"

/* As the fit has it at the first hit. */
TRK_INLINE trk_helix first_helix(const fit_track_args *fit, track_steps steps)
{
    filter_prediction first = fit->predictions[steps.first_hit];
    const trk_update update = load_step(steps, steps.first_hit).update;
    for (int k = 0; k < 2; k++) {
        const float innovation = update.weight[k] > 0 ? update.weighted_residual[k] / update.weight[k] : 0;
        TRK_UNROLL
        for (int i = 0; i < PAR_COUNT; i++)
            first.delta[i] = fmaf(update.gain[k][i], innovation, first.delta[i]);
    }
    helix_correct(&first.helix, first.delta);
    return first.helix;
}

/* Replaces the track's steps and predictions. False if it has had an accident, or strays too far from that path. */
TRK_INLINE bool relinearise(const fit_track_args *fit, const fitted_track *fitted, uint32_t index)
{
    const float most_growth = 2, leeway = 20; /* of the chi-square */
    const trk_geometry *g = &fit->geometry;
    const crossed_material none = {{0}, {0}};
    stored_track track = fit->store.tracks[index];
    track.hit_count = fitted->hit_count;
    if (fit->out.is_outlier[track.first_hit])
        return false;
    filter_run run;
    run.steps = fit->steps[index];
    run.floored = false;
    run.never_settles = true;
    run.mass = fitted->mass;
    run.state = state_near(first_helix(fit, run.steps), FIT_LEFT_SIGMA, 1);
    for (uint32_t hit = track.first_hit; hit < track.first_hit + track.hit_count; hit++) {
        if (fit->accidents[hit])
            return false;
        const trk_measurement *m = &fit->measurements[fit->store.hits[hit]];
        const float s = helix_path_to_point(&run.state.helix, place_of_hit(g, m).position);
        transport_through(g, &run.state, run.mass, s, 1, &none);
        const trk_match match = match_measurement(g, &fit->clustering, &run.state.helix, m);
        run.state.density = match.density * match.obliquity;
    }
    track.last = run.state.helix;
    run_filter(fit, &track, &run);
    return run.chi2 < fmaf(most_growth, fitted->chi2, leeway);
}
