/* hdf5io/events/rewriter.h: writes an events file again with its cells in the other form, packed or plain, or with
 * measurements in place of packed clusters. All ranks write those rows into a draft; then rank 0 alone adds whatever
 * else the input holds. Messages name the file. */
#pragma once

#include "hdf5io/draft.h"
#include "hdf5io/events/file.h"
#include "hdf5io/events/growing.h"
#include "model/packed.h"

typedef struct {
    const char *input, *output;
    bool packs, force;
    bool clustered; /* it unpacks clusters */
    output_draft draft;
    tracks_access access;
    bool is_open;                                   /* for all ranks */
    growing_column words, offsets;                  /* if it packs; the second also for measurements */
    growing_column columns[TRK_INPUT_COLUMN_COUNT]; /* if not */
} events_rewriter;

/* For one rank, before any work: refuses an output that may not be replaced, and an input that cannot be copied. */
trk_status rewriter_check(const events_rewriter *rewriter, trk_error *error);

/* For any rank. Fails if the input stores one of these cells in a wider type, with a value that reading has changed. */
trk_status rewriter_check_exact(const events_rewriter *rewriter, const trk_events *events, trk_error *error);

/* These are collective, and give all ranks the same status. Each rank's events follow those of the lower ranks.
 * `ends` has where each event ends in `words`. */
trk_status rewriter_open(events_rewriter *rewriter, MPI_Comm ranks, const events_index *index, trk_error *error);
trk_status rewriter_append_packed(events_rewriter *rewriter, uint32_t events, const uint64_t *ends,
                                  const uint32_t *words, trk_error *error);
trk_status rewriter_append_plain(events_rewriter *rewriter, const trk_events *events, trk_error *error);
trk_status rewriter_close_cells(events_rewriter *rewriter, trk_error *error);

/* For rank 0, after that. */
trk_status rewriter_copy_rest(const events_rewriter *rewriter, trk_error *error);
trk_status rewriter_publish(const events_rewriter *rewriter, trk_error *error);

/* Collective, after rewriter_open whatever its status. Removes the draft unless it was published. */
void rewriter_end(events_rewriter *rewriter);
