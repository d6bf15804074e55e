#include "tests/sim/support.h"
#include "tools/sim/material.h"

#include <stdlib.h>

enum { TRIALS = 20000 };

static sim_particle muon(dvec direction, double momentum, double charge)
{
    return (sim_particle){
        .direction = dvec_unit(direction), .momentum = momentum, .charge = charge, .species = SIM_MUON};
}

static sim_list fly(const trk_detector *detector, sim_particle *particle, double turns, uint64_t seed)
{
    sim_world world;
    trk_error error;
    assert_int_equal(sim_world_build(detector, &world, &error), TRK_OK);
    sim_random random = sim_random_stream(seed, 0);
    sim_list hits = {0};
    sim_transport(&world, particle, 0, turns, &random, &hits);
    sim_world_free(&world);
    return hits;
}

static void hits_lie_on_the_analytic_helix(void **state)
{
    trk_module planes[] = {plane_at(30, 2000), plane_at(250, 2000), plane_at(800, 2000)};
    const trk_detector detector = {.modules = planes, .module_count = 3, .field.value = {0, 0, 2}};
    const double pts[] = {-0.6, 0.6, 5, -1000}, cot_theta = 0.75;
    for (size_t i = 0; i < sizeof pts / sizeof *pts; i++) {
        sim_particle particle = muon((dvec){1, 0, cot_theta}, 1.25 * fabs(pts[i]), copysign(1, pts[i]));
        const sim_list hits = fly(&detector, &particle, 0.25, 0);
        assert_int_equal(hits.count, 3);
        const double radius = pts[i] / (0.299792458e-3 * 2);
        for (size_t k = 0; k < hits.count; k++) {
            const sim_hit *hit = (const sim_hit *)hits.items + k;
            const double turned = asin(planes[k].center[0] / radius);
            assert_near(hit->local[0], -radius * (1 - cos(turned)), 1e-3);
            assert_near(hit->local[1], radius * turned * cot_theta, 1e-3);
            assert_near(hit->direction[0], -0.8 * sin(turned), 1e-5);
        }
        free(hits.items);
    }
}

/* Busch's theorem: x py - y px + q flux / 2 pi is constant in a field with axial symmetry. */
static void canonical_angular_momentum_is_kept_in_a_solenoid(void **state)
{
    trk_module plane = plane_at(900, 2900);
    const trk_detector detector = {
        .modules = &plane,
        .module_count = 1,
        .field = {TRK_FIELD_SOLENOID, .value = {0, 0, 2}, .half_length = 2620, .radius = 1210},
    };
    sim_particle particle = muon((dvec){1, 0, 4}, 3, 1);
    free(fly(&detector, &particle, 10, 0).items);
    assert_true(particle.position.z > 2900);
    const double ring = dvec_perp(particle.position) / 1000;
    double flux = 0;
    for (int i = 0; i < 1000; i++) {
        double b[3];
        trk_field_at(&detector.field, (double[3]){(i + 0.5) * ring, 0, particle.position.z}, b);
        flux += b[2] * (i + 0.5) * ring * ring;
    }
    const double expected = -0.299792458e-3 * flux;
    assert_near(3 * dvec_cross(particle.position, particle.direction).z, expected, 1e-4 * fabs(expected));
}

static void a_looper_crosses_twice_a_turn_until_it_is_dropped(void **state)
{
    trk_module plane = plane_at(50, 2000);
    const trk_detector detector = {.modules = &plane, .module_count = 1, .field.value = {0, 0, 2}};
    sim_particle particle = muon((dvec){1, 0, 0}, 0.1, 1);
    const sim_list hits = fly(&detector, &particle, 3, 0);
    assert_int_equal(hits.count, 6);
    free(hits.items);
}

static void coincident_modules_are_each_hit_once_and_dead_ones_never(void **state)
{
    trk_module planes[] = {plane_at(50, 100), plane_at(50, 100), plane_at(50, 100), plane_at(0, 100)};
    planes[1].dead = 1;
    planes[3].center[1] = 500; /* off the track */
    const trk_detector detector = {.modules = planes, .module_count = 4};
    sim_particle particle = muon((dvec){1, 0, 0}, 1, 1);
    const sim_list hits = fly(&detector, &particle, 1, 0);
    assert_int_equal(hits.count, 2);
    const sim_hit *hit = hits.items;
    assert_int_equal(1 << hit[0].module | 1 << hit[1].module, 5);
    free(hits.items);
}

/* At 60 degrees, 0.5% of a radiation length counts as 1%: Highland gives 1.36 mrad * 0.1 * 0.825 at 10 GeV. */
static void a_module_scatters_by_highlands_width_after_its_hit(void **state)
{
    trk_module planes[] = {plane_at(10, 1000), plane_at(110, 1000)};
    planes[0].x_over_x0 = 0.005F;
    const trk_detector detector = {.modules = planes, .module_count = 2};
    sample sideways = {0}, upwards = {0};
    for (int trial = 0; trial < TRIALS; trial++) {
        sim_particle particle = muon((dvec){1, 0, sqrt(3)}, 10, -1);
        const sim_list hits = fly(&detector, &particle, 1, trial);
        const sim_hit *hit = hits.items;
        assert_near(hit[0].direction[0], 0, 0);
        sample_add(&sideways, hit[1].local[0] / 200);
        sample_add(&upwards, (hit[1].local[1] - 110 * sqrt(3)) / 400);
        free(hits.items);
    }
    assert_near(sample_rms(&sideways), 1.122e-4, 2e-6);
    assert_near(sample_rms(&upwards), 1.122e-4, 2e-6);
}

static void sheets_act_by_their_bin_and_only_within_their_extent(void **state)
{
    trk_module plane = plane_at(900, 900);
    trk_material_surface sheets[] = {{TRK_CYLINDER, 100, -100, 100, 0, 2, 0}, {TRK_DISC, 400, 100, 300, 0, 2, 0}};
    trk_material_bin bins[] = {{0, 0}, {0, 1}};
    const trk_detector detector = {
        .modules = &plane, .module_count = 1, .material = sheets, .material_count = 2, .material_bins = bins};
    const struct {
        dvec aim;
        bool loses;
    } tracks[] = {{{100, 0, -50}, false},
                  {{0, 100, 50}, true},
                  {{350, 0, 400}, false},
                  {{250, 0, 400}, true},
                  {{150, 0, 400}, false}};
    for (size_t i = 0; i < sizeof tracks / sizeof *tracks; i++) {
        sim_particle particle = muon(tracks[i].aim, 1, 1);
        free(fly(&detector, &particle, 1, 0).items);
        assert_int_equal(particle.momentum < 1, tracks[i].loses);
    }
}

static double mean_energy_after(sim_particle incoming, trk_material_bin sheet)
{
    sim_random random = sim_random_stream(1, 0);
    sample energy = {0};
    for (int trial = 0; trial < TRIALS; trial++) {
        sim_particle particle = incoming;
        sim_cross_material(&particle, sheet, 1, &random);
        sample_add(&energy, hypot(particle.momentum, sim_species_mass(particle.species)));
    }
    return sample_mean(&energy);
}

/* The Particle Data Group gives silicon a minimum of 1.664 MeV cm2/g. */
static void a_muon_at_minimum_ionisation_loses_the_tabulated_energy(void **state)
{
    const double left = mean_energy_after(muon((dvec){0, 0, 1}, 0.364, 1), (trk_material_bin){0, 1});
    assert_near(hypot(0.364, 0.105658) - left, 1.664e-3, 1e-5);
}

static void an_electron_keeps_one_part_in_e_for_each_radiation_length(void **state)
{
    sim_particle electron = muon((dvec){0, 0, 1}, 1000, -1);
    electron.species = SIM_ELECTRON;
    assert_near(mean_energy_after(electron, (trk_material_bin){0.1F, 0}), 1000 * exp(-0.1), 6);
    assert_near(mean_energy_after(electron, (trk_material_bin){1, 0}), 1000 * exp(-1), 6);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(hits_lie_on_the_analytic_helix),
        cmocka_unit_test(canonical_angular_momentum_is_kept_in_a_solenoid),
        cmocka_unit_test(a_looper_crosses_twice_a_turn_until_it_is_dropped),
        cmocka_unit_test(coincident_modules_are_each_hit_once_and_dead_ones_never),
        cmocka_unit_test(a_module_scatters_by_highlands_width_after_its_hit),
        cmocka_unit_test(sheets_act_by_their_bin_and_only_within_their_extent),
        cmocka_unit_test(a_muon_at_minimum_ionisation_loses_the_tabulated_energy),
        cmocka_unit_test(an_electron_keeps_one_part_in_e_for_each_radiation_length),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
