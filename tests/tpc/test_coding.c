/* Packs a TPC's clusters and decodes them, on the device and on the host. */
#include "gpu/coding/decode_event.h"
#include "tests/gpu/device.h"

enum { EVENTS = 4, EMPTY = 1, PACKING = TRK_WRITE_CLUSTERS | TRK_WRITE_MEASUREMENTS };

static trk_detector detector;
static trk_frame *frames;
static test_input cells;

/* The last event has blots of any size and charge, in any module, of which no track model can make sense. */
static int make_events(void **state)
{
    detector = built_in("tpc");
    frames = malloc(detector.module_count * sizeof *frames);
    assert_ok(trk_frames_make(&detector, frames, &error));
    assert_ok(trk_frames_check(frames, detector.module_count, &error));
    sim_options options = sim_options_default();
    options.particles = 200;
    options.eta_min = -(options.eta_max = 0.9);
    options.turns = 4;
    sim_batch simulated = simulate(&detector, &options, 2);
    add_event_of(&cells, &simulated.events, 0);
    end_event(&cells);
    add_event_of(&cells, &simulated.events, 1);
    sim_batch_free(&simulated);
    sim_random random = sim_random_stream(3, 0);
    for (int blot = 0; blot < 3000; blot++) {
        const uint32_t module = blot % 3 ? random_below(&random, detector.module_count) : 7;
        const uint32_t pads = trk_module_channels(&detector.modules[module], 0);
        const uint32_t bins = trk_module_channels(&detector.modules[module], 1);
        const uint32_t pad = random_below(&random, pads), bin = random_below(&random, bins);
        const uint32_t across = 1 + random_below(&random, 1 + random_below(&random, 9)), size = 1 + blot % 23;
        const double scale = exp2(sim_uniform(&random, 2, 100));
        for (uint32_t i = 0; i < size; i++)
            add_cell(&cells, module, (pad + i % across) % pads, (bin + i / across) % bins,
                     (float)(scale * sim_uniform(&random, 1, 2)));
    }
    end_event(&cells);
    return 0;
}

static int free_events(void **state)
{
    free_input(&cells);
    free(frames);
    trk_detector_free(&detector);
    return 0;
}

static trk_results run_on(int gpu, const trk_detector *in, const trk_config *config, trk_stage last_stage,
                          const trk_events *events, unsigned requests)
{
    trk_engine_options options = test_options();
    options.gpu = gpu;
    options.last_stage = last_stage;
    trk_engine *engine = open_engine(in, config, options);
    const trk_results results = run_engine(engine, events, requests);
    trk_engine_destroy(engine);
    if (gpu != TRK_CPU) {
        trk_results on_cpu = run_on(TRK_CPU, in, config, last_stage, events, requests);
        assert_same_results(&results, &on_cpu);
        trk_results_free(&on_cpu);
    }
    return results;
}

static trk_results run(const trk_events *events, trk_stage last_stage, unsigned requests)
{
    const trk_config config = preset("tpc");
    return run_on(test_device(), &detector, &config, last_stage, events, requests);
}

static trk_results pack(trk_stage last_stage)
{
    const trk_events events = events_of(&cells);
    return run(&events, last_stage, PACKING);
}

static trk_status read_words(void *words, int column, uint64_t first, uint64_t count, void *to, trk_error *error)
{
    memcpy(to, (const uint32_t *)words + first, 4 * count);
    return TRK_OK;
}

typedef struct {
    uint64_t clusters[EVENTS + 1], words[EVENTS + 1];
} packed_offsets;

static trk_events events_in(const trk_results *packed, packed_offsets *offsets)
{
    offsets->clusters[0] = offsets->words[0] = 0;
    for (int i = 0; i < EVENTS; i++) {
        offsets->clusters[i + 1] = offsets->clusters[i] + packed->events_cluster_count[i];
        offsets->words[i + 1] = offsets->words[i] + packed->events_word_count[i];
        assert_true(packed->events_word_count[i] <= CLUSTERS_MOST_WORDS(packed->events_cluster_count[i]));
    }
    assert_int_equal(offsets->words[EVENTS], packed->rows[TRK_TABLE_words]);
    return (trk_events){.count = EVENTS,
                        .clustered = true,
                        .offset = offsets->clusters,
                        .source = {read_words, packed->words_word, 0},
                        .packed_offset = offsets->words,
                        .frames = frames,
                        .frame_count = detector.module_count};
}

static trk_results unpack(const trk_results *packed)
{
    packed_offsets offsets;
    const trk_events events = events_in(packed, &offsets);
    return run(&events, TRK_STAGE_clustering, TRK_WRITE_MEASUREMENTS);
}

static double with_bits(double value, int bits)
{
    int exponent;
    const double fraction = frexp(value, &exponent);
    return ldexp(round(ldexp(fraction, bits)), exponent - bits);
}

static bool is_rounded(const trk_results *found, size_t row, const trk_results *exact, size_t own)
{
    const float *pitch = detector.modules[exact->measurements_module[own]].pitch;
    bool is = found->measurements_charge[row] == with_bits(exact->measurements_charge[own], 4) &&
              found->measurements_peak[row] == with_bits(exact->measurements_peak[own], 4) &&
              found->measurements_flags[row] == exact->measurements_flags[own];
    for (size_t k = 0; k < 2; k++) {
        const double steps = 32 * exact->measurements_width[2 * own + k];
        const double width = exact->measurements_size[2 * own + k] == 1 ? 0
                             : steps < 8                                ? fmax(round(steps), 1)
                                                                        : with_bits(steps, 3);
        const double moved = found->measurements_local[2 * row + k] - exact->measurements_local[2 * own + k];
        is = is && 32 * found->measurements_width[2 * row + k] == width && fabs(moved) < pitch[k] / 128 + 3e-4;
    }
    return is;
}

static void every_cluster_comes_back_rounded(void **state)
{
    trk_results exact = pack(TRK_STAGE_fit), found = unpack(&exact);
    const size_t rows = exact.rows[TRK_TABLE_measurements];
    assert_true(rows > 50000);
    assert_memory_equal(found.events_measurement_count, exact.events_measurement_count, EVENTS * sizeof(uint32_t));
    assert_memory_equal(found.measurements_module, exact.measurements_module, rows * sizeof(uint32_t));
    bool *is_taken = calloc(rows, sizeof *is_taken);
    for (size_t own = 0, first = 0; own < rows; own++) {
        first = exact.measurements_module[own] == exact.measurements_module[first] ? first : own;
        size_t row = first;
        while (row < rows && (is_taken[row] || !is_rounded(&found, row, &exact, own)))
            row++;
        assert_true(row < rows && found.measurements_module[row] == exact.measurements_module[own]);
        is_taken[row] = true;
    }
    free(is_taken);
    trk_results_free(&found);
    trk_results_free(&exact);
}

static void tracks_save_bits_and_change_no_cluster(void **state)
{
    trk_results with = pack(TRK_STAGE_fit), without = pack(TRK_STAGE_clustering);
    assert_int_equal(without.words_word[CLUSTERS_ON_TRACKS], 0);
    assert_between(with.events_word_count[0], 0, 0.8 * without.events_word_count[0]);
    assert_int_equal(with.events_word_count[EMPTY], CLUSTERS_FEWEST_WORDS);
    trk_results from_with = unpack(&with), from_without = unpack(&without);
    assert_same_results(&from_with, &from_without);
    trk_results_free(&from_without);
    trk_results_free(&from_with);
    trk_results_free(&without);
    trk_results_free(&with);
}

static void the_host_decodes_the_same_and_notices_any_change(void **state)
{
    trk_results packed = pack(TRK_STAGE_fit), found = unpack(&packed);
    coded_event event = {packed.words_word, packed.events_word_count[0], packed.events_cluster_count[0]};
    trk_cluster *clusters = malloc((event.clusters + 1) * sizeof *clusters);
    assert_ok(decode_event(&event, frames, detector.module_count, clusters, &error));
    for (size_t i = 0; i < event.clusters; i++) {
        const trk_module *module = &detector.modules[clusters[i].module];
        assert_int_equal(clusters[i].module, found.measurements_module[i]);
        assert_true(charge_value(clusters[i].charge) == found.measurements_charge[i]);
        assert_near(clusters[i].position[1] * module->pitch[1] / 64 - module->half_v,
                    found.measurements_local[2 * i + 1], 1e-3);
    }
    sim_random random = sim_random_stream(4, 0);
    for (uint32_t word = 0; word < event.size; word += word < 200 || word + 9 > event.size ? 1 : 7) {
        const uint32_t flip = 1U << random_below(&random, 32);
        packed.words_word[word] ^= flip;
        assert_fails(decode_event(&event, frames, detector.module_count, clusters, &error), TRK_FAILED, "damaged");
        packed.words_word[word] ^= flip;
    }
    event.clusters++;
    assert_fails(decode_event(&event, frames, detector.module_count, clusters, &error), TRK_FAILED, "damaged");
    free(clusters);
    trk_results_free(&found);
    trk_results_free(&packed);
}

static void damage_costs_only_its_event(void **state)
{
    trk_results packed = pack(TRK_STAGE_fit);
    packed_offsets offsets;
    const trk_events events = events_in(&packed, &offsets);
    const coded_event first = {packed.words_word, packed.events_word_count[0], packed.events_cluster_count[0]};
    packed.words_word[first.size / 2] ^= 1 << 9;
    for (int is_disguised = 0; is_disguised < 2; is_disguised++) {
        trk_results found = run(&events, TRK_STAGE_fit, TRK_WRITE_MEASUREMENTS);
        assert_memory_equal(found.events_status, ((uint32_t[]){TRK_EVENT_DAMAGED, 0, 0, 0}), EVENTS * sizeof(uint32_t));
        assert_int_equal(found.rows[TRK_TABLE_measurements], offsets.clusters[EVENTS] - offsets.clusters[1]);
        assert_near(found.events_track_count[2], packed.events_track_count[2], 4);
        trk_results_free(&found);
        packed.words_word[CLUSTERS_WORD_CHECKSUM] = event_checksum(&first);
    }
    trk_results_free(&packed);
}

static void decoding_needs_no_calibration(void **state)
{
    trk_results packed = pack(TRK_STAGE_fit), expected = unpack(&packed);
    trk_detector other = built_in("tpc");
    other.field.value[2] = -2;
    other.beam.position[0] = 3;
    for (uint32_t m = 0; m < other.module_count; m++) {
        other.modules[m].center[m % 3] += 0.7f;
        other.modules[m].gain *= 1.3f;
        other.modules[m].threshold = 0;
    }
    packed_offsets offsets;
    const trk_events events = events_in(&packed, &offsets);
    trk_config config = preset("tpc");
    config.fit.mass = 1;
    trk_results found = run_on(test_device(), &other, &config, TRK_STAGE_clustering, &events, TRK_WRITE_MEASUREMENTS);
    assert_same_results(&found, &expected);
    trk_results_free(&found);
    trk_results_free(&expected);
    trk_results_free(&packed);
    trk_detector_free(&other);
}

/* The plan of the first batch serves the second, with empty events to fill it up. */
static void an_event_has_the_same_words_in_any_batch(void **state)
{
    const trk_config config = preset("tpc");
    const trk_events all = events_of(&cells), some = trk_events_slice(&all, 2, 1);
    trk_engine *engine = open_engine(&detector, &config, test_options());
    trk_results together = run_engine(engine, &all, PACKING), alone = run_engine(engine, &some, PACKING);
    assert_int_equal(alone.rows[TRK_TABLE_words], together.events_word_count[2]);
    assert_memory_equal(alone.words_word,
                        together.words_word + together.events_word_count[0] + together.events_word_count[1],
                        alone.rows[TRK_TABLE_words] * sizeof(uint32_t));
    trk_results_free(&alone);
    trk_results_free(&together);
    trk_engine_destroy(engine);
}

int main(void)
{
    test_device();
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_cluster_comes_back_rounded),
        cmocka_unit_test(tracks_save_bits_and_change_no_cluster),
        cmocka_unit_test(the_host_decodes_the_same_and_notices_any_change),
        cmocka_unit_test(damage_costs_only_its_event),
        cmocka_unit_test(decoding_needs_no_calibration),
        cmocka_unit_test(an_event_has_the_same_words_in_any_batch),
    };
    return cmocka_run_group_tests(tests, make_events, free_events);
}
