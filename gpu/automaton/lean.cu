/* The CUDA launches of lean.c's kernels. */
#define TRK_LEAN 1
#include "gpu/automaton/links.h"
#include "gpu/automaton/merger.h"
#include "gpu/automaton/tracklet.h"
