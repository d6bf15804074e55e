/* app/reconstruct_request.h: the main job's command line. */
#pragma once

#include "app/storage_options.h"
#include "dist/job.h"

typedef struct {
    job_options job; /* its `configuration` comes from malloc */
    const char *timing;
    storage_request storage;
} reconstruct_request;

typedef enum { REQUEST_RECONSTRUCT, REQUEST_EXTEND, REQUEST_REFIT, REQUEST_FOLLOW, REQUEST_PACK } request_kind;

/* The value of --device. */
trk_status parse_device(const char *word, job_device *device, trk_error *error);

/* Collective; all ranks get the same status. */
trk_status reconstruct_parse(request_kind kind, int argc, char **argv, reconstruct_request *request, trk_error *error);
