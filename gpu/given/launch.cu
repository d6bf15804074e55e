/* The CUDA launches of this folder's kernels. */
#include "gpu/given/seeds.h"
#include "gpu/given/take.h"
