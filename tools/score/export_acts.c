#include "tools/score/export.h"
#include "tools/score/export_ids.h"
#include "tools/score/match.h"
#include "tools/score/perigee.h"
#include "tools/score/text_file.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

typedef struct {
    const char *folder;
    bool force;
} destination;

static trk_status create_event_file(const destination *to, uint64_t id, const char *name, text_file *file,
                                    trk_error *error)
{
    if (mkdir(to->folder, 0777) != 0 && errno != EEXIST)
        return trk_fail(error, "%s: cannot make the folder: %s", to->folder, strerror(errno));
    char path[PATH_MAX + 1]; /* so that a name that is cut short is still too long */
    snprintf(path, sizeof path, "%s/event%09" PRIu64 "-%s.csv", to->folder, id, name);
    return text_file_create(path, to->force, file, error);
}

static void write_parameters_header(FILE *out, bool on_plane)
{
    static const char *const bound[PERIGEE_COUNT] = {"u", "v", "phi", "theta", "qop"};
    const char *const *names = on_plane ? bound : PERIGEE_NAMES;
    fputs("trackId", out);
    for (int i = 0; i < PERIGEE_COUNT; i++)
        fprintf(out, ",%s", names[i]);
    for (int i = 0; i < PERIGEE_COUNT; i++)
        fprintf(out, ",var_%s", names[i]);
    for (int i = 0; i < PERIGEE_COUNT; i++)
        for (int j = 0; j < PERIGEE_COUNT; j++)
            if (i != j)
                fprintf(out, ",cov_%s%s", names[i], names[j]);
    fputc('\n', out);
}

static void write_parameters_row(FILE *out, const trk_results *event, size_t t)
{
    const float *covariance = &event->tracks_covariance[COVARIANCE_COUNT * t];
    fprintf(out, "%zu", t);
    for (int i = 0; i < PERIGEE_COUNT; i++)
        fprintf(out, ",%.9g", event->tracks_parameters[PERIGEE_COUNT * t + i]);
    for (int i = 0; i < PERIGEE_COUNT; i++)
        fprintf(out, ",%.9g", covariance[covariance_index(i, i)]);
    for (int i = 0; i < PERIGEE_COUNT; i++)
        for (int j = 0; j < PERIGEE_COUNT; j++)
            if (i != j)
                fprintf(out, ",%.9g", covariance[covariance_index(i, j)]);
    fputc('\n', out);
}

static trk_status write_parameters(const destination *to, const paired_event *event, trk_error *error)
{
    text_file file;
    TRK_TRY(create_event_file(to, event->id, "track_parameters", &file, error));
    write_parameters_header(file.stream, event->reference->is_plane);
    for (size_t t = 0; t < event->results->rows[TRK_TABLE_tracks]; t++)
        write_parameters_row(file.stream, event->results, t);
    return text_file_close(&file, TRK_OK, error);
}

typedef struct {
    uint64_t particle_id;
    uint32_t majority_hits;
    double probability;
    const char *kind;
} truth_columns;

static truth_columns truth_of_track(const event_match *match, size_t t)
{
    if (!match->truth || match->tracks[t].verdict.labelled == 0)
        return (truth_columns){.kind = "unknown"};
    const verdict *v = &match->tracks[t].verdict;
    truth_columns columns = {0, v->right, (double)v->right / v->labelled, v->judged ? "fake" : "unknown"};
    if (v->particle != TRK_NONE)
        columns.particle_id = match->truth->particles[v->particle].id;
    if (v->genuine) {
        const particle_match *particle = &match->particles[v->particle];
        const bool good = particle->finder != TRK_NONE ? particle->finder == t : !match->tracks[t].duplicate;
        columns.kind = good ? "good" : "duplicate";
    }
    return columns;
}

/* A cluster of cells takes the id of the true hit that it is matched to, and is left out if it has none. */
static void write_hit_ids(FILE *out, const event_match *match, size_t t, const uint32_t *measurements, uint32_t count,
                          const uint64_t *ids)
{
    const bool by_truth = !ids && match->truth && match->truth->has_measurement_ids;
    fputs(",\"[", out);
    for (uint32_t i = 0; i < (by_truth ? match->tracks[t].verdict.length : count); i++) {
        const uint64_t id = by_truth ? match->truth->hits[match->hits[match->tracks[t].first_hit + i]].measurement_id
                            : ids    ? ids[measurements[i]]
                                     : measurements[i];
        if (id != TRK_NO_ID)
            fprintf(out, "%" PRIu64 ",", id);
    }
    fputs("]\"", out);
}

static void write_track_figures(FILE *out, const trk_results *event, size_t t, truth_columns truth)
{
    const unsigned hits = event->tracks_hit_count[t], holes = event->tracks_holes[t], ndf = event->tracks_ndf[t];
    const unsigned outliers = event->tracks_outliers[t], shared = event->tracks_shared_hits[t];
    const double chi2 = event->tracks_chi2[t];
    const kinematics k = kinematics_of_track(&event->tracks_parameters[PERIGEE_COUNT * t]);

    fprintf(out, "%zu,0,%" PRIu64 ",", t, truth.particle_id);
    fprintf(out, "%u,%u,%u,%u,%u,%u,", hits + outliers + holes, truth.majority_hits, hits, outliers, holes, shared);
    fprintf(out, "%g,%u,%g,%g,%g,%g,", chi2, ndf, chi2 / ndf, k.pt, k.eta, k.phi);
    fprintf(out, "%g,%s", truth.probability, truth.kind);
}

static void write_track_rows(FILE *out, const trk_results *event, const event_match *match, const uint64_t *ids)
{
    fputs("track_id,seed_id,particleId,nStates,nMajorityHits,nMeasurements,nOutliers,nHoles,nSharedHits,"
          "chi2,ndf,chi2/ndf,pT,eta,phi,truthMatchProbability,good/duplicate/fake,Hits_ID,Measurements_ID\n",
          out);
    for (size_t t = 0, first = 0; t < event->rows[TRK_TABLE_tracks]; first += event->tracks_hit_count[t++]) {
        write_track_figures(out, event, t, truth_of_track(match, t));
        for (int name = 0; name < 2; name++) /* ACTS renamed this column in its version 43 */
            write_hit_ids(out, match, t, event->hits_measurement + first, event->tracks_hit_count[t], ids);
        fputc('\n', out);
    }
}

static trk_status write_tracks(const destination *to, const paired_event *event, trk_error *error)
{
    text_file file;
    TRK_TRY(create_event_file(to, event->id, "tracks", &file, error));
    event_match match = {0};
    uint64_t *ids;
    trk_status status = measurement_ids_read(event, &ids, error);
    if (status == TRK_OK && event->truth)
        status = match_event(event->detector, event->results, event->truth, &match, error);
    if (status == TRK_OK)
        write_track_rows(file.stream, event->results, &match, ids);
    free(ids);
    match_free(&match);
    return text_file_close(&file, status, error);
}

static trk_status write_event(void *context, const paired_event *event, trk_error *error)
{
    const destination *to = context;
    TRK_TRY(write_tracks(to, event, error));
    return write_parameters(to, event, error);
}

trk_status export_acts(const pairing *files, const char *folder, bool force, trk_error *error)
{
    pairing for_ids = *files;
    for_ids.ids_suffice = true;
    return pairing_visit(&for_ids, write_event, &(destination){folder, force}, error);
}
