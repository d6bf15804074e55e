/* The CUDA launches of this folder's kernels. */
#include "gpu/join/pieces.h"
