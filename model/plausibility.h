/* model/plausibility.h: tells a detector that can be computed with, but cannot be meant: one in other units, with its
 * rotations transposed, or with a field map that misses the modules or is no magnetic field. */
#pragma once

#include "model/detector.h"

/* The detector must have passed trk_detector_check. An `unusual` one always passes. */
trk_status trk_detector_vet(const trk_detector *detector, trk_error *error);
