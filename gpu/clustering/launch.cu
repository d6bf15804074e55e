/* The CUDA launches of this folder's kernels. */
#include "gpu/clustering/columns.h"
#include "gpu/clustering/conditions.h"
#include "gpu/clustering/label.h"
#include "gpu/clustering/measure.h"
#include "gpu/clustering/measure_cloud.h"
#include "gpu/clustering/ready.h"
#include "gpu/clustering/sort.h"
#include "gpu/clustering/split.h"
