/* app/reconstruct_request.h: the main job's command line. */
#pragma once

#include "app/storage_options.h"
#include "dist/job.h"

/* Lists, as they were typed; NULL if they were not. */
typedef struct {
    const char *free_ones, *fixed_layers, *fixed_modules;
} freedom_request;

typedef struct {
    job_options job; /* its `configuration` comes from malloc */
    const char *timing;
    storage_request storage;
    freedom_request freedom;
} reconstruct_request;

typedef enum {
    REQUEST_RECONSTRUCT,
    REQUEST_EXTEND,
    REQUEST_REFIT,
    REQUEST_FOLLOW,
    REQUEST_PACK,
    REQUEST_ALIGN
} request_kind;

/* Gives a bit for each of `choices`, which end with NULL, that is in the list of the option `name`. That may be NULL.
 */
trk_status parse_choices(const char *name, const char *list, const char *const *choices, unsigned *chosen,
                         trk_error *error);

/* The value of --device. */
trk_status parse_device(const char *word, job_device *device, trk_error *error);

/* Collective; all ranks get the same status. */
trk_status reconstruct_parse(request_kind kind, int argc, char **argv, reconstruct_request *request, trk_error *error);
