/* The CUDA launches of this folder's kernels. */
#include "gpu/extension/append.h"
#include "gpu/extension/take.h"
#include "gpu/extension/update.h"
