/* gpu/runtime/no_cuda.c: stands in for gpu/runtime/cuda/ in a build without nvcc. */
#include "gpu/runtime/devices.h"
#include "gpu/runtime/stream.h"

static const char reason[] = "this build has no CUDA back end";

const trk_backend *const cuda_backend = NULL;

int trk_gpu_count(trk_error *why)
{
    trk_error_set(why, "%s", reason);
    return 0;
}

trk_status trk_gpu_describe(int gpu, trk_gpu_info *info, trk_error *error)
{
    *info = (trk_gpu_info){0};
    return trk_fail(error, "GPU %d: %s", gpu, reason);
}

trk_status trk_gpu_free_memory(int gpu, size_t *bytes, trk_error *error)
{
    *bytes = 0;
    return trk_fail(error, "GPU %d: %s", gpu, reason);
}

trk_status trk_gpu_check_code(int gpu, trk_error *error)
{
    return trk_fail(error, "GPU %d: %s", gpu, reason);
}

void *trk_gpu_save_current(int gpu)
{
    (void)gpu;
    return NULL;
}

void trk_gpu_restore_current(int gpu, void *saved)
{
    (void)gpu, (void)saved;
}
