#include "dist/parts.h"

#include "dist/ranks.h"
#include "hdf5io/crc.h"
#include "hdf5io/events/clusters_group.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

static const char segment_prefix[] = "segment-";
static const char next_prefix[] = "next-";   /* and the next segment's number, so that a deleted one's is not reused */
static const char force_prefix[] = "force-"; /* lets one job, when it is resumed, replace one old output */

typedef struct {
    char text[64];
} file_name;

typedef struct {
    struct dirent **entries;
    int count;
} listing;

static bool exists(const char *path)
{
    struct stat status;
    return lstat(path, &status) == 0;
}

static bool is_rank_0(const parts_folder *parts)
{
    return ranks_self(parts->draft.ranks) == 0;
}

static file_name numbered(const char *prefix, uint64_t number, const char *ending)
{
    file_name name;
    snprintf(name.text, sizeof name.text, "%s%06" PRIu64 "%s", prefix, number, ending);
    return name;
}

/* By rising number. Unlike asking for a name, listing makes an NFS client drop what it remembers of the folder. */
static listing list_files(const parts_folder *parts, const char *prefix)
{
    struct dirent **entries = NULL;
    const int count = scandir(parts->draft.folder.text, &entries, NULL, versionsort);
    int kept = 0;
    for (int i = 0; i < count; i++) {
        if (strncmp(entries[i]->d_name, prefix, strlen(prefix)) == 0)
            entries[kept++] = entries[i];
        else
            free(entries[i]);
    }
    return (listing){entries, kept};
}

static void free_listing(listing found)
{
    for (int i = 0; i < found.count; i++)
        free(found.entries[i]);
    free((void *)found.entries);
}

/* One more than the highest number after this prefix; 0 if no file has it. */
static uint64_t past_highest(const parts_folder *parts, const char *prefix)
{
    const listing found = list_files(parts, prefix);
    const uint64_t past =
        found.count > 0 ? strtoull(found.entries[found.count - 1]->d_name + strlen(prefix), NULL, 10) + 1 : 0;
    free_listing(found);
    return past;
}

static trk_status leave_mark(const parts_folder *parts, file_name name, trk_error *error)
{
    const output_draft *draft = &parts->draft;
    const int mark = creat(draft_inside(draft, name.text).text, 0666);
    if (mark < 0)
        return trk_fail(error, "%s: cannot write in %s: %s", draft->output, draft->folder.text, strerror(errno));
    close(mark);
    return TRK_OK;
}

/* A forgotten output makes the last input the output, and that may be locked, damaged, or hold another file's cells. */
static trk_status check_replaceable(const char *output, bool packs, trk_error *error)
{
    h5_quiet();
    if (paths_stamp(output).bytes == 0 || H5Fis_hdf5(output) == 0)
        return TRK_OK;
    hid_t file = H5I_INVALID_HID;
    if (h5_open(output, &file, error) != TRK_OK) {
        trk_error_prefix(error, "%s exists and may be an events file; remove it if it is an old output", output);
        return TRK_FAILED;
    }
    const bool is_tracks = h5_check_format(file, TRACKS_FORMAT, UINT64_MAX, error) == TRK_OK;
    const bool is_events = h5_check_format(file, EVENTS_FORMAT, UINT64_MAX, error) == TRK_OK;
    const bool is_packed = clusters_group_read_job(file, &(uint64_t){0});
    H5Fclose(file);
    if (is_tracks || (packs && is_packed))
        return TRK_OK;
    return trk_misuse(error, "%s exists and is %s, which is never replaced; the last argument names the output", output,
                      is_events ? "an events file" : "an HDF5 file other than a tracks file");
}

trk_status parts_check_inputs(MPI_Comm ranks, const char *output, const char *const *inputs, int count,
                              trk_error *error)
{
    trk_status status = TRK_OK;
    for (int i = 0; i < count && ranks_self(ranks) == 0; i++)
        if (paths_are_same_file(inputs[i], output))
            status = trk_misuse(error, "the output %s is also the input %s; name another output", output, inputs[i]);
    return ranks_agree(ranks, status, error);
}

static trk_status check_output(const char *output, job_start start, bool packs, trk_error *error)
{
    TRK_TRY(draft_check_name(output, error));
    TRK_TRY(check_replaceable(output, packs, error));
    return start == JOB_FRESH && exists(output) ? draft_refuse_existing(output, error) : TRK_OK;
}

trk_status parts_check_output(MPI_Comm ranks, const char *output, job_start start, bool packs, trk_error *error)
{
    return ranks_agree(ranks, ranks_self(ranks) == 0 ? check_output(output, start, packs, error) : TRK_OK, error);
}

uint32_t parts_job_checksum(const tracks_header *header)
{
    const uint64_t words[] = {header->range[0], header->range[1], header->requests};
    uint32_t sum = crc_add(0, words, sizeof words);
    sum = crc_add(sum, header->configuration, strlen(header->configuration));
    sum = crc_add(sum, header->last_stage, strlen(header->last_stage));
    for (const tracks_input *input = header->inputs; input < header->inputs + header->input_count; input++)
        sum = crc_add(sum, (uint64_t[]){input->fingerprint.checksum, input->events_checksum}, 2 * sizeof(uint64_t));
    return sum;
}

static file_name force_mark(const char *output, const tracks_header *header)
{
    const file_stamp old = paths_stamp(output);
    const uint64_t words[] = {old.bytes, old.seconds, old.nanoseconds};
    return numbered(force_prefix, crc_add(parts_job_checksum(header), words, sizeof words), "");
}

/* `if_damaged` is the advice for a file that cannot be read. */
static trk_status read_saved(const char *path, const tracks_header *wanted, const char *if_damaged,
                             tracks_extent *extent, trk_error *error)
{
    tracks_header saved;
    const trk_status read = tracks_header_read(path, &saved, extent, error);
    const trk_status status = read == TRK_OK ? tracks_header_same_job(&saved, wanted, error) : read;
    tracks_header_free(&saved);
    const trk_error cause = *error;
    if (read != TRK_OK)
        trk_error_set(error, "cannot resume: %s; %s", cause.message, if_damaged);
    else if (status != TRK_OK)
        trk_error_set(error, "cannot resume: %s %s; --force starts afresh", path, cause.message);
    return status;
}

/* Counts the segments up to the first that does not go on where those before it end. */
static trk_status follow_segments(parts_folder *parts, listing segments, const tracks_header *header, trk_error *error)
{
    parts_progress *saved = &parts->saved;
    for (; saved->segments < (uint64_t)segments.count; saved->segments++) {
        tracks_extent extent = {0};
        TRK_TRY(read_saved(draft_inside(&parts->draft, segments.entries[saved->segments]->d_name).text, header,
                           PARTS_DAMAGE_ADVICE, &extent, error));
        if (extent.events > 0 && extent.first_event != header->range[0] + saved->events)
            break;
        saved->events += extent.events;
    }
    if (saved->events > header->range[1] - header->range[0])
        return trk_fail(error, "%s holds more events than the job has; --force starts afresh",
                        parts->draft.folder.text);
    return TRK_OK;
}

static trk_status read_packed(const char *path, const tracks_header *wanted, tracks_extent *extent, trk_error *error)
{
    hid_t file;
    TRK_TRY(trk_error_in(path, h5_open(path, &file, error), error));
    uint64_t job;
    const bool is_own = clusters_group_read_job(file, &job) && job == parts_job_checksum(wanted);
    H5Fclose(file);
    *extent = (tracks_extent){wanted->range[1] - wanted->range[0], wanted->range[0], .complete = true};
    return is_own ? TRK_OK
                  : trk_misuse(error,
                               "cannot resume: %s was not packed from these events with these options; "
                               "--force starts afresh",
                               path);
}

/* Segments beside a finished output are its leftovers, or the work of another job that is to replace it. */
static trk_status find_finished(parts_folder *parts, listing segments, const tracks_header *header, trk_error *error)
{
    tracks_extent extent = {0};
    TRK_TRY(parts->packs ? read_packed(parts->draft.output, header, &extent, error)
                         : read_saved(parts->draft.output, header, "--force starts afresh", &extent, error));
    if (!extent.complete)
        return draft_refuse_existing(parts->draft.output, error);
    if (follow_segments(parts, segments, header, error) == TRK_OK)
        draft_remove(&parts->draft, segment_prefix, "");
    parts->saved = (parts_progress){.events = extent.events, .finished = true};
    return TRK_OK;
}

static trk_status take_over(parts_folder *parts, listing segments, job_start start, const tracks_header *header,
                            trk_error *error)
{
    const output_draft *draft = &parts->draft;
    const file_name mark = force_mark(draft->output, header);
    parts->may_replace = start == JOB_FORCE || (start == JOB_RESUME && exists(draft_inside(draft, mark.text).text));
    parts->next_number = MAX(past_highest(parts, segment_prefix), MAX(past_highest(parts, next_prefix), 1) - 1);
    if (start == JOB_FRESH && segments.count > 0)
        return trk_fail(error, "%s holds an unfinished run; pass --resume to go on with it or --force to start afresh",
                        draft->folder.text);
    if (start == JOB_RESUME && exists(draft->output) && !parts->may_replace)
        return find_finished(parts, segments, header, error);
    if (start == JOB_RESUME)
        TRK_TRY(follow_segments(parts, segments, header, error));
    if (parts->saved.segments < (uint64_t)segments.count)
        draft_remove(draft, segment_prefix, segments.entries[parts->saved.segments]->d_name);
    if (start == JOB_RESUME && parts->may_replace)
        return TRK_OK;
    draft_remove(draft, force_prefix, "");
    return parts->may_replace ? leave_mark(parts, mark, error) : TRK_OK;
}

trk_status parts_open(MPI_Comm ranks, const char *output, job_start start, const tracks_header *header,
                      parts_folder *parts, trk_error *error)
{
    *parts = (parts_folder){.packs = header->requests & TRK_WRITE_CLUSTERS};
    TRK_TRY(draft_open(ranks, output, &parts->draft, error));
    trk_status status = TRK_OK;
    if (is_rank_0(parts)) {
        const listing segments = list_files(parts, segment_prefix);
        status = take_over(parts, segments, start, header, error);
        free_listing(segments);
    }
    status = ranks_agree(ranks, status, error);
    ranks_broadcast(ranks, 0, &parts->saved, sizeof parts->saved);
    if (status != TRK_OK)
        parts_close(parts);
    return status;
}

static trk_status list_segments(const parts_folder *parts, draft_path *paths, trk_error *error)
{
    const listing segments = list_files(parts, segment_prefix);
    const bool all_there = (uint64_t)segments.count == parts->saved.segments;
    for (int i = 0; all_there && i < segments.count; i++)
        paths[i] = draft_inside(&parts->draft, segments.entries[i]->d_name);
    free_listing(segments);
    return all_there ? TRK_OK : trk_fail(error, "the segments in %s changed during the run", parts->draft.folder.text);
}

trk_status parts_list(const parts_folder *parts, draft_path *paths, trk_error *error)
{
    TRK_TRY(ranks_agree(parts->draft.ranks, is_rank_0(parts) ? list_segments(parts, paths, error) : TRK_OK, error));
    ranks_broadcast(parts->draft.ranks, 0, paths, parts->saved.segments * sizeof *paths);
    return TRK_OK;
}

static trk_status name_segment(parts_folder *parts, trk_error *error)
{
    const uint64_t number = parts->next_number++;
    TRK_TRY(leave_mark(parts, numbered(next_prefix, number + 1, ""), error));
    unlink(draft_inside(&parts->draft, numbered(next_prefix, number, "").text).text);
    return draft_keep(&parts->draft, numbered(segment_prefix, number, ".h5").text, error);
}

trk_status parts_keep(parts_folder *parts, uint64_t events, trk_error *error)
{
    TRK_TRY(ranks_agree(parts->draft.ranks, is_rank_0(parts) ? name_segment(parts, error) : TRK_OK, error));
    draft_renew(&parts->draft);
    parts->saved.segments++;
    parts->saved.events += events;
    return TRK_OK;
}

static trk_status put_in_place(const parts_folder *parts, trk_error *error)
{
    TRK_TRY(check_output(parts->draft.output, parts->may_replace ? JOB_FORCE : JOB_FRESH, parts->packs, error));
    TRK_TRY(draft_publish(&parts->draft, error));
    draft_remove(&parts->draft, segment_prefix, "");
    return TRK_OK;
}

trk_status parts_publish(parts_folder *parts, trk_error *error)
{
    return ranks_agree(parts->draft.ranks, is_rank_0(parts) ? put_in_place(parts, error) : TRK_OK, error);
}

void parts_close(parts_folder *parts)
{
    if (parts->draft.lock >= 0 && past_highest(parts, segment_prefix) == 0) {
        draft_remove(&parts->draft, force_prefix, "");
        draft_remove(&parts->draft, next_prefix, "");
    }
    draft_close(&parts->draft);
}
