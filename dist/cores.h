/* dist/cores.h: a rank's share of its node's processors. */
#pragma once

#include <sched.h>
#include <stddef.h>

/* The cores that a rank may use, divided among all the node's ranks that may use them too. At least 1. */
int cores_share(const cpu_set_t *masks, int ranks, int rank);

/* The cores that any of the node's ranks may use. */
int cores_in_use(const cpu_set_t *masks, int ranks);

/* As "0-3,8". */
void cores_describe(const cpu_set_t *mask, char *text, size_t size);
