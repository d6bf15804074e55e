/* The CUDA launches of lean.c's kernels. */
#define TRK_LEAN 1
#include "gpu/fit/fit_track.h"
