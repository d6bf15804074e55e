/* gpu/extension/extension.h: follows the stored tracks into the outer layers. */
#pragma once

#include "gpu/ckf/steps.h"

/* What the filter works in outside the passes: errors and scattering as they are, and the extension's cut. */
ckf_space extension_road(const trk_batch *batch, const trk_measurements *measurements, trk_grid grid);
