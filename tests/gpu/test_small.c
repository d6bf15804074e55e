/* Every kernel on little data: quick enough for compute-sanitizer's memcheck and racecheck. */
#include "tests/gpu/device.h"
#include "tests/gpu/input.h"

#include <stdlib.h>

static void run_whole_chain(const trk_detector *detector, const trk_events *events)
{
    const trk_config config = preset("full");
    trk_results results = reconstruct(detector, &config, events);
    for (uint32_t event = 0; event < events->count; event++) {
        assert_int_equal(results.events_status[event], TRK_EVENT_GOOD);
        assert_true(results.events_track_count[event] >= 30);
    }
    trk_results_free(&results);
}

static void shuffled_cells_become_tracks(void **state)
{
    trk_detector detector = built_in("barrel-endcap");
    sim_batch batch = simulate_particles(&detector, 100, 2);
    sim_random random = sim_random_stream(1, 0);
    test_input input = shuffled(&batch.events, &random);
    const trk_events events = events_of(&input);
    run_whole_chain(&detector, &events);
    free_input(&input);
    sim_batch_free(&batch);
    trk_detector_free(&detector);
}

static void ready_measurements_in_a_jet_become_tracks(void **state)
{
    trk_detector detector = built_in("stereo");
    sim_options options = sim_options_default();
    options.particles = options.jet = 80;
    options.smear = true;
    sim_batch batch = simulate(&detector, &options, 2);
    run_whole_chain(&detector, &batch.events);
    sim_batch_free(&batch);
    trk_detector_free(&detector);
}

/* A sheet that varies in phi makes a detector other than plain, even one that no track reaches. */
static void the_lean_kernels_give_the_general_ones_bits(void **state)
{
    trk_detector detector = built_in("stereo");
    sim_batch batch = simulate_particles(&detector, 100, 2);
    const trk_config config = preset("full");
    trk_results lean = reconstruct(&detector, &config, &batch.events);
    detector.material = realloc(detector.material, (detector.material_count + 1) * sizeof *detector.material);
    assert_non_null(detector.material);
    detector.material[detector.material_count++] = (trk_material_surface){TRK_DISC, 1e5f, 0, 1, 0, 2, 2};
    trk_results general = reconstruct(&detector, &config, &batch.events);
    assert_true(lean.rows[TRK_TABLE_tracks] >= 60);
    assert_same_results(&general, &lean);
    trk_results_free(&general);
    trk_results_free(&lean);
    sim_batch_free(&batch);
    trk_detector_free(&detector);
}

int main(void)
{
    test_device();
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(shuffled_cells_become_tracks),
        cmocka_unit_test(ready_measurements_in_a_jet_become_tracks),
        cmocka_unit_test(the_lean_kernels_give_the_general_ones_bits),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
