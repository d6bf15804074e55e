/* The events file, written and read back through its C interface. Files that h5py wrote are tested in cli/. */
#include "hdf5io/events/file.h"
#include "tests/check.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MODULES = 3, EVENTS = 6, CELLS = 5000 };

static char folder[] = "/tmp/trkmpi-events-XXXXXX", path[64];
static trk_module modules[MODULES];
static const uint64_t ids[EVENTS] = {7, 3, 3, UINT64_MAX, 0, 9};
static const uint64_t offset[EVENTS + 1] = {0, 0, 300, 300, 4100, CELLS, CELLS};
static uint32_t module[CELLS];
static uint16_t channel0[CELLS], channel1[CELLS];
static float activation[CELLS], local[2 * CELLS], variance[2 * CELLS];

static trk_detector small_detector(void)
{
    for (int i = 0; i < MODULES; i++) {
        modules[i] = (trk_module){.geometry_id = UINT64_MAX - i,
                                  .center = {30, 0, 10.0f * i},
                                  .rotation = {0, 1, 0, 0, 0, 1, 1, 0, 0},
                                  .half_u = {4, 5},
                                  .half_v = 5,
                                  .pitch = {0.05f, 0.1f},
                                  .readout_side = -1,
                                  .dead = i == 1};
    }
    return (trk_detector){.modules = modules, .module_count = MODULES, .field.value = {0, 0, 2}};
}

static trk_events all_events(bool clustered)
{
    for (int i = 0; i < CELLS; i++) {
        module[i] = i % MODULES;
        channel0[i] = (uint16_t)i;
        channel1[i] = (uint16_t)(7 * i);
        local[2 * i] = variance[2 * i + 1] = activation[i] = 0.5f * i;
        local[2 * i + 1] = variance[2 * i] = -0.25f * i;
    }
    return (trk_events){EVENTS, clustered, offset, module, channel0, channel1, activation, local, .variance = variance};
}

/* Appends two events at a time, so that later ones span many chunks. */
static events_reader *write_and_open(const trk_detector *detector, const trk_events *events, const trk_truth *truth)
{
    const events_layout layout = {.clustered = events->clustered, .has_truth = truth != NULL, .force = true};
    events_writer *writer;
    assert_ok(events_create(MPI_COMM_WORLD, path, detector, layout, &writer, &error));
    for (uint32_t first = 0; first < events->count; first += 2) {
        const trk_events pair = trk_events_slice(events, first, 2);
        assert_ok(events_append(writer, &pair, ids + first, truth ? truth + first : NULL, &error));
        assert_ok(events_append(writer, &(trk_events){0}, NULL, NULL, &error));
    }
    assert_ok(events_finish(writer, &error));
    events_reader *reader;
    assert_ok(events_open(path, &reader, &error));
    return reader;
}

static void assert_range_reads_back(events_reader *reader, uint32_t first, uint32_t count)
{
    void *buffer = malloc(events_buffer_bytes(reader, first, count) + 1);
    trk_events read;
    assert_ok(events_read(reader, first, count, buffer, &read, &error));
    const size_t start = offset[first], rows = offset[first + count] - start;
    assert_memory_equal(read.offset, offset + first, (count + 1) * sizeof *offset);
    assert_memory_equal(read.module, module + start, rows * sizeof *module);
    if (read.clustered) {
        assert_memory_equal(read.local, local + 2 * start, 2 * rows * sizeof *local);
        assert_memory_equal(read.variance, variance + 2 * start, 2 * rows * sizeof *variance);
    } else {
        assert_memory_equal(read.channel0, channel0 + start, rows * sizeof *channel0);
        assert_memory_equal(read.channel1, channel1 + start, rows * sizeof *channel1);
        assert_memory_equal(read.activation, activation + start, rows * sizeof *activation);
    }
    free(buffer);
}

static void every_range_of_events_reads_back_directly(void **state)
{
    const trk_detector detector = small_detector();
    for (int clustered = 0; clustered < 2; clustered++) {
        const trk_events events = all_events(clustered);
        events_reader *reader = write_and_open(&detector, &events, NULL);
        const events_index *index = events_get_index(reader);
        assert_true(events_are_direct(reader) && index->clustered == clustered && !index->has_truth);
        assert_int_equal(index->count, EVENTS);
        assert_memory_equal(index->id, ids, sizeof ids);
        for (uint32_t first = 0; first < EVENTS; first++)
            for (uint32_t count = 0; first + count <= EVENTS; count++)
                assert_range_reads_back(reader, first, count);
        events_close(reader);
    }
}

static void transfers_in_small_pieces_lose_nothing(void **state)
{
    setenv("TRKMPI_MAX_TRANSFER", "100", 1);
    every_range_of_events_reads_back_directly(state);
    unsetenv("TRKMPI_MAX_TRANSFER");
}

static void a_file_without_events_is_valid_and_small(void **state)
{
    const trk_detector detector = small_detector();
    events_reader *reader = write_and_open(&detector, &(trk_events){0}, &(trk_truth){0});
    assert_int_equal(events_get_index(reader)->count, 0);
    events_close(reader);
    struct stat status;
    assert_int_equal(stat(path, &status), 0);
    assert_true(status.st_size < 128 << 10);
}

static void the_detector_reads_back_with_each_kind_of_field(void **state)
{
    float map[2 * 3 * 4 * 3];
    for (size_t i = 0; i < COUNT_OF(map); i++)
        map[i] = 0.01f * i;
    const trk_field fields[] = {
        {TRK_FIELD_CONSTANT, .value = {0.1, 0, -4}},
        {TRK_FIELD_SOLENOID, .value = {0, 0, 2}, .center = {1, 2, 3}, .half_length = 900, .radius = 500},
        {TRK_FIELD_RZ_MAP, .center = {0, 0, 3}, .points = {3, 4, 1}, .min = {0, -90}, .max = {50, 90}, .map = map},
        {TRK_FIELD_XYZ_MAP, .points = {2, 3, 4}, .min = {-40, -50, -90}, .max = {40, 50, 90}, .map = map},
    };
    trk_material_bin bins[] = {{0.01f, 0.2f}, {0.02f, 0.3f}, {0.03f, 0.4f}};
    trk_material_surface surfaces[] = {{TRK_DISC, -200, 20, 90, 1, 2, 0}, {TRK_CYLINDER, 19, -300, 300, 0, 1, 0}};
    trk_dead_cell dead = {2, 199, 99};
    trk_detector written = small_detector();
    written.dead_cells = &dead, written.dead_cell_count = 1;
    written.material = surfaces, written.material_count = 2;
    written.material_bins = bins, written.material_bin_count = 3;
    written.beam = (trk_beam_spot){{1, -2, 3}, {0.1f, 0.2f, 40}, {0.001f, -0.1f}};
    for (int kind = 0; kind < 4; kind++) {
        written.field = fields[kind];
        events_reader *reader = write_and_open(&written, &(trk_events){0}, NULL);
        trk_detector read;
        assert_ok(events_read_detector(reader, &read, &error));
#define X(type, name, width, required, fallback, ...) \
    assert_memory_equal(&read.modules[1].name, &modules[1].name, sizeof modules[1].name);
        TRK_MODULE_COLUMNS(X)
#undef X
        assert_memory_equal(read.dead_cells, &dead, sizeof dead);
        assert_memory_equal(&read.beam, &written.beam, sizeof read.beam);
        assert_true(read.material[0].shape == TRK_DISC && read.material[0].bins == 2 && read.material[1].max == 300);
        assert_memory_equal(&read.material_bins[read.material[0].first_bin], &bins[1], 2 * sizeof *bins);
        double expected[3], found[3];
        trk_field_at(&written.field, (double[]){11, -17, 23}, expected);
        trk_field_at(&read.field, (double[]){11, -17, 23}, found);
        assert_memory_equal(found, expected, sizeof found);
        trk_detector_free(&read);
        events_close(reader);
    }
}

static void truth_reads_back_event_by_event(void **state)
{
    trk_particle particles[] = {{5, -211, 9, 7, -1, {1, 2, 3}, {4, 5, 6}},
                                {UINT64_MAX, 13, 2, TRK_NONE, 1, {0}, {0, 1e-9, 0}}};
    trk_true_hit hits[] = {
        {2, 1, {0.5f, -1}, 0.25f, 8, 0}, {0, TRK_HIT_NOISE, {1, 2}, 0, 4, 0}, {1, TRK_HIT_UNLABELLED, {0}, 1, 6, 0}};
    const trk_truth truth[EVENTS] = {
        [1] = {particles, hits, 2, 3, true, false}, [4] = {particles + 1, hits + 2, 1, 1, false, false}};
    const trk_detector detector = small_detector();
    const trk_events events = all_events(false);
    events_reader *reader = write_and_open(&detector, &events, truth);
    for (int event = 0; event < EVENTS; event++) {
        trk_truth read;
        assert_ok(events_read_truth(reader, event, &read, &error));
        assert_int_equal(read.particle_count, truth[event].particle_count);
        assert_int_equal(read.hit_count, truth[event].hit_count);
        assert_int_equal(read.weighted, truth[event].weighted);
        for (uint32_t i = 0; i < read.particle_count; i++) {
            const trk_particle *found = &read.particles[i], *expected = &truth[event].particles[i];
            assert_true(found->id == expected->id && found->pdg == expected->pdg && found->hits == expected->hits);
            assert_true(found->charge == expected->charge && found->collision == expected->collision);
            assert_memory_equal(found->vertex, expected->vertex, sizeof found->vertex);
            assert_memory_equal(found->momentum, expected->momentum, sizeof found->momentum);
        }
        for (uint32_t i = 0; i < read.hit_count; i++) {
            const trk_true_hit *found = &read.hits[i], *expected = &truth[event].hits[i];
            assert_true(found->id == expected->id && found->module == expected->module &&
                        found->particle == expected->particle);
            assert_memory_equal(found->local, expected->local, sizeof found->local);
            assert_true(!read.weighted || found->weight == expected->weight);
        }
        trk_truth_free(&read);
    }
    events_close(reader);
}

static void an_existing_file_outlives_a_refused_and_an_abandoned_writer(void **state)
{
    const trk_detector detector = small_detector();
    const trk_events events = all_events(false);
    events_close(write_and_open(&detector, &events, NULL));
    events_writer *writer;
    assert_fails(events_create(MPI_COMM_WORLD, path, &detector, (events_layout){0}, &writer, &error), TRK_FAILED,
                 "--force");
    assert_ok(events_create(MPI_COMM_WORLD, path, &detector, (events_layout){.force = true}, &writer, &error));
    events_abandon(writer);

    events_reader *reader;
    assert_ok(events_open(path, &reader, &error));
    assert_range_reads_back(reader, 0, EVENTS);
    events_close(reader);
    assert_int_equal(unlink(path), 0);
    assert_int_equal(rmdir(folder), 0); /* nothing else was left there */
}

int main(int argc, char **argv)
{
    if (!mkdtemp(folder))
        return 1;
    snprintf(path, sizeof path, "%s/events.h5", folder);
    MPI_Init(&argc, &argv);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_range_of_events_reads_back_directly),
        cmocka_unit_test(transfers_in_small_pieces_lose_nothing),
        cmocka_unit_test(a_file_without_events_is_valid_and_small),
        cmocka_unit_test(the_detector_reads_back_with_each_kind_of_field),
        cmocka_unit_test(truth_reads_back_event_by_event),
        cmocka_unit_test(an_existing_file_outlives_a_refused_and_an_abandoned_writer),
    };
    const int failures = cmocka_run_group_tests(tests, NULL, NULL);
    MPI_Finalize();
    return failures;
}
