/* This folder's hot kernels once more, for a plain detector. */
#define TRK_LEAN 1
#include "gpu/loopers/turns.h"
