/* The CUDA launches of this folder's kernels. */
#include "gpu/unpack/unpack.h"
