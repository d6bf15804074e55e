/* model/tally.h: what a run tells of itself without truth. All are sums of integers, which come out the same in any
 * order, and so for any device, ranks and batches. */
#pragma once

#include "model/limits.h"

/* X(name, meaning), for each pass. A doublet is removed by one cut or becomes a seed, and a seed is removed by one cut
 * or becomes a track. */
#define TRK_PASS_COUNTS(X)                                                                            \
    X(doublets, "pairs of hits that a track from the beam could have left")                           \
    X(no_third_hit, "doublets removed because no hit continues them")                                 \
    X(too_soft, "doublets removed by pt_min")                                                         \
    X(unconfirmed, "doublets removed by seed_hits or seed_score_min")                                 \
    X(outbid, "doublets removed because a better seed, or one further in, has their hits")            \
    X(seeds, "seeds that were made")                                                                  \
    X(not_followed, "seeds removed because the run stopped after seeding, or the event had too many") \
    X(misfit, "seeds removed because their own hits fail the filter")                                 \
    X(too_short, "seeds removed because their track has too few hits")                                \
    X(too_many_holes, "seeds removed by max_holes")                                                   \
    X(low_score, "seeds removed by score_min")                                                        \
    X(ambiguous, "seeds removed because their track lost its hits to others, or was joined to one")   \
    X(fit_failed, "seeds removed because their track could not be fitted")                            \
    X(tracks, "tracks that were kept")

/* Sums of reals count in steps of 1 / SUM_STEPS, and a pull counts as at most PULL_LIMIT. */
enum { TRK_SUM_STEPS = 1024, TRK_PULL_LIMIT = 5 };

/* X(name, meaning), for each layer. */
#define TRK_LAYER_SUMS(X)                                                          \
    X(hits, "crossings of a track with a hit")                                     \
    X(holes, "crossings of live modules without one, before the track's last hit") \
    X(u_pulls, "residuals along u")                                                \
    X(u_pull_sum, "the sum of their pulls, in 1024ths")                            \
    X(u_pull_squares, "the sum of their squared pulls, in 1024ths")                \
    X(v_pulls, "residuals along v")                                                \
    X(v_pull_sum, "the sum of their pulls, in 1024ths")                            \
    X(v_pull_squares, "the sum of their squared pulls, in 1024ths")

/* Scattering decides the residuals below this momentum in GeV, and the hits' errors those above. */
enum { TRK_SOFT_MOMENTUM = 3 };

/* For each mm of a vertex's place, across the beam and along it. */
enum { TRK_STEPS_ACROSS = 1000, TRK_STEPS_ALONG = 10 };

/* X(name, meaning), over all tracks and vertices. Those of the beam are for tracks near it, with lengths in mm and from
 * the beam spot that the input declares. */
#define TRK_RUN_SUMS(X)                                                                                        \
    X(soft_pulls, "residuals of tracks below 3 GeV")                                                           \
    X(soft_pull_squares, "the sum of their squared pulls, in 1024ths")                                         \
    X(stiff_pulls, "residuals of the other tracks")                                                            \
    X(stiff_pull_squares, "the sum of their squared pulls, in 1024ths")                                        \
    X(plane_hits, "all measurements, if tracks were sought among planes")                                      \
    X(beam_tracks, "tracks of prompt passes")                                                                  \
    X(beam_width, "their sum of the beam's transverse sigma, in 1024ths of a mm")                              \
    X(beam_sin_sin, "their sum of sin(phi)^2, in 1024ths")                                                     \
    X(beam_sin_cos, "their sum of sin(phi) cos(phi), in 1024ths")                                              \
    X(beam_d0_sin, "their sum of d0 sin(phi), in 1024ths of a mm")                                             \
    X(beam_d0_cos, "their sum of d0 cos(phi), in 1024ths of a mm")                                             \
    X(beam_d0_d0, "their sum of d0^2, in 1024ths of a mm^2")                                                   \
    X(beam_z0_z0, "their sum of z0^2, in 1024ths of the beam's variance along z as the search took it")        \
    X(vertices, "all that were found")                                                                         \
    X(constrained_vertices, "those that the beam spot constrained")                                            \
    X(vertex_z_chi2, "the sum of z^2 of all, in 1024ths of the beam's variance along z as the search took it") \
    X(beam_vertices, "vertices that are precise enough to measure the beam spot, each fitted without it")      \
    X(vertex_weight, "the sum of their weights, which fall from 256 with their errors")                        \
    X(vertex_weight_squares, "the sum of the squared weights")                                                 \
    X(vertex_x, "their weighted sum of x, in um")                                                              \
    X(vertex_y, "their weighted sum of y, in um")                                                              \
    X(vertex_z, "their weighted sum of z, in 0.1 mm")                                                          \
    X(vertex_x_x, "their weighted sum of x^2, in um^2")                                                        \
    X(vertex_y_y, "their weighted sum of y^2, in um^2")                                                        \
    X(vertex_z_z, "their weighted sum of z^2, in 0.01 mm^2")                                                   \
    X(vertex_x_z, "their weighted sum of x z, in um times 0.1 mm")                                             \
    X(vertex_y_z, "their weighted sum of y z, in um times 0.1 mm")                                             \
    X(vertex_x_variance, "their weighted sum of the variance of x, in um^2")                                   \
    X(vertex_y_variance, "their weighted sum of the variance of y, in um^2")

typedef enum {
#define X(name, meaning) PASS_##name,
    TRK_PASS_COUNTS(X)
#undef X
        PASS_COUNTS
} trk_pass_count;

enum {
#define X(name, meaning) LAYER_##name,
    TRK_LAYER_SUMS(X)
#undef X
        LAYER_SUMS
};

enum {
#define X(name, meaning) RUN_##name,
    TRK_RUN_SUMS(X)
#undef X
        RUN_SUMS
};

/* Zeroed, it is empty. */
typedef struct {
    int64_t passes[TRK_MAX_PASSES][PASS_COUNTS];
    int64_t sums[RUN_SUMS];
    int64_t layers[TRK_MAX_LAYERS][LAYER_SUMS];
    uint32_t pass_count, layer_count; /* these and the labels are only on the host */
    uint32_t labels[TRK_MAX_LAYERS];  /* of the layers, rising */
} trk_tally;

/* The words at the start of a tally that a detector of so many layers uses. */
#define TRK_TALLY_WORDS(layers) (TRK_MAX_PASSES * PASS_COUNTS + RUN_SUMS + (layers)*LAYER_SUMS)

/* Inputs may label their layers differently, so layers add up by label. Of too many, the lowest labels stay. */
void trk_tally_add(trk_tally *sum, const trk_tally *more);

/* NaN where there is nothing to tell them from. */
typedef struct {
    float efficiency, pull_mean[2], pull_width[2];
} trk_layer_figures;

trk_layer_figures trk_tally_layer(const trk_tally *tally, uint32_t row);
