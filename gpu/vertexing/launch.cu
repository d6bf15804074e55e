/* The CUDA launches of this folder's kernels. */
#include "gpu/vertexing/columns.h"
#include "gpu/vertexing/open.h"
#include "gpu/vertexing/revise.h"
#include "gpu/vertexing/seeds.h"
#include "gpu/vertexing/take.h"
#include "gpu/vertexing/weigh.h"
