/* Transport in float against Runge-Kutta in double, and its Jacobian against that one's finite differences. */
#include "gpu/engine.h"
#include "gpu/geometry/build.h"
#include "gpu/kalman/transport.h"
#include "model/config/load.h"
#include "tests/check.h"
#include "tools/sim/random.h"

#include <stdlib.h>

enum { TRACKS = 300 };

static const trk_field UNIFORM = {.kind = TRK_FIELD_CONSTANT, .value = {0, 0, 2}};
static const trk_field SOLENOID = {
    .kind = TRK_FIELD_SOLENOID, .value = {0, 0, 2}, .center = {5, -3, 100}, .half_length = 2620, .radius = 1210};

/* A cylinder of two modules far out, which only sets how far the tables reach. */
#define FAR_MODULE .half_u = {10, 10}, .half_v = 3500, .pitch = {1, 1}, .readout_side = 1
static trk_module far_modules[] = {
    {.center = {1500, 0, 0}, .rotation = {0, 1, 0, 0, 0, 1, 1, 0, 0}, FAR_MODULE},
    {.geometry_id = 1, .center = {0, 1500, 0}, .rotation = {-1, 0, 0, 0, 0, 1, 0, 1, 0}, FAR_MODULE}};
static trk_detector detector;
static trk_tables tables;
static trk_geometry geometry;

static void use_detector(trk_detector given)
{
    detector = given;
    detector.modules = far_modules;
    detector.module_count = 2;
    const trk_config config = trk_config_default();
    free(tables.data);
    assert_ok(trk_detector_check(&detector, &error));
    assert_ok(trk_tables_build(&detector, &config, &tables, &error));
    geometry = tables_geometry(tables.data, tables.data);
}

/* Position and unit direction, with x and y from the beam line. */
typedef struct {
    double y[6], qop;
} exact_track;

static double phi_of(const trk_helix *h)
{
    return atan2((double)h->sin_phi, (double)h->cos_phi);
}

static exact_track exact_of(const trk_helix *h, const double deviation[PAR_COUNT])
{
    const double phi = phi_of(h), left = deviation[PAR_LEFT], turned = phi + deviation[PAR_PHI];
    const double slope = h->slope + deviation[PAR_SLOPE], sine = 1 / hypot(1, slope);
    return (exact_track){{h->position.x - left * sin(phi), h->position.y + left * cos(phi),
                          h->position.z + deviation[PAR_Z], sine * cos(turned), sine * sin(turned), sine * slope},
                         (h->q_over_pt + deviation[PAR_Q_OVER_PT]) * sine};
}

/* By transverse path. */
static void lorentz_force(const double y[6], double qop, double rate[6])
{
    double b[3];
    trk_field_at(&detector.field, (double[]){y[0] + geometry.beam.spot.x, y[1] + geometry.beam.spot.y, y[2]}, b);
    const double stretch = 1 / hypot(y[3], y[4]);
    for (int i = 0; i < 3; i++) {
        const int j = (i + 1) % 3, k = (i + 2) % 3;
        rate[i] = stretch * y[3 + i];
        rate[3 + i] = stretch * 0.299792458e-3 * qop * (y[3 + j] * b[k] - y[3 + k] * b[j]);
    }
}

static exact_track runge_kutta(exact_track track, double s, int steps)
{
    const double step = s / steps, reach[4] = {0, 0.5, 0.5, 1}, weight[4] = {1, 2, 2, 1};
    for (int n = 0; n < steps; n++) {
        const exact_track start = track;
        double rate[6] = {0}, trial[6];
        for (int stage = 0; stage < 4; stage++) {
            for (int i = 0; i < 6; i++)
                trial[i] = start.y[i] + reach[stage] * step * rate[i];
            lorentz_force(trial, track.qop, rate);
            for (int i = 0; i < 6; i++)
                track.y[i] += step * weight[stage] / 6 * rate[i];
        }
    }
    return track;
}

static double ahead_of(const exact_track *track, const trk_helix *h)
{
    return (track->y[0] - h->position.x) * h->cos_phi + (track->y[1] - h->position.y) * h->sin_phi;
}

/* The track's parameters in a helix's frame, where it is level with that helix. */
static void deviation_from(exact_track track, const trk_helix *h, double deviation[PAR_COUNT])
{
    for (int i = 0; i < 2; i++)
        track = runge_kutta(track, -ahead_of(&track, h), 1);
    const double *y = track.y, sine = hypot(y[3], y[4]);
    deviation[PAR_LEFT] = (y[1] - h->position.y) * h->cos_phi - (y[0] - h->position.x) * h->sin_phi;
    deviation[PAR_Z] = y[2] - h->position.z;
    deviation[PAR_PHI] = remainder(atan2(y[4], y[3]) - phi_of(h), 2 * M_PI);
    deviation[PAR_SLOPE] = y[5] / sine - h->slope;
    deviation[PAR_Q_OVER_PT] = track.qop / sine - h->q_over_pt;
}

/* Somewhere on its way out, with pT from 0.2 GeV to 1 TeV, and a step of up to 400 mm either way. */
static trk_helix random_helix(sim_random *random, float *s)
{
    const double slope = sinh(sim_uniform(random, -3.5, 3.5)), phi = sim_uniform(random, -M_PI, M_PI);
    const double r = sim_uniform(random, 0, fmin(700, 2400 / fabs(slope))), heading = phi + 0.3 * sim_gaussian(random);
    const double pt = exp(sim_uniform(random, 0, 1) < 0.8 ? sim_uniform(random, -1.6, 1) : sim_uniform(random, 1, 6.9));
    trk_helix h = {.position = {r * cos(phi), r * sin(phi), r * slope},
                   .cos_phi = cos(heading),
                   .sin_phi = sin(heading),
                   .slope = slope,
                   .q_over_pt = copysign(1 / pt, sim_uniform(random, -1, 1))};
    h.bend = -TRK_GEV_PER_TESLA_MM * field_at(&geometry, h.position).z;
    *s = sim_uniform(random, -400, 400) / hypot(1, slope);
    return h;
}

/* Errors are measured against the scattering of one thin layer, 1 mrad at 1 GeV, which they must stay below. */
static void check_steps(trk_field field, double share_of_scattering)
{
    use_detector((trk_detector){.field = field, .beam.position = {1, -2, 0}});
    sim_random random = sim_random_stream(1, 0);
    for (int n = 0; n < TRACKS; n++) {
        float s;
        trk_helix h = random_helix(&random, &s);
        const exact_track end = runge_kutta(exact_of(&h, (double[PAR_COUNT]){0}), s, 40);
        const double stretch = hypot(1, h.slope), angle = share_of_scattering * 1e-3 * fabsf(h.q_over_pt) + 1e-6;
        move_in_field(&geometry, &h, s);
        double miss[PAR_COUNT];
        deviation_from(end, &h, miss);
        assert_near(ahead_of(&end, &h), 0, 0.01 * fabsf(s) + 1e-3);
        assert_near(miss[PAR_LEFT], 0, angle * fabsf(s) + 2e-4);
        assert_near(miss[PAR_Z] / stretch, 0, angle * fabsf(s) + 2e-4);
        assert_near(miss[PAR_PHI], 0, angle);
        assert_near(miss[PAR_SLOPE] / stretch, 0, angle);
        assert_near(miss[PAR_Q_OVER_PT] / h.q_over_pt, 0, 2 * angle);
    }
}

/* Each parameter's usual error makes the elements comparable. */
static void check_jacobians(trk_field field, double tolerance)
{
    use_detector((trk_detector){.field = field});
    sim_random random = sim_random_stream(2, 0);
    for (int n = 0; n < TRACKS; n++) {
        float s;
        const trk_helix start = random_helix(&random, &s);
        trk_helix end = start;
        const trk_jacobian jacobian = move_in_field(&geometry, &end, s);
        const double stretch = hypot(1, start.slope);
        const double sigma[PAR_COUNT] = {0.2, 0.2 * stretch, 1e-3, 1e-3 * stretch, 0.02};
        for (int column = 0; column < PAR_COUNT; column++) {
            double change[PAR_COUNT] = {0}, up[PAR_COUNT], down[PAR_COUNT];
            float unit[PAR_COUNT] = {0}, effect[PAR_COUNT];
            change[column] = unit[column] = (float)sigma[column];
            deviation_from(runge_kutta(exact_of(&start, change), s, 12), &end, up);
            change[column] = -change[column];
            deviation_from(runge_kutta(exact_of(&start, change), s, 12), &end, down);
            jacobian_apply(&jacobian, unit, effect);
            for (int row = 0; row < PAR_COUNT; row++) {
                const double expected = (up[row] - down[row]) / 2 / sigma[row];
                assert_near(effect[row] / sigma[row], expected, tolerance * (1 + fabs(expected)));
            }
        }
    }
}

/* The solenoid, and in three dimensions a gradient that breaks its symmetry. */
static trk_field tabulated(trk_field_kind kind)
{
    const trk_field rz = {kind, .center = {5, -3, 100}, .points = {31, 141, 1}, .min = {0, -3500}, .max = {1500, 3500}};
    const trk_field xyz = {kind, .points = {25, 21, 71}, .min = {-1200, -1000, -3500}, .max = {1200, 1000, 3500}};
    trk_field field = kind == TRK_FIELD_RZ_MAP ? rz : xyz;
    const uint32_t *points = field.points, count = points[0] * points[1] * points[2];
    float *value = field.map = malloc(sizeof(float) * 3 * count);
    for (uint32_t n = 0; n < count; n++) {
        const uint32_t index[3] = {n / points[2] / points[1], n / points[2] % points[1], n % points[2]};
        double at[3], b[3];
        for (int i = 0; i < 3; i++)
            at[i] = field.min[i] + (field.max[i] - field.min[i]) * index[i] / fmax(points[i] - 1, 1);
        trk_field_at(&SOLENOID, kind == TRK_FIELD_RZ_MAP ? (double[]){at[0] + 5, -3, at[1] + 100} : at, b);
        *value++ = (float)b[0];
        if (kind == TRK_FIELD_XYZ_MAP)
            *value++ = (float)(b[1] + 2e-5 * at[2]);
        *value++ = (float)(b[2] + (kind == TRK_FIELD_XYZ_MAP ? 2e-5 * at[1] : 0));
    }
    return field;
}

static void steps_in_a_uniform_field_are_exact(void **state)
{
    check_steps(UNIFORM, 0.001);
    check_steps((trk_field){.value = {0, 0, -4}}, 0.001);
    check_steps((trk_field){.value = {0, 0, 0}}, 0);
}

static void steps_in_a_tilted_field_err_less_than_scattering(void **state)
{
    check_steps((trk_field){.value = {0.05, -0.1, 2}}, 1);
}

static void steps_in_a_solenoid_err_less_than_scattering(void **state)
{
    check_steps(SOLENOID, 0.5);
}

static void steps_in_an_rz_map_err_less_than_scattering(void **state)
{
    const trk_field field = tabulated(TRK_FIELD_RZ_MAP);
    check_steps(field, 0.5);
    free(field.map);
}

static void steps_in_an_xyz_map_err_less_than_scattering(void **state)
{
    const trk_field field = tabulated(TRK_FIELD_XYZ_MAP);
    check_steps(field, 0.5);
    free(field.map);
}

static void the_jacobian_is_exact_in_a_uniform_field(void **state)
{
    check_jacobians(UNIFORM, 1e-3);
}

static void the_jacobian_is_close_in_a_solenoid(void **state)
{
    check_jacobians(SOLENOID, 0.15);
}

static void the_transposed_jacobian_is_its_transpose(void **state)
{
    const trk_jacobian jacobian = helix_jacobian(300, 1.5F, 2, -6e-4F, 1e-4F);
    for (int i = 0; i < PAR_COUNT; i++)
        for (int j = 0; j < PAR_COUNT; j++) {
            float column[PAR_COUNT] = {0}, row[PAR_COUNT] = {0};
            column[j] = row[i] = 1;
            jacobian_apply(&jacobian, column, column);
            jacobian_apply_transposed(&jacobian, row);
            assert_true(column[i] == row[j]);
        }
}

static void paths_end_on_the_cylinder_and_beside_the_point(void **state)
{
    use_detector((trk_detector){.field = UNIFORM});
    sim_random random = sim_random_stream(3, 0);
    for (int n = 0; n < TRACKS; n++) {
        float s;
        const trk_helix h = random_helix(&random, &s);
        const exact_track end = runge_kutta(exact_of(&h, (double[PAR_COUNT]){0}), s, 40);
        const double *y = end.y, r = hypot(y[0], y[1]), outward = (y[0] * y[3] + y[1] * y[4]) / r / hypot(y[3], y[4]);
        assert_near(helix_path_to_point(&h, vec3_of(y[0] - 5 * y[4], y[1] + 5 * y[3], 0)), s, 2e-3);
        if (outward > 0.3)
            assert_near(helix_path_to_cylinder(&h, r), s, 5e-3);
    }
    const trk_helix looper = {.cos_phi = 1, .q_over_pt = 10, .bend = -6e-4F}; /* 333 mm across */
    assert_true(helix_path_to_cylinder(&looper, 340) == TRK_HUGE);
}

/* A pion of 0.5 GeV is near its minimum of ionisation: 1.664 MeV cm2/g in silicon (Review of Particle Physics). */
static void sheets_scatter_as_highland_says_and_take_their_energy(void **state)
{
    trk_material_surface sheets[] = {{TRK_CYLINDER, 100, -900, 900, 0, 1, 0},
                                     {TRK_DISC, 150, 0, 900, 0, 1, 0},
                                     {TRK_CYLINDER, 250, 500, 900, 0, 1, 0},
                                     {TRK_CYLINDER, 310, -900, 900, 0, 1, 0}};
    trk_material_bin bin = {0.02F, 0.4F};
    use_detector(
        (trk_detector){.material = sheets, .material_count = 4, .material_bins = &bin, .material_bin_count = 1});
    const double p = 0.5, energy = hypot(p, geometry.mass), beta = p / energy, sine = 0.8;
    const double paths[] = {1 / sine, 1 / 0.6}, levers[] = {200, 100}; /* the other two are missed */
    double in_phi = 0, in_left = 0, loss = 0;
    for (int i = 0; i < 2; i++) {
        const double t = bin.x_over_x0 * paths[i];
        const double angle = 0.0136 / (beta * p) * sqrt(t) * (1 + 0.038 * log(t / (beta * beta)));
        in_phi += pow(angle / sine, 2);
        in_left += pow(angle / sine * levers[i], 2);
        loss += 1.664e-3 * bin.areal_density * paths[i];
    }
    trk_state track = {.helix = {.cos_phi = 1, .slope = 0.75F, .q_over_pt = 1 / (p * sine)}};
    state_take_momentum(&track);
    transport(&geometry, &track, 300, 1);
    assert_near(covariance_element(&track.covariance, PAR_PHI, PAR_PHI) / in_phi, 1, 0.01);
    assert_near(covariance_element(&track.covariance, PAR_LEFT, PAR_LEFT) / in_left, 1, 0.01);
    assert_near(covariance_element(&track.covariance, PAR_SLOPE, PAR_SLOPE) / in_phi * sine * sine, 1, 0.01);
    assert_near(covariance_element(&track.covariance, PAR_Z, PAR_Z) / in_left * sine * sine, 1, 0.01);
    assert_near((energy - hypot(1 / (track.helix.q_over_pt * sine), geometry.mass)) / loss, 1, 0.02);
    transport(&geometry, &track, -300, -1);
    assert_near(1 / (track.helix.q_over_pt * sine), p, 0.02 * loss);
}

static void a_step_takes_the_sector_that_it_crosses_and_seeding_the_mean(void **state)
{
    trk_material_surface sheet = {TRK_CYLINDER, 100, -900, 900, 0, 6, 3};
    trk_material_bin bins[] = {{0, 9}, {0, 9}, {0, 9}, {0, 1}, {0, 2}, {0, 6}};
    use_detector(
        (trk_detector){.material = &sheet, .material_count = 1, .material_bins = bins, .material_bin_count = 6});
    for (int sector = 0; sector < 3; sector++) {
        const float phi = 2.F * (float)(sector - 1), x = cosf(phi), y = sinf(phi);
        const trk_helix from = {{50 * x, 50 * y, 10}, x, y, 0, 0, 0}, to = {{200 * x, 200 * y, 10}, x, y, 0, 0, 0};
        for (phi_choice choice = AT_OWN_PHI; choice <= MEAN_OVER_PHI; choice++) {
            crossed_material crossed = {{0}, {0}};
            cross_sheets(&geometry, step_end_of(&geometry, &from), step_end_of(&geometry, &to), 0, 150, 1, choice,
                         &crossed);
            assert_near(crossed.mass[0], choice == AT_OWN_PHI ? bins[3 + sector].areal_density : 3, 1e-5);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(steps_in_a_uniform_field_are_exact),
        cmocka_unit_test(steps_in_a_tilted_field_err_less_than_scattering),
        cmocka_unit_test(steps_in_a_solenoid_err_less_than_scattering),
        cmocka_unit_test(steps_in_an_rz_map_err_less_than_scattering),
        cmocka_unit_test(steps_in_an_xyz_map_err_less_than_scattering),
        cmocka_unit_test(the_jacobian_is_exact_in_a_uniform_field),
        cmocka_unit_test(the_jacobian_is_close_in_a_solenoid),
        cmocka_unit_test(the_transposed_jacobian_is_its_transpose),
        cmocka_unit_test(paths_end_on_the_cylinder_and_beside_the_point),
        cmocka_unit_test(sheets_scatter_as_highland_says_and_take_their_energy),
        cmocka_unit_test(a_step_takes_the_sector_that_it_crosses_and_seeding_the_mean),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
