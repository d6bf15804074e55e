/* The CUDA launches of this folder's kernels. */
#include "gpu/extension/append.h"
