/* The CUDA launches of this folder's kernels. */
#include "gpu/extension/append.h"
#include "gpu/given/take.h"
#include "gpu/refit/update.h"
