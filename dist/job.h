/* dist/job.h: the main job, from events files to one tracks file or file of packed clusters, on any number of ranks. */
#pragma once

#include "dist/report.h"
#include "hdf5io/tracks/writer.h"

typedef enum { JOB_ON_ANY, JOB_ON_CUDA, JOB_ON_CPU } job_device;

/* How the detector's tables go from rank 0 to the others. */
typedef enum { JOB_THROUGH_ANY, JOB_THROUGH_HOST, JOB_THROUGH_CUDA } job_broadcast;

/* What to do about an output that exists, finished or not. */
typedef enum { JOB_FRESH, JOB_FORCE, JOB_RESUME } job_start;

#define JOB_LAST_EVENT UINT64_MAX

typedef struct {
    const char *const *inputs;
    int input_count;
    const char *given; /* a file of tracks to extend or refit; NULL to find tracks */
    bool given_as_seeds;
    const char *detector;    /* an events file whose detector replaces the inputs' own, or NULL */
    const char *config_file; /* that the configuration was read from, or NULL */
    const char *output;
    const trk_module *placed; /* if not NULL, the modules are where these are, whatever the files say */
    uint64_t range[2]; /* counted through all the inputs: the first event, and one past the last or JOB_LAST_EVENT */
    uint64_t part[2];  /* of that range, cut into part[1] equal parts, take the one numbered part[0] */
    job_start start;
    bool keep_going, allow_displaced_beam;

    trk_config config;
    char *configuration; /* the same as JSON */
    unsigned requests;   /* TRK_WRITE_ flags */
    trk_stage last_stage;

    /* These change only the speed. Zero leaves the choice to the program. */
    job_device device;
    int streams, batch_events;
    size_t pool_bytes;
    job_broadcast broadcast;
    bool time_stages, verbose;
    double time_limit;

    double checkpoint_seconds, round_seconds;
    size_t round_bytes; /* of one rank's results in one round */
    tracks_storage storage;

    /* Rank 0 calls it with a line of progress or a warning. */
    void (*say)(const char *format, ...) __attribute__((format(printf, 1, 2)));
} job_options;

static inline bool job_packs(const job_options *options)
{
    return options->requests & TRK_WRITE_CLUSTERS;
}

/* Collective. All ranks get the same status. The report holds what was done, also after TRK_STOPPED; the caller frees
 * its `ranks`. */
trk_status job_run(MPI_Comm ranks, const job_options *options, job_report *report, trk_error *error);
