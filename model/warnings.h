/* model/warnings.h: words the signs in a tally that the detector's description is wrong. */
#pragma once

#include "model/tally.h"

#include <stdio.h>

/* A line for each, which begins with `prefix`. */
void trk_tally_warn(const trk_tally *tally, FILE *out, const char *prefix);
