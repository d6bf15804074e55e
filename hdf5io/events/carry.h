/* hdf5io/events/carry.h: what a file of packed clusters takes over from its inputs: the events' ids and truth, and the
 * first input's detector and other objects. What would be lost, or would no longer match the events, is refused. */
#pragma once

#include "hdf5io/h5/transfer.h"

typedef struct {
    uint64_t input;      /* its place among the paths */
    uint64_t first, end; /* the events that are kept */
} carried_range;

typedef struct {
    const char *const *paths;
    const carried_range *ranges; /* at least one */
    size_t count;
    const char *output;
} carry_request;

/* For one process. The long columns of the truth only get their room: the transfers that fill them are added to the
 * list. Messages name the file. */
trk_status carry_over(const carry_request *request, hid_t to, h5_transfer_list *transfers, trk_error *error);
