/* gpu/passes.c: runs each pass's finder on the points that the earlier passes have left. */
#include "gpu/collect/collect.h"
#include "gpu/finder.h"
#include "gpu/spacepoints/spacepoints.h"
#include "gpu/step.h"

const track_finder *const track_finders[] = {
#define X(with, NAME, word, seeds, follows, resolves) &word##_finder,
    TRK_FINDERS(X, )
#undef X
};

static bool reaches(const trk_batch *batch, int pass, trk_finder_role role)
{
    return trk_stage_is_reached(trk_finder_stage(batch->config->passes[pass].finder, role), batch->last_stage);
}

finder_work open_pass(const trk_batch *batch, batch_work *work, int pass)
{
    if (pass > 0) {
        time_stage(batch->stream, TRK_STAGE_spacepoints);
        spacepoints_thin(batch, &work->points, work->store.uses);
    }
    return (finder_work){
        .pass = pass,
        .space = search_space_of(batch, &batch->config->passes[pass], work->points.grid, batch->tally->passes[pass]),
        .measurements = work->measurements,
        .uses = work->store.uses,
    };
}

static void run_pass(const trk_batch *batch, int pass, batch_work *work)
{
    const size_t scratch = arena_save(batch->stream);
    const trk_pass_config *config = &batch->config->passes[pass];
    finder_work found = open_pass(batch, work, pass);
    for (trk_finder_role role = 0; role < TRK_FINDER_ROLES && reaches(batch, pass, role); role++) {
        time_stage(batch->stream, trk_finder_stage(config->finder, role));
        track_finders[config->finder]->enqueue[role](batch, &found);
    }
    if (reaches(batch, pass, TRK_RESOLVES))
        store_tracks(batch, &work->store, pass, &found.candidates);
    store_seeds(batch, &work->store, pass, &found.seeds, &found.space.grid, &work->measurements,
                found.candidates.items);
    arena_restore(batch->stream, scratch);
}

/* A later pass needs the tracks of the earlier ones, so a run that stops before it has any makes only the first. */
static void run_passes(const trk_batch *batch, batch_work *work)
{
    const int passes = reaches(batch, 0, TRK_RESOLVES) ? batch->config->pass_count : reaches(batch, 0, TRK_SEEDS);
    for (int pass = 0; pass < passes; pass++)
        run_pass(batch, pass, work);
}

const pipeline_step passes_step = {.stage = TRK_STAGE_spacepoints, .enqueue = run_passes};
