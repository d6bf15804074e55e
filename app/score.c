/* app/score.c: `trkmpi score`. Rank 0 does the work. */
#include "app/commands.h"
#include "app/options.h"
#include "dist/ranks.h"
#include "hdf5io/tracks/header.h"
#include "tools/score/missed.h"
#include "tools/score/summary.h"
#include "tools/score/text_file.h"

#include <inttypes.h>
#include <string.h>

typedef struct {
    pairing files;
    scorer scorer;
    missed_list missed;
    const char *missed_path;
    bool json, details, force;
} score_job;

static trk_status score_event(void *context, const paired_event *event, trk_error *error)
{
    score_job *job = context;
    job->missed.event = event;
    return score_add_events(&job->scorer, event->detector, event->results, event->truth, error);
}

static trk_status score_all_events(score_job *job, trk_error *error)
{
    text_file missed = {0};
    if (job->missed_path) {
        TRK_TRY(text_file_create(job->missed_path, job->force, &missed, error));
        missed_write_header(missed.stream);
        job->missed.stream = missed.stream;
        job->scorer.options.on_missed = missed_write_row;
        job->scorer.options.context = &job->missed;
    }
    if (job->json || job->details || job->missed_path)
        job->files.requests = TRK_WRITE_MEASUREMENTS | TRK_WRITE_SEEDS;
    trk_status status = pairing_visit(&job->files, score_event, job, error);
    if (status == TRK_OK && job->scorer.events == 0)
        status = trk_fail(error, "%s has no events to score", job->files.tracks_path);
    return text_file_close(&missed, status, error);
}

static void explain_missing_vertices(const char *path)
{
    tracks_header header = {0};
    tracks_extent extent;
    /* Another program's file need not say how it was made. */
    const bool is_ours = tracks_header_read(path, &header, &extent, &(trk_error){""}) == TRK_OK;
    if (is_ours && header.lacks_column[TRK_RESULT_events_vertex_count])
        printf("\nVertices are not scored: %s is from version %s, which found none.\n", path, header.version);
    else if (is_ours && strcmp(header.last_stage, trk_stage_name(TRK_STAGE_fit)) == 0)
        printf("\nVertices are not scored: the run that made %s stopped after the fit.\n", path);
    else
        printf("\nVertices are not scored: %s has none for these events.\n", path);
    tracks_header_free(&header);
}

static void explain_unscored_vertices(const score_job *job)
{
    if (job->scorer.vertices.vertices == 0)
        explain_missing_vertices(job->files.tracks_path);
    else if (job->scorer.vertices.events == 0)
        puts("\nVertices are not scored: the truth names no collision in /truth/particles/collision.");
}

static trk_status print_summary(score_job *job, trk_error *error)
{
    json_t *summary = summary_create(&job->scorer, job->json || job->details);
    if (!summary)
        return trk_fail(error, "out of memory for the summary");
    if (job->json) {
        json_dumpf(summary, stdout, JSON_REAL_PRECISION(8));
        putchar('\n');
    } else {
        summary_print_figures(stdout, summary);
        explain_unscored_vertices(job);
        summary_print_details(stdout, summary);
        if (job->details && !job->scorer.losses_known)
            puts("\nTo see at which stage particles are lost, reconstruct with --write seeds,measurements.");
    }
    json_decref(summary);
    if (job->scorer.bad_events > 0)
        fprintf(stderr, "trkmpi: warning: %" PRIu64 " events have a bad status; their particles count as missed\n",
                job->scorer.bad_events);
    return TRK_OK;
}

trk_status command_score(int argc, char **argv, trk_error *error)
{
    score_job job = {.files.input = PAIR_ALL_INPUTS, .scorer.options = SCORE_DEFAULTS};
    const option options[] = {
        {"min-hits", "N", "a particle counts if it left this many hits (5)", .integer = &job.scorer.options.min_hits},
        {"json", NULL, "print the figures and all tables as JSON", .flag = &job.json},
        {"details", NULL, "also print the tables: losses, rates, resolutions, pulls", .flag = &job.details},
        {"pt-min", "GEV", "lowest pT in the tables that are not against pT (0.5)", .real = &job.scorer.options.pt_min},
        {"missed", "FILE.csv", "list the missed particles, and where each was lost", .text = &job.missed_path},
        {"force", NULL, "replace that list if it exists", .flag = &job.force},
        {"input", "K", "score only this input of the run, counting from 0", .integer = &job.files.input},
        {0},
    };
    const command_syntax syntax = {"score [OPTION]... EVENTS.h5... OUT.h5",
                                   "Holds the tracks and vertices in OUT.h5 against the truth in its inputs.", options,
                                   2, INT_MAX};
    text_list operands;
    TRK_TRY(options_parse(argc, argv, &syntax, &operands, error));
    job.files.events_paths = operands.items;
    job.files.events_count = operands.count - 1;
    job.files.tracks_path = operands.items[operands.count - 1];

    trk_status status = TRK_OK;
    if (ranks_self(MPI_COMM_WORLD) == 0) {
        status = score_all_events(&job, error);
        if (status == TRK_OK)
            status = print_summary(&job, error);
        score_free(&job.scorer);
    }
    return ranks_agree(MPI_COMM_WORLD, status, error);
}
