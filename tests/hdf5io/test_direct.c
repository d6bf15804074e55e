/* Direct reads of datasets that HDF5 has written, held against the values that it was given. */
#include "hdf5io/h5/direct.h"
#include "tests/check.h"

#include <fcntl.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char path[] = "direct.h5";
enum { ROWS = 21001, WIDTH = 2, SHUFFLE = 1, DEFLATE = 2, FLETCHER = 4, ALL_FILTERS = 7 };

static double given[ROWS][WIDTH];

typedef struct {
    hid_t file;
    int descriptor;
    h5_dataset dataset;
    h5_direct direct;
} opened;

/* Leaves the dataset open, and with it the file. Without a chunk's rows it is contiguous. */
static hid_t store(hid_t type, hsize_t chunk_rows, hsize_t chunk_width, unsigned filters)
{
    const hid_t file = H5Fcreate(path, H5F_ACC_TRUNC, H5P_DEFAULT, H5P_DEFAULT);
    const hid_t space = H5Screate_simple(2, (hsize_t[]){ROWS, WIDTH}, NULL), properties = H5Pcreate(H5P_DATASET_CREATE);
    if (chunk_rows > 0)
        H5Pset_chunk(properties, 2, (hsize_t[]){chunk_rows, chunk_width});
    if (filters & SHUFFLE)
        H5Pset_shuffle(properties);
    if (filters & DEFLATE)
        H5Pset_deflate(properties, 1);
    if (filters & FLETCHER)
        H5Pset_fletcher32(properties);
    const hid_t dataset = H5Dcreate2(file, "values", type, space, H5P_DEFAULT, properties, H5P_DEFAULT);
    assert_true(H5Dwrite(dataset, H5T_NATIVE_DOUBLE, H5S_ALL, H5S_ALL, H5P_DEFAULT, given) >= 0);
    assert_true(H5Dflush(dataset) >= 0);
    H5Pclose(properties);
    H5Sclose(space);
    H5Fclose(file);
    return dataset;
}

static opened open_as(hid_t written, hid_t type, bool saturate)
{
    H5Dclose(written);
    opened input = {.descriptor = open(path, O_RDONLY)};
    trk_error error;
    assert_int_equal(h5_open(path, &input.file, &error), TRK_OK);
    assert_int_equal(h5_dataset_open(input.file, "/values", ROWS, WIDTH, &input.dataset, &error), TRK_OK);
    input.dataset.saturate = saturate;
    assert_true(h5_direct_locate(input.file, &input.dataset, type, &input.direct));
    return input;
}

static void close_input(opened input)
{
    h5_direct_free(&input.direct);
    h5_dataset_close(&input.dataset);
    H5Fclose(input.file);
    close(input.descriptor);
}

static void assert_reads_back(hid_t written, bool as_floats)
{
    const opened input = open_as(written, as_floats ? H5T_NATIVE_FLOAT : H5T_NATIVE_UINT16, false);
    static float floats[ROWS][WIDTH];
    static uint16_t integers[ROWS][WIDTH];
    memset(floats, 0xff, sizeof floats);
    memset(integers, 0xff, sizeof integers);
    const uint64_t cuts[] = {0, 1, 18000, 18500, 18501, 19999, ROWS};
    int failures = 0;
#pragma omp parallel for num_threads(3) schedule(static, 1) reduction(+ : failures)
    for (size_t i = 1; i < COUNT_OF(cuts); i++) {
        void *to = as_floats ? (void *)floats[cuts[i - 1]] : (void *)integers[cuts[i - 1]];
        failures += h5_direct_read(&input.direct, input.descriptor, cuts[i - 1], cuts[i] - cuts[i - 1], to,
                                   &(trk_error){0}) != TRK_OK;
    }
    for (size_t row = 0; row < ROWS; row++)
        for (size_t i = 0; i < WIDTH; i++)
            failures += given[row][i] != (as_floats ? floats[row][i] : (float)integers[row][i]);
    assert_int_equal(failures, 0);
    close_input(input);
}

static void fill(unsigned modulus)
{
    for (unsigned i = 0; i < ROWS * WIDTH; i++)
        given[i / WIDTH][i % WIDTH] = (i * 2654435761U >> 8) % modulus;
}

static void every_width_and_byte_order_reads_back(void **state)
{
    const hid_t types[] = {H5T_STD_U8LE,  H5T_STD_I8BE,   H5T_STD_U16LE,  H5T_STD_U16BE,  H5T_STD_I16LE,
                           H5T_STD_U32BE, H5T_STD_I32LE,  H5T_STD_U64LE,  H5T_STD_I64LE,  H5T_STD_I64BE,
                           H5T_STD_I32BE, H5T_IEEE_F32LE, H5T_IEEE_F32BE, H5T_IEEE_F64LE, H5T_IEEE_F64BE};
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        fill(H5Tget_size(types[i]) == 1 ? 128 : 32768);
        for (int as_floats = 0; as_floats < 2; as_floats++) {
            assert_reads_back(store(types[i], 0, 0, 0), as_floats);
            assert_reads_back(store(types[i], 9000, WIDTH, SHUFFLE), as_floats);
        }
    }
}

static void every_chunking_and_choice_of_filters_reads_back(void **state)
{
    fill(65536);
    const hsize_t shapes[][2] = {{ROWS, WIDTH}, {777, WIDTH}, {20000, 1}, {10, WIDTH}};
    for (size_t i = 0; i < COUNT_OF(shapes); i++)
        for (unsigned filters = 0; filters <= ALL_FILTERS; filters++)
            assert_reads_back(store(H5T_STD_U16LE, shapes[i][0], shapes[i][1], filters), false);
}

static void a_chunk_may_skip_its_filters(void **state)
{
    fill(65536);
    const hsize_t chunk_rows[] = {10, 1000};
    for (size_t i = 0; i < COUNT_OF(chunk_rows); i++) {
        const hid_t dataset = store(H5T_NATIVE_DOUBLE, chunk_rows[i], WIDTH, ALL_FILTERS);
        H5Dwrite_chunk(dataset, H5P_DEFAULT, ALL_FILTERS, (hsize_t[]){2000, 0}, chunk_rows[i] * sizeof *given,
                       given[2000]);
        assert_reads_back(dataset, false);
    }
}

static void assert_refused(hid_t written, const char *cause)
{
    const opened input = open_as(written, H5T_NATIVE_UINT16, false);
    static uint16_t values[ROWS][WIDTH];
    trk_error error;
    assert_int_equal(h5_direct_read(&input.direct, input.descriptor, 0, ROWS, values, &error), TRK_FAILED);
    assert_non_null(strstr(error.message, cause));
    assert_int_equal(h5_direct_read(&input.direct, input.descriptor, 0, 2000, values, &error), TRK_OK);
    close_input(input);
}

static void a_damaged_chunk_is_refused(void **state)
{
    fill(65536);
    const unsigned filters[] = {SHUFFLE, DEFLATE, FLETCHER};
    for (size_t i = 0; i < COUNT_OF(filters); i++) {
        const hid_t dataset = store(H5T_STD_U16LE, 1000, WIDTH, filters[i]);
        H5Dwrite_chunk(dataset, H5P_DEFAULT, 0, (hsize_t[]){2000, 0}, 4004, given);
        assert_refused(dataset, "the chunk from row 2000: it is damaged");
    }
}

static void a_value_that_does_not_fit_is_refused_or_saturates(void **state)
{
    const double misfits[] = {-1, 65536, 2.5, NAN, 1e300};
    for (size_t i = 0; i < COUNT_OF(misfits); i++) {
        fill(65536);
        given[20500][1] = misfits[i];
        const hid_t type = i < 2 ? H5T_STD_I64LE : H5T_IEEE_F64LE;
        assert_refused(store(type, 3000, 1 + i % 2, SHUFFLE), "row 20500 is not an exact integer from 0 to 65535");
        const opened input = open_as(store(type, 0, 0, 0), H5T_NATIVE_UINT16, true);
        uint16_t row[WIDTH];
        assert_int_equal(h5_direct_read(&input.direct, input.descriptor, 20500, 1, row, &(trk_error){0}), TRK_OK);
        assert_true(row[0] == given[20500][0] && row[1] == UINT16_MAX);
        close_input(input);
    }
}

/* Once it has been read from, the descriptor is not needed again. */
static void chunks_that_are_read_in_turns_are_inflated_once(void **state)
{
    fill(65536);
    const opened input = open_as(store(H5T_STD_U16LE, 1000, WIDTH, DEFLATE), H5T_NATIVE_UINT16, false);
    for (uint64_t within = 0; within < 1000; within++)
        for (uint64_t row = within; row < 20000; row += 1000) {
            uint16_t values[WIDTH];
            const int descriptor = within == 0 ? input.descriptor : -1;
            assert_int_equal(h5_direct_read(&input.direct, descriptor, row, 1, values, &(trk_error){0}), TRK_OK);
            assert_true(values[1] == given[row][1]);
        }
    close_input(input);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_width_and_byte_order_reads_back),
        cmocka_unit_test(every_chunking_and_choice_of_filters_reads_back),
        cmocka_unit_test(a_chunk_may_skip_its_filters),
        cmocka_unit_test(a_damaged_chunk_is_refused),
        cmocka_unit_test(a_value_that_does_not_fit_is_refused_or_saturates),
        cmocka_unit_test(chunks_that_are_read_in_turns_are_inflated_once),
    };
    const int failures = cmocka_run_group_tests(tests, NULL, NULL);
    unlink(path);
    return failures;
}
