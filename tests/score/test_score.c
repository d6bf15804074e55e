/* Events small enough to score by eye. Particle p leaves its hit on module m at u = p mm, 20 cells from the next. */
#include "tests/check.h"
#include "tools/score/score.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { MODULES = 10, MAX_PARTICLES = 8, NOWHERE = 50 };

typedef struct {
    trk_module modules[MODULES];
    trk_detector detector;
    trk_particle particles[MAX_PARTICLES];
    trk_true_hit hits[MAX_PARTICLES * MODULES];
    trk_truth truth;
    trk_results results;
    scorer scorer;
    trk_error error;
} scene;

static void start_event(scene *s)
{
    trk_results *r = &s->results;
    const size_t e = r->rows[TRK_TABLE_events];
    assert_int_equal(trk_results_grow(r, TRK_TABLE_events, 1, &s->error), TRK_OK);
    r->events_status[e] = r->events_track_count[e] = r->events_measurement_count[e] = r->events_seed_count[e] = 0;
    r->events_vertex_count[e] = 0;
}

static int set_up(void **state)
{
    scene *s = *state = calloc(1, sizeof *s);
    for (int m = 0; m < MODULES; m++)
        s->modules[m] = (trk_module){.pitch = {0.05f, 0.5f}};
    s->detector = (trk_detector){.modules = s->modules, .module_count = MODULES};
    s->truth = (trk_truth){.particles = s->particles, .hits = s->hits};
    s->results.requests = TRK_WRITE_MEASUREMENTS | TRK_WRITE_SEEDS;
    s->scorer.options = (score_options)SCORE_DEFAULTS;
    start_event(s);
    return 0;
}

static int tear_down(void **state)
{
    scene *s = *state;
    trk_results_free(&s->results);
    score_free(&s->scorer);
    free(s);
    return 0;
}

/* Along x from the origin, through the first modules. */
static trk_particle *add_particle(scene *s, double pt, uint32_t hits)
{
    const int32_t p = s->truth.particle_count++;
    s->particles[p] = (trk_particle){.id = 100 + p, .hits = hits, .charge = 1, .momentum = {pt}};
    for (uint32_t m = 0; m < hits; m++)
        s->hits[s->truth.hit_count++] = (trk_true_hit){.module = m, .particle = p, .local = {p}, .weight = 1};
    return &s->particles[p];
}

/* A character a module: a particle's digit, 'x' for a measurement far from any hit, or a space for none. The track
 * runs along x with 2 GeV and unit errors. Returns its parameters. */
static float *add_track(scene *s, const char *pattern)
{
    trk_results *r = &s->results;
    const size_t t = r->rows[TRK_TABLE_tracks];
    assert_int_equal(trk_results_grow(r, TRK_TABLE_tracks, 1, &s->error), TRK_OK);
    r->events_track_count[r->rows[TRK_TABLE_events] - 1]++;
    memcpy(&r->tracks_parameters[5 * t], (float[5]){0, 0, 0, M_PI_2, 0.5f}, 5 * sizeof(float));
    memcpy(&r->tracks_covariance[15 * t], (float[15]){[0] = 1, [2] = 1, [5] = 1, [9] = 1, [14] = 1},
           15 * sizeof(float));
    r->tracks_chi2[t] = r->tracks_ndf[t] = 2;
    r->tracks_pass[t] = r->tracks_holes[t] = r->tracks_hit_count[t] = 0;
    r->tracks_vertex[t] = TRK_NONE;
    r->tracks_vertex_weight[t] = 0;
    for (uint32_t m = 0; pattern[m]; m++) {
        if (pattern[m] == ' ')
            continue;
        const size_t h = r->rows[TRK_TABLE_hits];
        assert_int_equal(trk_results_grow(r, TRK_TABLE_hits, 1, &s->error), TRK_OK);
        r->tracks_hit_count[t]++;
        r->hits_module[h] = m;
        r->hits_local[2 * h] = pattern[m] == 'x' ? NOWHERE : pattern[m] - '0';
        r->hits_local[2 * h + 1] = 0;
    }
    return &r->tracks_parameters[5 * t];
}

/* One for each of the first true hits. */
static void add_measurements(scene *s, uint32_t count)
{
    trk_results *r = &s->results;
    assert_int_equal(trk_results_grow(r, TRK_TABLE_measurements, count, &s->error), TRK_OK);
    r->events_measurement_count[0] = count;
    for (size_t h = 0; h < count; h++) {
        r->measurements_module[h] = s->hits[h].module;
        memcpy(&r->measurements_local[2 * h], s->hits[h].local, sizeof s->hits[h].local);
    }
}

static void add_seed(scene *s, uint32_t first_measurement, trk_seed_fate fate)
{
    trk_results *r = &s->results;
    const size_t seed = r->events_seed_count[0]++;
    assert_int_equal(trk_results_grow(r, TRK_TABLE_seeds, 1, &s->error), TRK_OK);
    for (uint32_t i = 0; i < TRK_SEED_HITS; i++)
        r->seeds_measurements[TRK_SEED_HITS * seed + i] = i < 3 ? first_measurement + i : TRK_NONE;
    r->seeds_pass[seed] = 0;
    r->seeds_fate[seed] = fate;
}

static score_figures score(scene *s)
{
    const trk_truth truths[] = {s->truth, s->truth, s->truth};
    assert_int_equal(score_add_events(&s->scorer, &s->detector, &s->results, truths, &s->error), TRK_OK);
    return score_get_figures(&s->scorer);
}

static const double ROUNDING = 1e-6;

static void half_is_not_enough_to_find_a_particle(void **state)
{
    scene *s = *state;
    add_particle(s, 2, 6);
    add_particle(s, 2, 6);
    add_track(s, "000");
    add_track(s, "1111");
    const score_figures f = score(s);
    assert_near(f.efficiency[0], 0.5, ROUNDING);
    assert_near(f.fake_rate, 0, ROUNDING);
    assert_near(f.completeness, 4.0 / 6, ROUNDING);
}

static void half_wrong_is_fake_and_a_second_track_is_a_duplicate(void **state)
{
    scene *s = *state;
    add_particle(s, 2, 6);
    add_particle(s, 2, 6);
    add_track(s, "000111");
    add_track(s, "000001");
    add_track(s, "00");
    add_track(s, "1");
    s->results.tracks_pass[0] = 3;
    const score_figures f = score(s);
    assert_int_equal(f.tracks, 4);
    assert_near(f.fake_rate, 1.0 / 3, ROUNDING);
    assert_near(f.duplicate_rate, 1.0 / 3, ROUNDING);
    assert_near(f.unjudged_share, 0.25, ROUNDING);
    assert_near(f.hit_purity, 5.0 / 6, ROUNDING);
    assert_near(f.shared_hit_share, 6.0 / 15, ROUNDING);
    assert_int_equal(s->scorer.passes[3].fakes, 1);
    assert_int_equal(s->scorer.passes[0].fakes, 0);
}

static void unlabelled_hits_add_length_and_noise_votes_against(void **state)
{
    scene *s = *state;
    add_particle(s, 2, 8);
    add_particle(s, 2, 6);
    for (int h = 3; h < 8; h++)
        s->hits[h].particle = TRK_HIT_UNLABELLED;
    for (int h = 11; h < 14; h++)
        s->hits[h].particle = TRK_HIT_NOISE;
    add_track(s, " 00000");
    add_track(s, "111111");
    const score_figures f = score(s);
    assert_near(f.efficiency[0], 0.5, ROUNDING);
    assert_near(f.fake_rate, 0.5, ROUNDING);
    assert_near(f.completeness, 5.0 / 8, ROUNDING);
}

static void only_prompt_central_particles_with_enough_hits_count(void **state)
{
    scene *s = *state;
    s->detector.beam.position[0] = 3;
    add_particle(s, 0.6, 5)->vertex[0] = 4.9;
    add_particle(s, 0.2, 5)->vertex[0] = 3;
    add_particle(s, 0.6, 4)->vertex[0] = 3;
    add_particle(s, 0.6, 5)->vertex[0] = 0;
    *add_particle(s, 0.6, 5) = (trk_particle){.hits = 5, .vertex = {3}, .momentum = {0.6, 0, 0.6 * sinh(4.01)}};
    add_track(s, "00000");
    add_track(s, "33333");
    const score_figures f = score(s);
    assert_true(isnan(f.efficiency[0]));
    assert_near(f.efficiency[1], 1, ROUNDING);
    assert_near(f.efficiency[2], 0.5, ROUNDING);
    assert_int_equal(s->scorer.bins[AXIS_RADIUS][axis_bin(&DEFAULT_AXES[AXIS_RADIUS], 3)].found, 1);
    assert_int_equal(s->scorer.bins[AXIS_PT][axis_bin(&DEFAULT_AXES[AXIS_PT], 0.6)].particles.count, 1);
}

static void unmatched_hits_are_averaged_over_the_events_that_have_hits(void **state)
{
    scene *s = *state;
    add_particle(s, 2, 5);
    add_track(s, "000x");
    start_event(s);
    start_event(s);
    add_track(s, "00000");
    add_track(s, "xxxxx");
    const score_figures f = score(s);
    assert_int_equal(f.events, 3);
    assert_int_equal(f.tracks, 2);
    assert_near(f.unmatched_hit_share, (0.25 + 0.5) / 2, ROUNDING);
    assert_near(f.efficiency[0], 2.0 / 3, ROUNDING);
}

static void the_challenge_gives_a_shared_hit_to_the_longest_track(void **state)
{
    scene *s = *state;
    s->truth.weighted = true;
    add_particle(s, 2, 5);
    add_particle(s, 2, 7);
    add_track(s, "000");
    add_track(s, "0111111");
    const score_figures f = score(s);
    assert_near(f.efficiency[0], 1, ROUNDING);
    assert_near(f.trackml_score, 6.0 / 12, ROUNDING);
}

static void residuals_wrap_in_phi_and_bad_variances_are_counted(void **state)
{
    scene *s = *state;
    add_particle(s, -2, 5);
    add_particle(s, 2, 5);
    float *fitted = add_track(s, "00000");
    fitted[PERIGEE_PHI] = 0.25 - M_PI;
    fitted[PERIGEE_QOP] = 0.55f;
    s->results.tracks_covariance[5] = 0.25f;
    add_track(s, "11111")[PERIGEE_QOP] = 0.6f;
    s->results.tracks_covariance[15] = -1;
    const score_figures f = score(s);
    assert_near(f.pt_resolution, 0.1 + 0.68 * 0.1, ROUNDING);
    assert_near(fits_residuals(&s->scorer.fits, PERIGEE_PHI).mean, 0.25, ROUNDING);
    assert_near(fits_pulls(&s->scorer.fits, PERIGEE_PHI).mean, 0.5, ROUNDING);
    assert_int_equal(s->scorer.fits.invalid, 1);
    uint64_t deciles[P_VALUE_BINS];
    assert_int_equal(fits_p_value_histogram(&s->scorer.fits, deciles), 1);
    assert_int_equal(deciles[3], 1); /* exp(-1) */
}

static void without_a_field_there_is_no_resolution_in_pt(void **state)
{
    scene *s = *state;
    add_particle(s, 2, 6);
    add_track(s, "000000")[PERIGEE_QOP] = NAN;
    const score_figures f = score(s);
    assert_near(f.efficiency[0], 1, ROUNDING);
    assert_true(isnan(f.pt_resolution));
}

static void a_bare_list_of_hits_counts_where_its_particle_is_and_has_no_residuals(void **state)
{
    scene *s = *state;
    add_particle(s, 2, 6);
    add_particle(s, 0.6, 6);
    const char *const patterns[] = {"000000", "000", "110x1", "1100"};
    for (int t = 0; t < 4; t++) {
        float *parameters = add_track(s, patterns[t]);
        for (int i = 0; i < PERIGEE_COUNT; i++)
            parameters[i] = NAN;
        s->results.tracks_ndf[t] = 0;
    }
    const score_figures f = score(s);
    assert_near(f.efficiency[0], 1, ROUNDING);
    assert_near(f.fake_rate, 0.25, ROUNDING);
    assert_true(isnan(f.pt_resolution));
    assert_int_equal(fits_residuals(&s->scorer.fits, PERIGEE_D0).count, 0);
    const bin_tally *central = &s->scorer.bins[AXIS_ETA][axis_bin(&DEFAULT_AXES[AXIS_ETA], 0)];
    assert_int_equal(central->duplicates, 1);
    assert_near(moments_mean(central->hits), 4.5, ROUNDING);
    assert_int_equal(central->holes.count, 0);
    assert_int_equal(s->scorer.bins[AXIS_PT][axis_bin(&DEFAULT_AXES[AXIS_PT], 0.6)].fakes, 1);
}

static void without_a_field_only_the_momentum_has_no_residual(void **state)
{
    scene *s = *state;
    add_particle(s, 2, 6);
    float *parameters = add_track(s, "000000");
    parameters[PERIGEE_D0] = 0.25f;
    parameters[PERIGEE_QOP] = s->results.tracks_covariance[14] = NAN;
    score(s);
    assert_near(fits_residuals(&s->scorer.fits, PERIGEE_D0).mean, 0.25, ROUNDING);
    assert_int_equal(fits_residuals(&s->scorer.fits, RESIDUAL_PT).count, 0);
    assert_int_equal(fits_pulls(&s->scorer.fits, PERIGEE_QOP).count, 0);
}

static void note_stage(void *stages, const event_match *match, uint32_t particle, const particle_progress *progress)
{
    (void)match;
    ((int *)stages)[particle] = progress->stage;
}

static void each_stage_is_blamed_for_its_own_loss(void **state)
{
    scene *s = *state;
    for (int p = 0; p < 7; p++)
        add_particle(s, 2, 6);
    add_measurements(s, 6 * 6 + 3);
    add_seed(s, 0, TRK_SEED_KEPT);
    add_track(s, "000000");
    add_seed(s, 6, TRK_SEED_KEPT);
    add_track(s, "111");
    add_seed(s, 12, TRK_SEED_KEPT);
    add_seed(s, 18, TRK_SEED_AMBIGUOUS);
    add_seed(s, 19, TRK_SEED_NO_TRACK);
    add_seed(s, 28, TRK_SEED_NO_TRACK); /* two hits of particle 4, and one of 5 */
    int stages[7] = {-1};
    s->scorer.options.on_missed = note_stage;
    s->scorer.options.context = stages;
    score(s);
    const int expected[7] = {
        -1, LOST_IN_matching, LOST_IN_fit, LOST_IN_ambiguity, LOST_IN_ckf, LOST_IN_seeding, LOST_IN_clustering,
    };
    assert_memory_equal(stages, expected, sizeof expected);
    for (int stage = 0; stage < LOSS_STAGE_COUNT; stage++)
        assert_int_equal(s->scorer.above_cut[0].lost[stage], 1);
}

#define IN_SCENE(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        IN_SCENE(half_is_not_enough_to_find_a_particle),
        IN_SCENE(half_wrong_is_fake_and_a_second_track_is_a_duplicate),
        IN_SCENE(unlabelled_hits_add_length_and_noise_votes_against),
        IN_SCENE(only_prompt_central_particles_with_enough_hits_count),
        IN_SCENE(unmatched_hits_are_averaged_over_the_events_that_have_hits),
        IN_SCENE(the_challenge_gives_a_shared_hit_to_the_longest_track),
        IN_SCENE(residuals_wrap_in_phi_and_bad_variances_are_counted),
        IN_SCENE(without_a_field_there_is_no_resolution_in_pt),
        IN_SCENE(a_bare_list_of_hits_counts_where_its_particle_is_and_has_no_residuals),
        IN_SCENE(without_a_field_only_the_momentum_has_no_residual),
        IN_SCENE(each_stage_is_blamed_for_its_own_loss),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
