/* gpu/runtime/cuda/devices.c: which GPUs there are. The CUDA runtime is linked statically and loads the driver itself,
 * so a machine without one gets an answer here, not a failure at start. */
#include "gpu/engine.h"

#include <cuda_runtime_api.h>
#include <stdio.h>
#include <string.h>

static trk_status checked(cudaError_t code, int gpu, trk_error *error)
{
    return code == cudaSuccess ? TRK_OK : trk_fail(error, "GPU %d: %s", gpu, cudaGetErrorString(code));
}

int trk_gpu_count(trk_error *why)
{
    int count = 0, driver = 0;
    const cudaError_t code = cudaGetDeviceCount(&count);
    if (code == cudaSuccess && count > 0)
        return count;
    cudaDriverGetVersion(&driver);
    trk_error_set(why, "%s", driver == 0 ? "no NVIDIA driver is installed" : cudaGetErrorString(code));
    return 0;
}

trk_status trk_gpu_describe(int gpu, trk_gpu_info *info, trk_error *error)
{
    struct cudaDeviceProp properties;
    TRK_TRY(checked(cudaGetDeviceProperties(&properties, gpu), gpu, error));
    snprintf(info->name, sizeof info->name, "%s", properties.name);
    memcpy(info->uuid, properties.uuid.bytes, sizeof info->uuid);
    return TRK_OK;
}

trk_status trk_gpu_free_memory(int gpu, size_t *bytes, trk_error *error)
{
    size_t total;
    TRK_TRY(checked(cudaSetDevice(gpu), gpu, error));
    return checked(cudaMemGetInfo(bytes, &total), gpu, error);
}
