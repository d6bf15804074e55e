/* dist/tables.h: brings an input's detector and field, and the configuration, to the engines. */
#pragma once

#include "dist/inputs.h"

/* Collective. Rank 0 builds the tables. They go from its GPU to the others if every rank has one and its MPI is
 * known or said to be CUDA-aware, and else through host memory; `*route` says which. */
trk_status tables_broadcast(MPI_Comm ranks, const job_options *options, const job_inputs *inputs, int input,
                            trk_engine *engine, bool on_gpu, const char **route, trk_error *error);

/* For this rank alone, when it comes to an input with other conditions. No stream may be running. */
trk_status tables_replace(const job_options *options, const job_inputs *inputs, int input, trk_engine *engine,
                          trk_error *error);

/* Puts tables that this rank has built in force. */
trk_status tables_install(trk_engine *engine, const trk_tables *tables, trk_error *error);
