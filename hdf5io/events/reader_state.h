/* hdf5io/events/reader_state.h: an open events file, as reader.c leaves it for rows.c and identity.c. */
#pragma once

#include "hdf5io/events/file.h"
#include "hdf5io/events/tables.h"
#include "hdf5io/events/truth_group.h"
#include "hdf5io/h5/direct.h"

typedef struct {
    record_member member;
    h5_dataset dataset;
    h5_direct direct;
    bool is_direct;
} row_column;

struct events_reader {
    char *path;
    hid_t file;
    int descriptor; /* for direct reads */
    events_index index;
    unsigned stored; /* the set of open columns: as index.columns, but TRK_PACKED stands for those that are */
    row_column columns[TRK_INPUT_PACKED + 1];
    h5_dataset ids; /* opened when it is first read */
    truth_group truth;
};

#define FOR_STORED_COLUMNS(c, reader)           \
    for (int c = 0; c <= TRK_INPUT_PACKED; c++) \
        if ((reader)->stored >> c & 1)

/* An event past the limit is never read. */
static inline bool event_is_readable(const events_index *index, uint64_t event)
{
    return event < index->count && index->offset[event + 1] - index->offset[event] <= TRK_MAX_EVENT_CELLS;
}
