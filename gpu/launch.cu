/* The CUDA launches of this folder's kernels. */
#include "gpu/capacity.h"
#include "gpu/list_order.h"
