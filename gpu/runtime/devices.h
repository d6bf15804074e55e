/* gpu/runtime/devices.h: the GPUs that this process can see. */
#pragma once

#include "model/error.h"

#include <stddef.h>

enum { TRK_CPU = -1 }; /* in place of a GPU's ordinal */

typedef struct {
    char name[256];
    unsigned char uuid[16];
} trk_gpu_info;

/* For a program, before its first thread and any CUDA call: gives each stream a hardware queue of its own.
 * Those take memory, which dozens of processes on one GPU cannot spare. */
void trk_gpu_prepare_process(void);

/* The visible GPUs. With none, `why` says whether the build, the driver or the card is missing. */
int trk_gpu_count(trk_error *why);
trk_status trk_gpu_describe(int gpu, trk_gpu_info *info, trk_error *error);

/* Both create this process's context on the GPU if it has none. The first gives TRK_USAGE, and names the card, if this
 * build has no code for it. */
trk_status trk_gpu_check_code(int gpu, trk_error *error);
trk_status trk_gpu_free_memory(int gpu, size_t *bytes, trk_error *error);

/* An engine makes its GPU the thread's current one. Around its calls, these keep the one that other code had chosen.
 * For TRK_CPU they do nothing. */
void *trk_gpu_save_current(int gpu);
void trk_gpu_restore_current(int gpu, void *saved);
