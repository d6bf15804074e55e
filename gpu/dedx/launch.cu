/* The CUDA launches of this folder's kernels. */
#include "gpu/dedx/identify.h"
#include "gpu/dedx/measure.h"
#include "gpu/dedx/slow.h"
