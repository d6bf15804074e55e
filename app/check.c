/* app/check.c: reads all of a file, and names what a run would refuse or mark. Ranks share its events. */
#include "app/check_tracks.h"
#include "app/commands.h"
#include "app/options.h"
#include "dist/ranks.h"
#include "hdf5io/events/file.h"
#include "hdf5io/file_summary.h"
#include "hdf5io/tracks/given_reader.h"
#include "hdf5io/tracks/reader.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

enum { MAX_REPORTED = 20 }; /* bad events, on each rank */

typedef struct {
    uint64_t events, bad;
} tally;

typedef struct {
    uint64_t first, end;
} event_range;

static event_range own_range(uint64_t events)
{
    const uint64_t rank = ranks_self(MPI_COMM_WORLD), ranks = ranks_count(MPI_COMM_WORLD);
    return (event_range){events * rank / ranks, events * (rank + 1) / ranks};
}

static void report(tally *found, const trk_error *fault)
{
    if (found->bad++ < MAX_REPORTED)
        fprintf(stderr, "trkmpi: %s\n", fault->message);
}

static trk_status check_rows(const char *path, events_reader *reader, const trk_detector *detector, uint64_t event,
                             trk_error *error)
{
    const events_index *index = events_get_index(reader);
    trk_events rows = {.count = 1, .clustered = index->clustered, .offset = &index->offset[event]};
    void *buffer = NULL;
    trk_status status = TRK_OK;
    if (rows.offset[1] - rows.offset[0] <= TRK_MAX_EVENT_CELLS) { /* a larger one is refused unread */
        buffer = malloc(events_buffer_bytes(reader, event, 1) + 1);
        status = buffer ? events_read(reader, event, 1, buffer, &rows, error)
                        : trk_fail(error, "%s: event %" PRIu64 ": out of memory", path, index->id[event]);
    }
    if (status == TRK_OK && trk_event_check(detector, &rows, 0, error) != TRK_EVENT_GOOD) {
        trk_error_prefix(error, "%s: event %" PRIu64, path, index->id[event]);
        status = TRK_FAILED;
    }
    free(buffer);
    return status;
}

static trk_status check_clusters(const char *path, events_reader *reader, const trk_detector *detector, uint64_t event,
                                 trk_error *error)
{
    const trk_status status = events_verify_clusters(reader, detector, event, error);
    if (status != TRK_OK)
        trk_error_prefix(error, "%s: event %" PRIu64, path, events_get_index(reader)->id[event]);
    return status;
}

static void check_events(const char *path, events_reader *reader, const trk_detector *detector, tally *found)
{
    const events_index *index = events_get_index(reader);
    const event_range own = own_range(index->count);
    found->events = index->count;
    for (uint64_t event = own.first; event < own.end; event++) {
        trk_error fault;
        trk_truth truth = {0};
        const trk_status rows = index->frames ? check_clusters(path, reader, detector, event, &fault)
                                              : check_rows(path, reader, detector, event, &fault);
        uint64_t *ids = NULL;
        if (rows != TRK_OK || (index->has_ids && events_read_ids(reader, event, &ids, &fault) != TRK_OK) ||
            (index->has_truth && events_read_truth(reader, event, &truth, &fault) != TRK_OK))
            report(found, &fault);
        trk_truth_free(&truth);
        free(ids);
    }
}

static trk_status check_events_file(const char *path, tally *found, trk_error *error)
{
    events_reader *reader;
    TRK_TRY(events_open(path, &reader, error));
    trk_detector detector;
    trk_status status = events_read_detector(reader, &detector, error);
    if (status == TRK_OK)
        status = events_vet_detector(reader, &detector, error);
    if (status == TRK_OK && events_get_index(reader)->has_truth)
        status = events_open_truth(reader, error);
    if (status == TRK_OK)
        check_events(path, reader, &detector, found);
    trk_detector_free(&detector);
    events_close(reader);
    return status;
}

static void check_tracks(const char *path, tracks_reader *reader, bool local_form, tally *found)
{
    const tracks_index *index = tracks_reader_index(reader);
    const event_range own = own_range(index->event_count);
    const tracks_traits traits = {index->module_count, local_form, index->reference.is_plane};
    found->events = index->event_count;
    trk_results results = {0};
    for (uint64_t event = own.first; event < own.end; event++) {
        trk_error fault;
        if (tracks_read_event(reader, event, &results, &fault) != TRK_OK) {
            report(found, &fault);
        } else if (check_event_results(&results, traits, &fault) != TRK_OK) {
            trk_error_prefix(&fault, "%s: event %" PRIu64, path, index->id[event]);
            report(found, &fault);
        }
    }
    trk_results_free(&results);
}

/* What the reader of events passes over: the header, the diagnostics, and the columns that only given tracks have. */
static trk_status check_the_rest(const char *path, bool bare, bool *local_form, trk_error *error)
{
    tracks_summary summary;
    const trk_status status = tracks_summarise(path, &summary, error);
    tracks_header_free(&summary.header);
    if (status != TRK_OK || !bare)
        return status;
    given_reader *given;
    TRK_TRY(given_open(path, &given, error));
    *local_form = given_get_origin(given)->local_form;
    given_close(given);
    return TRK_OK;
}

static trk_status check_tracks_file(const char *path, tally *found, trk_error *error)
{
    tracks_reader *reader;
    TRK_TRY(tracks_reader_open(path, TRACKS_AS_STORED, &reader, error));
    bool local_form = false;
    trk_status status = check_the_rest(path, tracks_reader_index(reader)->bare, &local_form, error);
    if (status == TRK_OK)
        check_tracks(path, reader, local_form, found);
    if (status == TRK_OK && found->bad == 0)
        status = tracks_reader_verify(reader, ranks_self(MPI_COMM_WORLD), ranks_count(MPI_COMM_WORLD), error);
    tracks_reader_close(reader);
    return status;
}

static trk_status check_file(const char *path, trk_error *error)
{
    bool is_tracks;
    tally found = {0};
    trk_status status = file_is_tracks(path, &is_tracks, error);
    if (status == TRK_OK)
        status = is_tracks ? check_tracks_file(path, &found, error) : check_events_file(path, &found, error);
    TRK_TRY(ranks_agree(MPI_COMM_WORLD, status, error));
    MPI_Allreduce(MPI_IN_PLACE, &found.bad, 1, MPI_UINT64_T, MPI_SUM, MPI_COMM_WORLD);
    if (found.bad > 0)
        return trk_fail(error, "%s: %" PRIu64 " of %" PRIu64 " events %s bad", path, found.bad, found.events,
                        found.bad == 1 ? "is" : "are");
    if (ranks_self(MPI_COMM_WORLD) == 0)
        printf("%s: %" PRIu64 " event%s, no fault\n", path, found.events, found.events == 1 ? "" : "s");
    return TRK_OK;
}

trk_status command_check(int argc, char **argv, trk_error *error)
{
    const option options[] = {{0}};
    const command_syntax syntax = {"check FILE.h5...",
                                   "Reads all of each events or tracks file, and names the dataset, the event and the\n"
                                   "cause of each fault.",
                                   options, 1, INT_MAX};
    text_list files;
    TRK_TRY(options_parse(argc, argv, &syntax, &files, error));
    if (files.count == 1)
        return check_file(files.items[0], error);
    int faulty = 0;
    for (int i = 0; i < files.count; i++) {
        if (check_file(files.items[i], error) == TRK_OK)
            continue;
        faulty++;
        if (ranks_self(MPI_COMM_WORLD) == 0)
            fprintf(stderr, "trkmpi: %s\n", error->message);
    }
    return faulty == 0 ? TRK_OK : trk_fail(error, "faults in %d of %d files", faulty, files.count);
}
