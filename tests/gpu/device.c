#include "tests/gpu/device.h"

#include "gpu/engine_state.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int test_device(void)
{
    const char *name = getenv("TRKMPI_TEST_DEVICE");
    if (!name || strcmp(name, "cuda") != 0)
        return TRK_CPU;
    trk_error why;
    if (trk_gpu_count(&why) == 0) {
        printf("skipped: %s\n", why.message);
        exit(77);
    }
    return 0;
}

trk_engine_options test_options(void)
{
    return (trk_engine_options){.gpu = test_device(), .streams = 1, .pool_bytes = 512 * MIB};
}

trk_config preset(const char *name)
{
    trk_config config;
    assert_ok(trk_config_preset(&config, name, &error));
    return config;
}

void load_tables(trk_engine *engine, const trk_detector *detector, const trk_config *config)
{
    trk_tables tables;
    void *on_device;
    assert_ok(trk_detector_check(detector, &error));
    assert_ok(trk_tables_build(detector, config, &tables, &error));
    assert_ok(trk_engine_place_tables(engine, &tables, &on_device, &error));
    assert_ok(trk_engine_adopt_tables(engine, &error));
    free(tables.data);
}

trk_engine *open_engine(const trk_detector *detector, const trk_config *config, trk_engine_options options)
{
    trk_engine *engine;
    assert_ok(trk_engine_create(&options, &engine, &error));
    load_tables(engine, detector, config);
    return engine;
}

trk_results run_engine(trk_engine *engine, const trk_events *events, unsigned requests)
{
    trk_results results = {.requests = requests};
    assert_ok(trk_engine_run(engine, 0, events, &results, &error));
    assert_int_equal(results.requests, requests);
    assert_int_equal(results.rows[TRK_TABLE_events], events->count);
    assert_sound(&results, !may_lack_momentum(&engine->geometry));
    return results;
}

trk_results reconstruct_with(const trk_detector *detector, const trk_config *config, const trk_events *events,
                             trk_engine_options options)
{
    trk_engine *engine = open_engine(detector, config, options);
    const bool has_hits = !events->given.offset || events->given.hit_offset;
    const trk_results results = run_engine(engine, events, has_hits ? WRITE_ALL : 0);
    trk_engine_destroy(engine);
    if (options.gpu != TRK_CPU) {
        options.gpu = TRK_CPU;
        trk_results on_cpu = reconstruct_with(detector, config, events, options);
        assert_same_results(&results, &on_cpu);
        trk_results_free(&on_cpu);
    }
    return results;
}

trk_results reconstruct(const trk_detector *detector, const trk_config *config, const trk_events *events)
{
    return reconstruct_with(detector, config, events, test_options());
}

trk_results cluster_in_any_order(const trk_detector *detector, test_input *input, cluster_check *check)
{
    const trk_config config = preset(NULL);
    trk_engine_options options = test_options();
    options.last_stage = TRK_STAGE_clustering;
    sim_random random = sim_random_stream(2, 0);
    const trk_events events = events_of(input);
    test_input mixed = shuffled(&events, &random);
    const trk_events mixed_events = events_of(&mixed);
    const trk_results results = reconstruct_with(detector, &config, &events, options);
    trk_results mixed_results = reconstruct_with(detector, &config, &mixed_events, options);
    if (check) {
        check(detector, &events, &results);
        check(detector, &mixed_events, &mixed_results);
    }
    trk_results without_links = mixed_results;
    without_links.requests &= ~TRK_WRITE_CELL_LINKS;
    assert_same_results(&without_links, &results);
    trk_results_free(&mixed_results);
    free_input(&mixed);
    free_input(input);
    return results;
}

static bool is_requested(const trk_results *results, unsigned request)
{
    return (results->requests & request) == request;
}

static void assert_present(const char *name, const void *column, size_t rows)
{
    if (rows > 0 && !column)
        fail_msg("%s is missing", name);
}

static void assert_same_column(const char *name, const char *found, const char *expected, size_t rows,
                               size_t expected_rows, size_t row_bytes)
{
    assert_present(name, found, rows);
    assert_present(name, expected, expected_rows);
    if (rows != expected_rows)
        fail_msg("%s has %zu rows instead of %zu", name, rows, expected_rows);
    for (size_t row = 0; row < rows; row++)
        if (memcmp(found + row * row_bytes, expected + row * row_bytes, row_bytes) != 0)
            fail_msg("%s first differs in row %zu of %zu", name, row, rows);
}

void assert_same_results(const trk_results *found, const trk_results *expected)
{
    assert_int_equal(found->rows[TRK_TABLE_events], expected->rows[TRK_TABLE_events]);
#define X(table, name, type, width, stage, request, ...)                                           \
    if (is_requested(found, TRK_WRITE_##request))                                                  \
        assert_same_column(#table "/" #name, (const char *)found->table##_##name,                  \
                           (const char *)expected->table##_##name, found->rows[TRK_TABLE_##table], \
                           expected->rows[TRK_TABLE_##table], sizeof(type) * (width));
    TRK_RESULT_COLUMNS(X)
#undef X
    assert_true(found->tally && expected->tally);
    assert_memory_equal(found->tally, expected->tally, sizeof *found->tally);
}

static void assert_counts(const trk_results *results, const uint32_t *counts, trk_table owner, trk_table owned)
{
    size_t sum = 0;
    for (size_t row = 0; counts && row < results->rows[owner]; row++)
        sum += counts[row];
    assert_int_equal(sum, results->rows[owned]);
}

/* q/p and its row of the covariance, which are NaN where no field measures it. */
static bool is_of_momentum(const char *name, size_t i)
{
    if (strcmp(name, "hits/state") == 0)
        return i % 6 == 5;
    return strcmp(name, "tracks/parameters") == 0 ? i % 5 == 4 : strcmp(name, "tracks/covariance") == 0 && i % 15 >= 10;
}

static void assert_finite(const char *name, const float *values, size_t count, bool has_field)
{
    const bool is_optional = strstr("measurements/charge measurements/peak measurements/width", name);
    for (size_t i = 0; values && i < count; i++)
        if (isinf(values[i]) || (isnan(values[i]) && !is_optional && (has_field || !is_of_momentum(name, i))))
            fail_msg("value %zu of %s is %g", i, name, values[i]);
}

static void assert_sound_track(const trk_results *results, size_t track, const uint32_t *hits)
{
    const float *parameters = &results->tracks_parameters[5 * track];
    const float *covariance = &results->tracks_covariance[15 * track];
    assert_between(parameters[2], -(float)M_PI, (float)M_PI);
    assert_between(parameters[3], 0, (float)M_PI);
    assert_between(results->tracks_chi2[track], 0, INFINITY);
    assert_false(isinf(parameters[4]));
    assert_int_equal(isnan(parameters[4]), isnan(covariance[14]));
    for (int i = 0; i < (isnan(parameters[4]) ? 4 : 5); i++) {
        const double variance = covariance[i * (i + 3) / 2];
        assert_true(variance > 0);
        for (int j = 0; j < i; j++)
            assert_near(covariance[i * (i + 1) / 2 + j] / sqrt(variance * covariance[j * (j + 3) / 2]), 0, 1.00001);
    }
    assert_true(results->tracks_hit_count[track] >= 3 || results->rows[TRK_TABLE_hits] == 0); /* given without */
    for (uint32_t i = 0; i < results->tracks_hit_count[track]; i++)
        for (uint32_t j = 0; j < i; j++)
            assert_int_not_equal(hits[i], hits[j]);
}

/* Each doublet and each seed is accounted for, once. */
static void assert_sound_tally(const trk_results *results)
{
    int64_t tracks = 0;
    for (uint32_t pass = 0; pass < results->tally->pass_count; pass++) {
        const int64_t *counts = results->tally->passes[pass];
        int64_t from_doublets = 0, from_seeds = 0;
        for (int count = PASS_doublets + 1; count < PASS_COUNTS; count++) {
            assert_true(counts[count] >= 0);
            *(count <= PASS_seeds ? &from_doublets : &from_seeds) += counts[count];
        }
        if (counts[PASS_doublets] > 0)
            assert_int_equal(from_doublets, counts[PASS_doublets]);
        if (counts[PASS_seeds] > 0)
            assert_int_equal(from_seeds, counts[PASS_seeds]);
        tracks += counts[PASS_tracks];
    }
    assert_int_equal(tracks, results->rows[TRK_TABLE_tracks]);
}

/* Those of a looper's later legs are NaN, and no others. */
static void assert_states(const trk_results *results, size_t track, size_t first, bool has_field)
{
    const size_t all = results->tracks_hit_count[track], fitted = all - results->tracks_later_hits[track];
    assert_finite("hits/residual", results->hits_residual + 2 * first, 2 * fitted, has_field);
    assert_finite("hits/residual_variance", results->hits_residual_variance + 2 * first, 2 * fitted, has_field);
    assert_finite("hits/state", results->hits_state + 6 * first, 6 * fitted, has_field);
    for (size_t hit = first + fitted; hit < first + all; hit++)
        assert_true(isnan(results->hits_residual[2 * hit]) && isnan(results->hits_state[6 * hit]));
}

static void assert_sound_vertices(const trk_results *results)
{
    assert_counts(results, results->events_vertex_count, TRK_TABLE_events, TRK_TABLE_vertices);
    for (size_t vertex = 0; vertex < results->rows[TRK_TABLE_vertices]; vertex++) {
        const float *c = &results->vertices_covariance[6 * vertex];
        assert_finite("vertices/position", &results->vertices_position[3 * vertex], 3, true);
        assert_finite("vertices/covariance", c, 6, true);
        assert_true(c[0] > 0 && c[2] > 0 && c[5] > 0 && results->vertices_chi2[vertex] >= 0);
    }
    for (size_t event = 0, track = 0; event < results->rows[TRK_TABLE_events]; event++)
        for (const size_t end = track + results->events_track_count[event]; track < end; track++) {
            const uint32_t vertex = results->tracks_vertex[track];
            const float weight = results->tracks_vertex_weight[track];
            assert_true(vertex == TRK_NONE
                            ? weight == 0
                            : vertex < results->events_vertex_count[event] && weight > 0.5f && weight <= 1);
        }
}

void assert_sound(const trk_results *results, bool has_field)
{
#define X(table, name, type, width, stage, request, ...) \
    if (is_requested(results, TRK_WRITE_##request))      \
        assert_present(#table "/" #name, results->table##_##name, results->rows[TRK_TABLE_##table]);
    TRK_RESULT_COLUMNS(X)
#undef X
    assert_non_null(results->tally);
    assert_sound_tally(results);
    assert_sound_vertices(results);
    assert_counts(results, results->events_track_count, TRK_TABLE_events, TRK_TABLE_tracks);
    assert_counts(results, results->events_measurement_count, TRK_TABLE_events, TRK_TABLE_measurements);
    assert_counts(results, results->events_cell_link_count, TRK_TABLE_events, TRK_TABLE_cell_links);
    assert_counts(results, results->events_seed_count, TRK_TABLE_events, TRK_TABLE_seeds);
    assert_counts(results, results->tracks_hit_count, TRK_TABLE_tracks, TRK_TABLE_hits);
    /* A column whose absence is NaN may lack single values too. */
#define X(table, name, type, width, stage, request, if_absent, ...)                                            \
    if ((type)0.5 > 0 && TRK_ABSENT_##if_absent != TRK_ABSENT_ONES && TRK_WRITE_##request != TRK_WRITE_STATES) \
        assert_finite(#table "/" #name, (const void *)results->table##_##name,                                 \
                      results->rows[TRK_TABLE_##table] * (width), has_field);
    TRK_RESULT_COLUMNS(X)
#undef X
    for (size_t track = 0, hit = 0; track < results->rows[TRK_TABLE_tracks];
         hit += results->tracks_hit_count[track++]) {
        assert_sound_track(results, track, &results->hits_measurement[hit]);
        if (results->hits_state)
            assert_states(results, track, hit, has_field);
    }
}

void open_stream(trk_stream *stream)
{
    const size_t bytes = 64 * MIB;
    assert_ok(stream_open(stream, test_device(), &error));
    stream->arena = (trk_arena){.base = stream->backend->alloc(stream->gpu, bytes), .size = bytes};
    assert_non_null(stream->arena.base);
    stream->halted = ARENA_ZEROS(stream, uint32_t, 1);
}

void close_stream(trk_stream *stream)
{
    assert_true(stream->arena.peak <= stream->arena.size);
    stream->backend->release(stream->gpu, stream->arena.base);
    stream_close(stream);
}

void *to_device(trk_stream *stream, const void *data, size_t bytes)
{
    void *memory = arena_take(stream, bytes);
    stream_upload(stream, memory, data, bytes);
    assert_ok(stream_wait(stream, &error));
    return memory;
}

void from_device(trk_stream *stream, void *to, const void *from, size_t bytes)
{
    stream_download(stream, to, from, bytes);
    assert_ok(stream_wait(stream, &error));
}
