#include "dist/tables.h"

#include "dist/ranks.h"
#include "hdf5io/h5/lock.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#ifdef OPEN_MPI
#include <mpi-ext.h>
#endif

enum { LARGEST_MESSAGE = 1 << 30 };

/* An MPI that was built for CUDA may run without it, and before version 5 Open MPI tells only how it was built. */
static bool mpi_takes_device_memory(job_broadcast wish)
{
#ifdef MPIX_CUDA_AWARE_SUPPORT
    const bool is_sure = OMPI_MAJOR_VERSION >= 5;
    return MPIX_Query_cuda_support() == 1 && (wish == JOB_THROUGH_CUDA || (wish == JOB_THROUGH_ANY && is_sure));
#else
    return wish == JOB_THROUGH_CUDA;
#endif
}

static trk_status build_tables(const job_options *options, const job_inputs *inputs, int input, trk_tables *tables,
                               trk_error *error)
{
    trk_detector detector = {0};
    h5_lock();
    trk_status status = inputs_read_conditions(options, inputs, input, &detector, error);
    h5_unlock();
    TRK_TRY(status);
    for (uint32_t m = 0; options->placed && m < detector.module_count; m++) {
        memcpy(detector.modules[m].center, options->placed[m].center, sizeof options->placed->center);
        memcpy(detector.modules[m].rotation, options->placed[m].rotation, sizeof options->placed->rotation);
    }
    status = trk_tables_build(&detector, &options->config, tables, error);
    trk_detector_free(&detector);
    return trk_error_in(inputs->paths[input], status, error);
}

trk_status tables_install(trk_engine *engine, const trk_tables *tables, trk_error *error)
{
    void *on_device = NULL;
    TRK_TRY(trk_engine_place_tables(engine, tables, &on_device, error));
    return trk_engine_adopt_tables(engine, error);
}

static trk_status send_between_gpus(MPI_Comm ranks, trk_engine *engine, const trk_tables *tables, trk_error *error)
{
    void *on_device = NULL;
    TRK_TRY(ranks_agree(ranks, trk_engine_place_tables(engine, tables, &on_device, error), error));
    /* Not all of MPI's non-blocking collectives take device memory. */
    for (size_t sent = 0; sent < tables->bytes; sent += LARGEST_MESSAGE)
        MPI_Bcast((char *)on_device + sent, (int)MIN(tables->bytes - sent, LARGEST_MESSAGE), MPI_BYTE, 0, ranks);
    return trk_engine_adopt_tables(engine, error);
}

static trk_status send_through_host(MPI_Comm ranks, trk_engine *engine, trk_tables *tables, trk_error *error)
{
    if (!tables->data)
        tables->data = malloc(tables->bytes);
    TRK_TRY(ranks_agree(ranks, tables->data ? TRK_OK : trk_fail(error, "out of host memory"), error));
    ranks_broadcast(ranks, 0, tables->data, tables->bytes);
    return tables_install(engine, tables, error);
}

trk_status tables_broadcast(MPI_Comm ranks, const job_options *options, const job_inputs *inputs, int input,
                            trk_engine *engine, bool on_gpu, const char **route, trk_error *error)
{
    trk_tables tables = {0};
    TRK_TRY(ranks_agree(ranks, ranks_self(ranks) == 0 ? build_tables(options, inputs, input, &tables, error) : TRK_OK,
                        error));
    ranks_broadcast(ranks, 0, &tables.bytes, sizeof tables.bytes);

    const bool alone = ranks_count(ranks) == 1;
    bool needs_host = alone || !on_gpu || !mpi_takes_device_memory(options->broadcast);
    ranks_combine(ranks, &needs_host, sizeof needs_host);
    *route = alone ? "none" : needs_host ? "host" : "cuda";
    const trk_status status = needs_host ? send_through_host(ranks, engine, &tables, error)
                                         : send_between_gpus(ranks, engine, &tables, error);
    free(tables.data);
    return ranks_agree(ranks, status, error);
}

trk_status tables_replace(const job_options *options, const job_inputs *inputs, int input, trk_engine *engine,
                          trk_error *error)
{
    trk_tables tables = {0};
    TRK_TRY(build_tables(options, inputs, input, &tables, error));
    const trk_status status = tables_install(engine, &tables, error);
    free(tables.data);
    return status;
}
