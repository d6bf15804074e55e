/* Tracks at points and on planes, against a closed form, an integration in double, and simulated particles. */
#include "tests/gpu/device.h"
#include "tests/gpu/runge_kutta.h"
#include "tools/score/perigee.h"
#include "tools/sim/hit.h"

#include <stdlib.h>

enum { MOST = 3000, BACKWARD = -1, NEAREST = 0, FORWARD = 1, TO_POINTS = 2 };
static const double PION = 0.13957, PROTON = 0.938272;

typedef struct {
    float parameters[MOST][PARAMETERS], covariance[MOST][COVARIANCE_COUNT], path[MOST];
    uint8_t outcome[MOST];
} arrivals;

static struct {
    size_t count;
    float parameters[MOST][PARAMETERS], covariance[MOST][COVARIANCE_COUNT], mass[MOST];
    true_target targets[MOST];
} given;
static arrivals got;

static void run_on(trk_engine *engine, int way, arrivals *out)
{
    static float points[MOST][3];
    for (size_t i = 0; i < given.count; i++)
        memcpy(points[i], given.targets[i].center, sizeof *points);
    memset(out, 0, sizeof *out);
    const trk_propagation request = {.count = given.count,
                                     .direction = way == TO_POINTS ? 0 : way,
                                     .parameters = &given.parameters[0][0],
                                     .covariance = &given.covariance[0][0],
                                     .mass = given.mass,
                                     .points = way == TO_POINTS ? &points[0][0] : NULL,
                                     .planes = way == TO_POINTS ? NULL : (const float *)given.targets,
                                     .new_parameters = &out->parameters[0][0],
                                     .new_covariance = &out->covariance[0][0],
                                     .path = out->path,
                                     .outcome = out->outcome};
    assert_ok(trk_engine_propagate(engine, 0, &request, &error));
}

static void run_with(const trk_detector *detector, trk_engine_options options, int way, arrivals *out)
{
    const trk_config config = preset(NULL);
    trk_engine *engine = open_engine(detector, &config, options);
    run_on(engine, way, out);
    trk_engine_destroy(engine);
}

/* From `given` into `got`. A GPU's results must also be the CPU's, bit for bit. */
static void propagate(const trk_detector *detector, int way)
{
    static arrivals on_cpu;
    trk_engine_options options = test_options();
    run_with(detector, options, way, &got);
    if (options.gpu == TRK_CPU)
        return;
    options.gpu = TRK_CPU;
    run_with(detector, options, way, &on_cpu);
    assert_memory_equal(&got, &on_cpu, sizeof got);
}

/* A pion without errors. Returns its row. */
static size_t give(const double perigee[PARAMETERS], true_target target)
{
    const size_t row = given.count++;
    assert_true(row < MOST);
    for (int k = 0; k < PARAMETERS; k++)
        given.parameters[row][k] = (float)perigee[k];
    memset(given.covariance[row], 0, sizeof *given.covariance);
    given.mass[row] = (float)PION;
    given.targets[row] = target;
    return row;
}

static void given_perigee(size_t row, double perigee[PARAMETERS])
{
    for (int k = 0; k < PARAMETERS; k++)
        perigee[k] = given.parameters[row][k];
}

static true_target point_at(double x, double y, double z)
{
    return (true_target){.center = {x, y, z}};
}

static true_target plane_with(dvec center, dvec normal)
{
    const dvec w = dvec_unit(normal), u = dvec_unit(dvec_cross((dvec){0.3, -0.5, 0.8}, w)), v = dvec_cross(w, u);
    return (true_target){{center.x, center.y, center.z}, {u.x, u.y, u.z}, {v.x, v.y, v.z}};
}

static true_target plane_at_x(double x)
{
    return (true_target){{x, 0, 0}, {0, 1, 0}, {0, 0, 1}};
}

static true_target plane_at_z(double z)
{
    return (true_target){{0, 0, z}, {1, 0, 0}, {0, 1, 0}};
}

static double difference(int parameter, double a, double b)
{
    return parameter == PHI ? remainder(a - b, 2 * M_PI) : a - b;
}

static double sigma(size_t row, int parameter)
{
    return sqrt((double)got.covariance[row][covariance_index(parameter, parameter)]);
}

static void assert_fails_with(size_t row, trk_outcome outcome)
{
    assert_int_equal(got.outcome[row], outcome);
    assert_true(isnan(got.path[row]));
    for (int k = 0; k < COVARIANCE_COUNT; k++)
        assert_true(isnan(got.parameters[row][k % PARAMETERS]) && isnan(got.covariance[row][k]));
}

/* Four layers, out to r = 185 mm, without material. */
static int set_up(void **state)
{
    static trk_detector detector;
    detector = toy_detector((toy_design){.layers = 4, .field = 2});
    *state = &detector;
    given.count = 0;
    return 0;
}

static int tear_down(void **state)
{
    trk_detector_free(*state);
    return 0;
}

static const trk_field SOLENOID = {
    .kind = TRK_FIELD_SOLENOID, .value = {0, 0, 2}, .center = {3, -2, 20}, .half_length = 2620, .radius = 1210};

/* ---- A constant field ---- */

/* A positive particle leaves the origin along x, and circles clockwise about (0, -RADIUS). */
static const double RADIUS = 500, SLOPE = 0.75, SIN_THETA = 0.8;

static size_t give_circler(true_target target)
{
    return give((double[]){0, 0, 0, atan2(1, SLOPE), SIN_THETA / (0.299792458e-3 * 2 * RADIUS)}, target);
}

static void assert_turned_by(size_t row, double turn, double first, double second)
{
    assert_int_equal(got.outcome[row], TRK_REACHED);
    assert_near(got.path[row], turn * RADIUS / SIN_THETA, 2e-3 + 1e-3 * fabs(turn));
    assert_near(got.parameters[row][0], first, 2e-3 + 1e-3 * fabs(turn));
    assert_near(got.parameters[row][1], second, 2e-3 + 1e-3 * fabs(turn));
    assert_near(difference(PHI, got.parameters[row][PHI], -turn), 0, 4e-6 + 2e-6 * fabs(turn));
    assert_near(got.parameters[row][THETA], atan2(1, SLOPE), 1e-6);
    assert_near(got.parameters[row][QOP], given.parameters[row][QOP], 1e-6);
}

static void the_approach_within_half_a_turn_is_taken_whatever_the_z(void **state)
{
    const double turns[] = {0, 1e-5, -1e-4, 0.01, -0.4, 0.4, 2, 3.1, -3.1}, distances[] = {0.1, -0.1, 300, -300};
    const double z = 2 * M_PI * RADIUS * SLOPE; /* where the track passes a turn later */
    for (size_t i = 0; i < COUNT_OF(turns) * COUNT_OF(distances); i++) {
        const double turn = turns[i / COUNT_OF(distances)], r = RADIUS - distances[i % COUNT_OF(distances)];
        give_circler(point_at(r * sin(turn), r * cos(turn) - RADIUS, z));
    }
    propagate(*state, TO_POINTS);
    for (size_t i = 0; i < given.count; i++) {
        const double turn = turns[i / COUNT_OF(distances)];
        assert_turned_by(i, turn, distances[i % COUNT_OF(distances)], turn * RADIUS * SLOPE - z);
    }
}

static void the_first_crossing_in_the_direction_asked_for_is_taken(void **state)
{
    const double x[] = {250, -250, 499, 0.3}, first[] = {asin(0.5), -asin(0.5), asin(0.998), asin(0.0006)};
    for (size_t i = 0; i < COUNT_OF(x); i++)
        give_circler(plane_at_x(x[i]));
    for (int way = BACKWARD; way <= FORWARD; way++) {
        propagate(*state, way);
        for (size_t i = 0; i < COUNT_OF(x); i++) {
            const double turn = way * first[i] >= 0 ? first[i] : way * M_PI - first[i];
            assert_turned_by(i, turn, RADIUS * (cos(turn) - 1), turn * RADIUS * SLOPE);
        }
    }
}

static void a_plane_through_the_perigee_is_reached_at_once(void **state)
{
    give_circler(plane_at_x(0));
    give_circler(plane_at_x(-0.02));
    propagate(*state, FORWARD);
    assert_turned_by(0, 0, 0, 0);
    assert_turned_by(1, -0.02 / RADIUS, 0, -0.02 * SLOPE);
}

static void a_looper_reaches_an_end_cap_within_ten_turns(void **state)
{
    const double turn = 9.7 * 2 * M_PI;
    give_circler(plane_at_z(turn * RADIUS * SLOPE));
    give_circler(plane_at_z(10.2 * 2 * M_PI * RADIUS * SLOPE));
    propagate(*state, FORWARD);
    assert_turned_by(0, turn, RADIUS * sin(turn), RADIUS * (cos(turn) - 1));
    assert_fails_with(1, TRK_MISSED);
}

static void at_the_beam_spot_a_track_is_as_it_was(void **state)
{
    trk_detector *detector = *state;
    detector->beam = (trk_beam_spot){.position = {1, -2, 10}, .sigma = {0.015F, 0.015F, 30}};
    const double perigee[] = {3, -40, 3.1, 0.4, -0.7};
    const float covariance[] = {4e-4F, 1e-5F, 9e-4F, -1e-5F, 0, 1e-6F, 0, 8e-6F, 0, 2e-7F, 1e-6F, 0, -2e-6F, 0, 1e-4F};
    give(perigee, point_at(1, -2, 0));
    memcpy(given.covariance[0], covariance, sizeof covariance);
    propagate(detector, TO_POINTS);
    assert_near(got.path[0], 0, 1e-5);
    for (int i = 0; i < PARAMETERS; i++) {
        assert_near(got.parameters[0][i], perigee[i], 1e-5);
        for (int j = 0; j <= i; j++)
            assert_near(got.covariance[0][covariance_index(i, j)], covariance[covariance_index(i, j)],
                        1e-5 * sigma(0, i) * sigma(0, j));
    }
}

/* ---- Other fields ---- */

typedef struct {
    double pt_min, pt_max, eta_min, eta_max, path_min, path_max;
} track_sample;

static void random_perigee(track_sample kind, sim_random *random, double perigee[PARAMETERS])
{
    const double pt = exp(sim_uniform(random, log(kind.pt_min), log(kind.pt_max)));
    perigee[D0] = sim_uniform(random, -5, 5);
    perigee[Z0] = sim_uniform(random, -100, 100);
    perigee[PHI] = sim_uniform(random, -M_PI, M_PI);
    perigee[THETA] = 2 * atan(exp(-sim_uniform(random, kind.eta_min, kind.eta_max)));
    perigee[QOP] = copysign(sin(perigee[THETA]) / pt, sim_gaussian(random));
}

/* Errors like those of a fit, each correlated with all others. */
static void give_errors(size_t row, sim_random *random)
{
    const double sigmas[] = {0.03, 0.05, 1e-3, 5e-4, 0.01 * fabsf(given.parameters[row][QOP])};
    double factor[PARAMETERS][PARAMETERS];
    for (int i = 0; i < PARAMETERS; i++) {
        for (int k = 0; k < PARAMETERS; k++)
            factor[i][k] = sigmas[i] * (i == k ? 1 : sim_uniform(random, -0.3, 0.3));
        for (int j = 0; j <= i; j++) {
            double sum = 0;
            for (int k = 0; k < PARAMETERS; k++)
                sum += factor[i][k] * factor[j][k];
            given.covariance[row][covariance_index(i, j)] = (float)sum;
        }
    }
}

/* Each with a point beside its way, or with a plane that is tilted against it. */
static void give_sample(const trk_detector *detector, track_sample kind, int way)
{
    sim_random random = sim_random_stream(7, 0);
    for (given.count = 0; given.count < 100;) {
        double perigee[PARAMETERS];
        random_perigee(kind, &random, perigee);
        dvec heading;
        const dvec on_way =
            integrate_over(detector, perigee, sim_uniform(&random, kind.path_min, kind.path_max), &heading);
        const dvec aside = dvec_unit((dvec){sim_gaussian(&random), sim_gaussian(&random), sim_gaussian(&random)});
        const dvec near = dvec_step(on_way, 10, aside);
        give_errors(give(perigee, way == TO_POINTS ? point_at(near.x, near.y, near.z)
                                                   : plane_with(near, dvec_step(heading, 0.7, aside))),
                    &random);
    }
}

/* The largest difference from J C J^T, as a share of the two errors. */
static double covariance_error(size_t row, double jacobian[PARAMETERS][PARAMETERS])
{
    double worst = 0;
    for (int i = 0; i < PARAMETERS; i++)
        for (int j = 0; j <= i; j++) {
            double expected = 0;
            for (int k = 0; k < PARAMETERS; k++)
                for (int l = 0; l < PARAMETERS; l++)
                    expected += jacobian[i][k] * jacobian[j][l] *
                                given.covariance[row][covariance_index(k > l ? k : l, k > l ? l : k)];
            const double found = got.covariance[row][covariance_index(i, j)];
            worst = fmax(worst, fabs(found - expected) / (sigma(row, i) * sigma(row, j)));
        }
    return worst;
}

typedef struct {
    double position, angle, covariance;
} accuracy;

static void compare_with_integration(const trk_detector *detector, size_t row, accuracy *worst)
{
    const double nudge = 1e-6;
    const int direction = got.path[row] < 0 ? BACKWARD : FORWARD;
    double perigee[PARAMETERS], there[PARAMETERS], beside[PARAMETERS], jacobian[PARAMETERS][PARAMETERS];
    given_perigee(row, perigee);
    const double path = integrate_to(detector, perigee, &given.targets[row], direction, there);
    assert_true(got.outcome[row] <= TRK_REACHED_BEYOND_FIELD && isfinite(path));
    assert_near(got.parameters[row][QOP], there[QOP], 2e-5 * fabs(there[QOP]));
    worst->position = fmax(worst->position, fabs(got.path[row] - path));
    for (int k = 0; k < QOP; k++) {
        double *of_kind = k < PHI ? &worst->position : &worst->angle;
        *of_kind = fmax(*of_kind, fabs(difference(k, got.parameters[row][k], there[k])));
    }
    for (int k = 0; k < PARAMETERS; k++) {
        given_perigee(row, perigee);
        perigee[k] += nudge;
        integrate_to(detector, perigee, &given.targets[row], direction, beside);
        for (int i = 0; i < PARAMETERS; i++)
            jacobian[i][k] = difference(i, beside[i], there[i]) / nudge;
    }
    worst->covariance = fmax(worst->covariance, covariance_error(row, jacobian));
}

static void assert_as_integrated(const trk_detector *detector, track_sample kind, int way, accuracy allowed)
{
    give_sample(detector, kind, way);
    propagate(detector, way);
    accuracy worst = {0};
    for (size_t row = 0; row < given.count; row++)
        compare_with_integration(detector, row, &worst);
    print_message("at worst %.2g mm, %.2g rad, and %.2g of the covariance\n", worst.position, worst.angle,
                  worst.covariance);
    assert_between(worst.position, 0, allowed.position);
    assert_between(worst.angle, 0, allowed.angle);
    assert_between(worst.covariance, 0, allowed.covariance);
}

static const track_sample NEAR_BEAM = {0.2, 10, -2.5, 2.5, -300, 300}, BARREL = {0.5, 10, -1, 1, 1000, 1200},
                          END_CAP = {0.3, 10, 2.2, 4, 3000, 5000}, SOFT_END_CAP = {0.05, 0.3, 2.2, 4, 3000, 5000};

static void a_constant_field_gives_the_integrated_track_and_errors(void **state)
{
    trk_detector *detector = *state;
    assert_as_integrated(detector, NEAR_BEAM, TO_POINTS, (accuracy){5e-4, 1e-6, 5e-4});
    assert_as_integrated(detector, BARREL, FORWARD, (accuracy){1e-3, 1e-6, 5e-4});
    assert_as_integrated(detector, END_CAP, FORWARD, (accuracy){0.01, 2e-6, 5e-4});
}

static void so_does_a_field_across_z(void **state)
{
    trk_detector *detector = *state;
    detector->field = (trk_field){.value = {0.5, -0.3, 1}};
    assert_as_integrated(detector, BARREL, FORWARD, (accuracy){0.05, 1e-4, 0.015});
}

static void so_does_a_solenoid_far_beyond_the_layers_and_in_its_fringe(void **state)
{
    trk_detector *detector = *state;
    detector->field = SOLENOID;
    detector->beam = (trk_beam_spot){.position = {1, -2, 10}, .sigma = {0.015F, 0.015F, 30}};
    assert_as_integrated(detector, NEAR_BEAM, TO_POINTS, (accuracy){1e-3, 1e-5, 5e-4});
    assert_as_integrated(detector, NEAR_BEAM, NEAREST, (accuracy){1e-3, 1e-5, 5e-4});
    assert_as_integrated(detector, BARREL, FORWARD, (accuracy){0.01, 1e-5, 2e-3});
    assert_as_integrated(detector, END_CAP, FORWARD, (accuracy){0.06, 1e-4, 0.015});
    assert_as_integrated(detector, SOFT_END_CAP, FORWARD, (accuracy){0.15, 1e-3, 0.2});
}

static void a_way_outside_the_coil_or_the_map_is_told(void **state)
{
    trk_detector *detector = *state;
    const double central[] = {0, 0, 0, M_PI / 2, 0.1}, forward[] = {0, 0, 0, 0.05, 0.01};
    give(central, plane_at_x(1150));
    give(forward, plane_at_z(5000));
    give(central, plane_at_x(1500));
    give(forward, plane_at_z(16000));
    float map[41][41][2];
    for (size_t i = 0; i < sizeof map / sizeof(float); i++)
        ((float *)map)[i] = i % 2 ? 2 : 0;
    const trk_field fields[] = {
        SOLENOID,
        {.kind = TRK_FIELD_RZ_MAP, .points = {41, 41, 1}, .min = {0, -6000}, .max = {1200, 6000}, .map = (float *)map}};
    for (size_t f = 0; f < COUNT_OF(fields); f++) {
        trk_detector borrower = *detector;
        borrower.field = fields[f];
        propagate(&borrower, FORWARD);
        accuracy worst = {0};
        for (size_t row = 0; row < given.count; row++) {
            double perigee[PARAMETERS], there[PARAMETERS];
            given_perigee(row, perigee);
            integrate_to(&borrower, perigee, &given.targets[row], FORWARD, there);
            assert_int_equal(got.outcome[row], row < 2 ? TRK_REACHED : TRK_REACHED_BEYOND_FIELD);
            worst.position =
                fmax(worst.position, hypot(got.parameters[row][0] - there[0], got.parameters[row][1] - there[1]));
        }
        assert_between(worst.position, 0, 0.05);
    }
}

/* ---- Material ---- */

/* A copy that borrows all its arrays, and is not freed. */
static trk_detector with_tube(const trk_detector *detector, float r, float x_over_x0, float density)
{
    static trk_material_surface tube;
    static trk_material_bin bin;
    tube = (trk_material_surface){TRK_CYLINDER, r, -3000, 3000, 0, 1, 0};
    bin = (trk_material_bin){x_over_x0, density};
    trk_detector borrower = *detector;
    borrower.material = &tube;
    borrower.material_bins = &bin;
    borrower.material_count = borrower.material_bin_count = 1;
    return borrower;
}

static double highland(double p, double mass, double x_over_x0)
{
    const double beta = p / hypot(p, mass);
    return 0.0136 / (beta * p) * sqrt(x_over_x0) * (1 + 0.038 * log(x_over_x0 / (beta * beta)));
}

static double energy_lost(size_t row)
{
    return hypot(1.0 / given.parameters[row][QOP], given.mass[row]) -
           hypot(1.0 / got.parameters[row][QOP], given.mass[row]);
}

static void a_sheet_takes_energy_ahead_gives_it_back_behind_and_scatters_both_ways(void **state)
{
    const double minimum_ionising = 0.5,
                 least_loss = 1.664e-3; /* GeV, and GeV cm2/g in silicon: from the PDG's table */
    trk_detector detector = with_tube(*state, 20, 0.02F, 1);
    detector.field.value[2] = 0.2;
    const double pion[] = {0, 0, 0, M_PI / 2, 1 / minimum_ionising}, x[] = {30, -30, 19.9};
    for (size_t i = 0; i < COUNT_OF(x); i++)
        give(pion, point_at(x[i], 0, 0));
    propagate(&detector, TO_POINTS);
    const double angle = highland(minimum_ionising, PION, 0.02);
    for (size_t row = 0; row < 2; row++) {
        assert_near(energy_lost(row), copysign(least_loss, x[row]), 0.02 * least_loss);
        assert_near(sigma(row, THETA), angle, 0.01 * angle);
        assert_near(sigma(row, D0), 10 * angle, 0.1 * angle);
        assert_near(got.covariance[row][covariance_index(PHI, D0)] / pow(angle, 2), copysign(10, x[row]), 0.2);
    }
    assert_near(energy_lost(2), 0, 1e-7);
    assert_between(sigma(2, THETA), 0, 1e-9);
}

static void a_track_that_misses_the_beam_crosses_a_sheet_at_a_slant(void **state)
{
    const trk_detector detector = with_tube(*state, 200, 0.02F, 0);
    give((double[]){160, 0, 0, M_PI / 2, 0.01}, point_at(300, 160, 0)); /* crosses at x = 120, with a cosine of 0.6 */
    propagate(&detector, TO_POINTS);
    const double angle = highland(100, PION, 0.02 / 0.6);
    assert_near(sigma(0, THETA) / angle, 1, 0.01);
    assert_near(sigma(0, Z0) / angle, 180, 3);
}

static void a_sheet_on_the_target_itself_is_not_crossed(void **state)
{
    trk_detector detector = with_tube(*state, 0, 0.5F, 10);
    *detector.material = (trk_material_surface){TRK_DISC, 3000, 0, 2000, 0, 1, 0};
    detector.field = SOLENOID;
    give_sample(&detector, END_CAP, FORWARD);
    for (size_t row = 0; row < given.count; row++)
        given.targets[row] = plane_at_z(3000);
    propagate(&detector, FORWARD);
    for (size_t row = 0; row < given.count; row++)
        assert_near(got.parameters[row][QOP] / given.parameters[row][QOP], 1, 1e-4);
}

static void a_slow_proton_spreads_in_momentum_and_a_slower_one_stops(void **state)
{
    const trk_detector detector = with_tube(*state, 20, 0, 1);
    const double qop = 1 / 0.3, error = 0.1;
    for (int side = -1; side <= 1; side++)
        given.mass[give((double[]){0, 0, 0, 1.2, qop + side * error}, plane_at_x(30))] = (float)PROTON;
    given.covariance[1][covariance_index(QOP, QOP)] = (float)(error * error);
    given.mass[give((double[]){0, 0, 0, 1.2, 1 / 0.15}, plane_at_x(30))] = (float)PROTON; /* its range is 0.2 g/cm2 */
    give((double[]){0, 0, 0, 1.2, 1 / 0.15}, plane_at_x(30));
    propagate(&detector, FORWARD);
    const double spread = (got.parameters[2][QOP] - got.parameters[0][QOP]) / 2;
    assert_between(spread, 1.3 * error, 3 * error);
    assert_near(sigma(1, QOP), hypot(spread, (sigma(0, QOP) + sigma(2, QOP)) / 2), 0.03 * spread);
    assert_fails_with(3, TRK_RANGED_OUT);
    assert_int_equal(got.outcome[4], TRK_REACHED);
}

static void without_a_field_a_track_goes_straight_and_scatters_as_assumed(void **state)
{
    trk_detector detector = with_tube(*state, 20, 0.02F, 1);
    detector.field.value[2] = 0;
    give((double[]){1, 2, 0, M_PI / 2, NAN}, plane_at_x(2020));
    for (int k = 0; k < PARAMETERS; k++)
        given.covariance[0][covariance_index(QOP, k)] = NAN;
    propagate(&detector, FORWARD);
    assert_int_equal(got.outcome[0], TRK_REACHED);
    assert_near(got.path[0], 2020, 1e-3);
    assert_near(got.parameters[0][0], 1, 1e-3);
    assert_near(got.parameters[0][1], 2, 1e-3);
    assert_near(sigma(0, 0) / (2000 * highland(preset(NULL).fit.assumed_pt, PION, 0.02)), 1, 0.01);
    assert_true(isnan(got.parameters[0][QOP]) && isnan(sigma(0, QOP)));
}

static void assert_pulls(const char *what, const sample *pulls, int count, double least, double most)
{
    for (int k = 0; k < count; k++) {
        print_message("pull %d %s: mean %.2f, rms %.3f\n", k, what, sample_mean(&pulls[k]), sample_rms(&pulls[k]));
        assert_near(sample_mean(&pulls[k]), 0, 0.15);
        assert_between(sample_rms(&pulls[k]), least, most);
    }
}

/* Flies a pion, and gives it with the plane of its last hit. The truth there is u, v, phi and theta. Returns
 * the pion as it leaves the detector. */
static sim_particle give_simulated(const sim_world *world, sim_random *random, double truth[PARAMETERS])
{
    double perigee[PARAMETERS];
    random_perigee((track_sample){0.6, 5, -2.5, 2.5, 0, 0}, random, perigee);
    sim_particle pion = {.momentum = 1 / fabs(perigee[QOP]), .charge = copysign(1, perigee[QOP]), .species = SIM_PION};
    pion.position = integrate_over(world->detector, perigee, 0, &pion.direction);
    sim_list hits = {0};
    sim_transport(world, &pion, 0, 0.5, random, &hits);
    assert_true(hits.count > 0);
    const sim_hit *last = (const sim_hit *)hits.items + hits.count - 1;
    const trk_module *module = &world->detector->modules[last->module];
    true_target plane;
    memcpy(plane.center, module->center, sizeof plane.center);
    memcpy(plane.u, module->rotation, sizeof plane.u);
    memcpy(plane.v, module->rotation + 3, sizeof plane.v);
    give(perigee, plane);
    dvec heading = {0};
    for (int axis = 0; axis < 3; axis++)
        heading = dvec_step(heading, last->direction[axis], sim_module_axis(module, axis));
    memcpy(truth, (double[]){last->local[0], last->local[1], atan2(heading.y, heading.x), acos(heading.z)},
           QOP * sizeof *truth);
    free(hits.items);
    return pion;
}

static void simulated_pions_scatter_and_slow_down_as_predicted_through_a_whole_tracker(void **state)
{
    static double truth[MOST][PARAMETERS];
    static sim_particle leaving[MOST];
    const sim_world *world = built_in_world("barrel-endcap");
    sim_random random = sim_random_stream(3, 0);
    for (size_t row = 0; row < MOST; row++)
        leaving[row] = give_simulated(world, &random, truth[row]);
    propagate(world->detector, FORWARD);
    sample pulls[QOP] = {0}, loss = {0}, true_loss = {0};
    for (size_t row = 0; row < MOST; row++) {
        assert_int_equal(got.outcome[row], TRK_REACHED);
        for (int k = 0; k < QOP; k++)
            sample_add(&pulls[k], difference(k, got.parameters[row][k], truth[row][k]) / sigma(row, k));
        given.targets[row] = plane_with(leaving[row].position, leaving[row].direction);
    }
    assert_pulls("on the last module", pulls, QOP, 0.93, 1.05);

    propagate(world->detector, FORWARD);
    for (size_t row = 0; row < MOST; row++) {
        sample_add(&loss, energy_lost(row));
        sample_add(&true_loss, hypot(1.0 / given.parameters[row][QOP], PION) - hypot(leaving[row].momentum, PION));
    }
    print_message("mean loss %.4f GeV, in truth %.4f\n", sample_mean(&loss), sample_mean(&true_loss));
    assert_near(sample_mean(&loss) / sample_mean(&true_loss), 1, 0.03);
}

/* The one with the track's direction. */
static const trk_particle *particle_like(const trk_truth *truth, const float *track)
{
    const double phi = track[PHI], theta = track[THETA];
    const dvec heading = {sin(theta) * cos(phi), sin(theta) * sin(phi), cos(theta)};
    const trk_particle *best = truth->particles;
    double best_cosine = -1;
    for (const trk_particle *p = truth->particles; p < truth->particles + truth->particle_count; p++) {
        const double cosine = dvec_dot(heading, dvec_unit((dvec){p->momentum[0], p->momentum[1], p->momentum[2]}));
        best = cosine > best_cosine ? p : best;
        best_cosine = fmax(cosine, best_cosine);
    }
    return best;
}

static void fitted_tracks_point_to_their_vertices_within_their_errors(void **state)
{
    trk_detector detector = built_in("barrel-endcap");
    detector.beam = (trk_beam_spot){.position = {1, -2, 10}, .sigma = {0.3F, 0.3F, 50}};
    sim_options options = muon_gun(2, 50, -2.5, 2.5);
    options.smear = true;
    sim_batch batch = simulate(&detector, &options, 20);
    const trk_config config = preset(NULL);
    trk_results results = reconstruct(&detector, &config, &batch.events);
    for (uint32_t event = 0; event < batch.events.count; event++)
        for (uint32_t i = 0; i < results.events_track_count[event]; i++) {
            const double *vertex =
                particle_like(&batch.truth[event], results.tracks_parameters + PARAMETERS * given.count)->vertex;
            given.targets[given.count++] = point_at(vertex[0], vertex[1], vertex[2]);
        }
    assert_in_range(given.count, 980, 1000);
    memcpy(given.parameters, results.tracks_parameters, given.count * sizeof *given.parameters);
    memcpy(given.covariance, results.tracks_covariance, given.count * sizeof *given.covariance);
    memcpy(given.mass, results.tracks_mass, given.count * sizeof *given.mass);
    propagate(&detector, TO_POINTS);
    sample pulls[2] = {0}, to_beam = {0};
    for (size_t row = 0; row < given.count; row++) {
        for (int k = D0; k <= Z0; k++)
            sample_add(&pulls[k], got.parameters[row][k] / sigma(row, k));
        sample_add(&to_beam, given.parameters[row][D0] / sigma(row, D0));
    }
    assert_between(sample_rms(&to_beam), 3, 100);
    assert_pulls("at the vertex", pulls, 2, 0.9, 1.1);
    trk_results_free(&results);
    sim_batch_free(&batch);
    trk_detector_free(&detector);
}

/* ---- Failures and memory ---- */

static void a_track_that_cannot_arrive_fails_alone(void **state)
{
    give_circler(plane_at_x(501));                           /* curls up short of it */
    give_circler(plane_at_z(-100));                          /* flies away */
    give((double[]){0, 0, 0, M_PI / 2, 0}, plane_at_z(100)); /* is parallel */
    give((double[]){0, 0, 1, 1e-4, 1e9}, plane_at_x(100));   /* spins on the spot */
    const size_t missed = given.count;
    const float wrong[] = {NAN, INFINITY};
    for (size_t w = 0; w < COUNT_OF(wrong); w++) {
        for (int k = 0; k < PARAMETERS; k++)
            given.parameters[give_circler(plane_at_x(250))][k] = wrong[w];
        for (int k = 0; k < COVARIANCE_COUNT; k++)
            given.covariance[give_circler(plane_at_x(250))][k] = wrong[w];
        given.mass[give_circler(plane_at_x(250))] = wrong[w];
        given.targets[give_circler(plane_at_x(250))].center[2] = wrong[w];
        given.targets[give_circler(plane_at_x(250))].v[0] = wrong[w];
    }
    given.parameters[give_circler(plane_at_x(250))][THETA] = 0;
    given.covariance[give_circler(plane_at_x(250))][0] = -1;
    given.mass[give_circler(plane_at_x(250))] = 0;
    const size_t good = give_circler(plane_at_x(250));
    propagate(*state, FORWARD);
    for (size_t row = 0; row < good; row++)
        assert_fails_with(row, row < missed ? TRK_MISSED : TRK_INVALID);
    assert_int_equal(got.outcome[good], TRK_REACHED);
}

static void a_small_pool_gives_the_same_bits(void **state)
{
    static arrivals in_pieces;
    give_sample(*state, BARREL, FORWARD);
    propagate(*state, FORWARD);
    run_with(*state, (trk_engine_options){.gpu = test_device(), .streams = 2, .pool_bytes = 8192}, FORWARD, &in_pieces);
    assert_memory_equal(&in_pieces, &got, sizeof got);
}

static void a_stream_reconstructs_as_before_afterwards(void **state)
{
    const trk_config config = preset(NULL);
    trk_detector detector = toy_detector((toy_design){.layers = 8, .field = 2});
    sim_batch batch = simulate_particles(&detector, 20, 2);
    trk_engine *engine = open_engine(&detector, &config, test_options());
    trk_results before = run_engine(engine, &batch.events, 0);
    give_sample(&detector, BARREL, FORWARD);
    run_on(engine, FORWARD, &got);
    trk_results after = run_engine(engine, &batch.events, 0);
    assert_true(before.rows[TRK_TABLE_tracks] > 0);
    assert_same_results(&after, &before);
    trk_results_free(&before);
    trk_results_free(&after);
    trk_engine_destroy(engine);
    sim_batch_free(&batch);
    trk_detector_free(&detector);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    test_device();
    const struct CMUnitTest tests[] = {
        TEST(the_approach_within_half_a_turn_is_taken_whatever_the_z),
        TEST(the_first_crossing_in_the_direction_asked_for_is_taken),
        TEST(a_plane_through_the_perigee_is_reached_at_once),
        TEST(a_looper_reaches_an_end_cap_within_ten_turns),
        TEST(at_the_beam_spot_a_track_is_as_it_was),
        TEST(a_constant_field_gives_the_integrated_track_and_errors),
        TEST(so_does_a_field_across_z),
        TEST(so_does_a_solenoid_far_beyond_the_layers_and_in_its_fringe),
        TEST(a_way_outside_the_coil_or_the_map_is_told),
        TEST(a_sheet_takes_energy_ahead_gives_it_back_behind_and_scatters_both_ways),
        TEST(a_track_that_misses_the_beam_crosses_a_sheet_at_a_slant),
        TEST(a_sheet_on_the_target_itself_is_not_crossed),
        TEST(a_slow_proton_spreads_in_momentum_and_a_slower_one_stops),
        TEST(without_a_field_a_track_goes_straight_and_scatters_as_assumed),
        TEST(simulated_pions_scatter_and_slow_down_as_predicted_through_a_whole_tracker),
        TEST(fitted_tracks_point_to_their_vertices_within_their_errors),
        TEST(a_track_that_cannot_arrive_fails_alone),
        TEST(a_small_pool_gives_the_same_bits),
        TEST(a_stream_reconstructs_as_before_afterwards),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
