/* This folder's hot kernels once more, for a plain detector. */
#define TRK_LEAN 1
#include "gpu/automaton/links.h"
#include "gpu/automaton/merger.h"
#include "gpu/automaton/tracklet.h"
