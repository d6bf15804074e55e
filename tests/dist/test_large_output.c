/* One append of over 4 GiB. Its source is untouched memory, which costs nothing, with a mark here and there. */
#include "dist/ranks.h"
#include "hdf5io/h5/read.h"
#include "hdf5io/tracks/writer.h"
#include "tests/check.h"

#include <stdlib.h>
#include <string.h>
#include <sys/statvfs.h>
#include <unistd.h>

static const char path[] = "large_output.h5";
static const uint64_t rows = (1ULL << 32) + 1000;
static const uint64_t marked_rows[] = {0, (1ULL << 30) + 1, (1ULL << 31) + 1, (1ULL << 32) + 999};
enum { MARKS = COUNT_OF(marked_rows) };

static void write_holes(const uint8_t *holes)
{
    trk_error error;
    char text[] = "", *paths[] = {text};
    uint64_t one = 1;
    const tracks_header header = {.version = text,
                                  .configuration = text,
                                  .last_stage = text,
                                  .module_count = 1,
                                  .geometry_id = &one,
                                  .input_count = 1,
                                  .paths = paths,
                                  .inputs = &(tracks_input){.events = 1}};
    tracks_layout layout;
    tracks_layout_make(0, &layout);
    int dataset = 0;
    while (strcmp(layout.datasets[dataset].path, "/tracks/holes") != 0)
        dataset++;
    const uint64_t expected[TRK_TABLE_COUNT] = {[TRK_TABLE_tracks] = rows};
    const tracks_storage storage = {.method = TRACKS_BY_HDF5};
    tracks_writer *writer = NULL;
    assert_int_equal(tracks_create(MPI_COMM_WORLD, path, &header, &storage, expected, &writer, &error), TRK_OK);
    assert_int_equal(tracks_append_rows(writer, dataset, rows, holes, &error), TRK_OK);
    assert_int_equal(tracks_finish(writer, false, &(tracks_run){.host = "", .device = ""}, &error), TRK_OK);
}

static void a_transfer_past_2_to_the_32_rows_arrives_whole(void **state)
{
    struct statvfs disk;
    if (statvfs(".", &disk) != 0 || disk.f_bavail * disk.f_frsize < 2 * rows) {
        print_message("needs 9 GB of disk\n");
        skip();
    }
    uint8_t *holes = calloc(rows, 1);
    assert_non_null(holes);
    for (int mark = 0; mark < MARKS; mark++)
        holes[marked_rows[mark]] = (uint8_t)(mark + 1);
    write_holes(holes);
    free(holes);

    trk_error error;
    hid_t file;
    h5_dataset written;
    assert_int_equal(h5_open(path, &file, &error), TRK_OK);
    assert_int_equal(h5_dataset_open(file, "/tracks/holes", rows, 1, &written, &error), TRK_OK);
    for (int mark = 0; mark < MARKS; mark++) {
        uint8_t value = 0;
        assert_int_equal(h5_dataset_read(&written, H5T_NATIVE_UINT8, marked_rows[mark], 1, &value, &error), TRK_OK);
        assert_int_equal(value, mark + 1);
    }
    h5_dataset_close(&written);
    H5Fclose(file);
}

int main(int argc, char **argv)
{
    trk_error error;
    ranks_start(&argc, &argv, &error);
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_transfer_past_2_to_the_32_rows_arrives_whole)};
    const int failed = cmocka_run_group_tests(tests, NULL, NULL);
    unlink(path);
    MPI_Finalize();
    return failed;
}
