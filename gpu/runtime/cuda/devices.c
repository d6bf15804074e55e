/* gpu/runtime/cuda/devices.c: which GPUs there are. The CUDA runtime is linked statically and loads the driver itself,
 * so a machine without one gets an answer here, not a failure at start. */
#include "gpu/runtime/devices.h"
#include "gpu/runtime/cuda/scan.h"

#include <cuda_runtime_api.h>
#include <dlfcn.h>
#include <pthread.h>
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

trk_status trk_gpu_check_code(int gpu, trk_error *error)
{
    TRK_TRY(checked(cudaSetDevice(gpu), gpu, error));
    struct cudaFuncAttributes attributes;
    const cudaError_t code = cudaFuncGetAttributes(&attributes, cuda_scan_kernel());
    cudaGetLastError(); /* it must not surface in a later wait */
    if (code == cudaSuccess || code == cudaErrorMemoryAllocation)
        return checked(code, gpu, error);
    struct cudaDeviceProp card;
    TRK_TRY(checked(cudaGetDeviceProperties(&card, gpu), gpu, error));
    return trk_misuse(error,
                      "this build has no code for GPU %d, %s (%s); build it with -DCMAKE_CUDA_ARCHITECTURES=%d%d", gpu,
                      card.name, cudaGetErrorString(code), card.major, card.minor);
}

/* The driver's current context is what every copy of the runtime in a process takes for the current GPU. Putting it
 * back through cudaSetDevice would create one on GPU 0 for a caller that had none. */
static int (*get_context)(void **context), (*set_context)(void *context);

static void find_context_calls(void)
{
    void *driver = dlopen("libcuda.so.1", RTLD_NOW);
    get_context = driver ? (int (*)(void **))dlsym(driver, "cuCtxGetCurrent") : NULL;
    set_context = driver ? (int (*)(void *))dlsym(driver, "cuCtxSetCurrent") : NULL;
}

void *trk_gpu_save_current(int gpu)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    void *context = NULL;
    if (gpu != TRK_CPU && pthread_once(&once, find_context_calls) == 0 && get_context)
        get_context(&context);
    return context;
}

void trk_gpu_restore_current(int gpu, void *saved)
{
    if (gpu != TRK_CPU && set_context)
        set_context(saved);
}
