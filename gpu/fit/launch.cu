/* The CUDA launches of this folder's kernels. */
#include "gpu/fit/columns.h"
#include "gpu/fit/fit_track.h"
#include "gpu/fit/reference.h"
#include "gpu/fit/sums.h"
