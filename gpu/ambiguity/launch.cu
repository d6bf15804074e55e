/* The CUDA launches of this folder's kernels. */
#include "gpu/ambiguity/claim.h"
#include "gpu/ambiguity/greedy.h"
