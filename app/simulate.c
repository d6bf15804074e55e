/* app/simulate.c: in each round every rank simulates the next few events, and all append them in the order of rank. */
#include "tools/sim/simulate.h"
#include "app/commands.h"
#include "app/simulate_request.h"
#include "dist/ranks.h"
#include "hdf5io/events/file.h"
#include "hdf5io/paths.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

static const double hits_per_batch = 200000; /* enough that a collective write is a small part of a round */
static const double max_batch_events = 4096;
static const double progress_interval = 10; /* seconds */

static trk_status read_detector(const char *path, const char *output, trk_detector *detector, trk_error *error)
{
    if (paths_are_same_file(path, output))
        return trk_misuse(error, "the output %s is also the --detector; name another output", output);
    if (access(path, F_OK) != 0)
        return trk_misuse(error, "--detector %s: no such file, and the built-in ones are " SIM_DETECTOR_NAMES, path);
    if (!paths_end_with(path, ".json") && !paths_end_with(path, ".json.gz"))
        return events_detector_of(path, true, detector, error);
    file_stamp field_map;
    TRK_TRY(sim_detector_from_table(path, detector, &field_map, error));
    const file_stamp existing = paths_stamp(output);
    if (existing.inode != 0 && paths_compare_places(&existing, &field_map) == 0)
        return trk_misuse(error, "the output %s is also the field map of %s; name another output", output, path);
    return TRK_OK;
}

static void change_beam(const simulate_request *request, trk_beam_spot *beam)
{
    for (int axis = 0; axis < 3 && request->moves_beam; axis++)
        beam->position[axis] = (float)request->beam_position[axis];
    for (int axis = 0; axis < 3 && request->resizes_beam; axis++)
        beam->sigma[axis] = (float)request->beam_sigma[axis];
    for (int axis = 0; axis < 2 && request->tilts_beam; axis++)
        beam->slope[axis] = (float)request->beam_slope[axis];
}

static trk_status prepare(const simulate_request *request, trk_detector *detector, sim_world *world, trk_error *error)
{
    if (sim_detector_is_built_in(request->detector))
        TRK_TRY(sim_detector_build(request->detector, detector, error));
    else
        TRK_TRY(read_detector(request->detector, request->output, detector, error));
    sim_kill_modules(detector, request->dead_modules);
    sim_scale_field(&detector->field, request->field_scale);
    change_beam(request, &detector->beam);
    TRK_TRY(trk_detector_check(detector, error));
    return sim_world_build(detector, world, error);
}

/* Collective. The ranks share `count` events evenly. */
static trk_status write_round(const simulate_request *request, const sim_world *world, uint64_t first, uint64_t count,
                              events_writer *writer, trk_error *error)
{
    const uint64_t rank = ranks_self(MPI_COMM_WORLD), ranks = ranks_count(MPI_COMM_WORLD);
    const uint64_t begin = first + count * rank / ranks, end = first + count * (rank + 1) / ranks;
    sim_batch batch;
    trk_status status = sim_batch_make(world, &request->options, begin, (uint32_t)(end - begin), &batch, error);
    if (status != TRK_OK)
        trk_error_prefix(error, "%s", request->output);
    status = ranks_agree(MPI_COMM_WORLD, status, error);
    if (status == TRK_OK)
        status = events_append(writer, &batch.events, batch.ids, batch.truth, error);
    sim_batch_free(&batch);
    return status;
}

static trk_status write_rounds(const simulate_request *request, const sim_world *world, events_writer *writer,
                               trk_error *error)
{
    const double event_hits = 1 + sim_expected_hits(world->detector, &request->options);
    const uint64_t batch_events = (uint64_t)fmin(ceil(hits_per_batch / event_hits), max_batch_events);
    const uint64_t round_events = batch_events * ranks_count(MPI_COMM_WORLD);
    double reported = MPI_Wtime();
    for (uint64_t done = 0; done < request->events; done += round_events) {
        if (ranks_self(MPI_COMM_WORLD) == 0 && MPI_Wtime() - reported > progress_interval) {
            fprintf(stderr, "%" PRIu64 " of %" PRIu64 " events simulated\n", done, request->events);
            reported = MPI_Wtime();
        }
        const uint64_t left = request->events - done;
        TRK_TRY(write_round(request, world, done, left < round_events ? left : round_events, writer, error));
    }
    return TRK_OK;
}

static trk_status write_file(const simulate_request *request, const sim_world *world, trk_error *error)
{
    const events_layout layout = {
        .clustered = request->options.smear,
        .has_truth = true,
        .force = request->force,
        .expected_events = request->events,
    };
    events_writer *writer = NULL;
    TRK_TRY(events_create(MPI_COMM_WORLD, request->output, world->detector, layout, &writer, error));
    const trk_status status = write_rounds(request, world, writer, error);
    if (status != TRK_OK) {
        events_abandon(writer);
        return status;
    }
    return events_finish(writer, error);
}

/* The same text is a range after --eta. */
static void explain_two_values(const sim_pt_choice *pt, const char *quantity, const char *flag)
{
    if (pt->count == 2 && !pt->is_range && ranks_self(MPI_COMM_WORLD) == 0)
        fprintf(stderr, "trkmpi: note: each %s is either %g or %g GeV; for the range between them, write --%s %g:%g\n",
                quantity, pt->values[0], pt->values[1], flag, fmin(pt->values[0], pt->values[1]),
                fmax(pt->values[0], pt->values[1]));
}

static void explain_planes(const simulate_request *request, const sim_world *world)
{
    const sim_options *options = &request->options;
    const bool is_collider = options->momentum.count == 0 && options->gun == SIM_NO_SPECIES;
    if (world->has_planes && is_collider && request->events > 0 && ranks_self(MPI_COMM_WORLD) == 0)
        fprintf(stderr, "trkmpi: note: these are a collider's events in a stack of planes; --momentum gives a fixed "
                        "target's, and with --gun a beam\n");
}

trk_status command_simulate(int argc, char **argv, trk_error *error)
{
    simulate_request request;
    TRK_TRY(simulate_request_parse(argc, argv, &request, error));
    explain_two_values(&request.options.gun_pt, "pT", "pt");
    explain_two_values(&request.options.momentum, "momentum", "momentum");
    const double start = MPI_Wtime();
    trk_detector detector = {0};
    sim_world world = {.detector = &detector};
    trk_status status = ranks_agree(MPI_COMM_WORLD, prepare(&request, &detector, &world, error), error);
    if (status == TRK_OK) {
        explain_planes(&request, &world);
        status = write_file(&request, &world, error);
    }
    if (status == TRK_OK && ranks_self(MPI_COMM_WORLD) == 0)
        printf("%s: %" PRIu64 " event%s in %s (%u modules), simulated in %.1f s\n", request.output, request.events,
               request.events == 1 ? "" : "s", request.detector, detector.module_count, MPI_Wtime() - start);
    sim_world_free(&world);
    trk_detector_free(&detector);
    return status;
}
