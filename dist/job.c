#include "dist/job.h"

#include "dist/placement.h"
#include "dist/ranks.h"
#include "dist/rounds.h"
#include "dist/stop.h"
#include "dist/tables.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

typedef struct {
    MPI_Comm ranks;
    const job_options *options;
    job_inputs inputs;
    job_output output;
    packed_output packed;
    trk_engine *engine;
    worker_pool *workers;
    rank_report mine;
    job_report *report;
} job_state;

static trk_status start_engine(job_state *job, int input, trk_error *error)
{
    const job_options *options = job->options;
    const rank_placement *placement = &job->mine.placement;
    TRK_TRY(placement_start_engine(job->ranks, options, &job->inputs, 0, &job->mine.placement, &job->engine, error));
    TRK_TRY(tables_broadcast(job->ranks, options, &job->inputs, input, job->engine, placement->gpu != TRK_CPU,
                             &job->report->broadcast, error));
    if (!options->given)
        TRK_TRY(trk_error_in(options->inputs[input], trk_engine_check_finding(job->engine, error), error));
    if (options->verbose && ranks_self(job->ranks) == 0)
        options->say("broadcast of the tables: %s", job->report->broadcast);
    return TRK_OK;
}

static double usual_batch_cost(const worker_setup *setup, const planner *plan)
{
    const double event_cost = (double)MAX(plan->cost, 1) / (double)MAX(plan->end - plan->next, 1);
    return event_cost * fmin(fmax(floor((double)setup->batch_cells / event_cost), 1), setup->batch_events);
}

static trk_status reconstruct_the_rest(job_state *job, trk_error *error)
{
    const job_options *options = job->options;
    const uint64_t first = job->inputs.range[0] + job->report->resumed_events;
    const int input = inputs_find(&job->inputs, first);
    TRK_TRY(start_engine(job, input, error));
    job->output.storage.threads = job->mine.placement.threads;
    job->output.first_rank = job->mine.placement;
    ranks_broadcast(job->ranks, 0, &job->output.first_rank, sizeof job->output.first_rank);

    const double round_seconds = fmin(options->round_seconds, options->checkpoint_seconds);
    const planner plan = plan_start(job->inputs.cells, first, job->inputs.range[1], round_seconds);
    const worker_setup workers = workers_set_up(options, &job->inputs, input, job->engine, job->mine.placement.streams,
                                                plan.cost / (uint64_t)job->report->rank_count);
    TRK_TRY(ranks_agree(job->ranks, workers_start(&workers, &job->workers, error), error));
    const rounds_setup rounds = {.ranks = job->ranks,
                                 .options = options,
                                 .workers = job->workers,
                                 .batch_cost = usual_batch_cost(&workers, &plan),
                                 .plan = plan,
                                 .output = &job->output,
                                 .report = job->report,
                                 .mine = &job->mine};
    return rounds_run(&rounds, error);
}

static trk_status complete_output(job_state *job, trk_error *error)
{
    job_report *report = job->report;
    const parts_progress *saved = &job->output.parts.saved;
    report->job_events = job->inputs.range[1] - job->inputs.range[0];
    report->resumed_events = saved->events;
    report->start_seconds = ranks_seconds();
    if (saved->finished)
        return TRK_OK;
    if (job_packs(job->options)) {
        job->output.packed = &job->packed;
        TRK_TRY(packed_output_open(&job->packed, job->options, &job->inputs, &job->output.parts.draft,
                                   job->output.storage.threads, error));
    }
    /* A run that has only the output to put together ignores the limit, so that resuming always gets somewhere. */
    if (saved->events < report->job_events || saved->segments == 0) {
        stop_set_time_limit(job->options->time_limit);
        TRK_TRY(reconstruct_the_rest(job, error));
    }
    const double start = ranks_seconds();
    const trk_status status = segments_publish(&job->output, error);
    job->mine.write_seconds += ranks_seconds() - start;
    report->join_seconds = job->output.join_seconds;
    return status;
}

/* Not getrusage's figure, which starts from that of the process that launched this one. */
static size_t peak_host_bytes(void)
{
    size_t kib = 0;
    FILE *status = fopen("/proc/self/status", "r");
    for (char line[256]; status && fgets(line, sizeof line, status);)
        if (strncmp(line, "VmHWM:", 6) == 0)
            kib = strtoul(line + 6, NULL, 10);
    if (status)
        fclose(status);
    return kib << 10;
}

static void gather_reports(job_state *job)
{
    rank_report *mine = &job->mine;
    job_report *report = job->report;
    mine->peak_host_bytes = peak_host_bytes();
    trk_error ignored;
    report->ranks = ranks_allocate(job->ranks, (size_t)report->rank_count, sizeof *report->ranks, &ignored);
    if (!report->ranks)
        return;
    ranks_gather_all(job->ranks, mine, sizeof *mine, report->ranks);
    for (rank_report *rank = report->ranks; rank < report->ranks + report->rank_count; rank++)
        rank->wait_seconds =
            fmax(report->run_seconds - rank->read_seconds - rank->copy_seconds - rank->compute_seconds, 0);
}

static trk_status run_in_folder(job_state *job, trk_error *error)
{
    const trk_status status = complete_output(job, error);
    job->report->run_seconds = ranks_seconds() - job->report->start_seconds;
    packed_output_close(&job->packed); /* first, since what follows calls HDF5 without the lock */
    if (job->workers)
        workers_stop(job->workers, &job->mine);
    if (job->engine)
        trk_engine_destroy(job->engine);
    segments_close(&job->output);
    if (job->workers && (status == TRK_OK || status == TRK_STOPPED))
        gather_reports(job);
    if (status != TRK_OK && job->output.parts.saved.segments > 0) {
        const trk_error cause = *error;
        trk_error_set(error, "%s; --resume goes on from %s", cause.message, job->output.parts.draft.folder.text);
    }
    return status;
}

trk_status job_run(MPI_Comm ranks, const job_options *options, job_report *report, trk_error *error)
{
    *report = (job_report){.rank_count = ranks_count(ranks)};
    job_state job = {.ranks = ranks, .options = options, .report = report};
    job.output = (job_output){.inputs = &job.inputs, .storage = options->storage};
    job.output.storage.threads = placement_cores(ranks); /* for a run that only joins its segments */
    const char *const others[] = {options->given, options->detector, options->config_file};
    TRK_TRY(parts_check_inputs(ranks, options->output, others, sizeof others / sizeof *others, error));
    TRK_TRY(parts_check_inputs(ranks, options->output, options->inputs, options->input_count, error));
    TRK_TRY(parts_check_output(ranks, options->output, options->start, job_packs(options), error));
    trk_status status = inputs_survey(ranks, options, &job.inputs, error);
    if (status == TRK_OK)
        status = parts_open(ranks, options->output, options->start, &job.inputs.header, &job.output.parts, error);
    if (status == TRK_OK)
        status = run_in_folder(&job, error);
    inputs_free(&job.inputs);
    return status;
}
