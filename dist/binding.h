/* dist/binding.h: which GPU each rank of a node takes. GPUs are told apart by UUID, since under Slurm every task may
 * call its own one number 0. */
#pragma once

enum { BINDING_MAX_GPUS = 32, BINDING_UUID_BYTES = 16, BINDING_NONE = -1 };

/* The GPUs that one rank sees, by ordinal. */
typedef struct {
    int count;
    unsigned char uuids[BINDING_MAX_GPUS][BINDING_UUID_BYTES];
} binding_view;

/* In the order of the node's ranks, each takes the least used GPU that it sees; of equals, the first. Fills in one
 * ordinal a rank, or BINDING_NONE. */
void binding_choose(const binding_view *views, int ranks, int *ordinals);

/* How many ranks have taken the same GPU as this one, itself included. */
int binding_sharers(const binding_view *views, int ranks, const int *ordinals, int rank);

/* How many GPUs some rank sees and none has taken. */
int binding_idle_gpus(const binding_view *views, int ranks, const int *ordinals);
