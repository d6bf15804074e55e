/* model/config.h: every option that changes physics. Options that change only speed are in gpu/engine.h. */
#pragma once

#include "model/alignment.h"
#include "model/limits.h"
#include "model/stages.h"

#define TRK_FINDER_WORD(with, NAME, word, seeds, follows, resolves) #word,
#define TRK_WORDS_trk_finder TRK_FINDERS(TRK_FINDER_WORD, ) NULL

/* X(type, name, default, min, max, meaning). The type is int, float, or an enum that users spell as a word: for that,
 * define TRK_WORDS_<type> as its words in order, such as "ckf", "automaton", and give its first and last value as the
 * range. */
#define TRK_PASS_OPTIONS(X)                                                                                           \
    X(trk_finder, finder, TRK_FINDER_CKF, 0, TRK_FINDER_COUNT - 1,                                                    \
      "seeds and the CKF, or for a TPC the cellular automaton")                                                       \
    X(int, chain_min, 3, 3, 64, "linked clusters from which the automaton starts a tracklet")                         \
    X(int, sparse_links, 0, 0, 1, "1 if the automaton links only every row_step-th row, which is faster")             \
    X(float, leg_slope, 0, 0, 10, "steepest dz/ds at which it also links tracks that miss the beam spot in z")        \
    X(float, pt_min, 0.5, 0.03, 1000, "lowest transverse momentum that is seeded, GeV")                               \
    X(float, d0_sigma, 0.03, 0, 200, "spread of the tracks' distance from the beam line, beside the beam's own, mm")  \
    X(float, late_d0_sigma, 0, 0, 200,                                                                                \
      "the same for seeds that start beyond the first layer, where a track may have kinked, mm")                      \
    X(float, z0_max, 0, 0, 5000,                                                                                      \
      "farthest that a track may start from the beam spot along z, mm; 0 for 4 sigma of the beam, at least 220")      \
    X(float, z0_margin, 0, 0, 5000, "added to that, for tracks that start away from the beam, mm")                    \
    X(float, divergence, 0.01, 0, 0.5,                                                                                \
      "without a beam spot, spread of the tracks' angles to the planes' axis; three times as much is searched")       \
    X(float, spectrum_pt, 0.25, 0.01, 1000,                                                                           \
      "collisions spread their tracks about evenly in q/pT down to this pT, GeV")                                     \
    X(int, displaced, 0, 0, 1, "1 if tracks may start beyond the first layers, so that missing those is no hole")     \
    X(float, scattering, 1.1, 0.1, 100, "factor on scattering angles while searching, for tails and heavy particles") \
    X(float, hit_errors, 1, 0.1, 100, "factor on the hits' errors while searching, for tails and poor calibration")   \
    X(int, electrons, 0, 0, 1, "1 if tracks may radiate their energy in the material")                                \
    X(float, kink_pt, 0, 0, 10,                                                                                       \
      "momentum that a nucleus typically gives a track sideways, GeV; 0 to follow no such kinks")                     \
    X(float, seed_pitch_max, 0.3, 0.001, 100,                                                                         \
      "beyond the first three layers, seeds start only in those with cells no longer, mm")                            \
    X(int, seed_strips, 0, 0, 1,                                                                                      \
      "1 to seed in stereo pairs of strips too, as every pass does without two live layers of pixels")                \
    X(int, seed_layer_min, 1, 1, 255, "fewest layers between the beam and a seed's middle hit")                       \
    X(int, seed_layer_max, 255, 1, 255, "most layers between the beam and a seed's middle hit")                       \
    X(int, seed_skips, 0, 0, 3, "layers that a seed may skip between two of its hits")                                \
    X(float, seed_shape_slack, 0.15, 0, 1e5, "cells by which a cluster's length may contradict a seed's slope")       \
    X(float, seed_chi2_max, 16, 0.1, 1e4, "largest chi-square of a seed's third or fourth hit")                       \
    X(int, seed_hits, 4, 3, 4, "hits that a seed needs, where there are layers for them")                             \
    X(float, seed_score_min, 0, -1e6, 1e6, "lowest log-likelihood ratio of a seed against chance")                    \
    X(float, chi2_max, 20, 0.1, 1e6, "largest chi-square of a measurement against the prediction")                    \
    X(float, chi2_tail, 6, 0.1, 1e6,                                                                                  \
      "beyond this chi-square, a hit's likelihood falls as a power and errors adapt to the track")                    \
    X(int, max_holes, 2, 0, 16, "live layers that a track may cross without a measurement")                           \
    X(float, hole_cost, 4, 0, 1e3, "what a hole takes from a track's score")                                          \
    X(int, max_branches, 4, 1, 64,                                                                                    \
      "branches that the CKF follows to their end, for each seed; twice as many on strips")                           \
    X(int, min_hits, 5, 3, 32, "layers that a track needs hits in, if it could cross that many")                      \
    X(int, min_hits_soft, 4, 3, 32, "the same below soft_pt")                                                         \
    X(float, soft_pt, 0.3, 0, 1000, "GeV")                                                                            \
    X(float, score_min, 10, -1e6, 1e6, "lowest log-likelihood ratio of a track against chance")                       \
    X(float, score_min_short, 10, -1e6, 1e6, "the same for a track that leaves the detector after three layers")

#define TRK_BEAM_OPTIONS(X)                                                                                       \
    X(int, from_spot, 1, 0, 1, "1 if tracks come from the beam spot; 0 if they cross a stack of planes anywhere") \
    X(int, reversed, 0, 0, 1, "without a beam spot, 1 if they fly against the planes' axis, such as along -z")    \
    X(float, momentum, 0, -1e4, 1e4,                                                                              \
      "among planes, their momentum times their charge's sign, where no field measures it, GeV; 0 if unknown")    \
    X(float, momentum_spread, 0.01, 1e-6, 1, "its relative error")

#define TRK_CLUSTERING_OPTIONS(X)                                                                                    \
    X(int, use_shapes, 1, 0, 1, "1 to sharpen positions and errors by cluster shape and incidence angle")            \
    X(float, split_valley, 0.85, 0, 1, "in a gas, two peaks are split if the charge between falls below this share") \
    X(float, error_floor, 0.01, 0.001, 1, "smallest error of a sharpened position, in cells")                        \
    X(float, added_error, 0, 0, 100, "added in quadrature to every hit's error, for modules that are not aligned, mm")

#define TRK_AUTOMATON_OPTIONS(X)                                                                                     \
    X(float, r_min, 0, 0, 1e6, "the pad rows are the cylinder layers from this radius, mm")                          \
    X(float, r_max, 2600, 0, 1e6, "up to this one, mm")                                                              \
    X(int, row_step, 2, 1, 8, "rows between a cluster and the neighbours that it links to")                          \
    X(float, kink_max, 4.5, 0.001, 1000, "farthest that a cluster may lie from the line between its neighbours, mm") \
    X(int, min_clusters, 29, 5, 224, "clusters of its own that a tracklet needs")                                    \
    X(int, min_clusters_soft, 15, 5, 224, "the same below soft_pt")                                                  \
    X(int, min_clusters_softest, 10, 5, 224, "the same below softest_pt")                                            \
    X(float, soft_pt, 0.2, 0, 1000, "GeV")                                                                           \
    X(float, softest_pt, 0.1, 0, 1000, "GeV")                                                                        \
    X(int, merge_rows, 64, 0, 224, "rows over which the merger looks for a track's next piece")                      \
    X(float, merge_road, 10, 0, 1000, "how far aside that piece may begin, beside 3% of the way there, mm")          \
    X(float, merge_chi2_max, 6, 0, 1e4, "largest mean chi-square of its first hits")                                 \
    X(int, join_legs, 1, 0, 1, "1 to make one track of a looper's legs")

#define TRK_AMBIGUITY_OPTIONS(X)                                                                                  \
    X(int, min_measurements, 3, 3, 255, "tracks with fewer are dropped")                                          \
    X(int, max_shared, 1, 0, 255, "measurements that a track may share with others of its pass; traccc allows 0") \
    X(float, max_lost, 0.4, 0, 1, "share of its measurements that a track may lose to better-scored ones and compete")

#define TRK_EXTENSION_OPTIONS(X)                                                                              \
    X(int, enabled, 0, 0, 1, "1 to follow the tracks into outer layers before they are fitted")               \
    X(float, r_min, 2600, 0, 1e6, "the outer layers are the cylinders from this radius, mm")                  \
    X(float, r_max, 1e6, 0, 1e6, "up to this one, mm")                                                        \
    X(int, hypotheses, 3, 1, 16, "ways through the layers that are kept for each track")                      \
    X(float, chi2_max, 16, 0.1, 1e6, "the road: largest chi-square of a measurement against the prediction")  \
    X(float, hole_cost, 3, 0, 1e3, "what a live layer without a measurement takes from a hypothesis's score") \
    X(float, score_min, 8, -1e6, 1e6, "lowest log-likelihood ratio against chance of all that a track picks up")

#define TRK_FIT_OPTIONS(X)                                                                                      \
    X(float, mass, 0.13957, 0.0001, 10, "particle mass assumed for scattering and energy loss, GeV")            \
    X(int, identify, 1, 0, 2,                                                                                   \
      "1 to fit with the mass that dE/dx tells, if mass is the pion's; 2 to trust a gas's gain too")            \
    X(float, outlier_chi2, 25, 0.1, 1e6,                                                                        \
      "a hit whose chi-square against the track fitted without it is higher is dropped")                        \
    X(int, max_outliers, 2, 0, 32, "most hits that the fit drops from one track")                               \
    X(int, max_kinks, 3, 0, 32, "most kinks and losses to radiation that it allows one track, by the same cut") \
    X(float, assumed_pt, 1, 0.02, 1e4, "for scattering where there is no field to measure it, GeV")

#define TRK_VERTEXING_OPTIONS(X)                                                                             \
    X(int, enabled, 1, 0, 1, "1 to find the primary vertices")                                               \
    X(int, beam_constraint, 1, 0, 1, "1 to take the beam spot as a measurement of each vertex's x and y")    \
    X(float, score_min, 3.5, 0, 1e6, "lowest log-likelihood ratio of a vertex against the event without it") \
    X(float, track_error, 0.01, 0.001, 100,                                                                  \
      "added to each track's error across its direction, for stiff ones' tails, mm")

#define TRK_PACKING_OPTIONS(X)    \
    X(int, drop_loopers, 0, 0, 1, \
      "1 if pack --clusters drops the clusters of loopers' later legs and of tracks below 50 MeV")

#define TRK_ALIGNMENT_OPTIONS(X)                                                                                   \
    X(float, window, 0.5, 0, 100,                                                                                  \
      "added_error of align's first round; it finds offsets of up to about three times this, mm")                  \
    X(float, module_shift, 0.1, 1e-4, 10, "the prior: how far a module may be off within its layer, rms, mm")      \
    X(float, module_rotation, 0.002, 1e-6, 0.1, "the same for its rotations, radians")                             \
    X(float, layer_shift, 0.5, 1e-4, 10, "the same for a whole layer, mm")                                         \
    X(float, layer_rotation, 0.005, 1e-6, 0.1, "the same for its rotations, radians")                              \
    X(int, beam_constraint, 1, 0, 1,                                                                               \
      "1 if a barrel's beam spot measures the d0 of prompt tracks, and a parallel beam their direction")           \
    X(float, divergence, 0, 0, 1,                                                                                  \
      "of such a beam along each axis, radians; 0 to measure it, and to tell if there is one")                     \
    X(float, least_angle, 0.02, 0, 1,                                                                              \
      "a module that tracks cross at a smaller rms angle to its normal keeps its w and its tilts")                 \
    X(int, min_hits, 20, 1, 1e9, "a module with fewer hits on tracks stays in its layer, and a layer where it is") \
    X(float, tolerance, 0.3, 0, 1e6,                                                                               \
      "it ends when a round would change the constants by less, rms, in units of their errors")                    \
    X(int, rounds, 20, 1, TRK_MAX_ALIGNMENT_ROUNDS, "or after so many rounds, of which the last only measures")

/* X(section, options): the options that hold for all passes, as trk_config.SECTION of type trk_SECTION_config. */
#define TRK_CONFIG_SECTIONS(X)            \
    X(beam, TRK_BEAM_OPTIONS)             \
    X(clustering, TRK_CLUSTERING_OPTIONS) \
    X(automaton, TRK_AUTOMATON_OPTIONS)   \
    X(ambiguity, TRK_AMBIGUITY_OPTIONS)   \
    X(extension, TRK_EXTENSION_OPTIONS)   \
    X(fit, TRK_FIT_OPTIONS)               \
    X(vertexing, TRK_VERTEXING_OPTIONS) X(packing, TRK_PACKING_OPTIONS) X(alignment, TRK_ALIGNMENT_OPTIONS)

#define TRK_OPTION_FIELD(type, name, fallback, min, max, meaning) type name;

typedef struct {
    TRK_PASS_OPTIONS(TRK_OPTION_FIELD)
} trk_pass_config;

#define X(section, OPTIONS)       \
    typedef struct {              \
        OPTIONS(TRK_OPTION_FIELD) \
    } trk_##section##_config;
TRK_CONFIG_SECTIONS(X)
#undef X

typedef struct {
#define X(section, OPTIONS) trk_##section##_config section;
    TRK_CONFIG_SECTIONS(X)
#undef X
    int pass_count;
    trk_pass_config passes[TRK_MAX_PASSES];
} trk_config;
