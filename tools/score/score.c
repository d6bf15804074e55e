#include "tools/score/score.h"

#include "model/events.h"

#include <math.h>
#include <stdlib.h>

const double SCORE_PT_CUTS[SCORE_PT_CUT_COUNT] = {1, 0.5, 0.15};

static const double STIFF_PT = 1, PT_ERROR_QUANTILE = 0.68;
static const double WORST_QOPT = 1e9; /* stands for one that is not finite */

static void add_to_bin(bin_tally *bin, bin_tally addend)
{
    bin->particles += addend.particles;
    bin->found += addend.found;
    bin->judged += addend.judged;
    bin->fakes += addend.fakes;
}

static void add_by_kinematics(scorer *s, kinematics k, bin_tally addend)
{
    add_to_bin(&s->bins[AXIS_PT][axis_bin(AXIS_PT, k.pt)], addend);
    if (k.pt > s->options.pt_min) {
        add_to_bin(&s->bins[AXIS_ETA][axis_bin(AXIS_ETA, k.eta)], addend);
        add_to_bin(&s->bins[AXIS_PHI][axis_bin(AXIS_PHI, k.phi)], addend);
    }
}

static void add_by_radius(scorer *s, double pt, double radius, bin_tally addend)
{
    if (pt > s->options.pt_min)
        add_to_bin(&s->bins[AXIS_RADIUS][axis_bin(AXIS_RADIUS, radius)], addend);
}

static trk_status add_track(scorer *s, const event_match *match, size_t t, trk_error *error)
{
    const verdict *v = &match->tracks[t].verdict;
    const unsigned pass = match->event->tracks_pass[t];
    if (pass >= TRK_MAX_PASSES)
        return trk_fail(error, "track %zu is from pass %u, but the limit is %d passes", t, pass, TRK_MAX_PASSES);
    const bin_tally addend = {.judged = v->judged, .fakes = v->judged && !v->genuine};
    s->passes[pass].tracks += v->length > 0;
    s->passes[pass].judged += addend.judged;
    s->passes[pass].fakes += addend.fakes;
    s->passes[pass].duplicates += match->tracks[t].duplicate;
    if (v->finds) {
        s->finders_right += v->right;
        s->finders_labelled += v->labelled;
    }
    const kinematics k = kinematics_of_track(&match->event->tracks_parameters[PERIGEE_COUNT * t]);
    add_by_kinematics(s, k, addend);
    if (v->particle != TRK_NONE)
        add_by_radius(s, k.pt, production_radius(match->index.detector, &match->truth->particles[v->particle]), addend);
    return TRK_OK;
}

static trk_status add_pt_error(scorer *s, const float *parameters, double true_qopt, trk_error *error)
{
    const double qopt = parameters[PERIGEE_QOP] / sinf(parameters[PERIGEE_THETA]);
    return samples_add(&s->pt_errors, fabs((isfinite(qopt) ? qopt : WORST_QOPT) / true_qopt - 1), error);
}

static trk_status add_found(scorer *s, const event_match *match, uint32_t p, double pt, trk_error *error)
{
    const trk_particle *particle = &match->truth->particles[p];
    const uint32_t track = match->particles[p].finder, length = match->tracks[track].verdict.length;
    if (pt > STIFF_PT) {
        s->stiff_reached += length < particle->hits ? length : particle->hits;
        s->stiff_hits += particle->hits;
        const float *parameters = &match->event->tracks_parameters[(size_t)PERIGEE_COUNT * track];
        if (fabs(particle->momentum[2]) < pt && particle->charge != 0)
            TRK_TRY(add_pt_error(s, parameters, particle->charge / pt, error));
    }
    return fits_add(&s->fits, match->index.detector, match->event, track, particle, pt > s->options.pt_min, error);
}

static trk_status add_particle(scorer *s, const event_match *match, uint32_t p, const particle_progress *progress,
                               trk_error *error)
{
    if (!match_is_traceable(match, p, s->options.min_hits))
        return TRK_OK;

    const trk_particle *particle = &match->truth->particles[p];
    const kinematics k = kinematics_of_particle(particle);
    const bool found = match->particles[p].finder != TRK_NONE;
    const bin_tally addend = {.particles = 1, .found = found};
    add_by_radius(s, k.pt, production_radius(match->index.detector, particle), addend);
    if (!match_starts_at_beam(match, p))
        return TRK_OK;

    add_by_kinematics(s, k, addend);
    for (int cut = 0; cut < SCORE_PT_CUT_COUNT; cut++) {
        if (k.pt <= SCORE_PT_CUTS[cut])
            continue;
        s->above_cut[cut].particles++;
        s->above_cut[cut].found += found;
        if (!found && progress)
            s->above_cut[cut].lost[progress->stage]++;
    }
    if (found)
        return add_found(s, match, p, k.pt, error);
    if (s->options.on_missed)
        s->options.on_missed(s->options.context, match, p, progress);
    return TRK_OK;
}

static trk_status add_particles(scorer *s, const event_match *match, trk_error *error)
{
    particle_progress *progress = NULL;
    s->losses_known = losses_are_known(match->event);
    trk_status status = s->losses_known ? losses_trace(match, &progress, error) : TRK_OK;
    for (uint32_t p = 0; status == TRK_OK && p < match->truth->particle_count; p++)
        status = add_particle(s, match, p, progress ? &progress[p] : NULL, error);
    free(progress);
    return status;
}

static trk_status add_match(scorer *s, const event_match *match, trk_error *error)
{
    const trk_results *event = match->event;
    s->events++;
    s->bad_events += event->events_status[0] != TRK_EVENT_GOOD;
    mean_add(&s->unmatched, (double)match->unmatched_count / (double)event->rows[TRK_TABLE_hits]);
    mean_add(&s->shared, match_shared_share(match));
    if (match->truth->weighted) {
        double score;
        TRK_TRY(match_trackml_score(match, &score, error));
        mean_add(&s->trackml, score);
    }
    for (size_t t = 0; t < event->rows[TRK_TABLE_tracks]; t++)
        TRK_TRY(add_track(s, match, t, error));
    TRK_TRY(add_particles(s, match, error));
    return vertices_add(&s->vertices, match, s->options.min_hits, error);
}

/* Turns a borrowed view of one event, or of none at the start, into that of the next. */
static void advance_to_next_event(trk_results *view)
{
#define X(table, name, type, width, ...) \
    if (view->table##_##name)            \
        view->table##_##name += (width)*view->rows[TRK_TABLE_##table];
    TRK_RESULT_COLUMNS(X)
#undef X
    trk_results_clear(view);
    view->rows[TRK_TABLE_events] = 1;
    view->rows[TRK_TABLE_tracks] = *view->events_track_count;
    view->rows[TRK_TABLE_vertices] = *view->events_vertex_count;
    for (size_t t = 0; t < view->rows[TRK_TABLE_tracks]; t++)
        view->rows[TRK_TABLE_hits] += view->tracks_hit_count[t];
    if (losses_are_known(view)) {
        view->rows[TRK_TABLE_measurements] = *view->events_measurement_count;
        view->rows[TRK_TABLE_seeds] = *view->events_seed_count;
    }
}

trk_status score_add_events(scorer *s, const trk_detector *detector, const trk_results *results,
                            const trk_truth *truths, trk_error *error)
{
    trk_results event = *results;
    trk_results_clear(&event);
    trk_status status = TRK_OK;
    for (size_t e = 0; status == TRK_OK && e < results->rows[TRK_TABLE_events]; e++) {
        advance_to_next_event(&event);
        event_match match;
        status = match_event(detector, &event, &truths[e], &match, error);
        if (status == TRK_OK)
            status = add_match(s, &match, error);
        match_free(&match);
    }
    return status;
}

void score_free(scorer *s)
{
    free(s->pt_errors.values);
    vertices_free(&s->vertices);
    fits_free(&s->fits);
    *s = (scorer){.options = s->options};
}

static double ratio(double part, uint64_t whole)
{
    return whole ? part / (double)whole : NAN;
}

score_figures score_get_figures(scorer *s)
{
    track_tally all = {0};
    for (int pass = 0; pass < TRK_MAX_PASSES; pass++) {
        all.tracks += s->passes[pass].tracks;
        all.judged += s->passes[pass].judged;
        all.fakes += s->passes[pass].fakes;
        all.duplicates += s->passes[pass].duplicates;
    }
    score_figures figures = {
        .events = s->events,
        .tracks = all.tracks,
        .fake_rate = ratio(all.fakes, all.judged),
        .duplicate_rate = ratio(all.duplicates, all.judged),
        .unjudged_share = ratio(all.tracks - all.judged, all.tracks),
        .hit_purity = ratio(s->finders_right, s->finders_labelled),
        .unmatched_hit_share = mean_of(s->unmatched),
        .shared_hit_share = mean_of(s->shared),
        .completeness = ratio(s->stiff_reached, s->stiff_hits),
        .pt_resolution = quantile(s->pt_errors.values, s->pt_errors.count, PT_ERROR_QUANTILE),
        .trackml_score = mean_of(s->trackml),
    };
    for (int cut = 0; cut < SCORE_PT_CUT_COUNT; cut++)
        figures.efficiency[cut] = ratio(s->above_cut[cut].found, s->above_cut[cut].particles);
    return figures;
}
