/* gpu/vertexing/vertexing.c: finds and fits the primary vertices, in a fixed list of rounds. In each, the tracks first
 * add to sums, and then each event's vertices change. */
#include "gpu/step.h"
#include "gpu/vertexing/columns.h"
#include "gpu/vertexing/open.h"
#include "gpu/vertexing/revise.h"
#include "gpu/vertexing/take.h"
#include "gpu/vertexing/weigh.h"

/* Each seeding finds vertices that those before it hid. */
static const vertex_round rounds[] = {
    {ROUND_SEEDS, .blur = 1},
    {ROUND_MOVES, .blur = 1},
    {ROUND_MOVES, .blur = 1, .prunes = true},
    {ROUND_SEEDS, .blur = 1},
    {ROUND_MOVES, .blur = 1, .prunes = true},
    {ROUND_SEEDS, .blur = 1},
    {ROUND_MOVES, .blur = 1, .prunes = true},
    {ROUND_FITS, .blur = 0.5f, .prunes = true},
    {ROUND_FITS, .blur = 0},
};

/* A little beyond the search for tracks. */
static float vertex_reach(const trk_batch *batch)
{
    float reach = BEAM_SIGMAS * batch->geometry->beam.length;
    for (int pass = 0; pass < batch->config->pass_count; pass++)
        reach = most(reach, pass_z0_max(batch->geometry, &batch->config->passes[pass]));
    return 1.25f * reach;
}

static void find_vertices(const trk_batch *batch, batch_work *work)
{
    trk_stream *stream = batch->stream;
    const trk_count events = exactly(batch->plan.events);
    const trk_count tracks =
        counted(&batch->control->rows[TRK_TABLE_tracks], (uint32_t)work->out.capacity[TRK_TABLE_tracks]);
    work->out.capacity[TRK_TABLE_vertices] = tracks.capacity / FEWEST_VERTEX_TRACKS;
    batch_open_columns(batch, TRK_STAGE_vertexing, &work->out);
    const size_t scratch = arena_save(stream);
    const vertex_space space = {
        .beam = batch->geometry->beam,
        .config = batch->config->vertexing,
        .reach = vertex_reach(batch),
        .events = ARENA_NEW(stream, vertex_event, events.capacity),
        .tracks = ARENA_NEW(stream, vertex_track, tracks.capacity),
        .vertices = ARENA_NEW(stream, vertex_draft, tracks.capacity),
        .spare = ARENA_NEW(stream, vertex_draft, tracks.capacity),
        .sums = ARENA_NEW(stream, vertex_sums, tracks.capacity),
        .bins = ARENA_NEW(stream, uint32_t, (size_t)events.capacity * SEED_BINS),
        .kept_before = ARENA_NEW(stream, uint32_t, events.capacity + 1),
        .tally = batch->tally,
        .out = work->out,
    };
    launch_take_for_vertex(stream, tracks, &space);
    launch_open_event(stream, events, &space);
    for (size_t i = 0; i < sizeof rounds / sizeof *rounds; i++) {
        const round_args round = {space, rounds[i]};
        if (rounds[i].kind == ROUND_SEEDS)
            launch_score_bins(stream, tracks, &round);
        else
            launch_weigh_track(stream, tracks, &round);
        launch_revise_event(stream, events, &round);
    }
    launch_weigh_track(stream, tracks, &(round_args){space, {ROUND_ASSIGNS, .blur = 0}});
    launch_count_vertices(stream, events, &space);
    stream_scan(stream, space.kept_before, events);
    launch_write_vertices(stream, events, &space);
    batch_count_rows(batch, &work->out, TRK_TABLE_vertices, space.kept_before, 1);
    arena_restore(stream, scratch);
}

static bool wants_vertices(const trk_config *config)
{
    return config->vertexing.enabled && config->beam.from_spot;
}

const pipeline_step vertexing_step = {
    .stage = TRK_STAGE_vertexing, .enqueue = find_vertices, .is_wanted = wants_vertices};
