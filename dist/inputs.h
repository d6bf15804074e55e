/* dist/inputs.h: a job's inputs as one sequence of events. The ranks share the work of looking at the files, and then
 * all know the same. */
#pragma once

#include "dist/job.h"
#include "hdf5io/events/file.h"

typedef struct {
    tracks_input recorded; /* without the given tracks' age */
    uint32_t geometry;     /* checksum of the modules' ids, places and shapes */
    uint32_t conditions;   /* checksum of the whole detector */
    uint32_t host;         /* checksum of the name of the one that looked at it */
    bool clustered;
    trk_reference reference;
} input_summary;

/* Zeroed, it is empty. */
typedef struct {
    const char *const *paths;
    int count;
    input_summary *summaries;
    uint64_t *starts; /* count + 1: the place of each input's first event in the sequence */
    uint32_t *cells;  /* of each event in the sequence; all ones for more than that */
    uint64_t range[2];
    uint64_t given_first; /* the place in the sequence of the given tracks' first event */
    h5_age given_age;     /* on this rank's host */
    tracks_header header;
} job_inputs;

/* Collective; all ranks get the same status. The caller frees `inputs`, also after a failure. */
trk_status inputs_survey(MPI_Comm ranks, const job_options *options, job_inputs *inputs, trk_error *error);
void inputs_free(job_inputs *inputs);

/* The input that holds an event; the last one, for the end of the sequence. */
int inputs_find(const job_inputs *inputs, uint64_t event);

/* Both fail if the file is no longer the one that was surveyed. The detector is that of --detector, if there is one. */
trk_status inputs_open(const job_inputs *inputs, int input, events_reader **reader, trk_error *error);
trk_status inputs_read_conditions(const job_options *options, const job_inputs *inputs, int input,
                                  trk_detector *detector, trk_error *error);
