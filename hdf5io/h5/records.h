/* hdf5io/h5/records.h: an array of structs in memory is a group of datasets in the file, one for each member. */
#pragma once

#include "hdf5io/h5/read.h"

#include <mpi.h>

enum { RECORD_MAX_MEMBERS = 32, RECORD_PATH_SIZE = 96 };

typedef struct {
    const char *name; /* NULL ends the list */
    hid_t type;
    size_t width, offset;
    bool required;
} record_member;

#define RECORD_MEMBER(record, type, name, width, required) \
    ((record_member){#name, H5_TYPE(type), width, offsetof(record, name), required})

typedef struct {
    const char *group;
    size_t size; /* of the struct */
    record_member members[RECORD_MAX_MEMBERS];
} record_layout;

void record_path(const record_layout *layout, const record_member *member, char path[RECORD_PATH_SIZE]);

/* The rows of the first member's dataset; fails if there are more than `limit`. */
trk_status records_count(hid_t file, const record_layout *layout, uint64_t limit, uint64_t *rows, trk_error *error);

/* Zeroed, it counts as closed. */
typedef struct {
    record_layout layout;
    h5_dataset datasets[RECORD_MAX_MEMBERS]; /* closed for an optional member that the file lacks */
} record_table;

/* All the datasets must have `rows` rows. The caller closes the table, also after a failure. */
trk_status records_open(hid_t file, const record_layout *layout, uint64_t rows, record_table *table, trk_error *error);
void records_close(record_table *table);

/* Reads rows `first` up to `first + count`. A member that the file lacks keeps its value. */
trk_status records_read(record_table *table, uint64_t first, size_t count, void *records, trk_error *error);

/* Opens, reads all of, and closes a table. */
trk_status records_read_all(hid_t file, const record_layout *layout, uint64_t rows, void *records, trk_error *error);

/* Copies one member of every record into `column`, and returns the end of what it wrote. */
void *records_gather(const record_layout *layout, const record_member *member, const void *records, size_t count,
                     void *column);

/* Collective; writes rank 0's records, and all ranks get the same status. */
trk_status records_write(MPI_Comm ranks, hid_t file, const record_layout *layout, const void *records, size_t count,
                         trk_error *error);
