/* The CUDA launches of this folder's kernels. */
#include "gpu/collect/keep.h"
#include "gpu/collect/output.h"
