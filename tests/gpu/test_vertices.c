/* The vertex finder, on tracks that are drawn about known points and given without hits. */
#include "model/beam.h"
#include "tests/check.h"
#include "tests/gpu/device.h"
#include "tests/gpu/toy.h"

#include <stdlib.h>

enum { MOST_TRACKS = 60000, MOST_EVENTS = 400 };

typedef struct {
    float parameters[MOST_TRACKS][PARAMETERS], covariance[MOST_TRACKS][15];
    uint64_t offset[MOST_EVENTS + 1];
    uint32_t tracks, events;
    sim_random random;
    trk_detector detector;
    trk_config config;
    trk_results results;
} vertex_case;

static int open_case(void **state)
{
    vertex_case *s = calloc(1, sizeof *s);
    s->random = sim_random_stream(15, 0);
    s->detector = toy_detector((toy_design){.layers = 5, .field = 2});
    s->detector.beam = (trk_beam_spot){.position = {1, -2, 5}, .sigma = {0.015F, 0.015F, 50}};
    s->config = preset(NULL);
    *state = s;
    return 0;
}

static int close_case(void **state)
{
    vertex_case *s = *state;
    trk_results_free(&s->results);
    trk_detector_free(&s->detector);
    free(s);
    return 0;
}

/* Their errors are `sigma` across their direction. */
static void add_tracks(vertex_case *s, const double point[3], uint32_t count, double pt, double sigma)
{
    const double x = point[0] - s->detector.beam.position[0], y = point[1] - s->detector.beam.position[1];
    for (uint32_t i = 0; i < count; i++) {
        const double phi = sim_uniform(&s->random, -M_PI, M_PI), slope = sinh(sim_uniform(&s->random, -1.5, 1.5));
        const double theta = atan2(1, slope), z_sigma = sigma / sin(theta);
        assert_true(s->tracks < MOST_TRACKS);
        float *p = s->parameters[s->tracks], *c = s->covariance[s->tracks++];
        p[D0] = (float)(y * cos(phi) - x * sin(phi) + sigma * sim_gaussian(&s->random));
        p[Z0] = (float)(point[2] - slope * (x * cos(phi) + y * sin(phi)) + z_sigma * sim_gaussian(&s->random));
        p[PHI] = (float)phi;
        p[THETA] = (float)theta;
        p[QOP] = (float)((i % 2 ? 1 : -1) * sin(theta) / pt);
        c[0] = (float)(sigma * sigma);
        c[2] = (float)(z_sigma * z_sigma);
        c[5] = c[9] = c[14] = 1e-6F;
    }
}

static void draw_collision(vertex_case *s, const trk_beam_spot *beam, double point[3])
{
    const double along = beam->sigma[2] * sim_gaussian(&s->random);
    point[2] = beam->position[2] + along;
    for (int k = 0; k < 2; k++)
        point[k] = beam->position[k] + beam->slope[k] * along + beam->sigma[k] * sim_gaussian(&s->random);
}

static void close_event(vertex_case *s)
{
    s->offset[++s->events] = s->tracks;
}

static const trk_results *find(vertex_case *s)
{
    static const uint64_t no_rows[MOST_EVENTS + 1];
    const trk_events events = {
        .count = s->events,
        .clustered = true,
        .offset = no_rows,
        .given = {.offset = s->offset, .parameters = s->parameters[0], .covariance = s->covariance[0]}};
    trk_results_free(&s->results);
    s->results = reconstruct(&s->detector, &s->config, &events);
    return &s->results;
}

static double error_of(const trk_results *results, size_t vertex, int axis)
{
    return sqrt((double)results->vertices_covariance[6 * vertex + axis * (axis + 3) / 2]);
}

static double pull_of(const trk_results *results, size_t vertex, int axis, const double point[3])
{
    return (results->vertices_position[3 * vertex + axis] - point[axis]) / error_of(results, vertex, axis);
}

static void a_vertex_takes_two_tracks_that_meet(void **state)
{
    vertex_case *s = *state;
    close_event(s);
    add_tracks(s, (double[]){1, -2, 0}, 1, 5, 0.02);
    close_event(s);
    add_tracks(s, (double[]){1, -2, 0}, 1, 5, 0.02);
    add_tracks(s, (double[]){1, -2, 3}, 1, 5, 0.02);
    close_event(s);
    add_tracks(s, (double[]){1, -2, -70}, 2, 5, 0.02);
    close_event(s);
    const trk_results *found = find(s);
    assert_memory_equal(found->events_vertex_count, ((uint32_t[]){0, 0, 0, 1}), 4 * sizeof(uint32_t));
    assert_memory_equal(found->tracks_vertex, ((uint32_t[]){TRK_NONE, TRK_NONE, TRK_NONE, 0, 0}), 5 * sizeof(uint32_t));
    assert_near(found->vertices_position[2], -70, 0.1);
}

/* Returns the mean error of x. */
static double assert_true_errors(vertex_case *s, double points[][3], double free_parameters)
{
    const trk_results *found = find(s);
    double squares[3] = {0}, chi2 = 0, ndf = 0, x_error = 0;
    assert_int_equal(found->rows[TRK_TABLE_vertices], s->events);
    for (uint32_t event = 0; event < s->events; event++) {
        for (int axis = 0; axis < 3; axis++)
            squares[axis] += pow(pull_of(found, event, axis, points[event]), 2) / s->events;
        double weights = 0;
        for (uint64_t track = s->offset[event]; track < s->offset[event + 1]; track++)
            weights += found->tracks_vertex_weight[track];
        assert_near(found->vertices_ndf[event], 2 * weights - free_parameters, 1e-3);
        chi2 += found->vertices_chi2[event];
        ndf += found->vertices_ndf[event];
        x_error += error_of(found, event, 0) / s->events;
    }
    for (int axis = 0; axis < 3; axis++)
        assert_near(sqrt(squares[axis]), 1, 0.12);
    assert_near(chi2 / ndf, 1, 0.06);
    return x_error;
}

static void errors_are_true_with_the_beam_and_without(void **state)
{
    vertex_case *s = *state;
    double points[MOST_EVENTS][3];
    s->detector.beam.slope[1] = 0.002F;
    for (int event = 0; event < MOST_EVENTS; event++) {
        draw_collision(s, &s->detector.beam, points[event]);
        add_tracks(s, points[event], 12, 2, 0.1);
        close_event(s);
    }
    /* Each track tells x by half its 1 / sigma^2 through d0, and on average by 0.45 / 2 of it through z0. */
    const double from_tracks = 12 * 0.72 / (0.1 * 0.1);
    assert_near(assert_true_errors(s, points, 1), 1 / sqrt(from_tracks + 1 / (0.015 * 0.015)), 0.001);
    s->config.vertexing.beam_constraint = 0;
    assert_between(assert_true_errors(s, points, 3) * sqrt(from_tracks), 1, 1.25);
}

static void neighbours_compete_for_tracks_and_the_hardest_comes_first(void **state)
{
    enum { EVENTS = 200, PRECISE = 75, ALL = 96 };
    vertex_case *s = *state;
    const double points[3][3] = {{1, -2, 10.3}, {1, -2, -40}, {1, -2, 10}};
    for (int event = 0; event < EVENTS; event++) {
        add_tracks(s, points[2], 40, 1, 0.04);
        add_tracks(s, points[0], 25, 3, 0.04);
        add_tracks(s, points[1], 10, 3, 0.04);
        add_tracks(s, points[2], 20, 0.3, 0.3);
        add_tracks(s, (double[]){9, 4, 200}, 1, 100, 0.02);
        close_event(s);
    }
    const trk_results *found = find(s);
    double mean_pull[3] = {0}, right = 0, coarse_weight = 0;
    for (size_t event = 0; event < EVENTS; event++) {
        assert_int_equal(found->events_vertex_count[event], 3);
        for (size_t vertex = 0; vertex < 3; vertex++)
            mean_pull[vertex] += pull_of(found, 3 * event + vertex, 2, points[vertex]) / EVENTS;
        for (int track = 0; track < PRECISE; track++)
            right += found->tracks_vertex[ALL * event + track] == (track < 40 ? 2U : track < 65 ? 0U : 1U);
        for (int track = PRECISE; track < ALL - 1; track++)
            coarse_weight += found->tracks_vertex_weight[ALL * event + track] / (20 * EVENTS);
        assert_int_equal(found->tracks_vertex[ALL * event + ALL - 1], TRK_NONE);
    }
    for (int vertex = 0; vertex < 3; vertex++)
        assert_near(mean_pull[vertex], 0, 0.3);
    assert_between(right / (PRECISE * EVENTS), 0.98, 1);
    assert_between(coarse_weight, 0.5, 0.75); /* they cannot tell the two apart */
}

static void a_track_of_unknown_momentum_does_not_rank_a_vertex(void **state)
{
    vertex_case *s = *state;
    for (int stiff = 0; stiff < 2; stiff++) {
        add_tracks(s, (double[]){1, -2, 0}, 10, 5, 0.04);
        add_tracks(s, (double[]){1, -2, 20}, 10, 1, 0.04);
        add_tracks(s, (double[]){1, -2, 20}, 1, 2000, 0.04);
        s->covariance[s->tracks - 1][14] = stiff ? 1e-6F : 0.04F;
        close_event(s);
    }
    const trk_results *found = find(s);
    assert_near(found->vertices_position[2], 0, 0.1);
    assert_near(found->vertices_position[2 * 3 + 2], 20, 0.1);
}

/* Its stiff jet passes the beam line well away from it in z, and must not become a vertex of its own. */
static void a_hard_collision_at_the_beams_edge_keeps_its_jet(void **state)
{
    vertex_case *s = *state;
    const double point[3] = {1.045, -2, 0};
    add_tracks(s, point, 50, 1, 0.05);
    for (int i = 0; i < 4; i++) {
        add_tracks(s, point, 1, 30, 0.004);
        float *p = s->parameters[s->tracks - 1];
        p[D0] = p[PHI] = 0;
        p[THETA] = (float)atan2(1, 3.5);
        p[Z0] = (float)(-3.5 * 0.045);
    }
    close_event(s);
    const trk_results *found = find(s);
    assert_int_equal(found->events_vertex_count[0], 1);
    assert_memory_equal(found->tracks_vertex + 50, (uint32_t[4]){0}, 4 * sizeof(uint32_t));
    assert_near(found->vertices_position[2], 0, 0.03);
}

static void a_beam_that_is_elsewhere_is_measured_and_pulls_no_vertex(void **state)
{
    vertex_case *s = *state;
    const trk_beam_spot real = {.position = {1.8F, -2.5F, 15}, .sigma = {0.03F, 0.06F, 30}, .slope = {1e-3F, -5e-4F}};
    double hardest[100][3], point[3];
    for (int event = 0; event < 100; event++) {
        draw_collision(s, &real, hardest[event]);
        add_tracks(s, hardest[event], 30, 9, 0.05);
        for (int more = 0; more < 9; more++) {
            draw_collision(s, &real, point);
            add_tracks(s, point, 20, 3, 0.05);
        }
        close_event(s);
    }
    const trk_results *found = find(s);
    int right = 0;
    for (size_t event = 0, first = 0; event < 100; first += found->events_vertex_count[event++])
        right +=
            fabs(pull_of(found, first, 0, hardest[event])) < 3 && fabs(pull_of(found, first, 2, hardest[event])) < 3;
    assert_in_range(right, 90, 100);
    trk_measured_beam beam;
    assert_true(trk_beam_from_vertices(found->tally->sums, &beam));
    for (int k = 0; k < 3; k++) {
        assert_near(s->detector.beam.position[k] + beam.spot.position[k], real.position[k], 4 * beam.position_error[k]);
        assert_near(beam.position_error[k] * sqrt(1000) / real.sigma[k], 1.1, 0.2);
        assert_near(beam.spot.sigma[k] / real.sigma[k], 1, 0.1);
    }
    for (int k = 0; k < 2; k++)
        assert_near(beam.spot.slope[k], real.slope[k], 2e-4);
}

static void one_collision_of_many_tracks_stays_one(void **state)
{
    vertex_case *s = *state;
    const double point[3] = {1.01, -2.02, 30};
    add_tracks(s, point, 5000, 2, 0.03);
    add_tracks(s, point, 25000, 0.5, 0.3);
    close_event(s);
    const trk_results *found = find(s);
    assert_int_equal(found->events_vertex_count[0], 1);
    for (int axis = 0; axis < 3; axis++)
        assert_near(pull_of(found, 0, axis, point), 0, 3.5);
    assert_between(found->vertices_ndf[0] / 2, 29000, 30000);
}

static void parallel_tracks_without_the_beam_give_a_finite_vertex(void **state)
{
    vertex_case *s = *state;
    s->config.vertexing.beam_constraint = 0;
    for (int coarse = 0; coarse < 2; coarse++) {
        add_tracks(s, (double[]){1, -2, 0}, 1, 2, coarse ? 5 : 0.005);
        for (int copy = 0; copy < 20000; copy++, s->tracks++) {
            memcpy(s->parameters[s->tracks], s->parameters[s->tracks - 1], sizeof *s->parameters);
            memcpy(s->covariance[s->tracks], s->covariance[s->tracks - 1], sizeof *s->covariance);
        }
        close_event(s);
    }
    assert_memory_equal(find(s)->events_vertex_count, ((uint32_t[]){1, 1}), 2 * sizeof(uint32_t));
}

static void pile_up_2000_is_resolved_where_it_can_be(void **state)
{
    enum { COLLISIONS = 2000 };
    vertex_case *s = *state;
    static double points[COLLISIONS][3];
    for (int k = 0; k < COLLISIONS; k++) {
        draw_collision(s, &s->detector.beam, points[k]);
        add_tracks(s, points[k], 20, 1, 0.05);
    }
    close_event(s);
    const trk_results *found = find(s);
    int apart = 0, resolved = 0;
    for (int k = 0; k < COLLISIONS; k++) {
        double gap = INFINITY, miss = INFINITY;
        for (int other = 0; other < COLLISIONS; other++)
            gap = other == k ? gap : fmin(gap, fabs(points[other][2] - points[k][2]));
        for (size_t vertex = 0; vertex < found->rows[TRK_TABLE_vertices]; vertex++)
            miss = fmin(miss, fabs(found->vertices_position[3 * vertex + 2] - points[k][2]));
        apart += gap > 0.3;
        resolved += gap > 0.3 && miss < 0.06;
    }
    assert_true(apart > 50);
    assert_between(resolved, 0.97 * apart, apart);
    assert_in_range(found->events_vertex_count[0], 600, COLLISIONS);
}

int main(void)
{
#define TEST(name) cmocka_unit_test_setup_teardown(name, open_case, close_case)
    const struct CMUnitTest tests[] = {
        TEST(a_vertex_takes_two_tracks_that_meet),
        TEST(errors_are_true_with_the_beam_and_without),
        TEST(neighbours_compete_for_tracks_and_the_hardest_comes_first),
        TEST(a_track_of_unknown_momentum_does_not_rank_a_vertex),
        TEST(a_hard_collision_at_the_beams_edge_keeps_its_jet),
        TEST(a_beam_that_is_elsewhere_is_measured_and_pulls_no_vertex),
        TEST(one_collision_of_many_tracks_stays_one),
        TEST(parallel_tracks_without_the_beam_give_a_finite_vertex),
        TEST(pile_up_2000_is_resolved_where_it_can_be),
    };
    test_device();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
