/* Vertices small enough to judge by eye. Particle p leaves a hit at u = p mm on each module. */
#include "tests/check.h"
#include "tools/score/score.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { MODULES = 5, MAX_PARTICLES = 26, SPACING = 10 /* mm between collisions along z */ };
static const double ROUNDING = 1e-5;

typedef struct {
    trk_module modules[MODULES];
    trk_detector detector;
    trk_particle particles[MAX_PARTICLES];
    trk_true_hit hits[MAX_PARTICLES * MODULES];
    trk_truth truth;
    trk_results results;
    scorer scorer;
} scene;

static size_t add_row(scene *s, trk_table table)
{
    const size_t row = s->results.rows[table];
    assert_ok(trk_results_grow(&s->results, table, 1, &error));
    FOR_RESULT_COLUMNS (column)
        if (column->table == table)
            trk_results_blank(&s->results, column, row);
    return row;
}

static int set_up(void **state)
{
    scene *s = *state = calloc(1, sizeof *s);
    for (int m = 0; m < MODULES; m++)
        s->modules[m] = (trk_module){.pitch = {0.05f, 0.5f}};
    s->detector = (trk_detector){.modules = s->modules, .module_count = MODULES};
    s->truth = (trk_truth){.particles = s->particles, .hits = s->hits};
    s->scorer.options = (score_options)SCORE_DEFAULTS;
    add_row(s, TRK_TABLE_events);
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

/* A digit a particle of 1 GeV: its collision, which lies at z = SPACING times that. Tracks name them a, b, c... */
static void add_particles(scene *s, const char *collisions)
{
    for (int32_t p = 0; collisions[p]; p++) {
        const uint32_t collision = collisions[p] - '0';
        s->particles[s->truth.particle_count++] = (trk_particle){
            .hits = MODULES, .collision = collision, .charge = 1, .vertex[2] = SPACING * collision, .momentum = {1}};
        for (uint32_t m = 0; m < MODULES; m++)
            s->hits[s->truth.hit_count++] = (trk_true_hit){.module = m, .particle = p, .local = {p}};
    }
}

/* A letter a track of 1 GeV: its particle, or '?' for a fake. */
static void add_tracks(scene *s, uint32_t vertex, float weight, const char *particles)
{
    trk_results *r = &s->results;
    for (; *particles; particles++) {
        const size_t t = add_row(s, TRK_TABLE_tracks);
        r->events_track_count[r->rows[TRK_TABLE_events] - 1]++;
        memcpy(&r->tracks_parameters[5 * t], (float[5]){0, 0, 0, M_PI_2, 1}, 5 * sizeof(float));
        r->tracks_hit_count[t] = MODULES;
        r->tracks_vertex[t] = vertex;
        r->tracks_vertex_weight[t] = weight;
        for (uint32_t m = 0; m < MODULES; m++) {
            const size_t h = add_row(s, TRK_TABLE_hits);
            r->hits_module[h] = m;
            r->hits_local[2 * h] = *particles == '?' ? (float)m : (float)(*particles - 'a');
        }
    }
}

/* Its error in z is 0.5 mm, and these tracks have the weight 1. Returns its row in the event. */
static uint32_t add_vertex(scene *s, float z, const char *particles)
{
    trk_results *r = &s->results;
    const size_t v = add_row(s, TRK_TABLE_vertices);
    memcpy(&r->vertices_position[3 * v], (float[3]){0, 0, z}, 3 * sizeof(float));
    memcpy(&r->vertices_covariance[6 * v], (float[6]){1, 0, 1, 0, 0, 0.25f}, 6 * sizeof(float));
    const uint32_t row = r->events_vertex_count[r->rows[TRK_TABLE_events] - 1]++;
    add_tracks(s, row, 1, particles);
    return row;
}

static vertex_figures score(scene *s)
{
    const trk_truth truths[] = {s->truth, s->truth};
    assert_ok(score_add_events(&s->scorer, &s->detector, &s->results, truths, &error));
    return vertices_get_figures(&s->scorer.vertices);
}

static void each_vertex_is_of_one_kind(void **state)
{
    add_particles(*state, "00000111222334");
    add_vertex(*state, 0.2f, "de"); /* split: it comes first, but the next has more pT^2 */
    add_vertex(*state, 0, "abc");
    add_vertex(*state, 15, "fghij"); /* merged: 60% */
    add_vertex(*state, 30, "ll");    /* fake: two tracks of one particle */
    add_vertex(*state, 50, "??");
    add_vertex(*state, 60, "");
    const vertex_figures figures = score(*state);
    assert_near(figures.reconstructable, 4, ROUNDING);
    assert_near(figures.found, 6, ROUNDING);
    assert_near(figures.clean, 1, ROUNDING);
    assert_near(figures.merged, 1, ROUNDING);
    assert_near(figures.split, 1, ROUNDING);
    assert_near(figures.fake, 3, ROUNDING);
    assert_near(figures.whole, 1, ROUNDING);
    assert_near(figures.track_share, 6.0 / 11, ROUNDING);
    assert_near(figures.wrong_share, 5.0 / 11, ROUNDING);
    assert_near(figures.particle_share, 6.0 / 14, ROUNDING);
    assert_near(figures.hard_first, 0, ROUNDING);
}

static void trimming_and_weights_make_a_vertex_clean_but_not_whole(void **state)
{
    add_particles(*state, "000011223344");
    add_vertex(*state, 0, "aba"); /* only half of its particles */
    add_tracks(*state, add_vertex(*state, 10, "ef"), 0.2f, "gh");
    add_tracks(*state, add_vertex(*state, 30, "ij"), 0.09f, "kl"); /* too light to be held */
    const vertex_figures figures = score(*state);
    assert_near(figures.clean, 3, ROUNDING);
    assert_near(figures.whole, 1, ROUNDING);
    assert_near(figures.wrong_share, 2.0 / 10, ROUNDING);
}

static void only_stiff_counted_particles_from_the_collision_are_prompt(void **state)
{
    scene *s = *state;
    add_particles(s, "0000001");
    s->particles[0].vertex[2] = 0.02; /* listed first, but the others outvote it */
    s->particles[1].momentum[0] = 0.499;
    s->particles[2].hits = MODULES - 1;
    s->particles[3].momentum[0] = 3;
    s->particles[4].vertex[0] = 0.005;
    add_vertex(s, 0.09f, "abcd");
    add_tracks(s, TRK_NONE, 0, "e");
    const vertex_figures figures = score(s);
    assert_near(figures.reconstructable, 1, ROUNDING);
    assert_near(figures.track_share, 1.0 / 2, ROUNDING);
    assert_near(figures.particle_share, 1.0 / 4, ROUNDING);
    assert_near(figures.pt2_share, 9.0 / 12, ROUNDING);
    assert_near(figures.hard_first, 1, ROUNDING);
    assert_near(figures.z_rms, 0.09, ROUNDING);
}

static void collisions_are_sought_along_a_moved_tilted_and_wide_beam(void **state)
{
    scene *s = *state;
    s->detector.beam = (trk_beam_spot){.position = {3, 0, 0}, .sigma = {0, 0.2f, 50}, .slope = {0.1f, 0}};
    add_particles(s, "5566");
    for (int p = 0; p < 4; p++) {
        s->particles[p].vertex[0] = 3 + 0.1 * s->particles[p].vertex[2];
        s->particles[p].vertex[1] = p < 2 ? 0.9 : 1.1;
    }
    add_vertex(s, 50.25f, "ab");
    add_vertex(s, 60, "cd");
    const vertex_figures figures = score(s);
    assert_near(figures.reconstructable, 1, ROUNDING);
    assert_near(figures.clean, 2, ROUNDING);
    assert_near(figures.z_rms, 0.25, ROUNDING);
}

static void particles_of_no_known_collision_vote_for_none(void **state)
{
    scene *s = *state;
    add_particles(s, "00111");
    s->particles[2].collision = s->particles[3].collision = s->particles[4].collision = TRK_NONE;
    add_vertex(s, 0, "abcde");
    const vertex_figures figures = score(s);
    assert_near(figures.merged, 1, ROUNDING);
    assert_near(figures.particle_share, 1, ROUNDING);
    assert_true(isnan(figures.z_rms) && isnan(figures.z_resolution) && isnan(figures.z_pull));
}

static void counts_are_means_over_events_and_errors_are_pooled(void **state)
{
    add_particles(*state, "0011");
    add_vertex(*state, -1, "ab");
    add_vertex(*state, 10, "cd");
    add_row(*state, TRK_TABLE_events);
    add_vertex(*state, 11, "cd");
    const vertex_figures figures = score(*state);
    assert_near(figures.whole, 1.5, ROUNDING);
    assert_near(figures.particle_share, 0.75, ROUNDING);
    assert_near(figures.z_rms, sqrt(2.0 / 3), ROUNDING);
    assert_near(figures.z_resolution, 0.68, ROUNDING);
    assert_near(figures.z_pull, 1.36, ROUNDING);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(each_vertex_is_of_one_kind),
        TEST(trimming_and_weights_make_a_vertex_clean_but_not_whole),
        TEST(only_stiff_counted_particles_from_the_collision_are_prompt),
        TEST(collisions_are_sought_along_a_moved_tilted_and_wide_beam),
        TEST(particles_of_no_known_collision_vote_for_none),
        TEST(counts_are_means_over_events_and_errors_are_pooled),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
