/* The CUDA launches of this folder's kernels. */
#include "gpu/spacepoints/place.h"
#include "gpu/spacepoints/stereo.h"
#include "gpu/spacepoints/thin.h"
