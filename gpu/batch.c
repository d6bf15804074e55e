#include "gpu/capacity.h"

trk_count batch_require(const trk_batch *batch, trk_buffer buffer, const uint32_t *needed)
{
    const trk_count need = counted(needed, batch->plan.capacity[buffer]);
    launch_check_capacity(batch->stream, exactly(1), &(check_capacity_args){need, buffer, batch->control});
    return need;
}
