#include "app/timing.h"

#include "hdf5io/h5/file.h"
#include "hdf5io/paths.h"

#include <errno.h>
#include <jansson.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

trk_status timing_check_path(const char *path, trk_error *error)
{
    h5_quiet();
    if (paths_stamp(path).bytes > 0 && H5Fis_hdf5(path) > 0)
        return trk_misuse(error, "--timing %s is an HDF5 file; name a JSON file to write", path);
    char copy[PATH_MAX];
    snprintf(copy, sizeof copy, "%s", path);
    if (access(path, W_OK) != 0 && (errno != ENOENT || access(dirname(copy), W_OK) != 0))
        return trk_fail(error, "%s: cannot write: %s", path, strerror(errno));
    return TRK_OK;
}

static void set_count(json_t *object, const char *key, uint64_t count)
{
    json_object_set_new(object, key, json_integer((json_int_t)count));
}

static void set_real(json_t *object, const char *key, double value)
{
    json_object_set_new(object, key, json_real(value));
}

static void set_text(json_t *object, const char *key, const char *text)
{
    json_object_set_new(object, key, json_string(text));
}

static json_t *describe_rank(const rank_report *rank)
{
    json_t *object = json_object();
    set_text(object, "host", rank->placement.host);
    set_text(object, "device", rank->placement.device);
    set_text(object, "cores", rank->placement.cores);
    set_count(object, "streams", (uint64_t)rank->placement.streams);
    set_count(object, "events", rank->events);
    set_count(object, "batches", rank->usage.batches);
    set_count(object, "retries", rank->usage.retries);
    set_count(object, "graphs", rank->usage.graphs);
    set_real(object, "read_seconds", rank->read_seconds);
    set_real(object, "copy_seconds", rank->copy_seconds);
    set_real(object, "compute_seconds", rank->compute_seconds);
    set_real(object, "wait_seconds", rank->wait_seconds);
    set_real(object, "write_seconds", rank->write_seconds);
    set_real(object, "agree_seconds", rank->agree_seconds);
    set_count(object, "pool_bytes", rank->placement.pool_bytes);
    set_count(object, "peak_device_bytes", rank->usage.peak_bytes);
    set_count(object, "peak_host_bytes", rank->peak_host_bytes);
    return object;
}

/* Sums what is moved and spent, and takes the largest of the peaks. */
static rank_report combine_ranks(const job_report *report)
{
    rank_report all = {0};
    for (const rank_report *rank = report->ranks; rank < report->ranks + report->rank_count; rank++) {
        for (int stage = 0; stage < TRK_STAGE_COUNT; stage++)
            all.usage.seconds[stage] += rank->usage.seconds[stage];
        all.bytes_read += rank->bytes_read;
        all.usage.bytes_up += rank->usage.bytes_up;
        all.usage.bytes_down += rank->usage.bytes_down;
        all.bytes_written += rank->bytes_written;
        all.usage.peak_bytes = MAX(all.usage.peak_bytes, rank->usage.peak_bytes);
        all.peak_host_bytes = MAX(all.peak_host_bytes, rank->peak_host_bytes);
    }
    return all;
}

static void add_totals(json_t *object, const job_report *report)
{
    const rank_report all = combine_ranks(report);
    json_t *stages = json_object();
    for (trk_stage stage = 0; stage < TRK_STAGE_COUNT; stage++)
        set_real(stages, trk_stage_name(stage), 1e3 * all.usage.seconds[stage] / (double)MAX(report->events, 1));
    json_object_set_new(object, "stage_ms_per_event", stages);
    set_count(object, "bytes_read", all.bytes_read);
    set_count(object, "bytes_to_device", all.usage.bytes_up);
    set_count(object, "bytes_from_device", all.usage.bytes_down);
    set_count(object, "bytes_written", all.bytes_written);
    set_count(object, "peak_device_bytes", all.usage.peak_bytes);
    set_count(object, "peak_host_bytes", all.peak_host_bytes);
}

static json_t *describe_run(const job_report *report)
{
    json_t *object = json_object();
    set_text(object, "version", TRKMPI_VERSION);
    set_text(object, "device", report->ranks[0].placement.device);
    set_text(object, "broadcast", report->broadcast);
    set_count(object, "events", report->events);
    set_count(object, "cells", report->cells);
    set_count(object, "tracks", report->tracks);
    set_count(object, "rounds", report->rounds);
    set_real(object, "startup_seconds", report->start_seconds);
    set_real(object, "run_seconds", report->run_seconds);
    set_real(object, "join_seconds", report->join_seconds);
    set_real(object, "events_per_second", (double)report->events / report->run_seconds);
    set_real(object, "events_per_second_with_startup",
             (double)report->events / (report->start_seconds + report->run_seconds));
    add_totals(object, report);
    json_t *ranks = json_array();
    for (int rank = 0; rank < report->rank_count; rank++)
        json_array_append_new(ranks, describe_rank(&report->ranks[rank]));
    json_object_set_new(object, "ranks", ranks);
    return object;
}

trk_status timing_write(const char *path, const job_report *report, trk_error *error)
{
    json_t *run = describe_run(report);
    const bool written = json_dump_file(run, path, JSON_INDENT(2) | JSON_REAL_PRECISION(6)) == 0;
    const trk_status status = written ? TRK_OK : trk_fail(error, "%s: cannot write: %s", path, strerror(errno));
    json_decref(run);
    return status;
}
