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
#include <sys/param.h>

enum { NOT_GIVEN = -1 };

typedef struct {
    scorer scorer;
    bin_axis axes[AXIS_COUNT];
} binned_scorer;

/* A forward detector is scored in both views. */
typedef struct {
    pairing files;
    binned_scorer collider, forward;
    missed_list missed;
    const char *missed_path;
    int min_hits;
    bool json, details, force;
} score_job;

static bool is_forward(const score_job *job)
{
    return job->forward.scorer.options.view.is_forward;
}

/* Discs on both sides of a beam spot are a collider's. */
static void choose_views(score_job *job, const paired_event *event)
{
    score_options *collider = &job->collider.scorer.options, *forward = &job->forward.scorer.options;
    const trk_plane_stack *stack = &forward->view.stack;
    collider->view.reference = forward->view.reference = *event->reference;
    forward->view.is_forward = trk_plane_stack_of(event->detector, &forward->view.stack) &&
                               (event->reference->is_plane || stack->first * stack->last >= 0);
    if (job->min_hits != NOT_GIVEN)
        collider->min_hits = forward->min_hits = job->min_hits;
    else
        forward->min_hits =
            MIN(forward->min_hits, (int)trk_detector_layers(event->detector, (uint32_t[TRK_MAX_LAYERS]){0}));
    score_options *lister = is_forward(job) ? forward : collider;
    lister->on_missed = job->missed.stream ? missed_write_row : NULL;
    lister->context = &job->missed;
}

static trk_status score_event(void *context, const paired_event *event, trk_error *error)
{
    score_job *job = context;
    if (job->collider.scorer.events == 0)
        choose_views(job, event);
    job->missed.event = event;
    if (is_forward(job))
        TRK_TRY(score_add_events(&job->forward.scorer, event->detector, event->results, event->truth, error));
    return score_add_events(&job->collider.scorer, event->detector, event->results, event->truth, error);
}

static const scorer *main_scorer(const score_job *job)
{
    return is_forward(job) ? &job->forward.scorer : &job->collider.scorer;
}

static trk_status check_known(const score_job *job, const char *flag, const char *column, uint64_t unknown,
                              trk_error *error)
{
    const uint64_t all = main_scorer(job)->unselected.particles;
    if (unknown > 0 && unknown == all)
        return trk_fail(error, "%s: --%s needs /truth/particles/%s, which is absent or unknown for every particle",
                        job->files.events_paths[0], flag, column);
    if (unknown > 0)
        fprintf(stderr, "trkmpi: warning: --%s leaves out %" PRIu64 " of %" PRIu64 " particles whose %s is unknown\n",
                flag, unknown, all, flag);
    return TRK_OK;
}

static trk_status check_selection(const score_job *job, trk_error *error)
{
    const scorer *s = main_scorer(job);
    const score_options *forward = &job->forward.scorer.options;
    if (!is_forward(job) && (forward->pt_min > 0 || forward->axes[AXIS_PT] || forward->axes[AXIS_ETA]))
        return trk_misuse(error, "%s: --p-min, --p-bins and --angle-bins are for a telescope or a spectrometer",
                          job->files.events_paths[0]);
    if (s->options.selection.species_count > 0)
        TRK_TRY(check_known(job, "species", "pdg", s->unselected.without_species, error));
    if (s->options.selection.collision_choice != ANY_COLLISION)
        TRK_TRY(check_known(job, "collision", "collision", s->unselected.without_collision, error));
    if (s->momenta.particles == 0 && s->unselected.particles > 0)
        fprintf(stderr, "trkmpi: warning: none of the %" PRIu64 " particles is selected\n", s->unselected.particles);
    return TRK_OK;
}

static trk_status score_all_events(score_job *job, trk_error *error)
{
    text_file missed = {0};
    if (job->missed_path) {
        TRK_TRY(text_file_create(job->missed_path, job->force, &missed, error));
        missed_write_header(missed.stream);
        job->missed.stream = missed.stream;
    }
    if (job->json || job->details || job->missed_path)
        job->files.requests = TRK_WRITE_MEASUREMENTS | TRK_WRITE_SEEDS;
    trk_status status = pairing_visit(&job->files, score_event, job, error);
    if (status == TRK_OK && job->collider.scorer.events == 0)
        status = trk_fail(error, "%s has no events to score", job->files.tracks_path);
    if (status == TRK_OK)
        status = check_selection(job, error);
    job->missed.stream = NULL;
    return text_file_close(&missed, status, error);
}

static bool adopt_gun_bins(binned_scorer *each)
{
    score_options *options = &each->scorer.options;
    if (options->axes[AXIS_PT] || !momenta_make_axis(&each->scorer.momenta, &each->axes[AXIS_PT]))
        return false;
    options->axes[AXIS_PT] = &each->axes[AXIS_PT];
    options->has_gun_bins = true;
    return true;
}

/* Which bins suit pT is known only after the last event, so a gun's events are scored twice. */
static trk_status rescore_gun(score_job *job, trk_error *error)
{
    const bool has_pt_gun = adopt_gun_bins(&job->collider), has_beam = adopt_gun_bins(&job->forward);
    if (!has_pt_gun && !has_beam)
        return TRK_OK;
    score_free(&job->collider.scorer);
    score_free(&job->forward.scorer);
    return pairing_visit(&job->files, score_event, job, error);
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
    if (job->collider.scorer.options.view.reference.is_plane) /* which has no beam spot */
        return;
    if (!selection_is_everything(&job->collider.scorer.options.selection))
        puts("\nVertices, and the other figures of whole events, are not scored under a selection.");
    else if (job->collider.scorer.vertices.vertices == 0)
        explain_missing_vertices(job->files.tracks_path);
    else if (job->collider.scorer.vertices.events == 0)
        puts("\nVertices are not scored: the truth names no collision in /truth/particles/collision.");
}

static trk_status print_summary(score_job *job, trk_error *error)
{
    const bin_axis *const *axes = job->collider.scorer.options.axes;
    const bool shows_collider = !is_forward(job) || axes[AXIS_PT] || axes[AXIS_ETA];
    json_t *summary = summary_create(&job->collider.scorer, job->json || (job->details && shows_collider));
    if (!summary || (is_forward(job) &&
                     json_object_set_new(summary, "forward",
                                         summary_create(&job->forward.scorer, job->json || job->details)) != 0)) {
        json_decref(summary);
        return trk_fail(error, "out of memory for the summary");
    }
    if (job->json) {
        json_dumpf(summary, stdout, JSON_REAL_PRECISION(8));
        putchar('\n');
    } else {
        summary_print_figures(stdout, summary);
        explain_unscored_vertices(job);
        summary_print_details(stdout, summary);
        if (job->details && !job->collider.scorer.losses_known)
            puts("\nTo see at which stage particles are lost, reconstruct with --write seeds,measurements.");
    }
    json_decref(summary);
    if (job->collider.scorer.bad_events > 0)
        fprintf(stderr, "trkmpi: warning: %" PRIu64 " events have a bad status; their particles count as missed\n",
                job->collider.scorer.bad_events);
    return TRK_OK;
}

static trk_status parse_bins(const char *const texts[AXIS_COUNT], bool are_forward, binned_scorer *into,
                             trk_error *error)
{
    for (axis_kind kind = 0; kind < AXIS_COUNT; kind++) {
        if (!texts[kind])
            continue;
        TRK_TRY(axis_parse(texts[kind], kind, are_forward, &into->axes[kind], error));
        into->scorer.options.axes[kind] = &into->axes[kind];
    }
    return TRK_OK;
}

trk_status command_score(int argc, char **argv, trk_error *error)
{
    score_job job = {.files.input = PAIR_ALL_INPUTS, .collider.scorer.options = SCORE_DEFAULTS, .min_hits = NOT_GIVEN};
    score_options *forward = &job.forward.scorer.options;
    forward->min_hits = job.collider.scorer.options.min_hits;
    const char *bins[AXIS_COUNT] = {0}, *p_bins = NULL, *angle_bins = NULL;
    selection_texts only = {0};
    const option options[] = {
        {"min-hits", "N", "a particle counts if it left this many hits (5)", .integer = &job.min_hits},
        {"json", NULL, "print the figures and all tables as JSON", .flag = &job.json},
        {"details", NULL, "also print the tables: losses, rates, resolutions, pulls", .flag = &job.details},
        {"pt-min", "GEV", "lowest pT in the tables that are not against pT (0.5)",
         .real = &job.collider.scorer.options.pt_min},
        {"pt-bins", "EDGES", "such as 1,2,5, or FROM:TO:N for N bins that are even in log pT", .text = &bins[AXIS_PT]},
        {"eta-bins", "EDGES", "the same for eta, where FROM:TO:N gives even bins", .text = &bins[AXIS_ETA]},
        {"phi-bins", "EDGES", "the same for phi", .text = &bins[AXIS_PHI]},
        {"radius-bins", "EDGES", "the same for the production radius, in mm", .text = &bins[AXIS_RADIUS]},
        {"p-min", "GEV", "in a detector of planes, the same as --pt-min for the momentum (0)",
         .real = &forward->pt_min},
        {"p-bins", "EDGES", "there, the bins of the momentum", .text = &p_bins},
        {"angle-bins", "EDGES", "there, those of the angle to the planes' axis, in radians", .text = &angle_bins},
        {"species", "LIST", "only these: electron, muon, pion, kaon, proton, or PDG codes", .text = &only.species},
        {"eta", "MAX|MIN,MAX", "only this range of eta", .text = &only.eta},
        {"abs-eta", "MIN,MAX", "only this range of |eta|", .text = &only.abs_eta},
        {"collision", "hard|N", "only each event's hardest collision, or the one with this number",
         .text = &only.collision},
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
    TRK_TRY(parse_bins(bins, false, &job.collider, error));
    TRK_TRY(
        parse_bins((const char *[]){p_bins, angle_bins, bins[AXIS_PHI], bins[AXIS_RADIUS]}, true, &job.forward, error));
    TRK_TRY(selection_parse(&only, &job.collider.scorer.options.selection, error));
    forward->selection = job.collider.scorer.options.selection;
    job.files.events_paths = operands.items;
    job.files.events_count = operands.count - 1;
    job.files.tracks_path = operands.items[operands.count - 1];

    trk_status status = TRK_OK;
    if (ranks_self(MPI_COMM_WORLD) == 0) {
        status = score_all_events(&job, error);
        if (status == TRK_OK && (job.json || job.details))
            status = rescore_gun(&job, error);
        if (status == TRK_OK)
            status = print_summary(&job, error);
        score_free(&job.collider.scorer);
        score_free(&job.forward.scorer);
    }
    return ranks_agree(MPI_COMM_WORLD, status, error);
}
