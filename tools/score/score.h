/* tools/score/score.h: sums up events' tracks against their truth. docs/scoring.md defines every figure.
 *
 *     scorer s = {.options = SCORE_DEFAULTS};
 *     TRK_TRY(score_add_events(&s, &detector, &results, truths, error));
 *     const score_figures figures = score_get_figures(&s);
 *
 * score_free(&s); */
#pragma once

#include "tools/score/bins.h"
#include "tools/score/fits.h"
#include "tools/score/losses.h"
#include "tools/score/selection.h"
#include "tools/score/vertices.h"

enum { SCORE_PT_CUT_COUNT = 3 };

typedef struct {
    score_view view;
    int min_hits;  /* of a particle that counts */
    double pt_min; /* GeV, of all that is not binned in pT; the main figures ignore it */
    selection selection;
    const bin_axis *axes[AXIS_COUNT]; /* NULL for the default */
    bool has_gun_bins;                /* the axis of pT is from momenta_make_axis */
    /* If set, hears of each counted particle that no track finds. `progress` is NULL where losses are not known. */
    void (*on_missed)(void *context, const event_match *match, uint32_t particle, const particle_progress *progress);
    void *context;
} score_options;

#define SCORE_DEFAULTS               \
    {                                \
        .min_hits = 5, .pt_min = 0.5 \
    }

typedef struct {
    uint64_t tracks, judged, fakes, duplicates;
} track_tally;

typedef struct {
    uint64_t particles, found;
    uint64_t lost[LOSS_STAGE_COUNT];
} particle_tally;

typedef struct {
    moments particles; /* of their true values along the axis */
    uint64_t found, judged, fakes, duplicates;
    moments hits, holes; /* of the tracks */
} bin_tally;

/* Of the particles that count but for the selection. */
typedef struct {
    uint64_t particles, without_species, without_collision;
} truth_tally;

/* Zeroed, with `options` set, it is empty and ready. */
typedef struct {
    score_options options;
    uint64_t events, bad_events;
    bool losses_known;
    track_tally passes[TRK_MAX_PASSES];
    particle_tally above_cut[SCORE_PT_CUT_COUNT];
    bin_tally bins[AXIS_COUNT][AXIS_MAX_BINS];
    truth_tally unselected;
    momentum_list momenta;                    /* of the counted particles */
    uint64_t finders_right, finders_labelled; /* hits, for the purity */
    uint64_t stiff_reached, stiff_hits;       /* hits, for the completeness */
    event_mean unmatched, shared, trackml;
    sample_list pt_errors;
    fit_samples fits;
    vertex_tally vertices;
} scorer;

/* `truths` has one entry for each event of `results`. */
trk_status score_add_events(scorer *s, const trk_detector *detector, const trk_results *results,
                            const trk_truth *truths, trk_error *error);
void score_free(scorer *s); /* leaves it empty and ready */

const bin_axis *score_axis(const scorer *s, axis_kind kind);
const char *score_axis_name(const scorer *s, axis_kind kind);

/* GeV: a pT of 1, 0.5 and 0.15, or in a forward view a momentum of 10, 2 and 0. */
double score_cut(const scorer *s, int cut);

#define SCORE_RATES(X)     \
    X(fake_rate)           \
    X(duplicate_rate)      \
    X(unjudged_share)      \
    X(hit_purity)          \
    X(unmatched_hit_share) \
    X(shared_hit_share)    \
    X(completeness)        \
    X(pt_resolution)       \
    X(trackml_score)

/* A figure that these events do not define is NaN. */
typedef struct {
    uint64_t events, tracks;
    double efficiency[SCORE_PT_CUT_COUNT];
#define X(name) double name;
    SCORE_RATES(X)
#undef X
} score_figures;

score_figures score_get_figures(scorer *s);
