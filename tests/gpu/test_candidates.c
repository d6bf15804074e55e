/* Bare lists of hits, cut from the tracks that the pipeline itself has found: fitted, and followed as seeds. */
#include "tests/gpu/device.h"

#include <sys/param.h>

enum { EVENTS = 3, MOST_TRACKS = 1000, MOST_HITS = 40000 };

static struct {
    trk_detector detector;
    trk_config config;
    sim_batch batch;
    trk_results found;
    uint64_t offset[EVENTS + 1], hit_offset[MOST_TRACKS + 1];
    uint32_t hits[MOST_HITS];
} run;

static int find_tracks(void **state)
{
    run.detector = built_in("stereo");
    run.config = preset(NULL);
    run.batch = simulate_particles(&run.detector, 150, EVENTS);
    run.found = reconstruct(&run.detector, &run.config, &run.batch.events);
    assert_between(run.found.rows[TRK_TABLE_tracks], 100, MOST_TRACKS);
    assert_between(run.found.rows[TRK_TABLE_hits], 1000, MOST_HITS);
    return 0;
}

static int free_tracks(void **state)
{
    trk_results_free(&run.found);
    sim_batch_free(&run.batch);
    trk_detector_free(&run.detector);
    return 0;
}

/* Every tenth has no hit, or one. */
static bool is_cut_short(size_t track)
{
    return track % 10 == 0;
}

/* Each track's first hits, last first. Every third long list has one of the next track's in its middle. */
static trk_events with_lists(uint32_t most_hits, bool are_seeds)
{
    const trk_results *found = &run.found;
    for (int event = 0; event < EVENTS; event++)
        run.offset[event + 1] = run.offset[event] + found->events_track_count[event];
    for (size_t track = 0, first = 0; track < found->rows[TRK_TABLE_tracks];
         first += found->tracks_hit_count[track++]) {
        const uint32_t count = is_cut_short(track) ? track / 10 % 2 : MIN(found->tracks_hit_count[track], most_hits);
        for (uint32_t k = 0; k < count; k++)
            run.hits[run.hit_offset[track] + k] = found->hits_measurement[first + count - 1 - k];
        if (count > 8 && track % 3 == 0 && track + 1 < found->rows[TRK_TABLE_tracks] && track + 1 != run.offset[1] &&
            track + 1 != run.offset[2])
            run.hits[run.hit_offset[track] + count / 2] = found->hits_measurement[first + count];
        run.hit_offset[track + 1] = run.hit_offset[track] + count;
    }
    trk_events events = run.batch.events;
    events.given = (trk_given_tracks){
        .offset = run.offset, .hit_offset = run.hit_offset, .hit_measurement = run.hits, .are_seeds = are_seeds};
    return events;
}

/* These results have failed fits, which `reconstruct` would not let pass. */
static trk_results run_on(int device, const trk_events *events)
{
    trk_engine_options options = test_options();
    options.gpu = device;
    trk_engine *engine = open_engine(&run.detector, &run.config, options);
    trk_results results = {0};
    assert_ok(trk_engine_run(engine, 0, events, &results, &error));
    trk_engine_destroy(engine);
    return results;
}

static void assert_tracks_come_back(const trk_events *events)
{
    const trk_results *found = &run.found;
    trk_results results = run_on(test_device(), events), on_cpu = run_on(TRK_CPU, events);
    assert_same_results(&results, &on_cpu);
    assert_memory_equal(results.events_track_count, found->events_track_count, EVENTS * sizeof(uint32_t));
    size_t whole = 0, same = 0;
    for (size_t track = 0; track < found->rows[TRK_TABLE_tracks]; track++) {
        if (is_cut_short(track)) {
            assert_true(isnan(results.tracks_chi2[track]));
            assert_int_equal(results.tracks_hit_count[track], events->given.are_seeds ? 0 : track / 10 % 2);
            continue;
        }
        const float miss = results.tracks_parameters[5 * track + 4] - found->tracks_parameters[5 * track + 4];
        whole++;
        same += miss * miss < found->tracks_covariance[15 * track + 14];
    }
    assert_between((double)same / (double)whole, 0.97, 1);
    trk_results_free(&results);
    trk_results_free(&on_cpu);
}

static void lists_are_fitted_and_short_ones_fail_alone(void **state)
{
    const trk_events events = with_lists(UINT32_MAX, false);
    assert_tracks_come_back(&events);
}

static void four_hits_grow_into_the_whole_track(void **state)
{
    const trk_events events = with_lists(4, true);
    assert_tracks_come_back(&events);
}

int main(void)
{
    test_device();
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(lists_are_fitted_and_short_ones_fail_alone),
        cmocka_unit_test(four_hits_grow_into_the_whole_track),
    };
    return cmocka_run_group_tests(tests, find_tracks, free_tracks);
}
