/* The CUDA launches of this folder's kernels. */
#include "gpu/refit/keep.h"
#include "gpu/refit/update.h"
