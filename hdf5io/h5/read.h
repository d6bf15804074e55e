/* hdf5io/h5/read.h: reads rows of a dataset of numbers, whatever their width, byte order, chunking and filters.
 * Rows that are not there, or whose file changes, are a failure. */
#pragma once

#include "hdf5io/h5/sources.h"

typedef struct {
    char *values;
    size_t row_bytes;
    uint64_t first, end;
    bool sound; /* all those rows could be read */
} h5_window;

/* Zeroed, it counts as closed. */
typedef struct {
    hid_t id;
    char path[96];
    uint64_t rows;
    size_t width;  /* numbers a row: the product of every dimension but the first */
    bool saturate; /* set it, and a value that the integer type cannot hold becomes its largest instead of a failure */
    h5_sources sources;
    h5_window window;
} h5_dataset;

#define H5_ANY_ROWS UINT64_MAX

/* Fails unless the dataset has `rows` rows (or H5_ANY_ROWS) of `width` numbers (or 0 for any). */
trk_status h5_dataset_open(hid_t file, const char *path, uint64_t rows, size_t width, h5_dataset *dataset,
                           trk_error *error);
void h5_dataset_close(h5_dataset *dataset);

/* The type in which its values are read unchanged. The caller closes it. */
hid_t h5_native_type(const h5_dataset *dataset);

/* Reads rows `first` up to `first + rows` as `type`, which is one of H5_TYPE's. */
trk_status h5_dataset_read(const h5_dataset *dataset, hid_t type, uint64_t first, uint64_t rows, void *values,
                           trk_error *error);

/* The same, for a caller that goes through the rows in small steps, always with one type. */
trk_status h5_dataset_read_ahead(h5_dataset *dataset, hid_t type, uint64_t first, uint64_t rows, void *values,
                                 trk_error *error);

/* Fails if some of these rows were never written. Reading checks that too. */
trk_status h5_dataset_check_written(const h5_dataset *dataset, uint64_t first, uint64_t rows, trk_error *error);

/* Opens, reads all of, and closes a dataset whose shape is known. */
trk_status h5_read_all(hid_t file, const char *path, hid_t type, uint64_t rows, size_t width, void *values,
                       trk_error *error);

/* Reads one integer of a dataset that has `rows` of them. */
trk_status h5_read_row(hid_t file, const char *path, uint64_t rows, uint64_t row, uint64_t *value, trk_error *error);

/* The number of rows of a dataset; fails if there are more than `limit`. */
trk_status h5_count_rows(hid_t file, const char *path, uint64_t limit, uint64_t *rows, trk_error *error);

/* Reads the `owners + 1` offsets of a dataset such as /events/cell_offset, and checks that they start at 0, never fall,
 * and end at `owned_rows`. `owner` is a word for messages, such as "event". */
trk_status h5_read_offsets(hid_t file, const char *path, const char *owner, uint64_t owners, uint64_t owned_rows,
                           uint64_t *offsets, trk_error *error);

/* Checks `owners + 1` of a dataset's offsets, which need not be its first: they never fall, and stay within the
 * table. */
trk_status h5_check_offsets(const char *path, const uint64_t *offsets, uint64_t owners, uint64_t owned_rows,
                            trk_error *error);

/* Checks only that such offsets start at 0 and end at `owned_rows`. */
trk_status h5_check_offset_ends(const h5_dataset *offsets, uint64_t owned_rows, trk_error *error);

/* Selects rows of a dataset's space. Returns the matching space in memory, which the caller closes. */
hid_t h5_select_rows(hid_t space, uint64_t first, uint64_t rows);
