/* The library's refusals and its handles. tests/cli/test_library.py holds its tracks against the program's. */
#include "lib/internal.h"
#include "model/events.h"
#include "tests/check.h"

#include <dlfcn.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { LAYERS = 4 };

typedef struct {
    trkmpi_detector *detector;
    trkmpi_config *config;
    trkmpi_tracker *tracker;
    trkmpi_results *results;
} handles;

static void ok(trkmpi_status status)
{
    if (status != TRKMPI_OK)
        fail_msg("%s", trkmpi_last_error());
}

static void refused(trkmpi_status status, trkmpi_status expected, const char *cause)
{
    assert_int_equal(status, expected);
    assert_says(trkmpi_last_error(), cause);
}

static void set_all(trkmpi_detector *detector, const char *name, size_t width, const float *row)
{
    float values[LAYERS * 9];
    for (size_t i = 0; i < LAYERS * width; i++)
        values[i] = row[i % width];
    ok(trkmpi_detector_set_column(detector, name, TRKMPI_FLOAT32, values, LAYERS * width));
}

/* Four modules of 20 x 20 cells, one behind the other along x. */
static int set_up(void **state)
{
    handles *h = *state = calloc(1, sizeof *h);
    ok(trkmpi_detector_create(LAYERS, &h->detector));
    ok(trkmpi_detector_set_column(h->detector, "geometry_id", TRKMPI_UINT64, (uint64_t[]){1, 2, 3, 4}, LAYERS));
    ok(trkmpi_detector_set_column(h->detector, "layer", TRKMPI_UINT32, (uint32_t[]){1, 2, 3, 4}, LAYERS));
    const float centers[LAYERS][3] = {{40}, {80}, {120}, {160}};
    ok(trkmpi_detector_set_column(h->detector, "center", TRKMPI_FLOAT32, centers, sizeof centers / sizeof(float)));
    set_all(h->detector, "rotation", 9, (float[]){0, 1, 0, 0, 0, 1, 1, 0, 0});
    set_all(h->detector, "half_u", 2, (float[]){2.5f, 2.5f});
    set_all(h->detector, "half_v", 1, (float[]){2.5f});
    set_all(h->detector, "pitch", 2, (float[]){0.25f, 0.25f});
    ok(trkmpi_detector_set_constant_field(h->detector, (double[]){0, 0, 2}));
    ok(trkmpi_config_create(NULL, &h->config));
    ok(trkmpi_results_create(TRKMPI_MEASUREMENTS, &h->results));
    return 0;
}

static int tear_down(void **state)
{
    handles *h = *state;
    trkmpi_results_destroy(h->results);
    trkmpi_tracker_destroy(h->tracker);
    trkmpi_config_destroy(h->config);
    trkmpi_detector_destroy(h->detector);
    free(h);
    return 0;
}

static trkmpi_status start(handles *h)
{
    return trkmpi_tracker_create(h->detector, h->config, TRKMPI_CPU, 1, 256 << 20, &h->tracker);
}

static void assert_column(const handles *h, const char *name, trkmpi_type type, size_t rows, const void *expected,
                          size_t bytes)
{
    const void *values;
    size_t found;
    ok(trkmpi_results_column(h->results, name, type, &values, &found, NULL));
    assert_int_equal(found, rows);
    assert_memory_equal(values, expected, bytes);
}

static void a_wrong_detector_is_named(void **state)
{
    handles *h = *state;
    const float values[3 * LAYERS] = {NAN};
    refused(trkmpi_detector_set_column(h->detector, "centre", TRKMPI_FLOAT32, values, 12), TRKMPI_USAGE, "centre");
    refused(trkmpi_detector_set_column(h->detector, "center", TRKMPI_UINT32, values, 12), TRKMPI_USAGE, "FLOAT32");
    refused(trkmpi_detector_set_column(h->detector, "center", TRKMPI_FLOAT32, values, 4), TRKMPI_USAGE, "takes 3");
    refused(trkmpi_detector_set_column(h->detector, "center", TRKMPI_FLOAT32, NULL, 12), TRKMPI_USAGE, "values");
    ok(trkmpi_detector_set_column(h->detector, "center", TRKMPI_FLOAT32, values, 12));
    refused(start(h), TRKMPI_FAILED, "center is nan");
    assert_null(h->tracker);

    trkmpi_detector_destroy(h->detector);
    refused(trkmpi_detector_create(TRK_MAX_MODULES + 1, &h->detector), TRKMPI_USAGE, "modules");
    ok(trkmpi_detector_create(1, &h->detector));
    refused(start(h), TRKMPI_USAGE, "geometry_id was not set");
}

static void a_wrong_configuration_or_device_is_named(void **state)
{
    handles *h = *state;
    trkmpi_config *other;
    refused(trkmpi_config_create("quick", &other), TRKMPI_USAGE, "quick");
    refused(trkmpi_config_set(h->config, "fit.mass=-1"), TRKMPI_USAGE, "mass");
    ok(trkmpi_config_apply_json(h->config, "{\"fit\": {\"mass\": 0.4937}}"));
    char *json;
    ok(trkmpi_config_dump(h->config, &json));
    assert_says(json, "\"mass\": 0.4937");
    free(json);

    refused(trkmpi_tracker_create(h->detector, h->config, TRKMPI_CPU, 0, 0, &h->tracker), TRKMPI_USAGE, "streams");
    const int absent = trkmpi_gpu_count();
    assert_int_equal(trkmpi_tracker_create(h->detector, h->config, absent, 1, 0, &h->tracker),
                     absent > 0 ? TRKMPI_USAGE : TRKMPI_FAILED);
    assert_null(h->tracker);
}

static void assert_field(const trkmpi_detector *detector, const double position[3], const double expected[3])
{
    double b[3];
    trk_field_at(&detector->inner.field, position, b);
    for (int axis = 0; axis < 3; axis++)
        assert_near(b[axis], expected[axis], 1e-6);
}

static void each_kind_of_field_replaces_the_last(void **state)
{
    trkmpi_detector *detector = ((handles *)*state)->detector;
    const double center[] = {0, 0, 100}, min[] = {0, 0, 0}, max[] = {10, 10, 10};
    const float rz[2][2][2] = {{{0, 1}, {0, 2}}, {{5, 3}, {7, 4}}};
    ok(trkmpi_detector_set_rz_field(detector, center, (uint32_t[]){2, 2}, min, max, &rz[0][0][0]));
    assert_field(detector, (double[]){0, 10, 105}, (double[]){0, 6, 3.5});

    const float xyz[2][2][2][3] = {[1][0][1] = {1, 2, 3}};
    ok(trkmpi_detector_set_xyz_field(detector, (uint32_t[]){2, 2, 2}, min, max, &xyz[0][0][0][0]));
    assert_field(detector, (double[]){10, 0, 10}, (double[]){1, 2, 3});
    refused(
        trkmpi_detector_set_xyz_field(detector, (uint32_t[]){1 << 24, 1 << 24, 1 << 16}, min, max, &xyz[0][0][0][0]),
        TRKMPI_USAGE, "points");

    ok(trkmpi_detector_set_solenoid(detector, center, -4, 3000, 1000));
    assert_field(detector, center, (double[]){0, 0, -4});
}

static void a_bad_event_is_marked_and_its_neighbours_are_kept(void **state)
{
    handles *h = *state;
    ok(trkmpi_detector_set_dead_cells(h->detector, 1, (uint32_t[]){3}, (uint16_t[]){9}, (uint16_t[]){19}));
    ok(start(h));
    /* Row 0 belongs to no event, and the last cell is dead. */
    const uint64_t offset[] = {1, 2, 3, 3, 5};
    const uint32_t module[] = {99, 0, 99, 2, 3};
    const uint16_t channel0[] = {0, 0, 0, 10, 9}, channel1[] = {0, 19, 0, 10, 19};
    const float activation[] = {1, 1, 1, 1, 1};
    for (int repeat = 0; repeat < 2; repeat++)
        ok(trkmpi_reconstruct_cells(h->tracker, 0, 4, offset, module, channel0, channel1, activation, h->results));

    const uint32_t status[] = {0, TRK_EVENT_BAD_MODULE, 0, 0};
    const uint64_t measurement_offset[] = {0, 1, 1, 1, 2};
    const float local[] = {-2.375f, 2.375f, 0.125f, 0.125f};
    assert_column(h, "events/status", TRKMPI_UINT32, 4, status, sizeof status);
    assert_column(h, "events/measurement_offset", TRKMPI_UINT64, 5, measurement_offset, sizeof measurement_offset);
    assert_column(h, "measurements/local", TRKMPI_FLOAT32, 2, local, sizeof local);
    assert_says(trkmpi_event_status_meaning(status[1]), "module");
    assert_non_null(trkmpi_event_status_meaning(999));
}

static void a_wrong_call_leaves_the_results_empty(void **state)
{
    handles *h = *state;
    ok(start(h));
    const uint64_t empty[] = {0, 0, 0}, falling[] = {1, 0, 1}, one[] = {0, 1};
    ok(trkmpi_reconstruct_measurements(h->tracker, 0, 2, empty, NULL, NULL, NULL, h->results));
    assert_column(h, "events/track_offset", TRKMPI_UINT64, 3, empty, sizeof empty);

    refused(trkmpi_reconstruct_measurements(h->tracker, 0, 1, one, NULL, NULL, NULL, h->results), TRKMPI_USAGE,
            "local");
    assert_column(h, "events/track_offset", TRKMPI_UINT64, 1, empty, sizeof *empty);
    refused(trkmpi_reconstruct_measurements(h->tracker, 1, 2, empty, NULL, NULL, NULL, h->results), TRKMPI_USAGE,
            "stream 1");
    refused(trkmpi_reconstruct_measurements(h->tracker, 0, 2, falling, NULL, NULL, NULL, h->results), TRKMPI_FAILED,
            "event 0");
}

static void inputs_by_name_must_fit_their_offsets(void **state)
{
    handles *h = *state;
    ok(start(h));
    const uint64_t offset[] = {0, 1, 2};
    trkmpi_input inputs[] = {{"module", TRKMPI_UINT32, (uint32_t[]){0, 9}, 2},
                             {"local", TRKMPI_FLOAT32, (float[]){1, 1, 2, 2}, 4},
                             {"variance", TRKMPI_FLOAT32, (float[]){1, 1, 1, 1}, 4},
                             {"charge", TRKMPI_FLOAT32, (float[]){7, 8}, 2}};
#define RUN(events, columns) \
    trkmpi_reconstruct(h->tracker, TRKMPI_ANY_STREAM, events, offset, columns, inputs, NULL, h->results)
    ok(RUN(2, 4));
    assert_column(h, "measurements/charge", TRKMPI_FLOAT32, 1, (float[]){7}, sizeof(float));
    assert_says(trkmpi_results_fault(h->results), "measurement 0 names module 9");
    refused(RUN(1, 4), TRKMPI_USAGE, "module has 2 values, but the offsets end at row 1");
    assert_string_equal(trkmpi_results_fault(h->results), "");
    refused(RUN(2, 2), TRKMPI_USAGE, "need variance");
    inputs[3].type = TRKMPI_UINT32;
    refused(RUN(2, 4), TRKMPI_USAGE, "the type of charge");
    inputs[3].name = "activation";
    refused(RUN(2, 4), TRKMPI_USAGE, "measurements have no column");
    trkmpi_results_cancel(h->results);
    refused(RUN(2, 3), TRKMPI_FAILED, "cancelled");
    ok(RUN(2, 3));
#undef RUN
}

/* Events grow along the call, so that its results must move while batches are delivered. */
static void a_call_on_many_streams_keeps_the_events_order(void **state)
{
    enum { EVENTS = 200, ROWS = EVENTS * (EVENTS - 1) / 2 };
    handles *h = *state;
    ok(trkmpi_tracker_create(h->detector, h->config, trkmpi_gpu_count() > 0 ? 0 : TRKMPI_CPU, 4, 0, &h->tracker));
    static uint64_t offset[EVENTS + 1];
    static uint32_t module[ROWS];
    static float local[ROWS][2], variance[ROWS][2];
    for (int event = 0; event < EVENTS; event++)
        offset[event + 1] = offset[event] + event;
    for (int row = 0; row < ROWS; row++) {
        local[row][0] = (float)row / ROWS;
        variance[row][0] = variance[row][1] = 0.01f;
    }
    ok(trkmpi_reconstruct_measurements(h->tracker, TRKMPI_ANY_STREAM, EVENTS, offset, module, *local, *variance,
                                       h->results));
    assert_column(h, "events/measurement_offset", TRKMPI_UINT64, EVENTS + 1, offset, sizeof offset);
    assert_column(h, "measurements/local", TRKMPI_FLOAT32, ROWS, local, sizeof local);
}

static void a_wrong_column_is_named(void **state)
{
    const trkmpi_results *results = ((handles *)*state)->results;
    const void *values;
    refused(trkmpi_results_column(results, "tracks/hit_count", TRKMPI_UINT32, &values, NULL, NULL), TRKMPI_USAGE,
            "no column");
    refused(trkmpi_results_column(results, "tracks/chi2", TRKMPI_UINT32, &values, NULL, NULL), TRKMPI_USAGE, "FLOAT32");
    refused(trkmpi_results_column(results, "seeds/pass", TRKMPI_UINT8, &values, NULL, NULL), TRKMPI_USAGE, "extras");
    trkmpi_results *other;
    refused(trkmpi_results_create(1 << 20, &other), TRKMPI_USAGE, "extras");
}

static void a_field_in_kilogauss_needs_vouching_for(void **state)
{
    handles *h = *state;
    ok(trkmpi_detector_set_constant_field(h->detector, (double[]){0, 0, 20}));
    refused(trkmpi_tracker_create(h->detector, h->config, TRKMPI_CPU, 1, 0, &h->tracker), TRKMPI_FAILED, "kilogauss");
    ok(trkmpi_detector_mark_unusual(h->detector));
    ok(trkmpi_tracker_create(h->detector, h->config, TRKMPI_CPU, 1, 0, &h->tracker));
}

static void tracks_move_in_place_and_need_no_optional_array(void **state)
{
    handles *h = *state;
    const int device = trkmpi_gpu_count() > 0 ? 0 : TRKMPI_CPU;
    ok(trkmpi_tracker_create(h->detector, h->config, device, 2, 256 << 20, &h->tracker));
    /* Straight along x, so an error of phi becomes one of d0 and of u. */
    const float straight[5] = {1, 2, 0, M_PI / 2, 0}, point[3] = {-100, 3, 7}, plane[9] = {500, 0, 0, 0, 0, 1, 0, 1, 0};
    float parameters[5], covariance[15] = {[5] = 1e-6f}, path;
    uint8_t outcome;
    memcpy(parameters, straight, sizeof parameters);
    ok(trkmpi_propagate_to_points(h->tracker, 1, 1, parameters, covariance, (float[]){0.1f}, point, parameters,
                                  covariance, &path, &outcome));
    assert_int_equal(outcome, TRKMPI_REACHED);
    assert_near(path, -100, 1e-3);
    assert_near(parameters[0], -2, 1e-3);
    assert_near(parameters[1], -5, 1e-3);
    assert_near(covariance[0], 1e-2, 1e-6);

    ok(trkmpi_propagate_to_planes(h->tracker, 0, 1, straight, NULL, NULL, plane, TRKMPI_FORWARD, parameters, NULL, NULL,
                                  &outcome));
    assert_int_equal(outcome, TRKMPI_REACHED);
    assert_near(parameters[0], 2, 1e-3);
    assert_near(parameters[1], 1, 1e-3);
    ok(trkmpi_propagate_to_planes(h->tracker, 0, 1, straight, NULL, NULL, plane, TRKMPI_BACKWARD, parameters, NULL,
                                  NULL, &outcome));
    assert_int_equal(outcome, TRKMPI_MISSED);
    ok(trkmpi_propagate_to_points(h->tracker, 0, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL));
}

static void a_wrong_propagation_is_named(void **state)
{
    handles *h = *state;
    ok(start(h));
    float tracks[2][5] = {{0, 0, 0, 1, 1}, {0, 0, 0, 1, 1}}, *p = tracks[0];
    float planes[2][9] = {{9, 0, 0, 0, 1, 0, 0, 0, 1}, {9, 0, 0, 0, 1, 0, 0, 1, 0}}, *target = planes[0];
    uint8_t outcome[2];
    refused(trkmpi_propagate_to_points(NULL, 0, 2, p, NULL, NULL, target, p, NULL, NULL, outcome), TRKMPI_USAGE,
            "tracker");
    refused(trkmpi_propagate_to_points(h->tracker, 1, 2, p, NULL, NULL, target, p, NULL, NULL, outcome), TRKMPI_USAGE,
            "stream 1");
    refused(trkmpi_propagate_to_points(h->tracker, 0, 2, p, NULL, NULL, NULL, p, NULL, NULL, outcome), TRKMPI_USAGE,
            "points");
    refused(trkmpi_propagate_to_planes(h->tracker, 0, 1, p, NULL, NULL, target, TRKMPI_FORWARD, p, NULL, NULL, NULL),
            TRKMPI_USAGE, "outcome");
    refused(trkmpi_propagate_to_planes(h->tracker, 0, 1, p, NULL, NULL, target, 2, p, NULL, NULL, outcome),
            TRKMPI_USAGE, "direction");
    refused(trkmpi_propagate_to_planes(h->tracker, 0, 2, p, NULL, NULL, target, TRKMPI_NEAREST, p, NULL, NULL, outcome),
            TRKMPI_USAGE, "plane 1");
    planes[1][7] = NAN;
    ok(trkmpi_propagate_to_planes(h->tracker, 0, 2, p, NULL, NULL, target, TRKMPI_NEAREST, p, NULL, NULL, outcome));
    assert_memory_equal(outcome, ((uint8_t[]){TRKMPI_REACHED, TRKMPI_INVALID}), 2);
}

/* To the driver, a thread's current GPU is its current context, which may be none. */
static void the_callers_gpu_stays_current(void **state)
{
    if (trkmpi_gpu_count() == 0)
        skip();
    handles *h = *state;
    void *driver = dlopen("libcuda.so.1", RTLD_NOW), *own = NULL, *current = NULL;
    int (*create)(void **, unsigned, int) = (int (*)(void **, unsigned, int))dlsym(driver, "cuCtxCreate_v2");
    int (*get)(void **) = (int (*)(void **))dlsym(driver, "cuCtxGetCurrent");
    for (int has_own = 0; has_own < 2; has_own++) {
        assert_int_equal(has_own ? create(&own, 0, 0) : 0, 0);
        ok(trkmpi_tracker_create(h->detector, h->config, 0, 1, 256 << 20, &h->tracker));
        assert_true(get(&current) == 0 && current == own);
        ok(trkmpi_reconstruct_cells(h->tracker, 0, 1, (uint64_t[]){0, 1}, (uint32_t[]){1}, (uint16_t[]){2},
                                    (uint16_t[]){3}, (float[]){1}, h->results));
        assert_true(get(&current) == 0 && current == own);
        ok(trkmpi_propagate_to_points(h->tracker, 0, 1, (float[]){0, 0, 0, 1, 1}, NULL, NULL, (float[]){1, 2, 3},
                                      (float[5]){0}, NULL, NULL, (uint8_t[1]){0}));
        assert_true(get(&current) == 0 && current == own);
        trkmpi_tracker_destroy(h->tracker);
        h->tracker = NULL;
        assert_true(get(&current) == 0 && current == own);
    }
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_wrong_detector_is_named),
        TEST(a_wrong_configuration_or_device_is_named),
        TEST(each_kind_of_field_replaces_the_last),
        TEST(a_bad_event_is_marked_and_its_neighbours_are_kept),
        TEST(a_wrong_call_leaves_the_results_empty),
        TEST(inputs_by_name_must_fit_their_offsets),
        TEST(a_call_on_many_streams_keeps_the_events_order),
        TEST(a_wrong_column_is_named),
        TEST(a_field_in_kilogauss_needs_vouching_for),
        TEST(tracks_move_in_place_and_need_no_optional_array),
        TEST(a_wrong_propagation_is_named),
        TEST(the_callers_gpu_stays_current),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
