#include "model/warnings.h"

#include "model/beam.h"

#include <math.h>
#include <stdbool.h>

/* Real scattering has tails, with which a right description gives pulls up to about 1.25 wide. */
static const double WIDEST_PULLS = 1.4;
static const double LARGEST_PULL_MEAN = 0.5, SURE_SIGMAS = 5;
static const double BEAM_TOLERANCE = 0.1; /* mm, beside three of the beam's sigmas */
enum { FEWEST_PULLS = 200, FEWEST_TRACKS = 30 };

static double pull_rms(int64_t count, int64_t squares)
{
    return count < FEWEST_PULLS ? NAN : sqrt((double)squares / TRK_SUM_STEPS / (double)count);
}

/* Material widens the pulls of soft tracks more, and wrong places or errors those of stiff ones. */
static void warn_of_widths(const int64_t *sums, FILE *out, const char *prefix)
{
    const double soft = pull_rms(sums[RUN_soft_pulls], sums[RUN_soft_pull_squares]);
    const double stiff = pull_rms(sums[RUN_stiff_pulls], sums[RUN_stiff_pull_squares]);
    if (!(fmax(soft, stiff) > WIDEST_PULLS))
        return;
    const char *material = "material is missing from the detector's description";
    const char *places = "modules are misaligned, or the hits' errors are too small";
    fputs(prefix, out);
    if (isnan(soft) || isnan(stiff))
        fprintf(out, "residual pulls are %.2f wide instead of 1: %s, or %s\n", fmax(soft, stiff),
                isnan(stiff) ? material : places, isnan(stiff) ? places : material);
    else
        fprintf(out, "residual pulls are %.2f wide below %d GeV and %.2f above, instead of 1: %s\n", soft,
                TRK_SOFT_MOMENTUM, stiff, soft > stiff ? material : places);
}

static void warn_of_offsets(const trk_tally *tally, FILE *out, const char *prefix)
{
    uint32_t shifted = 0, worst_label = 0;
    double worst_mean = 0;
    char worst_axis = 'u';
    for (uint32_t row = 0; row < tally->layer_count; row++) {
        const trk_layer_figures figures = trk_tally_layer(tally, row);
        bool is_shifted = false;
        for (int k = 0; k < 2; k++) {
            const double count = (double)tally->layers[row][k ? LAYER_v_pulls : LAYER_u_pulls],
                         mean = figures.pull_mean[k];
            if (!(fabs(mean) > LARGEST_PULL_MEAN &&
                  fabs(mean) * sqrt(count) > SURE_SIGMAS * fmax(figures.pull_width[k], 1) && count >= FEWEST_TRACKS))
                continue;
            is_shifted = true;
            if (fabs(mean) > fabs(worst_mean)) {
                worst_mean = mean;
                worst_label = tally->labels[row];
                worst_axis = "uv"[k];
            }
        }
        shifted += is_shifted;
    }
    if (shifted > 0)
        fprintf(out,
                "%sresidual pulls are off centre in %u of %u layers, most in layer %u, by %.2f along %c: layers are "
                "misaligned, or a Lorentz shift is wrong\n",
                prefix, shifted, tally->layer_count, worst_label, worst_mean, worst_axis);
}

static void warn_of_beam(const int64_t *sums, FILE *out, const char *prefix)
{
    trk_beam_offset offset;
    if (!trk_beam_from_tracks(sums, &offset))
        return;
    const double tolerance = BEAM_TOLERANCE + 3 * offset.declared_width;
    if (hypot(offset.x, offset.y) > fmax(tolerance, SURE_SIGMAS * offset.error))
        fprintf(out, "%sthe beam spot is wrong: tracks come from about (%+.2f, %+.2f) mm beside it\n", prefix, offset.x,
                offset.y);
    trk_measured_beam beam;
    if (sums[RUN_beam_vertices] >= FEWEST_TRACKS && trk_beam_from_vertices(sums, &beam) && beam.spread > tolerance)
        fprintf(out, "%sthe beam is wider or more tilted than declared: vertices spread by %.2f mm across it\n", prefix,
                beam.spread);
    if (offset.z_rms > TRK_WIDEST_Z_RMS)
        fprintf(out,
                "%sthe beam spot may be wrong: along z, tracks start %.1f of its sigmas from it, and those beyond 4 "
                "are lost\n",
                prefix, offset.z_rms);
}

/* Planes that are far off leave no tracks whose residuals could tell it. */
static void warn_of_unused_hits(const trk_tally *tally, FILE *out, const char *prefix)
{
    const double least_share = 0.1, all = (double)tally->sums[RUN_plane_hits];
    double used = 0;
    for (uint32_t row = 0; row < tally->layer_count; row++)
        used += (double)tally->layers[row][LAYER_hits];
    if (all >= FEWEST_PULLS && used < least_share * all)
        fprintf(out,
                "%sonly %.1f%% of the hits are on tracks: unless the rest is noise, the planes need `trkmpi align`, or "
                "tracks have no beam spot and need the preset telescope\n",
                prefix, 100 * used / all);
}

void trk_tally_warn(const trk_tally *tally, FILE *out, const char *prefix)
{
    warn_of_unused_hits(tally, out, prefix);
    warn_of_widths(tally->sums, out, prefix);
    warn_of_offsets(tally, out, prefix);
    warn_of_beam(tally->sums, out, prefix);
}
