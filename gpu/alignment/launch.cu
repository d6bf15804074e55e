/* The CUDA launches of this folder's kernels. */
#include "gpu/alignment/add_track.h"
