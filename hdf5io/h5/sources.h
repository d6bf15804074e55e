/* hdf5io/h5/sources.h: where a dataset's rows are stored, and whether they are there. HDF5 reads zeros, without a word,
 * from a chunk that was never written, a virtual dataset's missing source, and beyond the end of a file. */
#pragma once

#include "hdf5io/h5/file.h"
#include "hdf5io/paths.h"

typedef struct {
    char *path;
    file_stamp stamp;
    uint64_t first, end; /* the dataset's rows that depend on this file */
} h5_source;

/* Zeroed, it is empty. */
typedef struct {
    h5_source *files;
    size_t count;
    bool has_gaps; /* some of its own storage was never written */
} h5_sources;

/* Follows virtual and external storage to its files. Fails if one of them lacks its part, or if a filter is missing. */
trk_status h5_sources_find(hid_t dataset, h5_sources *sources, trk_error *error);
void h5_sources_free(h5_sources *sources);

/* For a dataset that has gaps: fails if one of them touches the rows `first` up to `end`. */
trk_status h5_check_written(hid_t dataset, uint64_t first, uint64_t end, trk_error *error);

/* Fails if a file behind those rows has changed since it was found. Makes no HDF5 call. */
trk_status h5_sources_check_unchanged(const h5_sources *sources, uint64_t first, uint64_t end, trk_error *error);

/* The files' sizes and times, but not their names or places. A copy may lose the nanoseconds, and then has 0. */
typedef struct {
    uint64_t checksum, nanoseconds;
} h5_age;

void h5_sources_add_age(const h5_sources *sources, h5_age *age);
