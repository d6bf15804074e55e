/* Loopers from the simulator, whose true hits are in the order of flight. */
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

/* One particle an event, as ready measurements. */
static sim_batch fire(const trk_detector *in, sim_species species, double pt, double eta, double turns, uint32_t events)
{
    sim_options options = sim_options_default();
    options.gun = species;
    options.gun_pt = (sim_pt_choice){.values = {pt}, .count = 1};
    options.particles = 1;
    options.eta_min = options.eta_max = eta;
    options.turns = turns;
    options.smear = true;
    return simulate(in, &options, events);
}

static uint32_t nearest_true_hit(const trk_truth *truth, uint32_t module, const float local[2])
{
    uint32_t nearest = TRK_NONE;
    float least = INFINITY;
    for (uint32_t h = 0; h < truth->hit_count; h++) {
        const float distance = hypotf(truth->hits[h].local[0] - local[0], truth->hits[h].local[1] - local[1]);
        if (truth->hits[h].module == module && distance < least) {
            least = distance;
            nearest = h;
        }
    }
    return nearest;
}

/* Whether it has most of the particle's hits, in their order, and its charge and first momentum. */
static bool is_whole_looper(const trk_results *results, size_t track, size_t first_hit, const trk_truth *truth)
{
    const trk_particle *particle = &truth->particles[0];
    const uint32_t hits = results->tracks_hit_count[track], first_leg = hits - results->tracks_later_hits[track];
    uint32_t steps_back = 0, in_first_leg = 0;
    for (uint32_t k = 0, before = 0; k < hits; k++) {
        const uint32_t hit =
            nearest_true_hit(truth, results->hits_module[first_hit + k], &results->hits_local[2 * (first_hit + k)]);
        steps_back += hit < before;
        in_first_leg += k < first_leg && hit < 2 * first_leg;
        before = hit;
    }
    const double *p = particle->momentum;
    const double q_over_p = particle->charge / sqrt(p[0] * p[0] + p[1] * p[1] + p[2] * p[2]);
    /* Where legs lie on top of each other, some hits are taken for another leg's. */
    return first_leg < hits && hits > 0.7 * truth->hit_count && steps_back < 0.1 * hits &&
           in_first_leg > 0.8 * first_leg && fabs(results->tracks_parameters[5 * track + 4] / q_over_p - 1) < 0.1;
}

static uint32_t count_whole_loopers(sim_batch batch)
{
    trk_config config = preset("tpc");
    trk_results results = reconstruct(&detector, &config, &batch.events);
    uint32_t whole = 0;
    for (size_t event = 0, track = 0, hit = 0; event < batch.events.count; event++)
        for (uint32_t k = 0; k < results.events_track_count[event]; k++, hit += results.tracks_hit_count[track++])
            whole +=
                results.events_track_count[event] == 1 && is_whole_looper(&results, track, hit, &batch.truth[event]);
    trk_results_free(&results);
    sim_batch_free(&batch);
    return whole;
}

static void legs_are_joined_in_the_gas_and_through_the_field_cage_and_the_chambers(void **state)
{
    const double pts[] = {0.13, 0.17, 0.21, 0.25};
    for (size_t i = 0; i < COUNT_OF(pts); i++)
        assert_between(count_whole_loopers(fire(&detector, SIM_PION, pts[i], i % 2 ? 0.15 : -0.15, 4, 20)), 18, 20);
}

static void a_kaon_s_legs_are_joined_although_it_loses_far_more(void **state)
{
    sim_batch batch = fire(&detector, SIM_KAON, 0.18, 0.2, 1, 20);
    const trk_config config = preset("tpc");
    trk_results results = reconstruct(&detector, &config, &batch.events);
    assert_int_equal(results.rows[TRK_TABLE_tracks], 20);
    for (size_t track = 0; track < 20; track++) {
        assert_true(results.tracks_later_hits[track] > 50);
        assert_true(results.tracks_parameters[5 * track + 4] * batch.truth[track].particles[0].charge > 0);
    }
    trk_results_free(&results);
    sim_batch_free(&batch);
}

static void the_lost_energy_tells_the_direction_where_z_does_not(void **state)
{
    assert_between(count_whole_loopers(fire(&detector, SIM_PION, 0.16, 0, 4, 30)), 25, 30);
}

static void a_lost_leg_is_passed_over(void **state)
{
    sim_batch batch = fire(&detector, SIM_PION, 0.15, 0.2, 2, 10);
    test_input input = {0};
    for (uint32_t event = 0; event < batch.events.count; event++) {
        const trk_truth *truth = &batch.truth[event];
        const uint32_t leg = truth->hit_count / 4, lost = 1 + event % 2;
        for (uint32_t h = 0; h < truth->hit_count; h++)
            if (h + 10 < lost * leg || h > (lost + 1) * leg + 10)
                add_measurement(&input, truth->hits[h].module, truth->hits[h].local, (float[]){1, 1});
        end_event(&input);
    }
    const trk_config config = preset("tpc");
    const trk_events events = events_of(&input);
    trk_results results = reconstruct(&detector, &config, &events);
    assert_int_equal(results.rows[TRK_TABLE_tracks], events.count);
    assert_true(results.rows[TRK_TABLE_hits] > 0.9 * events.offset[events.count]);
    trk_results_free(&results);
    free_input(&input);
    sim_batch_free(&batch);
}

static void the_fit_is_that_of_the_first_leg_alone(void **state)
{
    sim_batch batch = fire(&detector, SIM_PION, 0.2, 0.1, 4, 1);
    trk_config config = preset("tpc");
    trk_results joined = reconstruct(&detector, &config, &batch.events);
    config.automaton.join_legs = 0;
    trk_results apart = reconstruct(&detector, &config, &batch.events);
    assert_int_equal(joined.rows[TRK_TABLE_tracks], 1);
    assert_true(joined.tracks_hit_count[0] > 255 && apart.rows[TRK_TABLE_tracks] > 4);
    size_t same = 0;
    for (size_t leg = 0; leg < apart.rows[TRK_TABLE_tracks]; leg++)
        same += apart.tracks_parameters[5 * leg + 4] == joined.tracks_parameters[4] &&
                apart.tracks_covariance[15 * leg] == joined.tracks_covariance[0] &&
                apart.tracks_chi2[leg] == joined.tracks_chi2[0] && apart.tracks_holes[leg] == joined.tracks_holes[0] &&
                apart.tracks_hit_count[leg] + joined.tracks_later_hits[0] == joined.tracks_hit_count[0];
    assert_int_equal(same, 1);
    trk_results_free(&joined);
    trk_results_free(&apart);
    sim_batch_free(&batch);
}

/* Without material, nothing stops it. */
static void a_looper_with_too_many_legs_is_reported_and_keeps_them_apart(void **state)
{
    trk_detector vacuum = built_in("tpc");
    vacuum.material_count = 0;
    for (uint32_t m = 0; m < vacuum.module_count; m++)
        vacuum.modules[m].x_over_x0 = vacuum.modules[m].areal_density = 0;
    const trk_config config = preset("tpc");
    for (int turns = 32; turns <= 33; turns++) {
        sim_batch batch = fire(&vacuum, SIM_PION, 0.13, 0.012, turns, 1);
        trk_results results = reconstruct(&vacuum, &config, &batch.events);
        const bool fits = turns == 32;
        assert_int_equal(results.events_limited[0] >> TRK_BOUND_TRACK_HITS & 1, !fits);
        assert_int_equal(results.rows[TRK_TABLE_tracks], fits ? 1 : 2 * turns);
        trk_results_free(&results);
        sim_batch_free(&batch);
    }
    trk_detector_free(&vacuum);
}

/* On a GPU, `reconstruct` also compares with the CPU. */
static void a_crowd_of_loopers_gives_the_same_bits_in_any_batch(void **state)
{
    sim_options options = sim_options_default();
    options.particles = 300;
    options.eta_min = -(options.eta_max = 0.2);
    options.turns = 4;
    options.smear = true;
    sim_batch batch = simulate(&detector, &options, 2);
    const trk_config config = preset("tpc");
    trk_results both = reconstruct(&detector, &config, &batch.events);
    assert_between((double)both.rows[TRK_TABLE_tracks], 570, 620);

    test_input second = {0};
    add_event_of(&second, &batch.events, 1);
    const trk_events events = events_of(&second);
    trk_results alone = reconstruct(&detector, &config, &events);
    const size_t tracks = alone.rows[TRK_TABLE_tracks], hits = alone.rows[TRK_TABLE_hits];
    assert_int_equal(tracks, both.events_track_count[1]);
    size_t later = 0;
    for (size_t track = 0; track < tracks; track++)
        later += alone.tracks_later_hits[track];
    assert_true(later > hits / 3);
    assert_memory_equal(alone.tracks_parameters, both.tracks_parameters + 5 * (size_t)both.events_track_count[0],
                        5 * tracks * sizeof(float));
    assert_memory_equal(alone.hits_measurement, both.hits_measurement + both.rows[TRK_TABLE_hits] - hits,
                        hits * sizeof(uint32_t));
    trk_results_free(&alone);
    trk_results_free(&both);
    free_input(&second);
    sim_batch_free(&batch);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(legs_are_joined_in_the_gas_and_through_the_field_cage_and_the_chambers),
        cmocka_unit_test(a_kaon_s_legs_are_joined_although_it_loses_far_more),
        cmocka_unit_test(the_lost_energy_tells_the_direction_where_z_does_not),
        cmocka_unit_test(a_lost_leg_is_passed_over),
        cmocka_unit_test(the_fit_is_that_of_the_first_leg_alone),
        cmocka_unit_test(a_looper_with_too_many_legs_is_reported_and_keeps_them_apart),
        cmocka_unit_test(a_crowd_of_loopers_gives_the_same_bits_in_any_batch),
    };
    return cmocka_run_group_tests(tests, build_detector, free_detector);
}
