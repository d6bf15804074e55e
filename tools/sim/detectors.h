/* tools/sim/detectors.h: the built-in detectors, those of users' tables, and changes to any detector's running
 * conditions. */
#pragma once

#include "hdf5io/paths.h"
#include "model/detector.h"
#include "tools/sim/options.h"

#include <stdbool.h>

#define SIM_DETECTOR_NAMES "barrel-endcap, stereo, tpc, strips, spectrometer, telescope"

bool sim_detector_is_built_in(const char *name);

/* The caller frees the detector with trk_detector_free. */
trk_status sim_detector_build(const char *name, trk_detector *detector, trk_error *error);

/* The same for a JSON table of layers. `*field_map` tells which other file was read, if any. */
trk_status sim_detector_from_table(const char *path, trk_detector *detector, file_stamp *field_map, trk_error *error);

/* The |eta| that a built-in detector is made to cover, or 4 for any other name. */
double sim_detector_eta_max(const char *name);

/* The beam or the spray that a built-in detector of planes is made for; NULL for any other name. */
const sim_options *sim_detector_beam(const char *name);

/* Marks that fraction of the modules as dead: the same ones every time. */
void sim_kill_modules(trk_detector *detector, double fraction);

void sim_scale_field(trk_field *field, double factor);
