#include "dist/beam_watch.h"

#include "model/beam.h"

#include <math.h>
#include <string.h>

enum { FEWEST_TRACKS = 100, FEWEST_VERTICES = 50, WINDOW_TRACKS = 2000, WINDOW_VERTICES = 200 };

static bool is_losing_tracks(const beam_watch *watch, const job_options *options)
{
    const double harmless = 0.2, sure_sigmas = 5; /* mm beside the seeds' window: TrackML then loses under 1% */
    trk_beam_offset offset;
    if (options->allow_displaced_beam || options->given || watch->sums[RUN_beam_tracks] < FEWEST_TRACKS ||
        !trk_beam_from_tracks(watch->sums, &offset))
        return false;
    double d0_sigma = INFINITY;
    bool follows_beam = true; /* in z */
    for (int pass = 0; pass < options->config.pass_count; pass++) {
        d0_sigma = fmin(d0_sigma, options->config.passes[pass].d0_sigma);
        follows_beam &= options->config.passes[pass].z0_max == 0;
    }
    const double beside = hypot(offset.x, offset.y) - harmless - 3 * hypot(d0_sigma, offset.declared_width);
    return beside > sure_sigmas * offset.error ||
           (follows_beam && offset.z_rms > TRK_WIDEST_Z_RMS && watch->sums[RUN_vertices] >= FEWEST_VERTICES);
}

static void add_sums(beam_watch *watch, const int64_t sums[RUN_SUMS], uint32_t input)
{
    for (int sum = 0; sum < RUN_SUMS; sum++)
        watch->sums[sum] += sums[sum];
    watch->input = input;
}

/* It forgets good events once they were enough to tell, so that they cannot hide a beam that moves later. */
void beam_watch_add(beam_watch *watch, const job_options *options, const tracks_header *header,
                    const tracks_batch *batch)
{
    if (!batch->results.tally)
        return;
    const int64_t vertices = watch->sums[RUN_vertices];
    const bool is_full = vertices > 0 ? vertices >= WINDOW_VERTICES : watch->sums[RUN_beam_tracks] >= WINDOW_TRACKS;
    if (is_losing_tracks(watch, options)) {
        if (batch->input != watch->input)
            return;
    } else if (is_full || !tracks_header_same_beam(header, batch->input, watch->input)) {
        memset(watch, 0, sizeof *watch);
    }
    add_sums(watch, batch->results.tally->sums, batch->input);
}

static trk_status refuse(const beam_watch *watch, const tracks_header *header, trk_error *error)
{
    trk_beam_offset offset;
    trk_beam_from_tracks(watch->sums, &offset);
    trk_measured_beam beam = {.spot.position = {(float)offset.x, (float)offset.y, 0}};
    trk_beam_from_vertices(watch->sums, &beam);
    const float *declared = header->inputs[watch->input].beam_position, *beside = beam.spot.position;
    return trk_fail(error,
                    "%s: tracks are being lost, because they come from (%.3f, %.3f, %.1f) mm and the beam spot is "
                    "declared at (%g, %g, %g)%s. "
                    "Correct the beam spot, or pass --allow-displaced-beam if this is meant; `trkmpi info` on the "
                    "output then gives the measured one",
                    header->paths[watch->input], declared[0] + beside[0], declared[1] + beside[1],
                    declared[2] + beside[2], declared[0], declared[1], declared[2],
                    offset.z_rms > TRK_WIDEST_Z_RMS ? ", or too short to reach them" : "");
}

trk_status beam_watch_judge(const beam_watch *watches, int count, const job_options *options,
                            const tracks_header *header, trk_error *error)
{
    const beam_watch *alone = NULL;
    for (int rank = count - 1; rank >= 0; rank--)
        alone = is_losing_tracks(&watches[rank], options) ? &watches[rank] : alone;
    beam_watch all = {.input = (alone ? alone : watches)->input};
    for (const beam_watch *watch = watches; watch < watches + count; watch++)
        if (alone ? watch->input == all.input : tracks_header_same_beam(header, watch->input, all.input))
            add_sums(&all, watch->sums, all.input);
    return is_losing_tracks(&all, options) ? refuse(&all, header, error)
           : alone                         ? refuse(alone, header, error)
                                           : TRK_OK;
}
