/* model/config.h: every option that changes physics. Options that change only speed are in gpu/engine.h. */
#pragma once

#include "model/limits.h"

/* X(type, name, default, min, max, meaning). The type is int, float, or an enum that users spell as a word: for that,
 * define TRK_WORDS_<type> as its words in order, such as "ckf", "automaton", and give its first and last value as the
 * range. */
#define TRK_PASS_OPTIONS(X)                                                                        \
    X(float, pt_min, 0.5, 0.03, 1000, "lowest transverse momentum that is seeded, GeV")            \
    X(float, chi2_max, 15, 0.1, 1e6, "largest chi-square of a measurement against the prediction") \
    X(int, max_holes, 2, 0, 16, "live layers that a track may cross without a measurement")

#define TRK_FIT_OPTIONS(X)                                                                      \
    X(float, mass, 0.13957, 0, 10, "particle mass assumed for scattering and energy loss, GeV") \
    X(float, outlier_chi2, 25, 0.1, 1e6, "a hit whose smoothed chi-square is above this is dropped")

/* X(section, options): the options that hold for all passes, as trk_config.SECTION of type trk_SECTION_config. */
#define TRK_CONFIG_SECTIONS(X) X(fit, TRK_FIT_OPTIONS)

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
