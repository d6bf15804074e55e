#include "gpu/clustering/columns.h"
#include "gpu/fit/columns.h"
