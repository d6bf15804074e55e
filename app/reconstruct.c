/* app/reconstruct.c: the main job, its kin that start from given tracks or pack clusters, and what they print. */
#include "app/clusters_summary.h"
#include "app/commands.h"
#include "app/diagnosis.h"
#include "app/reconstruct_request.h"
#include "app/timing.h"
#include "dist/ranks.h"
#include "hdf5io/paths.h"

#include <inttypes.h>
#include <libgen.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void command_say(const char *format, ...)
{
    char line[1200];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    fprintf(stderr, "trkmpi: %s\n", line);
}

static void print_rate(const job_report *report)
{
    printf(" in %.2f s, %.1f events/s on %s, %d rank%s (start-up %.2f s)\n", report->run_seconds,
           (double)report->events / report->run_seconds, report->ranks[0].placement.device, report->rank_count,
           report->rank_count == 1 ? "" : "s", report->start_seconds);
}

static void print_summary(const job_options *job, const job_report *report)
{
    const char *output = job->output;
    if (!report->ranks) {
        printf("%s is complete: its %" PRIu64 " events were reconstructed earlier\n", output, report->job_events);
        return;
    }
    printf("%s: %" PRIu64 " event%s, %" PRIu64 " track%s", output, report->events, report->events == 1 ? "" : "s",
           report->tracks, report->tracks == 1 ? "" : "s");
    print_rate(report);
    if (report->resumed_events > 0)
        printf("%" PRIu64 " more events were reconstructed earlier\n", report->resumed_events);
    if (report->failed_fits > 0 && job->given_as_seeds)
        printf("%" PRIu64 " of these are seeds that gave no track, and have NaN and no hits\n", report->failed_fits);
    else if (report->failed_fits > 0)
        printf("the fit failed for %" PRIu64 " of these tracks, whose parameters are NaN\n", report->failed_fits);
    if (report->marked_events > 0)
        printf("%" PRIu64 " events are marked as bad in /events/status, and have no tracks\n", report->marked_events);
}

/* From the finished file, which also holds what earlier runs of the job saved. */
static trk_status print_diagnosis(const char *output, trk_error *error)
{
    tracks_summary summary;
    const trk_status status = tracks_summarise(output, &summary, error);
    if (status == TRK_OK) {
        diagnosis_print_bounds(&summary, "");
        trk_tally_warn(&summary.tally, stderr, "trkmpi: warning: ");
    }
    tracks_header_free(&summary.header);
    return status;
}

/* Likewise. */
static trk_status print_packed(const char *output, const job_report *report, trk_error *error)
{
    events_reader *reader;
    TRK_TRY(events_open(output, &reader, error));
    const events_index *index = events_get_index(reader);
    printf("%s: %" PRIu64 " event%s, %" PRIu64 " clusters at %.2f bits each", output, index->count,
           index->count == 1 ? "" : "s", index->offset[index->count], clusters_bits_each(index));
    if (report->ranks)
        print_rate(report);
    else
        putchar('\n');
    if (report->resumed_events > 0)
        printf("%" PRIu64 " of these events were packed earlier\n", report->resumed_events);
    clusters_print_losses(index, "");
    events_close(reader);
    return TRK_OK;
}

/* Unlike a comparison of files, this works before they exist. */
static bool is_same_place(const char *a, const char *b)
{
    char first[PATH_MAX], second[PATH_MAX];
    snprintf(first, sizeof first, "%s", a);
    snprintf(second, sizeof second, "%s", b);
    return strcmp(basename(first), basename(second)) == 0 && paths_are_same_file(dirname(first), dirname(second));
}

/* Before the run, so that hours of it do not end in a file that cannot be written. */
static trk_status check_timing_path(const reconstruct_request *request, trk_error *error)
{
    const job_options *job = &request->job;
    bool clashes = is_same_place(request->timing, job->output) || paths_are_same_file(request->timing, job->output);
    for (int i = 0; i < job->input_count; i++)
        clashes |= paths_are_same_file(request->timing, job->inputs[i]);
    clashes |= paths_are_same_file(request->timing, job->given);
    clashes |= paths_are_same_file(request->timing, job->detector);
    clashes |= paths_are_same_file(request->timing, job->config_file);
    if (clashes)
        return trk_misuse(error, "--timing %s is also an input or the output; name another file", request->timing);
    return timing_check_path(request->timing, error);
}

static trk_status write_timing(const reconstruct_request *request, const job_report *report, trk_error *error)
{
    TRK_TRY(check_timing_path(request, error)); /* a link that led nowhere may now lead to the output */
    return timing_write(request->timing, report, error);
}

static trk_status run(const reconstruct_request *request, trk_error *error)
{
    const bool speaks = ranks_self(MPI_COMM_WORLD) == 0, times = speaks && request->timing;
    TRK_TRY(ranks_agree(MPI_COMM_WORLD, times ? check_timing_path(request, error) : TRK_OK, error));
    job_report report;
    const trk_status status = job_run(MPI_COMM_WORLD, &request->job, &report, error);
    const bool packs = job_packs(&request->job);
    trk_status told = TRK_OK;
    if (speaks && status == TRK_OK && packs)
        told = print_packed(request->job.output, &report, error);
    else if (speaks && status == TRK_OK)
        print_summary(&request->job, &report);
    if (told == TRK_OK && times && report.ranks)
        told = write_timing(request, &report, error);
    free(report.ranks);
    TRK_TRY(ranks_agree(MPI_COMM_WORLD, told, error));
    TRK_TRY(status);
    return ranks_agree(MPI_COMM_WORLD, speaks && !packs ? print_diagnosis(request->job.output, error) : TRK_OK, error);
}

static trk_status parse_and_run(request_kind kind, int argc, char **argv, trk_error *error)
{
    reconstruct_request request;
    trk_status status = reconstruct_parse(kind, argc, argv, &request, error);
    request.job.say = command_say;
    if (status == TRK_OK)
        status = run(&request, error);
    free(request.job.configuration);
    return status;
}

trk_status command_reconstruct(int argc, char **argv, trk_error *error)
{
    return parse_and_run(REQUEST_RECONSTRUCT, argc, argv, error);
}

trk_status command_extend(int argc, char **argv, trk_error *error)
{
    return parse_and_run(REQUEST_EXTEND, argc, argv, error);
}

trk_status command_refit(int argc, char **argv, trk_error *error)
{
    return parse_and_run(REQUEST_REFIT, argc, argv, error);
}

trk_status command_follow(int argc, char **argv, trk_error *error)
{
    return parse_and_run(REQUEST_FOLLOW, argc, argv, error);
}

trk_status command_pack_clusters(int argc, char **argv, trk_error *error)
{
    return parse_and_run(REQUEST_PACK, argc, argv, error);
}
