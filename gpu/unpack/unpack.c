/* gpu/unpack/unpack.c: the first step of every job; it does nothing for cells that came plain. */
#include "gpu/unpack/unpack.h"

#include "gpu/step.h"

static void unpack_cells(const trk_batch *batch, batch_work *work)
{
    if (batch->plan.columns & TRK_PACKED && !batch->plan.clustered)
        launch_unpack_tile(batch->stream, exactly(batch->plan.rows / PACKED_TILE_CELLS + batch->plan.events),
                           &(unpack_tile_args){work->input, batch->faults});
}

const pipeline_step unpack_step = {.stage = TRK_STAGE_upload, .enqueue = unpack_cells};
