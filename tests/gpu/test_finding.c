/* What seeding and the CKF make of single tracks whose every hit the test decides. */
#include "tests/gpu/device.h"
#include "tests/gpu/toy.h"

#include <string.h>

enum { LAYERS = 10, TRACKS = 100, NEARLY_ALL = 95, MAX_EVENTS = 4096 };

static const toy_design BARREL = {.layers = LAYERS, .field = 2, .x_over_x0 = 0.01};

/* One track an event. Its hits come first there, and any decoys after them. */
static struct {
    trk_detector detector;
    trk_config config;
    sim_random random;
    test_input input;
    int events, hit_count[MAX_EVENTS];
    trk_results results;
} t;

static void use_detector(toy_design design)
{
    trk_detector_free(&t.detector);
    t.detector = toy_detector(design);
}

static int begin(void **state)
{
    use_detector(BARREL);
    t.config = preset(NULL);
    t.random = sim_random_stream(1, 0);
    t.events = 0;
    return 0;
}

static int end(void **state)
{
    trk_results_free(&t.results);
    free_input(&t.input);
    trk_detector_free(&t.detector);
    return 0;
}

static void set(const char *setting)
{
    assert_ok(trk_config_set(&t.config, setting, &error));
}

static toy_track exact_track(double pt)
{
    toy_track track = toy_particle(&t.detector, pt, &t.random);
    toy_fly(&t.detector, &track, NULL);
    return track;
}

static void add_event(const toy_track *track, const toy_track *decoys)
{
    add_toy_hits(&t.input, &t.detector, track);
    if (decoys)
        add_toy_hits(&t.input, &t.detector, decoys);
    end_event(&t.input);
    t.hit_count[t.events++] = track->count;
}

/* Returns how many events gave one track with all its hits, and no others, in the order of flight. */
static int find_whole_tracks(void)
{
    const trk_events events = events_of(&t.input);
    trk_results_free(&t.results);
    t.results = reconstruct(&t.detector, &t.config, &events);
    int whole = 0;
    for (int event = 0; event < t.events; event++)
        whole +=
            t.results.events_track_count[event] == 1 && has_first_measurements(&t.results, event, t.hit_count[event]);
    return whole;
}

static int tracks_with_holes(int holes)
{
    int count = 0;
    for (size_t row = 0; row < t.results.rows[TRK_TABLE_tracks]; row++)
        count += t.results.tracks_holes[row] == holes;
    return count;
}

static void add_tracks_without(uint32_t first_layer, uint32_t last_layer)
{
    for (int i = 0; i < TRACKS; i++) {
        toy_track track = exact_track(2);
        for (uint32_t layer = first_layer; layer <= last_layer; layer++)
            toy_drop_layer(&t.detector, &track, layer);
        add_event(&track, NULL);
    }
}

static void overlapping_modules_give_several_hits_on_a_layer(void **state)
{
    int overlaps = 0;
    for (int i = 0; i < TRACKS; i++) {
        const toy_track track = exact_track(0.7 + 0.1 * i);
        overlaps += track.count - LAYERS;
        add_event(&track, NULL);
    }
    assert_true(overlaps > TRACKS);
    assert_int_equal(find_whole_tracks(), TRACKS);
    assert_int_equal(tracks_with_holes(0), TRACKS);
}

static void a_missing_hit_is_a_hole_whatever_it_costs(void **state)
{
    add_tracks_without(6, 6);
    set("passes.*.max_holes=2");
    assert_int_equal(find_whole_tracks(), TRACKS);
    assert_in_range(tracks_with_holes(1), NEARLY_ALL, TRACKS);
    set("passes.*.hole_cost=0");
    assert_int_equal(find_whole_tracks(), TRACKS);
    assert_in_range(tracks_with_holes(1), NEARLY_ALL, TRACKS);
}

static void a_track_ends_before_too_many_holes(void **state)
{
    add_tracks_without(6, 7);
    set("passes.*.max_holes=2");
    assert_in_range(find_whole_tracks(), NEARLY_ALL, TRACKS);
    assert_in_range(tracks_with_holes(2), NEARLY_ALL, TRACKS);
    set("passes.*.max_holes=1");
    assert_in_range(find_whole_tracks(), 0, TRACKS - NEARLY_ALL);
    assert_in_range(tracks_with_holes(0), NEARLY_ALL, TRACKS);
}

static void a_dead_module_is_no_hole(void **state)
{
    add_tracks_without(6, 7);
    for (uint32_t i = 0; i < t.detector.module_count; i++)
        t.detector.modules[i].dead = t.detector.modules[i].layer == 6 || t.detector.modules[i].layer == 7;
    set("passes.*.max_holes=0");
    assert_int_equal(find_whole_tracks(), TRACKS);
    assert_int_equal(tracks_with_holes(0), TRACKS);
}

static void a_seed_further_out_is_followed_inwards(void **state)
{
    for (int i = 0; i < TRACKS; i++) {
        const toy_track track = exact_track(1.5);
        add_event(&track, NULL);
    }
    set("passes.*.seed_layer_max=255");
    set("passes.*.seed_layer_min=5");
    assert_int_equal(find_whole_tracks(), TRACKS);
    int kept = 0;
    for (size_t seed = 0; seed < t.results.rows[TRK_TABLE_seeds]; seed++)
        if (t.results.seeds_fate[seed] == TRK_SEED_KEPT) {
            assert_true(t.results.seeds_measurements[TRK_SEED_HITS * seed] >= 3);
            kept++;
        }
    assert_int_equal(kept, TRACKS);
}

static void a_track_through_forty_layers_is_found_whole(void **state)
{
    use_detector((toy_design){.layers = 40, .field = 2, .x_over_x0 = 0.002});
    for (int i = 0; i < 20; i++) {
        const toy_track track = exact_track(3);
        add_event(&track, NULL);
    }
    set("passes.*.seed_layer_max=4");
    set("passes.*.seed_layer_min=3");
    assert_int_equal(find_whole_tracks(), t.events);
}

/* The track is kinked on the layer before. Its decoy lies where it would have gone, and so fits better than its hit. */
static bool add_misled_track(uint32_t layer, double sigmas)
{
    const toy_track straight = exact_track(1);
    toy_track track = straight, decoy = {.count = 0};
    toy_state at = toy_start(&t.detector, track.parameters);
    int kinks = 0;
    for (int i = 0; i < track.count; i++) {
        const trk_module *module = &t.detector.modules[track.hits[i].module];
        toy_move(&t.detector, track.hits[i].module, &at, track.hits[i].local);
        if (fabs(track.hits[i].local[0]) > module->half_u[0])
            return false;
        if (module->layer == layer - 1 && kinks++ == 0)
            toy_kink(&at, 0, sigmas * toy_scattering(module, &at));
        if (module->layer == layer)
            decoy.hits[decoy.count++] = straight.hits[i];
    }
    if (kinks != 1 || decoy.count != 1)
        return false;
    add_event(&track, &decoy);
    return true;
}

static void branching_recovers_a_track_that_a_decoy_misleads(void **state)
{
    use_detector((toy_design){.layers = LAYERS, .field = 2, .x_over_x0 = 0.03});
    while (t.events < TRACKS)
        add_misled_track(6, 3.5);
    set("passes.*.chi2_max=20");
    set("passes.*.max_branches=1");
    assert_in_range(find_whole_tracks(), 0, TRACKS / 2);
    set("passes.*.max_branches=8");
    assert_in_range(find_whole_tracks(), TRACKS * 9 / 10, TRACKS);
}

static void add_track_towards(double phi, double pt)
{
    toy_track track = toy_particle(&t.detector, pt, &t.random);
    track.parameters[PHI] = phi;
    toy_fly(&t.detector, &track, NULL);
    add_event(&track, NULL);
}

/* All around, finer than any grid, and then ever closer to the axes from both sides. */
static void no_direction_loses_a_track(void **state)
{
    const int around = 1100;
    for (int i = 0; i < around; i++)
        add_track_towards(2 * M_PI * i / around, i % 2 ? 0.8 : 50);
    for (int axis = 0; axis < 4; axis++)
        for (int step = -60; step <= 60; step++) {
            const double offset = 1e-6 * step * step * step;
            add_track_towards(axis * M_PI / 2 + offset, 0.8);
            add_track_towards(axis * M_PI / 2 + offset, 1e4);
        }
    assert_int_equal(find_whole_tracks(), t.events);
}

/* Along the x axis, every seed's curvature and slope are exactly 0. */
static void exactly_collinear_hits_give_a_straight_track(void **state)
{
    toy_track track = {.parameters[THETA] = M_PI / 2};
    toy_fly(&t.detector, &track, NULL);
    for (int i = 0; i < track.count; i++)
        track.hits[i].local[0] = track.hits[i].local[1] = 0;
    add_event(&track, NULL);
    assert_int_equal(find_whole_tracks(), 1);
    assert_near(t.results.tracks_parameters[QOP], 0, 1e-5);
    assert_near(t.results.tracks_parameters[THETA], M_PI / 2, 1e-6);
    assert_near(t.results.tracks_chi2[0], 0, 0.01);
}

static void without_a_field_straight_tracks_are_found(void **state)
{
    use_detector((toy_design){.layers = LAYERS, .field = 0, .x_over_x0 = 0.01});
    for (int i = 0; i < TRACKS; i++) {
        toy_track track = toy_particle(&t.detector, 3, &t.random);
        toy_fly(&t.detector, &track, &t.random);
        add_event(&track, NULL);
    }
    assert_in_range(find_whole_tracks(), TRACKS * 9 / 10, TRACKS);
    for (size_t row = 0; row < t.results.rows[TRK_TABLE_tracks]; row++)
        assert_true(isnan(t.results.tracks_parameters[PARAMETERS * row + QOP]));
}

/* After its hits on a layer, it turns by these angles and keeps this share of its momentum. */
static void add_tracks_with_accident(uint32_t layer, double across, double in_theta, double kept)
{
    while (t.events < TRACKS) {
        toy_track track = exact_track(2), rest = {0};
        toy_state at = toy_start(&t.detector, track.parameters);
        int count = 0;
        for (double local[2]; t.detector.modules[track.hits[count].module].layer <= layer; count++)
            toy_move(&t.detector, track.hits[count].module, &at, local);
        toy_kink(&at, across, in_theta);
        at.qop /= kept;
        toy_fly_on(&t.detector, at, &rest, NULL);
        if (t.detector.modules[rest.hits[0].module].layer <= layer)
            continue;
        track.count = count + rest.count;
        memcpy(&track.hits[count], rest.hits, rest.count * sizeof *rest.hits);
        add_event(&track, NULL);
    }
}

static void a_hadron_is_followed_through_a_kink(void **state)
{
    add_tracks_with_accident(3, 0.04, 0.03, 1);
    assert_in_range(find_whole_tracks(), NEARLY_ALL, TRACKS);
    for (size_t row = 0; row < t.results.rows[TRK_TABLE_tracks]; row++)
        assert_near(t.results.tracks_parameters[PARAMETERS * row + D0], 0, 0.2);
    set("passes.*.kink_pt=0");
    assert_int_equal(find_whole_tracks(), 0);
}

static void an_electron_is_followed_after_it_radiates(void **state)
{
    add_tracks_with_accident(3, 0, 0, 0.25);
    assert_in_range(find_whole_tracks(), NEARLY_ALL, TRACKS);
    set("passes.*.kink_pt=0");
    assert_in_range(find_whole_tracks(), 0, TRACKS - NEARLY_ALL);
}

/* The prompt pass stops at the kink, and a displaced one finds the rest. */
static void pieces_from_two_passes_are_joined(void **state)
{
    add_tracks_with_accident(3, 0.02, 0.06, 1);
    set("passes.*.kink_pt=0");
    t.config.passes[t.config.pass_count++] = preset("full").passes[6];
    set("passes.2.seed_layer_max=8");
    assert_in_range(find_whole_tracks(), TRACKS * 9 / 10, TRACKS);
    set("passes.2.kink_pt=0");
    find_whole_tracks();
    assert_in_range(t.results.rows[TRK_TABLE_tracks], 2 * TRACKS * 9 / 10, 2 * TRACKS);
}

static void two_pixel_hits_and_the_beam_are_a_seed_before_strips(void **state)
{
    use_detector((toy_design){.layers = LAYERS, .field = 2, .x_over_x0 = 0.01, .first_strips = 3});
    add_tracks_without(1, 1);
    assert_in_range(find_whole_tracks(), NEARLY_ALL, TRACKS);
}

static void a_missed_first_layer_is_an_inner_hole(void **state)
{
    add_tracks_without(0, 0);
    assert_in_range(find_whole_tracks(), NEARLY_ALL, TRACKS);
    int with_inner_hole = 0;
    for (size_t row = 0; row < t.results.rows[TRK_TABLE_tracks]; row++)
        with_inner_hole += t.results.tracks_inner_holes[row] == 1;
    assert_in_range(with_inner_hole, NEARLY_ALL, TRACKS);
    assert_int_equal(t.results.tally->layers[0][LAYER_holes], with_inner_hole);
    assert_int_equal(t.results.tally->layers[0][LAYER_hits], 0);
    assert_int_equal(t.results.tally->layers[1][LAYER_hits], t.results.rows[TRK_TABLE_tracks]);
}

/* Without the material of the four layers that they skip, their chi-squares would be several times too high. */
static void modules_without_a_hit_still_scatter(void **state)
{
    use_detector((toy_design){.layers = LAYERS, .field = 2, .x_over_x0 = 0.05});
    for (int i = 0; i < TRACKS; i++) {
        toy_track track = toy_particle(&t.detector, 1, &t.random);
        toy_fly(&t.detector, &track, &t.random);
        for (uint32_t layer = 4; layer < 8; layer++)
            toy_drop_layer(&t.detector, &track, layer);
        add_event(&track, NULL);
    }
    for (uint32_t i = 0; i < t.detector.module_count; i++)
        t.detector.modules[i].dead = t.detector.modules[i].layer >= 4 && t.detector.modules[i].layer < 8;
    assert_in_range(find_whole_tracks(), TRACKS * 9 / 10, TRACKS);
    double chi2 = 0, ndf = 0;
    for (size_t row = 0; row < t.results.rows[TRK_TABLE_tracks]; row++) {
        chi2 += t.results.tracks_chi2[row];
        ndf += t.results.tracks_ndf[row];
    }
    assert_near(chi2 / ndf, 1, 0.15);
}

#define FINDING_TEST(name) cmocka_unit_test_setup_teardown(name, begin, end)

int main(void)
{
    test_device();
    const struct CMUnitTest tests[] = {
        FINDING_TEST(overlapping_modules_give_several_hits_on_a_layer),
        FINDING_TEST(a_missing_hit_is_a_hole_whatever_it_costs),
        FINDING_TEST(a_track_ends_before_too_many_holes),
        FINDING_TEST(a_dead_module_is_no_hole),
        FINDING_TEST(a_seed_further_out_is_followed_inwards),
        FINDING_TEST(a_track_through_forty_layers_is_found_whole),
        FINDING_TEST(branching_recovers_a_track_that_a_decoy_misleads),
        FINDING_TEST(no_direction_loses_a_track),
        FINDING_TEST(exactly_collinear_hits_give_a_straight_track),
        FINDING_TEST(without_a_field_straight_tracks_are_found),
        FINDING_TEST(a_hadron_is_followed_through_a_kink),
        FINDING_TEST(an_electron_is_followed_after_it_radiates),
        FINDING_TEST(pieces_from_two_passes_are_joined),
        FINDING_TEST(two_pixel_hits_and_the_beam_are_a_seed_before_strips),
        FINDING_TEST(a_missed_first_layer_is_an_inner_hole),
        FINDING_TEST(modules_without_a_hit_still_scatter),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
