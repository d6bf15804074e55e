#include "gpu/pipeline.h"

#include "gpu/ambiguity/ambiguity.h"
#include "gpu/automaton/automaton.h"
#include "gpu/ckf/ckf.h"
#include "gpu/clustering/clustering.h"
#include "gpu/collect/collect.h"
#include "gpu/extension/extension.h"
#include "gpu/fit/fit.h"
#include "gpu/join/join.h"
#include "gpu/seeding/seeding.h"
#include "gpu/spacepoints/spacepoints.h"

const char *trk_stage_name(trk_stage stage)
{
    static const char *const names[] = {
#define X(name) #name,
        TRK_STAGES(X)
#undef X
    };
    return names[stage];
}

void pipeline_time(trk_stream *stream, trk_stage stage)
{
    stream_time(stream, (int)stage, trk_stage_name(stage));
}

static void run_pass(const trk_batch *batch, int pass, const trk_measurements *measurements, const trk_grid *grid,
                     const trk_store *store, trk_stage last_stage)
{
    const size_t scratch = arena_save(batch->stream);
    const search_space space = {*batch->geometry, batch->config->passes[pass], *grid, batch->faults,
                                batch->limited,   batch->tally->passes[pass]};
    pipeline_time(batch->stream, TRK_STAGE_seeding);
    const bool automaton = space.pass.finder == TRK_FINDER_AUTOMATON;
    const trk_chains chains = automaton ? automaton_link(batch, &space) : (trk_chains){0};
    const trk_seeds seeds = automaton ? chains.seeds : seeding_run(batch, &space, pass);
    trk_candidates candidates = {0};
    if (last_stage >= TRK_STAGE_ckf) {
        pipeline_time(batch->stream, TRK_STAGE_ckf);
        candidates = automaton ? automaton_follow(batch, &space, measurements, &chains)
                               : ckf_run(batch, &space, measurements, &seeds);
    }
    if (last_stage >= TRK_STAGE_ambiguity) {
        pipeline_time(batch->stream, TRK_STAGE_ambiguity);
        if (automaton)
            automaton_select(batch, &space, measurements, &candidates);
        else
            ambiguity_run(batch, &candidates, store->uses, measurements->count.capacity);
        store_tracks(batch, store, pass, &candidates);
    }
    store_seeds(batch, store, pass, &seeds, grid, measurements, candidates.items);
    arena_restore(batch->stream, scratch);
}

static bool extends(const trk_batch *batch, trk_stage last_stage)
{
    return batch->config->extension.enabled && last_stage >= TRK_STAGE_extension;
}

/* A later pass needs the tracks of the earlier ones, so a run that stops before it has any makes only the first. */
static void run_passes(const trk_batch *batch, const trk_measurements *measurements, const trk_store *store,
                       trk_stage last_stage)
{
    const int passes = last_stage >= TRK_STAGE_ambiguity ? batch->config->pass_count : last_stage >= TRK_STAGE_seeding;
    const size_t scratch = arena_save(batch->stream);
    pipeline_time(batch->stream, TRK_STAGE_spacepoints);
    trk_spacepoints points = spacepoints_run(batch, measurements);
    for (int pass = 0; pass < passes; pass++) {
        if (pass > 0) {
            pipeline_time(batch->stream, TRK_STAGE_spacepoints);
            spacepoints_thin(batch, &points, store->uses);
        }
        run_pass(batch, pass, measurements, &points.grid, store, last_stage);
    }
    if (last_stage >= TRK_STAGE_ambiguity)
        join_run(batch, measurements, store);
    if (extends(batch, last_stage)) {
        pipeline_time(batch->stream, TRK_STAGE_extension);
        extension_run(batch, measurements, &points.grid, NULL, store);
    }
    arena_restore(batch->stream, scratch);
}

/* Stands in for the passes. Returns the tracks' given states. */
static const trk_state *take_tracks(const trk_batch *batch, const given_input *given,
                                    const trk_measurements *measurements, const trk_store *store, trk_stage last_stage)
{
    pipeline_time(batch->stream, TRK_STAGE_extension);
    trk_state *states = given_store(batch, given, measurements, store);
    if (!extends(batch, last_stage))
        return states;
    const size_t scratch = arena_save(batch->stream);
    pipeline_time(batch->stream, TRK_STAGE_spacepoints);
    const trk_spacepoints points = spacepoints_run(batch, measurements);
    pipeline_time(batch->stream, TRK_STAGE_extension);
    extension_run(batch, measurements, &points.grid, states, store);
    arena_restore(batch->stream, scratch);
    return states;
}

trk_results pipeline_enqueue(const trk_batch *batch, const batch_input *input, trk_stage last_stage)
{
    trk_stream *stream = batch->stream;
    pipeline_time(stream, TRK_STAGE_clustering);
    uint32_t *links =
        batch->plan.requests & TRK_WRITE_CELL_LINKS ? ARENA_NEW(stream, uint32_t, batch->plan.rows) : NULL;
    const trk_measurements measurements = clustering_run(batch, input, links);

    const trk_store store = store_open(batch, measurements.count.capacity);
    const trk_state *given = NULL;
    if (batch->plan.given)
        given = take_tracks(batch, &input->given, &measurements, &store, last_stage);
    else if (last_stage >= TRK_STAGE_spacepoints)
        run_passes(batch, &measurements, &store, last_stage);
    store_close(batch, &store);

    trk_fitted fitted = {0};
    if (last_stage >= TRK_STAGE_fit) {
        pipeline_time(stream, TRK_STAGE_fit);
        fitted = batch->plan.given ? given_fit(batch, &input->given, given, &measurements, &store)
                                   : fit_run(batch, &measurements, &store);
    }
    pipeline_time(stream, TRK_STAGE_download);
    return collect_output(batch, input, &measurements, &store, &fitted, links);
}
