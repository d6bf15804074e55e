/* model/beam.h: the beam spot as a run's sums (model/tally.h) measure it. Places count from the declared spot. */
#pragma once

#include "model/detector.h"
#include "model/tally.h"

/* From the tracks' d0 against phi. It needs no vertices, but stray tracks shrink it by up to a tenth. */
typedef struct {
    double x, y, error;
    double declared_width; /* the transverse sigma that the inputs give, with what their slope adds */
    double z_rms;          /* of z0, in the beam's sigmas as the search took them */
} trk_beam_offset;

/* False if there are too few tracks. */
bool trk_beam_from_tracks(const int64_t sums[RUN_SUMS], trk_beam_offset *offset);

/* Beyond this rms, the search's four sigmas leave out more than a hundredth of the collisions. */
#define TRK_WIDEST_Z_RMS 2

typedef struct {
    trk_beam_spot spot;
    double position_error[3], slope_error[2];
    bool is_resolved[2]; /* if not, the vertices' errors hide that width, and the spot has an upper limit */
    double spread;       /* the larger transverse sigma that is sure, with what the slope adds */
} trk_measured_beam;

/* From the vertices, each fitted without the beam. False if there are too few. */
bool trk_beam_from_vertices(const int64_t sums[RUN_SUMS], trk_measured_beam *beam);
