/* dE/dx and the masses that it tells, in the built-in TPC. */
#include "tests/gpu/device.h"

static trk_detector detector;

static int build_detector(void **state)
{
    detector = built_in("tpc");
    return 0;
}

static int free_detector(void **state)
{
    trk_detector_free(&detector);
    return 0;
}

static sim_batch fire(sim_species species, uint32_t particles, uint32_t events)
{
    sim_options options = muon_gun(0.4, particles, -0.9, 0.9);
    options.gun = species;
    return simulate(&detector, &options, events);
}

/* The share of the tracks that are fitted with this species' mass, if every gain is declared wrong by this factor. */
static double share_fitted_as(sim_species species, const sim_batch *batch, const trk_config *config, float factor)
{
    trk_detector declared = detector;
    declared.modules = test_malloc(detector.module_count * sizeof *declared.modules);
    for (uint32_t m = 0; m < detector.module_count; m++) {
        declared.modules[m] = detector.modules[m];
        declared.modules[m].gain *= factor;
    }
    trk_results results = reconstruct(&declared, config, &batch->events);
    sample fitted = {0};
    for (size_t track = 0; track < results.rows[TRK_TABLE_tracks]; track++)
        sample_add(&fitted, fabs(results.tracks_mass[track] - sim_species_mass(species)) < 1e-5);
    assert_true(fitted.count >= 0.9 * batch->events.count * batch->truth[0].particle_count);
    trk_results_free(&results);
    test_free(declared.modules);
    return sample_mean(&fitted);
}

static void an_event_of_protons_proves_the_gain(void **state)
{
    sim_batch batch = fire(SIM_PROTON, 40, 2);
    trk_config config = preset("tpc");
    assert_between(share_fitted_as(SIM_PROTON, &batch, &config, 1), 0.95, 1);
    config.fit.mass = (float)sim_species_mass(SIM_MUON);
    assert_near(share_fitted_as(SIM_MUON, &batch, &config, 1), 1, 0);
    sim_batch_free(&batch);
}

/* A quarter of the gain puts these pions on the protons' curve. */
static void a_wrong_gain_makes_no_protons_of_pions_unless_it_is_trusted(void **state)
{
    sim_batch many = fire(SIM_PION, 60, 1), lone = fire(SIM_PION, 1, 20);
    trk_config config = preset("tpc");
    assert_near(share_fitted_as(SIM_PION, &many, &config, 0.25F), 1, 0);
    assert_near(share_fitted_as(SIM_PION, &lone, &config, 0.25F), 1, 0);
    config.fit.identify = 2;
    assert_between(share_fitted_as(SIM_PROTON, &lone, &config, 0.25F), 0.5, 1);
    sim_batch_free(&many);
    sim_batch_free(&lone);
}

/* It has more tracks than a GPU's group has lanes. Of all its particles, about 8% are slow kaons and 4% slow protons.
 */
static void a_collision_sets_its_own_scale(void **state)
{
    sim_options options = muon_gun(1, 300, -0.9, 0.9);
    options.gun = SIM_NO_SPECIES;
    options.turns = 0.4;
    sim_batch batch = simulate(&detector, &options, 1);
    const trk_config config = preset("tpc");
    assert_between(share_fitted_as(SIM_PION, &batch, &config, 0), 0.83, 0.93);
    sim_batch_free(&batch);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_event_of_protons_proves_the_gain),
        cmocka_unit_test(a_wrong_gain_makes_no_protons_of_pions_unless_it_is_trusted),
        cmocka_unit_test(a_collision_sets_its_own_scale),
    };
    test_device();
    return cmocka_run_group_tests(tests, build_detector, free_detector);
}
