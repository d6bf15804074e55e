/* Tracks among planes, where the tracker's frame is turned: found, refitted and propagated. */
#include "tests/gpu/device.h"
#include "tools/score/perigee.h"

#include <stdlib.h>

enum { EVENTS = 3, PARTICLES = 60, TRACKS = EVENTS * PARTICLES, MOST_HITS = 20 * TRACKS, WIDTH = PERIGEE_COUNT };
static const char *const PRESETS[] = {"standard", "telescope"};

static trk_detector detector;
static sim_batch batch;

static int make_spray(void **state)
{
    detector = built_in("spectrometer");
    sim_options options = sim_options_default();
    options.particles = PARTICLES;
    options.momentum = (sim_pt_choice){.values = {2, 50}, .count = 2, .is_range = true};
    options.divergence[0] = options.divergence[1] = 0.05;
    batch = simulate(&detector, &options, EVENTS);
    return 0;
}

static int free_spray(void **state)
{
    sim_batch_free(&batch);
    trk_detector_free(&detector);
    return 0;
}

/* The target is on the reference plane to within its length, which is nothing to the angles. */
static void true_angles(const trk_particle *particle, float parameters[WIDTH])
{
    const double *p = particle->momentum, across = hypot(p[0], p[1]);
    parameters[PERIGEE_PHI] = (float)atan2(p[1], p[0]);
    parameters[PERIGEE_THETA] = (float)atan2(across, p[2]);
    parameters[PERIGEE_QOP] = (float)(particle->charge / hypot(across, p[2]));
}

static bool is_like(const float *track, const float *truth)
{
    const double angle = 2e-3, share = 0.05;
    const double aside = remainder(track[PERIGEE_PHI] - truth[PERIGEE_PHI], 2 * M_PI) * truth[PERIGEE_THETA];
    return hypot(aside, track[PERIGEE_THETA] - truth[PERIGEE_THETA]) < angle &&
           fabsf(track[PERIGEE_QOP] / truth[PERIGEE_QOP] - 1) < share;
}

static int particles_found(const trk_results *results)
{
    int found = 0;
    for (uint32_t event = 0, first = 0; event < EVENTS; first += results->events_track_count[event++])
        for (uint32_t particle = 0; particle < PARTICLES; particle++) {
            float truth[WIDTH];
            true_angles(&batch.truth[event].particles[particle], truth);
            bool has_track = false;
            for (size_t track = first; track < first + results->events_track_count[event]; track++)
                has_track |= is_like(&results->tracks_parameters[WIDTH * track], truth);
            found += has_track;
        }
    return found;
}

/* The found tracks' hits, last first, without parameters. */
static trk_events as_bare_lists(const trk_results *found)
{
    static uint64_t offset[EVENTS + 1], hit_offset[TRACKS + 1];
    static uint32_t hits[MOST_HITS];
    assert_between(found->rows[TRK_TABLE_hits], 0, MOST_HITS);
    for (int event = 0; event < EVENTS; event++)
        offset[event + 1] = offset[event] + found->events_track_count[event];
    for (size_t track = 0; track < found->rows[TRK_TABLE_tracks]; track++) {
        hit_offset[track + 1] = hit_offset[track] + found->tracks_hit_count[track];
        for (uint64_t hit = hit_offset[track]; hit < hit_offset[track + 1]; hit++)
            hits[hit] = found->hits_measurement[hit_offset[track] + hit_offset[track + 1] - 1 - hit];
    }
    trk_events events = batch.events;
    events.given = (trk_given_tracks){.offset = offset, .hit_offset = hit_offset, .hit_measurement = hits};
    return events;
}

static void a_spray_through_a_dipole_is_found_and_its_bare_lists_are_fitted_alike(void **state)
{
    for (size_t i = 0; i < COUNT_OF(PRESETS); i++) {
        const trk_config config = preset(PRESETS[i]);
        trk_results found = reconstruct(&detector, &config, &batch.events);
        assert_in_range(found.rows[TRK_TABLE_tracks], TRACKS - 2, TRACKS);
        assert_in_range(particles_found(&found), TRACKS - 3, TRACKS);
        const trk_events lists = as_bare_lists(&found);
        trk_results refitted = reconstruct(&detector, &config, &lists);
        sample change = {0};
        for (size_t k = 0; k < WIDTH * found.rows[TRK_TABLE_tracks]; k++) {
            const float variance =
                found.tracks_covariance[k / WIDTH * COVARIANCE_COUNT + covariance_index(k % WIDTH, k % WIDTH)];
            sample_add(&change, (refitted.tracks_parameters[k] - found.tracks_parameters[k]) / sqrtf(variance));
        }
        assert_between(sample_rms(&change), 0, 0.2);
        trk_results_free(&refitted);
        trk_results_free(&found);
    }
}

static void one_event_at_a_time_gives_the_same_bits(void **state)
{
    const trk_config config = preset("telescope");
    trk_results whole = reconstruct(&detector, &config, &batch.events), single = {.requests = WRITE_ALL};
    trk_engine *engine = open_engine(&detector, &config, test_options());
    for (uint32_t event = 0; event < EVENTS; event++) {
        const trk_events one = trk_events_slice(&batch.events, event, 1);
        assert_ok(trk_engine_run(engine, 0, &one, &single, &error));
    }
    assert_same_results(&single, &whole);
    trk_engine_destroy(engine);
    trk_results_free(&single);
    trk_results_free(&whole);
}

static const trk_true_hit *last_hit_of(const trk_truth *truth, int32_t particle)
{
    const trk_true_hit *last = NULL;
    for (const trk_true_hit *hit = truth->hits; hit < truth->hits + truth->hit_count; hit++)
        last = hit->particle == particle ? hit : last;
    assert_non_null(last);
    return last;
}

static void true_particles_go_from_the_reference_plane_to_their_last_hits_with_unit_pulls(void **state)
{
    static float given[TRACKS][WIDTH], planes[TRACKS][TRK_PLANE_WIDTH], got[TRACKS][WIDTH],
        errors[TRACKS][COVARIANCE_COUNT];
    static uint8_t outcome[TRACKS];
    const trk_true_hit *hits[TRACKS];
    for (int i = 0; i < TRACKS; i++) {
        const trk_particle *particle = &batch.truth[i / PARTICLES].particles[i % PARTICLES];
        true_angles(particle, given[i]);
        for (int k = 0; k < 2; k++)
            given[i][k] =
                (float)(particle->vertex[k] - particle->vertex[2] * particle->momentum[k] / particle->momentum[2]);
        hits[i] = last_hit_of(&batch.truth[i / PARTICLES], i % PARTICLES);
        memcpy(planes[i], detector.modules[hits[i]->module].center, 3 * sizeof(float));
        memcpy(planes[i] + 3, detector.modules[hits[i]->module].rotation, 6 * sizeof(float));
    }
    const trk_config config = preset("telescope");
    trk_engine *engine = open_engine(&detector, &config, test_options());
    const trk_propagation request = {.count = TRACKS,
                                     .parameters = given[0],
                                     .planes = planes[0],
                                     .new_parameters = got[0],
                                     .new_covariance = errors[0],
                                     .outcome = outcome};
    assert_ok(trk_engine_propagate(engine, 0, &request, &error));
    trk_engine_destroy(engine);
    sample pulls[2] = {{0}};
    for (int i = 0; i < TRACKS; i++) {
        assert_in_range(outcome[i], TRK_REACHED, TRK_REACHED_BEYOND_FIELD);
        for (int k = 0; k < 2; k++)
            sample_add(&pulls[k], (got[i][k] - hits[i]->local[k]) / sqrtf(errors[i][covariance_index(k, k)]));
    }
    assert_between(sample_rms(&pulls[0]), 0.8, 1.25);
    assert_between(sample_rms(&pulls[1]), 0.8, 1.25);
}

int main(void)
{
    test_device();
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_spray_through_a_dipole_is_found_and_its_bare_lists_are_fitted_alike),
        cmocka_unit_test(one_event_at_a_time_gives_the_same_bits),
        cmocka_unit_test(true_particles_go_from_the_reference_plane_to_their_last_hits_with_unit_pulls),
    };
    return cmocka_run_group_tests(tests, make_spray, free_spray);
}
