#include "tools/score/summary.h"

#include <math.h>
#include <stdlib.h>

static void put_count(json_t *object, const char *key, uint64_t count)
{
    json_object_set_new(object, key, json_integer((json_int_t)count));
}

static void put_real(json_t *object, const char *key, double value)
{
    json_object_set_new(object, key, isfinite(value) ? json_real(value) : json_null());
}

static void put_ratio(json_t *object, const char *key, uint64_t part, uint64_t whole)
{
    put_real(object, key, (double)part / (double)whole);
}

static void put_figure(json_t *object, const char *key, double value)
{
    if (isfinite(value))
        put_real(object, key, rint(value * 1e5) / 1e5);
}

static json_t *new_row(json_t *table)
{
    json_t *row = json_object();
    return json_array_append_new(table, row) == 0 ? row : NULL;
}

/* The mean of the bin's particles, to the digits in which a gun's agree. */
static void put_mean_value(json_t *row, const char *key, moments particles)
{
    char digits[32];
    snprintf(digits, sizeof digits, "%.5g", moments_mean(particles));
    put_real(row, key, strtod(digits, NULL));
}

static json_t *new_bin_row(json_t *table, const scorer *s, axis_kind kind, int bin)
{
    json_t *row = new_row(table);
    put_real(row, "from", score_axis(s, kind)->edges[bin]);
    put_real(row, "to", score_axis(s, kind)->edges[bin + 1]);
    put_mean_value(row, "at", s->bins[kind][bin].particles);
    return row;
}

typedef struct {
    char text[40];
} key;

static key key_of(const char *before, const char *name, const char *after)
{
    key joined;
    snprintf(joined.text, sizeof joined.text, "%s%s%s", before, name, after);
    return joined;
}

static void put_efficiencies(json_t *summary, const scorer *s, const score_figures *figures)
{
    for (int cut = 0; cut < SCORE_PT_CUT_COUNT; cut++) {
        char above[16];
        snprintf(above, sizeof above, "%s%g", score_axis_name(s, AXIS_PT), score_cut(s, cut));
        put_count(summary, key_of("particles_", above, "").text, s->above_cut[cut].particles);
        put_figure(summary, key_of("efficiency_", above, "").text, figures->efficiency[cut]);
    }
}

static json_t *main_figures(const scorer *s, const score_figures *figures)
{
    json_t *summary = json_object();
    put_count(summary, "events", figures->events);
    put_count(summary, "tracks", figures->tracks);
    put_efficiencies(summary, s, figures);
#define X(name) put_figure(summary, #name, figures->name);
    SCORE_RATES(X)
#undef X
    return summary;
}

static json_t *forward_figures(const scorer *s, const score_figures *figures)
{
    json_t *summary = json_object();
    put_efficiencies(summary, s, figures);
    put_figure(summary, "p_resolution", fits_residuals(&s->fits, RESIDUAL_PT).width);
    for (int i = 0; i < PERIGEE_COUNT; i++)
        put_figure(summary, key_of("", fits_parameter_name(&s->options.view, i), "_pull").text,
                   fits_pulls(&s->fits, i).width);
    return summary;
}

static json_t *vertices_part(vertex_tally *tally)
{
    const vertex_figures figures = vertices_get_figures(tally);
    json_t *part = json_object();
    put_count(part, "events", tally->events);
#define X(name) put_figure(part, #name, figures.name);
    VERTEX_FIGURES(X)
#undef X
    return part;
}

static json_t *sample_description(const scorer *s)
{
    json_t *sample = json_object();
    put_count(sample, "min_hits", s->options.min_hits);
    put_real(sample, key_of("", score_axis_name(s, AXIS_PT), "_min").text, s->options.pt_min);
    if (s->options.has_gun_bins)
        put_count(sample, "gun_momenta", score_axis(s, AXIS_PT)->bins);
    put_count(sample, "bad_events", s->bad_events);
    put_count(sample, "invalid_fits", s->fits.invalid);
    return sample;
}

static json_t *selection_description(const selection *chosen)
{
    json_t *part = json_object();
    if (chosen->species_count > 0)
        json_object_set_new(part, "species", json_string(chosen->species));
    if (chosen->eta.is_set) {
        put_real(part, "eta_min", chosen->eta.min);
        put_real(part, "eta_max", chosen->eta.max);
    }
    if (chosen->abs_eta.is_set) {
        put_real(part, "abs_eta_min", chosen->abs_eta.min);
        put_real(part, "abs_eta_max", chosen->abs_eta.max);
    }
    if (chosen->collision_choice == HARDEST_COLLISION)
        json_object_set_new(part, "collision", json_string("hard"));
    else if (chosen->collision_choice == NUMBERED_COLLISION)
        put_count(part, "collision", chosen->collision);
    return part;
}

static json_t *losses_table(const scorer *s)
{
    json_t *table = json_array();
    for (int cut = 0; cut < SCORE_PT_CUT_COUNT; cut++) {
        const particle_tally *tally = &s->above_cut[cut];
        json_t *row = new_row(table);
        put_real(row, key_of("", score_axis_name(s, AXIS_PT), "_above").text, score_cut(s, cut));
        put_count(row, "particles", tally->particles);
        put_count(row, "missed", tally->particles - tally->found);
        for (loss_stage stage = 0; s->losses_known && stage < LOSS_STAGE_COUNT; stage++)
            put_count(row, loss_stage_name(stage), tally->lost[stage]);
    }
    return table;
}

static json_t *passes_table(const scorer *s)
{
    json_t *table = json_array();
    for (int pass = 0; pass < TRK_MAX_PASSES; pass++) {
        const track_tally *tally = &s->passes[pass];
        if (tally->tracks == 0)
            continue;
        json_t *row = new_row(table);
        put_count(row, "pass", pass);
        put_count(row, "tracks", tally->tracks);
        put_count(row, "judged", tally->judged);
        put_count(row, "fakes", tally->fakes);
        put_count(row, "duplicates", tally->duplicates);
        put_ratio(row, "fake_rate", tally->fakes, tally->judged);
    }
    return table;
}

static json_t *rates_table(const scorer *s, axis_kind kind)
{
    json_t *table = json_array();
    for (int bin = 0; bin < score_axis(s, kind)->bins; bin++) {
        const bin_tally *tally = &s->bins[kind][bin];
        json_t *row = new_bin_row(table, s, kind, bin);
        put_count(row, "particles", tally->particles.count);
        put_count(row, "found", tally->found);
        put_ratio(row, "efficiency", tally->found, tally->particles.count);
        put_count(row, "judged", tally->judged);
        put_count(row, "fakes", tally->fakes);
        put_ratio(row, "fake_rate", tally->fakes, tally->judged);
        put_count(row, "duplicates", tally->duplicates);
        put_ratio(row, "duplicate_rate", tally->duplicates, tally->judged);
    }
    return table;
}

static json_t *hits_table(const scorer *s, axis_kind kind)
{
    json_t *table = json_array();
    for (int bin = 0; bin < score_axis(s, kind)->bins; bin++) {
        const bin_tally *tally = &s->bins[kind][bin];
        json_t *row = new_bin_row(table, s, kind, bin);
        put_count(row, "tracks", tally->hits.count);
        put_real(row, "hits", moments_mean(tally->hits));
        put_real(row, "hits_error", moments_error(tally->hits));
        put_real(row, "holes", moments_mean(tally->holes));
        put_real(row, "holes_error", moments_error(tally->holes));
    }
    return table;
}

static json_t *new_spread_row(json_t *table, const scorer *s, int parameter, spread values)
{
    json_t *row = new_row(table);
    json_object_set_new(row, "parameter", json_string(fits_parameter_name(&s->options.view, parameter)));
    put_count(row, "tracks", values.count);
    put_real(row, "mean", values.mean);
    put_real(row, "rms", values.rms);
    put_real(row, "median", values.median);
    put_real(row, "width", values.width);
    put_real(row, "width_error", values.width_error);
    return row;
}

static json_t *resolutions_table(const scorer *s)
{
    json_t *table = json_array();
    for (int i = 0; i < PERIGEE_COUNT; i++)
        json_object_set_new(new_spread_row(table, s, i, fits_residuals(&s->fits, i)), "unit",
                            json_string(fits_parameter_unit(&s->options.view, i)));
    return table;
}

static void put_widths(json_t *row, const scorer *s, int pt_bin, int eta_bin)
{
    for (int i = 0; i < RESIDUAL_COUNT; i++) {
        const spread values = fits_residuals_in_bins(&s->fits, i, pt_bin, eta_bin);
        const char *name = fits_parameter_name(&s->options.view, i);
        if (i == PERIGEE_D0) /* which every track has */
            put_count(row, "tracks", values.count);
        put_real(row, name, values.count > 1 ? values.width : NAN);
        put_real(row, key_of("", name, "_error").text, values.width_error);
    }
}

static json_t *binned_resolutions_table(const scorer *s, axis_kind kind)
{
    json_t *table = json_array();
    for (int bin = 0; bin < score_axis(s, kind)->bins; bin++)
        put_widths(new_bin_row(table, s, kind, bin), s, kind == AXIS_PT ? bin : EVERY_BIN,
                   kind == AXIS_ETA ? bin : EVERY_BIN);
    return table;
}

/* One width of several momenta would describe none of them. */
static json_t *gun_resolutions_table(const scorer *s)
{
    json_t *table = json_array();
    for (int pt_bin = 0; pt_bin < score_axis(s, AXIS_PT)->bins; pt_bin++) {
        for (int eta_bin = 0; eta_bin < score_axis(s, AXIS_ETA)->bins; eta_bin++) {
            json_t *row = new_bin_row(table, s, AXIS_ETA, eta_bin);
            put_mean_value(row, key_of("gun_", score_axis_name(s, AXIS_PT), "").text,
                           s->bins[AXIS_PT][pt_bin].particles);
            put_widths(row, s, pt_bin, eta_bin);
        }
    }
    return table;
}

static json_t *pulls_table(const scorer *s)
{
    const fit_samples *fits = &s->fits;
    json_t *table = json_array();
    for (int i = 0; i < PERIGEE_COUNT; i++) {
        uint64_t counts[PULL_BINS];
        fits_pull_histogram(fits, i, counts);
        json_t *histogram = json_array();
        for (int bin = 0; bin < PULL_BINS; bin++)
            json_array_append_new(histogram, json_integer((json_int_t)counts[bin]));
        json_object_set_new(new_spread_row(table, s, i, fits_pulls(fits, i)), "histogram", histogram);
    }
    return table;
}

static json_t *p_values_table(const fit_samples *fits)
{
    uint64_t counts[P_VALUE_BINS];
    const uint64_t total = fits_p_value_histogram(fits, counts);
    json_t *table = json_array();
    for (int bin = 0; bin < P_VALUE_BINS; bin++) {
        json_t *row = new_row(table);
        put_ratio(row, "from", bin, P_VALUE_BINS);
        put_ratio(row, "to", bin + 1, P_VALUE_BINS);
        put_count(row, "tracks", counts[bin]);
        put_ratio(row, "share", counts[bin], total);
    }
    return table;
}

static void put_by_axis(json_t *summary, const scorer *s, const char *name, axis_kind end,
                        json_t *(*table)(const scorer *, axis_kind))
{
    for (axis_kind kind = 0; kind < end; kind++)
        json_object_set_new(summary, key_of(name, "_by_", score_axis_name(s, kind)).text, table(s, kind));
}

json_t *summary_create(scorer *s, bool with_tables)
{
    const score_figures figures = score_get_figures(s);
    const bool is_forward = s->options.view.is_forward;
    json_t *summary = is_forward ? forward_figures(s, &figures) : main_figures(s, &figures);
    if (!selection_is_everything(&s->options.selection) && !is_forward)
        json_object_set_new(summary, "selection", selection_description(&s->options.selection));
    if (s->vertices.vertices > 0 && s->vertices.events > 0)
        json_object_set_new(summary, "vertices", vertices_part(&s->vertices));
    if (!with_tables)
        return summary;
    json_object_set_new(summary, "sample", sample_description(s));
    json_object_set_new(summary, "losses", losses_table(s));
    json_object_set_new(summary, "passes", passes_table(s));
    put_by_axis(summary, s, "rates", AXIS_COUNT, rates_table);
    put_by_axis(summary, s, "hits", AXIS_PHI, hits_table);
    json_object_set_new(summary, "resolutions", resolutions_table(s));
    put_by_axis(summary, s, "resolutions", AXIS_PHI, binned_resolutions_table);
    if (s->options.has_gun_bins && score_axis(s, AXIS_PT)->bins > 1)
        json_object_set_new(summary, is_forward ? "resolutions_by_p_and_angle" : "resolutions_by_pt_and_eta",
                            gun_resolutions_table(s));
    json_object_set_new(summary, "pulls", pulls_table(s));
    json_object_set_new(summary, "p_values", p_values_table(&s->fits));
    return summary;
}
