/* The CUDA launches of this folder's kernels. */
#include "gpu/automaton/holes.h"
#include "gpu/automaton/merger.h"
#include "gpu/automaton/selector.h"
#include "gpu/automaton/starts.h"
#include "gpu/automaton/tracklet.h"
