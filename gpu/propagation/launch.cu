/* The CUDA launches of this folder's kernels. */
#include "gpu/propagation/propagate.h"
