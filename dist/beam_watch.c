#include "dist/beam_watch.h"

#include "model/beam.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

enum { FEWEST_TRACKS = 100, FEWEST_VERTICES = 50, WINDOW_TRACKS = 2000, WINDOW_VERTICES = 200, SURE_SIGMAS = 5 };

/* Here and below, `beam` is NULL if there are too few vertices. */
static bool is_beside_search(const int64_t sums[RUN_SUMS], const trk_beam_offset *offset, const trk_measured_beam *beam,
                             const trk_config *config)
{
    const double harmless = 0.2; /* mm beside the seeds' window: TrackML then loses under 1% */
    double d0_sigma = INFINITY;
    for (int pass = 0; pass < config->pass_count; pass++)
        d0_sigma = fmin(d0_sigma, config->passes[pass].d0_sigma);
    const double reach = harmless + 3 * hypot(d0_sigma, offset->declared_width);
    const double collisions = fmax((double)sums[RUN_vertices], 1);
    const double error = hypot(offset->error, offset->declared_width / sqrt(collisions));
    return (sums[RUN_beam_tracks] >= FEWEST_TRACKS && hypot(offset->x, offset->y) > reach + SURE_SIGMAS * error) ||
           (beam && beam->spread > reach);
}

/* Only collisions at the search's edge may be left, so a few must do. Their chi-square says if they are enough. */
static bool is_beyond_search(const int64_t sums[RUN_SUMS], const trk_config *config)
{
    for (int pass = 0; pass < config->pass_count; pass++)
        if (config->passes[pass].z0_max > 0)
            return false;
    const double count = (double)sums[RUN_vertices], chi2 = (double)sums[RUN_vertex_z_chi2] / TRK_SUM_STEPS;
    return chi2 > TRK_WIDEST_Z_RMS * TRK_WIDEST_Z_RMS * count &&
           chi2 > count + SURE_SIGMAS * (sqrt(2 * count) + SURE_SIGMAS);
}

/* An event of few tracks cannot tell by itself that the constraint is wrong. */
static bool pulls_vertices(const int64_t sums[RUN_SUMS], const trk_beam_offset *offset, const trk_measured_beam *beam)
{
    if (!beam || 4 * sums[RUN_constrained_vertices] <= sums[RUN_vertices])
        return false;
    const double harmless = 5 * fmax(offset->declared_width, TRK_DEFAULT_BEAM_SPOT.sigma[0]);
    const double error = fmax(beam->position_error[0], beam->position_error[1]);
    return hypot((double)beam->spot.position[0], beam->spot.position[1]) > harmless + SURE_SIGMAS * error;
}

/* NULL if there is none. */
static const char *harm_of(const int64_t sums[RUN_SUMS], const job_options *options)
{
    trk_beam_offset offset;
    if (options->allow_displaced_beam || options->given || !trk_beam_from_tracks(sums, &offset))
        return NULL;
    if (is_beyond_search(sums, &options->config))
        return "tracks are being lost beyond the search's end in z";
    trk_measured_beam measured;
    const bool is_measured = sums[RUN_beam_vertices] >= FEWEST_VERTICES && trk_beam_from_vertices(sums, &measured);
    const trk_measured_beam *beam = is_measured ? &measured : NULL;
    if (is_beside_search(sums, &offset, beam, &options->config))
        return "tracks are being lost";
    return pulls_vertices(sums, &offset, beam) ? "vertices are being pulled aside" : NULL;
}

static void add_sums(beam_watch *watch, const int64_t sums[RUN_SUMS], uint32_t input)
{
    for (int sum = 0; sum < RUN_SUMS; sum++)
        watch->sums[sum] += sums[sum];
    watch->input = input;
}

/* It forgets good events, so that they neither hide a beam that moves later nor blur its place. */
void beam_watch_add(beam_watch *watch, const job_options *options, const tracks_header *header,
                    const tracks_batch *batch)
{
    if (!batch->results.tally)
        return;
    const int64_t *sums = batch->results.tally->sums, vertices = watch->sums[RUN_vertices];
    const bool is_full = vertices > 0 ? vertices >= WINDOW_VERTICES : watch->sums[RUN_beam_tracks] >= WINDOW_TRACKS;
    if (harm_of(watch->sums, options)) {
        if (batch->input != watch->input)
            return;
    } else if (is_full || harm_of(sums, options) || !tracks_header_same_beam(header, batch->input, watch->input)) {
        memset(watch, 0, sizeof *watch);
    }
    add_sums(watch, sums, batch->input);
}

static trk_status refuse(const beam_watch *watch, const char *harm, const tracks_header *header, trk_error *error)
{
    const float *declared = header->inputs[watch->input].beam_position;
    char measured[200] = "";
    trk_measured_beam beam;
    trk_beam_offset offset;
    if (trk_beam_from_vertices(watch->sums, &beam))
        snprintf(measured, sizeof measured, "(%.3f, %.3f, %.1f) mm, with sigmas of (%.3f, %.3f, %.1f)",
                 declared[0] + beam.spot.position[0], declared[1] + beam.spot.position[1],
                 declared[2] + beam.spot.position[2], beam.spot.sigma[0], beam.spot.sigma[1], beam.spot.sigma[2]);
    else if (trk_beam_from_tracks(watch->sums, &offset))
        snprintf(measured, sizeof measured, "(%.2f, %.2f) mm in x and y", declared[0] + offset.x,
                 declared[1] + offset.y);
    return trk_fail(error,
                    "%s: %s, because the beam spot is declared at (%g, %g, %g) and the tracks come from %s. "
                    "Correct the beam spot, or pass --allow-displaced-beam if this is meant",
                    header->paths[watch->input], harm, declared[0], declared[1], declared[2], measured);
}

trk_status beam_watch_judge(const beam_watch *watches, int count, const job_options *options,
                            const tracks_header *header, trk_error *error)
{
    const beam_watch *first = NULL;
    beam_watch all = {.input = watches->input}, harmed = {0};
    for (const beam_watch *watch = watches; watch < watches + count; watch++) {
        if (tracks_header_same_beam(header, watch->input, all.input))
            add_sums(&all, watch->sums, watch->sums[RUN_beam_tracks] > 0 ? watch->input : all.input);
        if (harm_of(watch->sums, options) && (!first || watch->input == first->input)) {
            first = first ? first : watch;
            add_sums(&harmed, watch->sums, watch->input);
        }
    }
    const char *harm = harm_of((first ? first : &all)->sums, options);
    return harm ? refuse(first ? &harmed : &all, harm, header, error) : TRK_OK;
}
