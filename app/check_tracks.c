#include "app/check_tracks.h"

#include "gpu/given/forms.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

static bool are_finite(const float *values, size_t count)
{
    double sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += values[i];
    return isfinite(sum);
}

/* As a given track is left that cannot be fitted, and as a bare list of hits is read. */
static bool is_failed_fit(const trk_results *event, size_t track)
{
    bool all_unknown = isnan(event->tracks_chi2[track]);
    for (int i = 0; i < PAR_COUNT; i++)
        all_unknown = all_unknown && isnan(event->tracks_parameters[PAR_COUNT * track + i]);
    return all_unknown;
}

static trk_status check_track(const trk_results *event, size_t track, tracks_traits file, trk_error *error)
{
    const float *parameters = &event->tracks_parameters[PAR_COUNT * track], chi2 = event->tracks_chi2[track];
    float covariance[15];
    memcpy(covariance, &event->tracks_covariance[15 * track], sizeof covariance);
    const bool has_momentum = !isnan(parameters[4]); /* that needs a field */
    if (!has_momentum)
        memcpy(covariance + 10, (float[]){0, 0, 0, 0, 1}, PAR_COUNT * sizeof *covariance);
    if (!are_finite(parameters, has_momentum ? 5 : 4) || !are_finite(covariance, 15) || !isfinite(chi2))
        return trk_fail(error, "/tracks: the parameters, covariance or chi2 of track %zu are not finite", track);
    if (chi2 < 0)
        return trk_fail(error, "/tracks/chi2: that of track %zu is negative", track);
    const float theta = parameters[3];
    const bool has_theta = file.on_plane ? theta >= 0 && theta <= TRK_PI : theta > 0 && theta < TRK_PI;
    if (file.local_form ? !(fabsf(parameters[2]) < 1) : !has_theta)
        return trk_fail(error, "/tracks/parameters: %s of track %zu is out of range",
                        file.local_form ? "sin phi" : "theta", track);
    trk_covariance factors;
    if (!covariance_of_triangle(covariance, &factors))
        return trk_fail(error,
                        "/tracks/covariance: that of track %zu has a variance that is not positive, or is not positive "
                        "definite",
                        track);
    return TRK_OK;
}

/* `width` values a row. Without the table, `values` is NULL. */
static trk_status check_reals(const char *path, const float *values, size_t rows, size_t width, float least_allowed,
                              trk_error *error)
{
    for (size_t i = 0; values && i < rows * width; i++)
        if (!(isfinite(values[i]) && values[i] >= least_allowed))
            return trk_fail(error, "%s holds %g", path, values[i]);
    return TRK_OK;
}

static trk_status check_rows(const char *path, const uint32_t *values, size_t count, uint64_t end, bool may_be_none,
                             trk_error *error)
{
    for (size_t i = 0; values && i < count; i++)
        if (values[i] >= end && !(may_be_none && values[i] == TRK_NONE))
            return trk_fail(error, "%s names row %u of only %zu", path, values[i], (size_t)end);
    return TRK_OK;
}

static trk_status check_hits(const trk_results *event, uint64_t measurements, trk_error *error)
{
    const size_t hits = event->rows[TRK_TABLE_hits];
    TRK_TRY(check_reals("/hits/local", event->hits_local, hits, 2, -INFINITY, error));
    TRK_TRY(check_rows("/hits/measurement", event->hits_measurement, hits, measurements, false, error));
    for (size_t h = 0; event->measurements_module && h < hits; h++)
        if (event->measurements_module[event->hits_measurement[h]] != event->hits_module[h])
            return trk_fail(error, "/hits/module: hit %zu is on another module than its measurement", h);
    return TRK_OK;
}

static trk_status check_distinct(const uint32_t *hits, size_t count, size_t track, trk_error *error)
{
    uint32_t *sorted = calloc(count, sizeof *sorted);
    if (!sorted)
        return trk_fail(error, "out of memory for %zu hits", count);
    qsort(memcpy(sorted, hits, count * sizeof *hits), count, sizeof *hits, trk_compare_words);
    trk_status status = TRK_OK;
    for (size_t h = 1; h < count && status == TRK_OK; h++)
        if (sorted[h] == sorted[h - 1])
            status = trk_fail(error, "/hits/measurement: track %zu has row %u twice", track, sorted[h]);
    free(sorted);
    return status;
}

/* A failed fit leaves its states undefined, and later legs have none. */
static trk_status check_states(const trk_results *event, size_t first, size_t hits, trk_error *error)
{
    if (!event->hits_state)
        return TRK_OK;
    TRK_TRY(check_reals("/hits/residual", event->hits_residual + 2 * first, hits, 2, -INFINITY, error));
    TRK_TRY(check_reals("/hits/residual_variance", event->hits_residual_variance + 2 * first, hits, 2, 0, error));
    for (size_t h = first; h < first + hits; h++)
        if (!are_finite(event->hits_state + 6 * h, 5)) /* q/p needs a field */
            return trk_fail(error, "/hits/state is not finite in the event's row %zu", h);
    return TRK_OK;
}

static trk_status check_vertices(const trk_results *event, trk_error *error)
{
    const size_t tracks = event->rows[TRK_TABLE_tracks], vertices = event->rows[TRK_TABLE_vertices];
    TRK_TRY(check_reals("/vertices/position", event->vertices_position, vertices, 3, -INFINITY, error));
    TRK_TRY(check_reals("/vertices/covariance", event->vertices_covariance, vertices, 6, -INFINITY, error));
    TRK_TRY(check_reals("/vertices/chi2", event->vertices_chi2, vertices, 1, 0, error));
    TRK_TRY(check_reals("/vertices/ndf", event->vertices_ndf, vertices, 1, -1, error));
    for (size_t vertex = 0; vertex < vertices; vertex++) {
        const float *covariance = &event->vertices_covariance[6 * vertex];
        if (!(covariance[0] > 0 && covariance[2] > 0 && covariance[5] > 0))
            return trk_fail(error, "/vertices/covariance: vertex %zu has a variance that is not positive", vertex);
    }
    for (size_t track = 0; track < tracks; track++)
        if (!(event->tracks_vertex_weight[track] >= 0 && event->tracks_vertex_weight[track] <= 1))
            return trk_fail(error, "/tracks/vertex_weight holds %g", event->tracks_vertex_weight[track]);
    return check_rows("/tracks/vertex", event->tracks_vertex, tracks, vertices, true, error);
}

static trk_status check_optional_tables(const trk_results *event, uint64_t modules, uint64_t measurements,
                                        trk_error *error)
{
    const size_t rows = event->rows[TRK_TABLE_measurements], seeds = event->rows[TRK_TABLE_seeds];
    TRK_TRY(check_rows("/measurements/module", event->measurements_module, rows, modules, false, error));
    TRK_TRY(check_reals("/measurements/local", event->measurements_local, rows, 2, -INFINITY, error));
    TRK_TRY(check_reals("/measurements/variance", event->measurements_variance, rows, 2, FLT_MIN, error));
    TRK_TRY(check_rows("/cell_links/measurement", event->cell_links_measurement, event->rows[TRK_TABLE_cell_links],
                       measurements, true, error));
    TRK_TRY(
        check_rows("/seeds/measurements", event->seeds_measurements, TRK_SEED_HITS * seeds, measurements, true, error));
    for (size_t seed = 0; seed < seeds; seed++)
        if (event->seeds_fate[seed] > TRK_SEED_NOT_FOLLOWED)
            return trk_fail(error, "/seeds/fate is %u, which is none", event->seeds_fate[seed]);
    return TRK_OK;
}

trk_status check_event_results(const trk_results *event, tracks_traits file, trk_error *error)
{
    const uint64_t measurements =
        event->requests & TRK_WRITE_MEASUREMENTS ? event->rows[TRK_TABLE_measurements] : TRK_MAX_EVENT_CELLS;
    TRK_TRY(check_hits(event, measurements, error));
    for (size_t track = 0, hit = 0; track < event->rows[TRK_TABLE_tracks]; track++) {
        const size_t hits = event->tracks_hit_count ? event->tracks_hit_count[track] : 0;
        const size_t later = event->tracks_hit_count ? event->tracks_later_hits[track] : 0;
        if (later > hits || (later > 0 && later == hits && !is_failed_fit(event, track)))
            return trk_fail(error, "/tracks/later_hits is %zu for track %zu, which has only %zu hits", later, track,
                            hits);
        if (!is_failed_fit(event, track)) {
            TRK_TRY(check_track(event, track, file, error));
            TRK_TRY(check_states(event, hit, hits - later, error));
        }
        if (hits > 1)
            TRK_TRY(check_distinct(event->hits_measurement + hit, hits, track, error));
        hit += hits;
    }
    TRK_TRY(check_vertices(event, error));
    return check_optional_tables(event, file.modules, measurements, error);
}
