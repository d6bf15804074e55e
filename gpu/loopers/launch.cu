/* The CUDA launches of this folder's kernels. */
#include "gpu/loopers/chains.h"
#include "gpu/loopers/guesses.h"
#include "gpu/loopers/links.h"
#include "gpu/loopers/sequels.h"
#include "gpu/loopers/turns.h"
