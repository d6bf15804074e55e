/* app/clusters_summary.h: what `pack --clusters` and `info` say of a file of packed clusters. */
#pragma once

#include "hdf5io/events/file.h"

/* Of the words, the frames and the index. 0 if there is no cluster. */
double clusters_bits_each(const events_index *index);

/* A line for each kind of cluster that the file lacks, after this prefix. */
void clusters_print_losses(const events_index *index, const char *prefix);
