/* hdf5io/events/truth_group.h: reads /truth one event at a time, fastest in the order of the file. */
#pragma once

#include "hdf5io/h5/records.h"
#include "model/truth.h"

typedef struct {
    h5_dataset offsets;
    record_table records;
} owned_table;

/* Zeroed, it counts as closed. */
typedef struct {
    owned_table particles, hits;
    uint64_t modules;
    bool has_hit_counts, has_collisions, has_measurement_ids, is_open;
} truth_group;

trk_status truth_group_open(hid_t file, uint64_t events, truth_group *group, trk_error *error);
void truth_group_close(truth_group *group);

/* Reads and checks the truth of the event in this row. After a failure there is nothing to free. */
trk_status truth_group_read(truth_group *group, uint64_t event, trk_truth *truth, trk_error *error);
