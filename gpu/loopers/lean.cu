/* The CUDA launches of lean.c's kernels. */
#define TRK_LEAN 1
#include "gpu/loopers/turns.h"
