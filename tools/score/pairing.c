#include "tools/score/pairing.h"

#include "hdf5io/paths.h"
#include "hdf5io/tracks/reader.h"
#include "tools/score/hit_index.h"
#include "tools/score/hit_lists.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { SAMPLE_HITS = 200 }; /* enough to tell tracks of these events from tracks of others */

typedef struct {
    pairing files;
    event_visitor visit;
    void *context;
    tracks_reader *tracks;
    const tracks_index *index;
    trk_results results;
    /* The input in hand. */
    const char *events_path;
    events_reader *events;
    bool reads_truth;
    trk_detector detector;
    size_t sampled_hits, unmatched_hits;
} walk;

/* Orders rows by a column, and keeps the order of equals. */
static int by_key(const void *a, const void *b, void *context)
{
    const uint64_t *key = context, i = *(const uint64_t *)a, j = *(const uint64_t *)b;
    return key[i] != key[j] ? (key[i] > key[j]) - (key[i] < key[j]) : (i > j) - (i < j);
}

static trk_status mismatch(const walk *w, trk_error *error)
{
    trk_error_prefix(error, "%s was not made from %s", w->files.tracks_path, w->events_path);
    return TRK_FAILED;
}

static trk_status check_modules(const walk *w, trk_error *error)
{
    if (!w->index->geometry_id)
        return TRK_OK;
    if (w->detector.module_count != w->index->module_count)
        return trk_fail(error, "their detectors have %" PRIu64 " and %u modules", w->index->module_count,
                        w->detector.module_count);
    for (uint32_t m = 0; m < w->detector.module_count; m++)
        if (w->detector.modules[m].geometry_id != w->index->geometry_id[m])
            return trk_fail(error, "their detectors differ in the geometry_id of module %u", m);
    return TRK_OK;
}

static trk_status check_events(const walk *w, const uint64_t *rows, uint64_t count, trk_error *error)
{
    const events_index *events = events_get_index(w->events);
    for (uint64_t i = 0; i < count; i++) {
        const uint64_t entry = w->index->entry[rows[i]], id = w->index->id[rows[i]];
        if (entry >= events->count)
            return trk_fail(error, "its event %" PRIu64 " is from row %" PRIu64 ", but there are %" PRIu64 " events",
                            id, entry, events->count);
        if (events->id[entry] != id)
            return trk_fail(error, "its event %" PRIu64 " is from row %" PRIu64 ", which holds event %" PRIu64, id,
                            entry, events->id[entry]);
    }
    return TRK_OK;
}

static trk_status open_input(walk *w, const uint64_t *rows, uint64_t count, trk_error *error)
{
    TRK_TRY(events_open(w->events_path, &w->events, error));
    const events_index *events = events_get_index(w->events);
    w->reads_truth = events->has_truth || !(w->files.ids_suffice && events->has_ids);
    if (w->reads_truth)
        TRK_TRY(events_open_truth(w->events, error));
    TRK_TRY(events_read_detector(w->events, &w->detector, error));
    if (check_modules(w, error) != TRK_OK || check_events(w, rows, count, error) != TRK_OK)
        return mismatch(w, error);
    float *beam = w->detector.beam.position;
    if (w->index->inputs)
        memcpy(beam, w->index->inputs[w->index->input[rows[0]]].beam_position, 3 * sizeof *beam);
    return TRK_OK;
}

static void close_input(walk *w)
{
    if (w->events)
        events_close(w->events);
    w->events = NULL;
    trk_detector_free(&w->detector);
    w->detector = (trk_detector){0};
    w->sampled_hits = w->unmatched_hits = 0;
}

/* Other events may have the same detector and ids, as those of another random seed do. Only their hits tell. */
static trk_status check_first_hits(walk *w, const trk_truth *truth, trk_error *error)
{
    if (w->sampled_hits >= SAMPLE_HITS)
        return TRK_OK;
    const trk_results *event = &w->results;
    hit_index index;
    const trk_status status = hit_index_build(&w->detector, truth, &index, error);
    for (size_t h = 0; status == TRK_OK && h < event->rows[TRK_TABLE_hits]; h++, w->sampled_hits++)
        w->unmatched_hits += hit_index_nearest(&index, event->hits_module[h], &event->hits_local[2 * h]) == TRK_NONE;
    hit_index_free(&index);
    if (w->sampled_hits < SAMPLE_HITS || 2 * w->unmatched_hits <= w->sampled_hits)
        return status;
    trk_error_set(error, "%zu of its first %zu hits lie on no true hit", w->unmatched_hits, w->sampled_hits);
    return mismatch(w, error);
}

static trk_status call_visitor(walk *w, uint64_t row, const trk_truth *truth, trk_error *error)
{
    const paired_event event = {.input = w->index->input[row],
                                .id = w->files.renumber ? row : w->index->id[row],
                                .results = &w->results,
                                .reference = &w->index->reference,
                                .detector = truth ? &w->detector : NULL,
                                .truth = truth,
                                .events = w->events,
                                .events_path = w->events_path,
                                .entry = w->index->entry[row]};
    const trk_status status = w->visit(w->context, &event, error);
    if (status != TRK_OK)
        trk_error_prefix(error, "%s: event %" PRIu64, w->files.tracks_path, event.id);
    return status;
}

static trk_status complete_hits(walk *w, uint64_t row, trk_error *error)
{
    if (w->index->lacks_places)
        TRK_TRY(hit_lists_place(w->events, w->index->entry[row], &w->results, error));
    return tracks_check_modules(&w->results, w->detector.module_count, error);
}

static trk_status visit_event(walk *w, uint64_t row, trk_error *error)
{
    TRK_TRY(tracks_read_event(w->tracks, row, &w->results, error));
    if (!w->events)
        return call_visitor(w, row, NULL, error);
    if (w->index->bare && complete_hits(w, row, error) != TRK_OK) {
        trk_error_prefix(error, "%s: event %" PRIu64, w->files.tracks_path, w->index->id[row]);
        return TRK_FAILED;
    }
    if (!w->reads_truth)
        return call_visitor(w, row, NULL, error);
    trk_truth truth;
    TRK_TRY(events_read_truth(w->events, w->index->entry[row], &truth, error));
    trk_status status = check_first_hits(w, &truth, error);
    if (status == TRK_OK)
        status = call_visitor(w, row, &truth, error);
    trk_truth_free(&truth);
    return status;
}

/* `rows` are all of one input's. */
static trk_status visit_input(walk *w, const uint64_t *rows, uint64_t count, trk_error *error)
{
    const pairing *files = &w->files;
    trk_status status = TRK_OK;
    if (files->events_count > 0) {
        w->events_path = files->events_paths[files->events_count > 1 ? w->index->input[rows[0]] : 0];
        status = open_input(w, rows, count, error);
    }
    for (uint64_t i = 0; status == TRK_OK && i < count; i++)
        status = visit_event(w, rows[i], error);
    close_input(w);
    return status;
}

static trk_status check_file_count(const pairing *files, uint64_t inputs, trk_error *error)
{
    if (files->input != PAIR_ALL_INPUTS && (uint64_t)files->input >= inputs)
        return trk_misuse(error, "--input %d: %s has %" PRIu64 " inputs, which count from 0", files->input,
                          files->tracks_path, inputs);
    const bool picks_one = files->events_count == 1 && files->input != PAIR_ALL_INPUTS;
    if (files->events_count > 0 && (uint64_t)files->events_count != inputs && !picks_one)
        return trk_misuse(error,
                          "%s was made from %" PRIu64 " input(s), not %d: give them all in the run's order, or one of "
                          "them and its place with --input",
                          files->tracks_path, inputs, files->events_count);
    return TRK_OK;
}

typedef struct {
    file_stamp file;
    tracks_input recorded;
    uint64_t input;
} input_identity;

static int compare_identities(const input_identity *a, const input_identity *b)
{
    const int by_file = paths_compare_places(&a->file, &b->file);
    return by_file ? by_file : memcmp(&a->recorded, &b->recorded, offsetof(tracks_input, beam_position));
}

static int by_identity(const void *left, const void *right)
{
    const input_identity *a = left, *b = right;
    const int order = compare_identities(a, b);
    return order ? order : (a->input > b->input) - (a->input < b->input);
}

/* Marks each input that is an earlier one again: the same events file or, without those, the same record. */
static trk_status find_repeats(const walk *w, bool *repeats, trk_error *error)
{
    const uint64_t count = w->index->input_count;
    const bool by_file = (uint64_t)w->files.events_count == count;
    input_identity *all = calloc(count + 1, sizeof *all);
    if (!all)
        return trk_fail(error, "%s: out of memory for the list of inputs", w->files.tracks_path);
    for (uint64_t i = 0; i < count; i++)
        all[i] = by_file ? (input_identity){.file = paths_stamp(w->files.events_paths[i]), .input = i}
                         : (input_identity){.recorded = w->index->inputs[i], .input = i};
    qsort(all, count, sizeof *all, by_identity);
    for (uint64_t i = 1; i < count; i++)
        repeats[all[i].input] =
            (all[i].file.inode || all[i].recorded.fingerprint.bytes) && compare_identities(&all[i], &all[i - 1]) == 0;
    free(all);
    return TRK_OK;
}

/* One events file serves a run that was given it several times. */
static trk_status choose_inputs(walk *w, bool *left_out, trk_error *error)
{
    const uint64_t count = w->index->input_count;
    if (w->files.input == PAIR_ALL_INPUTS && w->index->inputs) {
        TRK_TRY(find_repeats(w, left_out, error));
        if (count > 1 && !memchr(left_out + 1, false, count - 1))
            w->files.input = 0;
    }
    for (uint64_t i = 0; i < count && w->files.input != PAIR_ALL_INPUTS; i++)
        left_out[i] = i != (uint64_t)w->files.input;
    return check_file_count(&w->files, count, error);
}

static trk_status check_distinct_ids(const walk *w, uint64_t *rows, uint64_t count, trk_error *error)
{
    const uint64_t *id = w->index->id, *input = w->index->input;
    qsort_r(rows, count, sizeof *rows, by_key, (void *)id);
    for (uint64_t i = 1; i < count; i++) {
        const uint64_t a = rows[i - 1], b = rows[i];
        if (id[a] == id[b] && input[a] == input[b])
            return trk_misuse(error,
                              "%s: rows %" PRIu64 " and %" PRIu64 " both have the event id %" PRIu64
                              "; pass --renumber to name events by their rows",
                              w->files.tracks_path, a, b, id[a]);
        if (id[a] == id[b])
            return trk_misuse(error,
                              "%s: inputs %" PRIu64 " and %" PRIu64 " both have an event %" PRIu64
                              "; take one at a time with --input, or pass --renumber",
                              w->files.tracks_path, input[a], input[b], id[a]);
    }
    return TRK_OK;
}

static trk_status visit_inputs(walk *w, const bool *left_out, trk_error *error)
{
    const uint64_t *input = w->index->input;
    uint64_t *rows = calloc(w->index->event_count + 1, sizeof *rows);
    if (!rows)
        return trk_fail(error, "%s: out of memory for the list of events", w->files.tracks_path);
    uint64_t count = 0;
    for (uint64_t row = 0; row < w->index->event_count; row++)
        if (!left_out[input[row]])
            rows[count++] = row;
    trk_status status =
        w->files.distinct_ids && !w->files.renumber ? check_distinct_ids(w, rows, count, error) : TRK_OK;

    qsort_r(rows, count, sizeof *rows, by_key, (void *)input);
    for (uint64_t first = 0, end = 0; status == TRK_OK && first < count; first = end) {
        while (end < count && input[rows[end]] == input[rows[first]])
            end++;
        status = visit_input(w, rows + first, end - first, error);
    }
    free(rows);
    return status;
}

trk_status pairing_visit(const pairing *files, event_visitor visit, void *context, trk_error *error)
{
    walk w = {.files = *files, .visit = visit, .context = context};
    TRK_TRY(tracks_reader_open(files->tracks_path, files->requests, &w.tracks, error));
    tracks_index index = *tracks_reader_index(w.tracks);
    w.index = &index;
    trk_status status = index.inputs ? TRK_OK : hit_lists_find_events(files, &index, error);
    bool *left_out = calloc(index.input_count + 1, sizeof *left_out);
    if (status == TRK_OK)
        status = left_out ? choose_inputs(&w, left_out, error) : trk_fail(error, "out of memory");
    if (left_out && status == TRK_OK)
        status = visit_inputs(&w, left_out, error);
    free(left_out);
    if (!index.inputs) {
        free(index.input);
        free(index.entry);
    }
    trk_results_free(&w.results);
    tracks_reader_close(w.tracks);
    return status;
}
