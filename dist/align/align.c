#include "dist/align/align.h"

#include "dist/align/progress.h"
#include "dist/parts.h"
#include "dist/placement.h"
#include "dist/ranks.h"
#include "dist/tables.h"
#include "dist/workers.h"
#include "hdf5io/events/alignment_group.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* Layers need far fewer tracks than modules, and wide windows are slow. */
static const uint64_t LAYER_ROUND_COST = 1 << 22;

typedef struct {
    MPI_Comm ranks;
    job_options options; /* with this round's window */
    job_inputs inputs;
    int first_input;
    trk_detector detector; /* of that input, as it came */
    trk_module *placed;    /* its modules, as far as they are aligned */
    float *constants;      /* that did so */
    rank_placement placement;
    trk_engine *engine;
    align_progress progress; /* but for its `next` and `constants`, only rank 0's goes on */
} align_job;

/* The end of the events from `first` on that together reach this cost. */
static uint64_t end_after(const job_inputs *inputs, uint64_t first, uint64_t end, uint64_t cost)
{
    for (uint64_t sum = 0; first < end && sum < cost; first++)
        sum += plan_cost(inputs->cells[first]);
    return first;
}

/* The results are dropped; the engine keeps the sums. */
static trk_status run_events(const worker_setup *setup, uint64_t first, uint64_t end, uint64_t *bad_events,
                             trk_error *error)
{
    worker_pool *workers = NULL;
    TRK_TRY(workers_start(setup, &workers, error));
    const uint64_t queued_cost = (uint64_t)setup->streams * setup->batch_cells;
    trk_status status = TRK_OK;
    for (int waiting = 0; status == TRK_OK && (first < end || waiting > 0); waiting--) {
        for (uint64_t next; first < end && waiting < PLAN_ROUNDS_IN_FLIGHT; waiting++, first = next)
            workers_queue(workers, first, next = end_after(setup->inputs, first, end, queued_cost));
        const tracks_batch *batches = NULL;
        int count = 0;
        status = workers_collect(workers, &batches, &count, error);
        for (int i = 0; i < count; i++)
            for (size_t event = 0; event < batches[i].results.rows[TRK_TABLE_events]; event++)
                *bad_events += batches[i].results.events_status[event] != TRK_EVENT_GOOD;
    }
    workers_stop(workers, &(rank_report){0});
    return status;
}

/* Of this rank's share of the events up to `end`. */
static trk_status sum_share(align_job *job, uint64_t end, uint64_t *bad_events, trk_alignment_sums *sums,
                            trk_error *error)
{
    const job_inputs *inputs = &job->inputs;
    const uint64_t first = inputs->range[0], rank = (uint64_t)ranks_self(job->ranks);
    const uint64_t share = howmany(plan_total_cost(inputs->cells, first, end), (uint64_t)ranks_count(job->ranks));
    const worker_setup setup =
        workers_set_up(&job->options, inputs, job->first_input, job->engine, job->placement.streams, share);
    TRK_TRY(trk_engine_begin_sums(job->engine, job->constants, error));
    TRK_TRY(run_events(&setup, end_after(inputs, first, end, rank * share),
                       end_after(inputs, first, end, (rank + 1) * share), bad_events, error));
    return trk_engine_take_sums(job->engine, sums, error);
}

static void place_modules(align_job *job)
{
    for (size_t m = 0; m < job->detector.module_count; m++) {
        const double *constants = job->progress.constants + m * TRK_CONSTANTS;
        job->placed[m] = job->detector.modules[m];
        unknowns_move(constants, &job->placed[m]);
        for (int i = 0; i < TRK_CONSTANTS; i++)
            job->constants[m * TRK_CONSTANTS + i] = (float)constants[i];
    }
}

static trk_status solve_round(align_job *job, const normal_equations *equations, uint64_t events, trk_alignment *record,
                              trk_error *error)
{
    TRK_TRY(trk_error_in(job->options.inputs[job->first_input],
                         progress_advance(&job->progress, equations, events, record, error), error));
    const trk_alignment_round *round = &record->rounds[record->round_count - 1];
    job->options.say("round %u, %s, window %.3g mm: %" PRIu64 " tracks in %" PRIu64 " events, step %.3g errors, %.1f s",
                     record->round_count, round->modules ? "modules" : "layers", round->window, round->tracks, events,
                     round->step, ranks_seconds());
    return TRK_OK;
}

static trk_status run_round(align_job *job, float added_error, trk_alignment *record, trk_error *error)
{
    const job_inputs *inputs = &job->inputs;
    round_plan *plan = &job->progress.next;
    job->options.config.clustering.added_error = sqrtf(added_error * added_error + plan->window * plan->window);
    job->options.config.alignment.divergence = plan->divergence;
    const char *route = NULL;
    TRK_TRY(tables_broadcast(job->ranks, &job->options, inputs, job->first_input, job->engine,
                             job->placement.gpu != TRK_CPU, &route, error));
    TRK_TRY(trk_error_in(inputs->paths[job->first_input], trk_engine_check_finding(job->engine, error), error));

    const uint64_t end =
        end_after(inputs, inputs->range[0], inputs->range[1], plan->frees_modules ? UINT64_MAX : LAYER_ROUND_COST);
    uint64_t bad_events = 0;
    trk_alignment_sums sums = {0};
    normal_equations equations = {.module_count = job->detector.module_count, .threads = job->placement.threads};
    trk_status status = ranks_agree(job->ranks, sum_share(job, end, &bad_events, &sums, error), error);
    if (status != TRK_OK) {
        free(sums.modules);
        free(sums.pairs);
        return status;
    }
    ranks_add_up(job->ranks, &bad_events, 1);
    status = equations_gather(job->ranks, sums, &equations, error);
    if (status == TRK_OK && ranks_self(job->ranks) == 0)
        status = solve_round(job, &equations, end - inputs->range[0] - bad_events, record, error);
    equations_free(&equations);
    TRK_TRY(ranks_agree(job->ranks, status, error));
    ranks_broadcast(job->ranks, 0, plan, sizeof *plan);
    ranks_broadcast(job->ranks, 0, job->progress.constants, sizeof(double[TRK_CONSTANTS]) * job->detector.module_count);
    place_modules(job);
    return TRK_OK;
}

static trk_status prepare(align_job *job, const align_freedom *freedom, trk_error *error)
{
    const job_options *options = &job->options;
    if (job->inputs.range[0] == job->inputs.range[1])
        return trk_fail(error, "%s: there are no events to align with", options->inputs[0]);
    job->first_input = inputs_find(&job->inputs, job->inputs.range[0]);
    TRK_TRY(inputs_read_conditions(options, &job->inputs, job->first_input, &job->detector, error));
    TRK_TRY(trk_error_in(options->detector ? options->detector : options->inputs[job->first_input],
                         progress_start(&job->detector, freedom, &options->config.alignment, &job->progress, error),
                         error));
    job->options.placed = job->placed = calloc(job->detector.module_count, sizeof *job->placed);
    job->constants = calloc(job->detector.module_count, sizeof(float[TRK_CONSTANTS]));
    if (!job->placed || !job->constants)
        return trk_fail(error, "out of host memory");
    place_modules(job);
    return TRK_OK;
}

static trk_status align(align_job *job, const align_freedom *freedom, trk_alignment *record, trk_error *error)
{
    TRK_TRY(ranks_agree(job->ranks, prepare(job, freedom, error), error));
    TRK_TRY(placement_start_engine(job->ranks, &job->options, &job->inputs, job->detector.module_count, &job->placement,
                                   &job->engine, error));
    const float added_error = job->options.config.clustering.added_error;
    while (!job->progress.next.is_done)
        TRK_TRY(run_round(job, added_error, record, error));
    trk_detector aligned = job->detector;
    aligned.modules = job->placed;
    const job_options *options = &job->options;
    return ranks_agree(job->ranks,
                       ranks_self(job->ranks) == 0
                           ? alignment_file_write(options->output, options->start == JOB_FORCE, &aligned, record,
                                                  options->configuration, error)
                           : TRK_OK,
                       error);
}

trk_status align_run(MPI_Comm ranks, const job_options *options, const align_freedom *freedom, trk_alignment *record,
                     trk_error *error)
{
    *record = (trk_alignment){0};
    const char *const others[] = {options->detector, options->config_file};
    TRK_TRY(parts_check_inputs(ranks, options->output, others, sizeof others / sizeof *others, error));
    TRK_TRY(parts_check_inputs(ranks, options->output, options->inputs, options->input_count, error));
    const bool force = options->start == JOB_FORCE;
    TRK_TRY(ranks_agree(
        ranks, ranks_self(ranks) == 0 ? alignment_file_check_target(options->output, force, error) : TRK_OK, error));
    align_job job = {.ranks = ranks, .options = *options};
    job.options.requests = TRK_WRITE_STATES | TRK_OMIT_HITS; /* the fit keeps the states, and they go no further */
    job.options.last_stage = TRK_STAGE_fit;
    job.options.round_bytes = 1 << 24; /* few results are wanted, and pinned memory is slow to get */
    trk_status status = inputs_survey(ranks, &job.options, &job.inputs, error);
    if (status == TRK_OK)
        status = align(&job, freedom, record, error);
    trk_engine_destroy(job.engine);
    progress_free(&job.progress);
    free(job.placed);
    free(job.constants);
    trk_detector_free(&job.detector);
    inputs_free(&job.inputs);
    return status;
}
