/* The CUDA launches of this folder's kernels. */
#include "gpu/seeding/doublets.h"
#include "gpu/seeding/select.h"
#include "gpu/seeding/settle.h"
