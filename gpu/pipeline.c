/* gpu/pipeline.c: the jobs, each as the list of its steps. A step is defined in its stage's folder. */
#include "gpu/pipeline.h"

#include "gpu/finder.h"
#include "gpu/step.h"

extern const pipeline_step unpack_step, decode_step, clustering_step, open_store_step, given_step, spacepoints_step,
    passes_step, follow_step, join_step, extension_step, close_store_step, loopers_step, fit_step, refit_step,
    vertexing_step, encode_step, close_events_step;

typedef const pipeline_step *const pipeline[];

static pipeline finding = {&unpack_step, &decode_step,    &clustering_step, &open_store_step,   &spacepoints_step,
                           &passes_step, &join_step,      &extension_step,  &close_store_step,  &loopers_step,
                           &fit_step,    &vertexing_step, &encode_step,     &close_events_step, NULL};
static pipeline extending = {&unpack_step, &decode_step,      &clustering_step,   &open_store_step,
                             &given_step,  &spacepoints_step, &extension_step,    &close_store_step,
                             &refit_step,  &vertexing_step,   &close_events_step, NULL};
static pipeline refitting = {&unpack_step,      &decode_step, &clustering_step, &open_store_step,   &given_step,
                             &close_store_step, &refit_step,  &vertexing_step,  &close_events_step, NULL};
static pipeline following = {&unpack_step, &decode_step,      &clustering_step,   &open_store_step,
                             &given_step,  &spacepoints_step, &follow_step,       &close_store_step,
                             &refit_step,  &vertexing_step,   &close_events_step, NULL};

static const pipeline_step *const *const jobs[] = {finding, extending, refitting, following};
enum { JOB_COUNT = sizeof jobs / sizeof *jobs };

static const pipeline_step *const *steps_for(const trk_batch *batch)
{
    if (!batch->plan.given)
        return finding;
    return has_given_seeds(batch) ? following : batch->config->extension.enabled ? extending : refitting;
}

static bool is_wanted(const pipeline_step *step, const trk_config *config)
{
    return !step->is_wanted || step->is_wanted(config);
}

/* Whatever a run has made by the stage that it stops after is packed and downloaded. */
static bool runs(const trk_batch *batch, const pipeline_step *step)
{
    if (step->stage == TRK_STAGE_packing && !(batch->plan.requests & TRK_WRITE_CLUSTERS))
        return false;
    return is_wanted(step, batch->config) &&
           (step->stage > (trk_stage)TRK_LAST_STAGE || trk_stage_is_reached(step->stage, batch->last_stage));
}

trk_results pipeline_enqueue(const trk_batch *batch, const batch_input *input)
{
    batch_work work = {.input = *input,
                       .out = {.requests = batch->plan.requests, .capacity[TRK_TABLE_events] = batch->plan.events}};
    batch->stream->is_lean = batch->geometry->is_plain;
    for (const pipeline_step *const *step = steps_for(batch); *step; step++) {
        if (!runs(batch, *step))
            continue;
        time_stage(batch->stream, (*step)->stage);
        (*step)->enqueue(batch, &work);
    }
    return work.out;
}

static void note_sizes(const buffer_size own[BUFFERS_A_STAGE], buffer_size sizes[BUFFER_COUNT])
{
    for (int i = 0; i < BUFFERS_A_STAGE && own[i].a_cell > 0; i++)
        sizes[own[i].buffer] = own[i];
}

void pipeline_buffer_sizes(buffer_size sizes[BUFFER_COUNT])
{
    memset(sizes, 0, BUFFER_COUNT * sizeof *sizes);
    for (size_t job = 0; job < JOB_COUNT; job++)
        for (const pipeline_step *const *step = jobs[job]; *step; step++)
            note_sizes((*step)->buffers, sizes);
    for (trk_finder finder = 0; finder < TRK_FINDER_COUNT; finder++)
        note_sizes(track_finders[finder]->buffers, sizes);
}

trk_status pipeline_check(const trk_geometry *geometry, const trk_config *config, trk_error *error)
{
    for (int pass = 0; pass < config->pass_count; pass++)
        if (track_finders[config->passes[pass].finder]->check)
            TRK_TRY(track_finders[config->passes[pass].finder]->check(geometry, config, error));
    for (size_t job = 0; job < JOB_COUNT; job++)
        for (const pipeline_step *const *step = jobs[job]; *step; step++)
            if ((*step)->check && is_wanted(*step, config))
                TRK_TRY((*step)->check(geometry, config, error));
    return TRK_OK;
}
