#include "tools/score/score.h"

#include "model/events.h"

#include <math.h>
#include <stdlib.h>

static const double PT_CUTS[SCORE_PT_CUT_COUNT] = {1, 0.5, 0.15}, MOMENTUM_CUTS[SCORE_PT_CUT_COUNT] = {10, 2, 0};
static const double STIFF_PT = 1, PT_ERROR_QUANTILE = 0.68;
static const double WORST_QOPT = 1e9; /* stands for one that is not finite */

const bin_axis *score_axis(const scorer *s, axis_kind kind)
{
    if (s->options.axes[kind])
        return s->options.axes[kind];
    return s->options.view.is_forward && kind < AXIS_PHI ? &FORWARD_AXES[kind] : &DEFAULT_AXES[kind];
}

const char *score_axis_name(const scorer *s, axis_kind kind)
{
    return (s->options.view.is_forward ? FORWARD_AXIS_NAMES : AXIS_NAMES)[kind];
}

double score_cut(const scorer *s, int cut)
{
    return (s->options.view.is_forward ? MOMENTUM_CUTS : PT_CUTS)[cut];
}

static kinematics true_kinematics(const score_view *view, const trk_particle *particle)
{
    return view->is_forward ? forward_of_particle(&view->stack, particle) : kinematics_of_particle(particle);
}

static double true_radius(const score_view *view, const event_match *match, const trk_particle *particle)
{
    const trk_detector *detector = match->index.detector;
    if (!particle)
        return NAN;
    return view->is_forward ? forward_radius(&view->stack, detector, particle) : production_radius(detector, particle);
}

/* A particle's or a track's value along each axis; NaN keeps it out of that axis's table. */
typedef struct {
    double along[AXIS_COUNT];
} position;

static position position_of(const scorer *s, kinematics k, double radius)
{
    if (!is_at_least(k.pt, s->options.pt_min))
        return (position){{[AXIS_PT] = k.pt, [AXIS_ETA] = NAN, [AXIS_PHI] = NAN, [AXIS_RADIUS] = NAN}};
    return (position){{[AXIS_PT] = k.pt, [AXIS_ETA] = k.eta, [AXIS_PHI] = k.phi, [AXIS_RADIUS] = radius}};
}

static bin_tally *bin_at(scorer *s, const position *at, axis_kind kind)
{
    const int bin = axis_bin(score_axis(s, kind), at->along[kind]);
    return bin == NO_BIN ? NULL : &s->bins[kind][bin];
}

/* A bare list of hits has neither parameters nor holes. */
static bool is_fitted(const trk_results *event, size_t t)
{
    return event->tracks_ndf[t] > 0 || !isnan(event->tracks_parameters[PERIGEE_COUNT * t + PERIGEE_THETA]);
}

/* What the track does not measure is that of the particle that left most of its hits. */
static kinematics fitted_or_true(const score_view *view, const float *parameters, const trk_particle *particle)
{
    const kinematics k =
        view->is_forward ? forward_of_track(&view->stack, parameters) : kinematics_of_track(parameters);
    const kinematics truth = particle ? true_kinematics(view, particle) : k;
    return (kinematics){isnan(k.pt) ? truth.pt : k.pt, isnan(k.eta) ? truth.eta : k.eta,
                        isnan(k.phi) ? truth.phi : k.phi};
}

static void bin_track(scorer *s, const event_match *match, size_t t, position at)
{
    const verdict *v = &match->tracks[t].verdict;
    for (axis_kind kind = 0; kind < AXIS_COUNT; kind++) {
        bin_tally *bin = bin_at(s, &at, kind);
        if (!bin || v->length == 0)
            continue;
        bin->judged += v->judged;
        bin->fakes += v->judged && !v->genuine;
        bin->duplicates += match->tracks[t].duplicate;
        moments_add(&bin->hits, match->event->tracks_hit_count[t]);
        if (is_fitted(match->event, t))
            moments_add(&bin->holes, match->event->tracks_holes[t]);
    }
}

static trk_status add_track(scorer *s, const event_match *match, const selection *chosen, size_t t, trk_error *error)
{
    const verdict *v = &match->tracks[t].verdict;
    const unsigned pass = match->event->tracks_pass[t];
    if (pass >= TRK_MAX_PASSES)
        return trk_fail(error, "track %zu is from pass %u, but the limit is %d passes", t, pass, TRK_MAX_PASSES);
    const trk_particle *particle = v->particle == TRK_NONE ? NULL : &match->truth->particles[v->particle];
    const float *parameters = &match->event->tracks_parameters[PERIGEE_COUNT * t];
    const score_view *view = &s->options.view;
    if (!selection_takes(chosen, particle, fitted_or_true(&(score_view){0}, parameters, particle).eta))
        return TRK_OK;
    s->passes[pass].tracks += v->length > 0;
    s->passes[pass].judged += v->judged;
    s->passes[pass].fakes += v->judged && !v->genuine;
    s->passes[pass].duplicates += match->tracks[t].duplicate;
    if (v->finds) {
        s->finders_right += v->right;
        s->finders_labelled += v->labelled;
    }
    bin_track(s, match, t,
              position_of(s, fitted_or_true(view, parameters, particle), true_radius(view, match, particle)));
    return TRK_OK;
}

static trk_status add_pt_error(scorer *s, const float *parameters, double true_qopt, trk_error *error)
{
    if (isnan(parameters[PERIGEE_QOP]) && !isnan(parameters[PERIGEE_THETA])) /* no field measures it */
        return TRK_OK;
    const double qopt = parameters[PERIGEE_QOP] / sinf(parameters[PERIGEE_THETA]);
    return samples_add(&s->pt_errors, fabs((isfinite(qopt) ? qopt : WORST_QOPT) / true_qopt - 1), error);
}

static trk_status add_found(scorer *s, const event_match *match, uint32_t p, kinematics k, trk_error *error)
{
    const trk_particle *particle = &match->truth->particles[p];
    const uint32_t track = match->particles[p].finder, length = match->tracks[track].verdict.length;
    if (is_at_least(k.pt, STIFF_PT)) {
        s->stiff_reached += length < particle->hits ? length : particle->hits;
        s->stiff_hits += particle->hits;
        const float *parameters = &match->event->tracks_parameters[(size_t)PERIGEE_COUNT * track];
        const bool is_central = !s->options.view.is_forward && is_at_most(fabs(particle->momentum[2]), k.pt);
        if (is_central && particle->charge != 0 && is_fitted(match->event, track))
            TRK_TRY(add_pt_error(s, parameters, particle->charge / k.pt, error));
    }
    const fit_place place = {(int16_t)axis_bin(score_axis(s, AXIS_PT), k.pt),
                             (int16_t)axis_bin(score_axis(s, AXIS_ETA), k.eta), is_at_least(k.pt, s->options.pt_min)};
    return fits_add(&s->fits, &s->options.view, match->index.detector, match->event, track, particle, place, error);
}

/* One that starts off the beam is only in the table against the radius. */
static void bin_particle(scorer *s, position at, bool starts_at_beam, bool found)
{
    for (axis_kind kind = 0; kind < AXIS_COUNT; kind++) {
        bin_tally *bin = starts_at_beam || kind == AXIS_RADIUS ? bin_at(s, &at, kind) : NULL;
        if (bin) {
            moments_add(&bin->particles, at.along[kind]);
            bin->found += found;
        }
    }
}

static trk_status add_particle(scorer *s, const event_match *match, const selection *chosen, uint32_t p,
                               const particle_progress *progress, trk_error *error)
{
    const score_view *view = &s->options.view;
    if (!(view->is_forward ? match_has_enough_hits : match_is_traceable)(match, p, s->options.min_hits))
        return TRK_OK;

    const trk_particle *particle = &match->truth->particles[p];
    const kinematics k = true_kinematics(view, particle);
    const bool found = match->particles[p].finder != TRK_NONE;
    const bool starts_at_beam = view->is_forward || match_starts_at_beam(match, p);
    s->unselected.particles += starts_at_beam;
    s->unselected.without_species += starts_at_beam && particle->pdg == 0;
    s->unselected.without_collision += starts_at_beam && particle->collision == TRK_NONE;
    if (!selection_takes(chosen, particle, kinematics_of_particle(particle).eta))
        return TRK_OK;
    bin_particle(s, position_of(s, k, true_radius(view, match, particle)), starts_at_beam, found);
    if (!starts_at_beam)
        return TRK_OK;

    momenta_add(&s->momenta, k.pt);
    for (int cut = 0; cut < SCORE_PT_CUT_COUNT; cut++) {
        if (!is_at_least(k.pt, score_cut(s, cut)))
            continue;
        s->above_cut[cut].particles++;
        s->above_cut[cut].found += found;
        if (!found && progress)
            s->above_cut[cut].lost[progress->stage]++;
    }
    if (found)
        return add_found(s, match, p, k, error);
    if (s->options.on_missed)
        s->options.on_missed(s->options.context, match, p, progress);
    return TRK_OK;
}

static trk_status add_particles(scorer *s, const event_match *match, const selection *chosen, trk_error *error)
{
    particle_progress *progress = NULL;
    s->losses_known = losses_are_known(match->event);
    trk_status status = s->losses_known ? losses_trace(match, &progress, error) : TRK_OK;
    for (uint32_t p = 0; status == TRK_OK && p < match->truth->particle_count; p++)
        status = add_particle(s, match, chosen, p, progress ? &progress[p] : NULL, error);
    free(progress);
    return status;
}

/* The figures that no selection can narrow. */
static trk_status add_whole_event(scorer *s, const event_match *match, trk_error *error)
{
    mean_add(&s->unmatched, (double)match->unmatched_count / (double)match->event->rows[TRK_TABLE_hits]);
    mean_add(&s->shared, match_shared_share(match));
    if (match->truth->weighted) {
        double score;
        TRK_TRY(match_trackml_score(match, &score, error));
        mean_add(&s->trackml, score);
    }
    return vertices_add(&s->vertices, match, s->options.min_hits, error);
}

static trk_status add_match(scorer *s, const event_match *match, trk_error *error)
{
    s->events++;
    s->bad_events += match->event->events_status[0] != TRK_EVENT_GOOD;
    selection chosen;
    TRK_TRY(selection_for_event(&s->options.selection, match, s->options.min_hits, &chosen, error));
    for (size_t t = 0; t < match->event->rows[TRK_TABLE_tracks]; t++)
        TRK_TRY(add_track(s, match, &chosen, t, error));
    TRK_TRY(add_particles(s, match, &chosen, error));
    return selection_is_everything(&chosen) && !s->options.view.is_forward ? add_whole_event(s, match, error) : TRK_OK;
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
