/* The CUDA launches of this folder's kernels. */
#include "gpu/collect/columns.h"
#include "gpu/collect/keep.h"
