/* model/config.h: every option that changes physics. Options that change only speed are in gpu/engine.h. */
#pragma once

#include "model/limits.h"

/* X(type, name, default, min, max, meaning), with type int or float. */
#define TRK_PASS_OPTIONS(X)                                                                        \
    X(float, pt_min, 0.5, 0.03, 1000, "lowest transverse momentum that is seeded, GeV")            \
    X(float, chi2_max, 15, 0.1, 1e6, "largest chi-square of a measurement against the prediction") \
    X(int, max_holes, 2, 0, 16, "live layers that a track may cross without a measurement")

#define TRK_FIT_OPTIONS(X)                                                                      \
    X(float, mass, 0.13957, 0, 10, "particle mass assumed for scattering and energy loss, GeV") \
    X(float, outlier_chi2, 25, 0.1, 1e6, "a hit whose smoothed chi-square is above this is dropped")

#define TRK_OPTION_FIELD(type, name, fallback, min, max, meaning) type name;

typedef struct {
    TRK_PASS_OPTIONS(TRK_OPTION_FIELD)
} trk_pass_config;

typedef struct {
    TRK_FIT_OPTIONS(TRK_OPTION_FIELD)
} trk_fit_config;

typedef struct {
    trk_fit_config fit;
    int pass_count;
    trk_pass_config passes[TRK_MAX_PASSES];
} trk_config;
