/* The CUDA launches of this folder's kernels. */
#include "gpu/ckf/follow.h"
