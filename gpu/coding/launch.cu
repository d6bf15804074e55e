/* The CUDA launches of this folder's kernels. */
#include "gpu/coding/claims.h"
#include "gpu/coding/decode.h"
#include "gpu/coding/encode.h"
#include "gpu/coding/sort.h"
