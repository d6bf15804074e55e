/* gpu/runtime/cuda/chores.h: several fills and limits in one launch, where each would be a node of the graph. */
#pragma once

#include "gpu/runtime/stream.h"

#ifdef __cplusplus
extern "C" {
#endif

void cuda_chores(const trk_stream *stream, const trk_chores *chores);

#ifdef __cplusplus
}
#endif
