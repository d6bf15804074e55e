/* The CUDA launches of this folder's kernels. */
#include "gpu/capacity.h"
#include "gpu/count_rows.h"
#include "gpu/list_order.h"
