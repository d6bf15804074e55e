/* The CUDA launches of this folder's kernels. */
#include "gpu/count_rows.h"
#include "gpu/gather.h"
#include "gpu/list_order.h"
