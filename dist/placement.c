#include "dist/placement.h"

#include "dist/binding.h"
#include "dist/cores.h"
#include "dist/launcher.h"
#include "dist/ranks.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <unistd.h>

enum {
    STARVED_THREADS = 2,        /* one core, with its hyperthread */
    LEAST_CPU_SHARE = 512 << 20 /* a pool on the CPU costs only the pages that are used */
};

/* The ranks that share this one's host. */
typedef struct {
    MPI_Comm ranks;
    int rank, count;
    binding_view *views;
    cpu_set_t *masks;
    int *ordinals;
} node;

/* What rank 0 hears of each rank. */
typedef struct {
    rank_placement placement;
    int idle_gpus; /* on its node */
    bool starved;
    trk_error why_no_gpu;
} finding;

static trk_status look_for_gpus(job_device device, binding_view *view, trk_error *why_none)
{
    const int visible = device == JOB_ON_CPU ? 0 : trk_gpu_count(why_none);
    view->count = MIN(visible, BINDING_MAX_GPUS);
    if (view->count == 0 && device == JOB_ON_CUDA) {
        trk_error_prefix(why_none, "--device cuda");
        return TRK_FAILED;
    }
    for (int gpu = 0; gpu < view->count; gpu++) {
        trk_gpu_info info;
        TRK_TRY(trk_gpu_describe(gpu, &info, why_none));
        memcpy(view->uuids[gpu], info.uuid, sizeof info.uuid);
    }
    return TRK_OK;
}

static trk_status survey_node(node *here, const binding_view *view, trk_error *error)
{
    here->views = ranks_allocate(here->ranks, (size_t)here->count, sizeof *here->views, error);
    here->masks = ranks_allocate(here->ranks, (size_t)here->count, sizeof *here->masks, error);
    here->ordinals = ranks_allocate(here->ranks, (size_t)here->count, sizeof *here->ordinals, error);
    if (!here->views || !here->masks || !here->ordinals)
        return TRK_FAILED;
    cpu_set_t mask;
    CPU_ZERO(&mask);
    sched_getaffinity(0, sizeof mask, &mask);
    ranks_gather_all(here->ranks, view, sizeof *view, here->views);
    ranks_gather_all(here->ranks, &mask, sizeof mask, here->masks);
    binding_choose(here->views, here->count, here->ordinals);
    return TRK_OK;
}

static size_t host_memory_share(const node *here)
{
    const size_t installed = (size_t)sysconf(_SC_PHYS_PAGES) * (size_t)sysconf(_SC_PAGESIZE);
    const size_t share = MAX(installed / (size_t)here->count, LEAST_CPU_SHARE);
    struct rlimit address_space = {RLIM_INFINITY, RLIM_INFINITY}, data = address_space;
    getrlimit(RLIMIT_AS, &address_space);
    getrlimit(RLIMIT_DATA, &data);
    return MIN(share, MIN(address_space.rlim_cur, data.rlim_cur) / 2);
}

/* Free memory is measured once every context exists, and before any rank has taken its pool. */
static trk_status measure_memory_share(const node *here, int gpu, size_t *share, trk_error *error)
{
    size_t free_bytes = 0;
    for (int turn = 0; turn < 2; turn++)
        TRK_TRY(
            ranks_agree(here->ranks, gpu == TRK_CPU ? TRK_OK : trk_gpu_free_memory(gpu, &free_bytes, error), error));
    *share = gpu == TRK_CPU
                 ? host_memory_share(here)
                 : free_bytes / (size_t)binding_sharers(here->views, here->count, here->ordinals, here->rank);
    return TRK_OK;
}

static void take_threads(const node *here, const job_options *options, finding *found)
{
    const int share = cores_share(here->masks, here->count, here->rank);
    const char *setting = getenv("OMP_NUM_THREADS");
    const int bound = setting ? (int)strtol(setting, NULL, 10) : 0;
    const bool on_cpu = found->placement.gpu == TRK_CPU;
    found->placement.threads = on_cpu && bound > 0 ? MIN(share, bound) : share;
    cores_describe(&here->masks[here->rank], found->placement.cores, sizeof found->placement.cores);

    const bool wants_more = !on_cpu || MAX(bound, options->streams) == 0 || MAX(bound, options->streams) > share;
    const long unused_cores = sysconf(_SC_NPROCESSORS_ONLN) - cores_in_use(here->masks, here->count);
    found->starved = launcher_may_bind() && wants_more && share <= STARVED_THREADS && unused_cores >= here->count;
}

static trk_status name_device(rank_placement *placement, trk_error *error)
{
    trk_gpu_info info = {.name = "CPU"};
    if (placement->gpu != TRK_CPU)
        TRK_TRY(trk_gpu_describe(placement->gpu, &info, error));
    snprintf(placement->device, sizeof placement->device, "%s", info.name);
    return TRK_OK;
}

static trk_status take_gpu(const node *here, job_device device, finding *found, trk_error *error)
{
    const int gpu = here->ordinals[here->rank] == BINDING_NONE ? TRK_CPU : here->ordinals[here->rank];
    const trk_status status = gpu == TRK_CPU ? TRK_OK : trk_gpu_check_code(gpu, &found->why_no_gpu);
    found->placement.gpu = status == TRK_OK ? gpu : TRK_CPU;
    if (status == TRK_OK || (status == TRK_USAGE && device == JOB_ON_ANY))
        return TRK_OK;
    *error = found->why_no_gpu;
    return TRK_FAILED;
}

static trk_status place_on_node(node *here, const job_options *options, const binding_view *view, size_t event_cells,
                                finding *found, trk_error *error)
{
    TRK_TRY(survey_node(here, view, error));
    rank_placement *placement = &found->placement;
    gethostname(placement->host, sizeof placement->host - 1);
    TRK_TRY(ranks_agree(here->ranks, take_gpu(here, options->device, found, error), error));
    found->idle_gpus = binding_idle_gpus(here->views, here->count, here->ordinals);
    take_threads(here, options, found);

    size_t share = 0;
    TRK_TRY(measure_memory_share(here, placement->gpu, &share, error));
    trk_engine_options engine = {.gpu = placement->gpu,
                                 .streams = options->streams,
                                 .pool_bytes = options->pool_bytes,
                                 .event_cells = event_cells};
    if (engine.pool_bytes > share)
        engine.pool_bytes = share - share / 10; /* the rest is for kernels and graphs */
    trk_engine_choose(&engine, share, placement->threads);
    placement->streams = engine.streams;
    placement->pool_bytes = engine.pool_bytes;
    return name_device(placement, error);
}

static void list_ranks(const job_options *options, const finding *findings, int count)
{
    for (int rank = 0; rank < count; rank++) {
        const rank_placement *place = &findings[rank].placement;
        char gpu[32] = "";
        if (place->gpu != TRK_CPU)
            snprintf(gpu, sizeof gpu, "GPU %d, ", place->gpu);
        options->say("rank %d on %s: %s%s, cores %s, %d streams, pool of %zu MiB", rank, place->host, gpu,
                     place->device, place->cores, place->streams, place->pool_bytes >> 20);
    }
}

static void warn(const job_options *options, const finding *findings, int count)
{
    const finding *on_cpu = NULL, *beside_idle = NULL, *starved = NULL;
    int cpu_ranks = 0;
    for (const finding *found = findings + count; found-- > findings;) {
        cpu_ranks += found->placement.gpu == TRK_CPU;
        on_cpu = found->placement.gpu == TRK_CPU ? found : on_cpu;
        beside_idle = found->idle_gpus > 0 ? found : beside_idle;
        starved = found->starved ? found : starved;
    }
    if (cpu_ranks == count && options->device == JOB_ON_ANY)
        options->say("running on the CPU: %s", findings[0].why_no_gpu.message);
    if (on_cpu && cpu_ranks < count)
        options->say("warning: %d of %d ranks have no GPU, the first on %s, and will hold the others back: %s",
                     cpu_ranks, count, on_cpu->placement.host, on_cpu->why_no_gpu.message);
    if (beside_idle)
        options->say("warning: %d GPUs on %s stay idle; start one rank for each GPU", beside_idle->idle_gpus,
                     beside_idle->placement.host);
    if (starved)
        options->say("warning: a rank on %s is bound to core %s, which starves its threads; pass --bind-to none to "
                     "mpirun, or --cpus-per-task to srun",
                     starved->placement.host, starved->placement.cores);
}

static trk_status tell_findings(MPI_Comm ranks, const job_options *options, const finding *mine, trk_error *error)
{
    const int count = ranks_count(ranks);
    finding *findings = ranks_allocate(ranks, (size_t)count, sizeof *findings, error);
    if (!findings)
        return TRK_FAILED;
    ranks_gather_all(ranks, mine, sizeof *mine, findings);
    if (ranks_self(ranks) == 0) {
        if (options->verbose)
            list_ranks(options, findings, count);
        warn(options, findings, count);
    }
    free(findings);
    return TRK_OK;
}

static void leave_node(node *here)
{
    free(here->views);
    free(here->masks);
    free(here->ordinals);
    MPI_Comm_free(&here->ranks);
}

trk_status placement_find(MPI_Comm ranks, const job_options *options, size_t event_cells, rank_placement *placement,
                          trk_error *error)
{
    binding_view view = {0};
    TRK_TRY(ranks_agree(ranks, look_for_gpus(options->device, &view, error), error));

    node here = {0};
    MPI_Comm_split_type(ranks, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &here.ranks);
    here.rank = ranks_self(here.ranks);
    here.count = ranks_count(here.ranks);
    finding found = {.why_no_gpu = *error};
    const trk_status status = place_on_node(&here, options, &view, event_cells, &found, error);
    leave_node(&here);
    TRK_TRY(ranks_agree(ranks, status, error));

    *placement = found.placement;
    return tell_findings(ranks, options, &found, error);
}

/* The mean, in which an event past the limit counts as empty. */
static size_t usual_event_cells(const job_inputs *inputs)
{
    uint64_t sum = 0;
    for (uint64_t event = inputs->range[0]; event < inputs->range[1]; event++)
        sum += inputs->cells[event] <= TRK_MAX_EVENT_CELLS ? inputs->cells[event] : 0;
    return sum / MAX(inputs->range[1] - inputs->range[0], 1);
}

trk_status placement_start_engine(MPI_Comm ranks, const job_options *options, const job_inputs *inputs,
                                  uint32_t aligned_modules, rank_placement *placement, trk_engine **engine,
                                  trk_error *error)
{
    const size_t event_cells = usual_event_cells(inputs);
    TRK_TRY(placement_find(ranks, options, event_cells, placement, error));
    const trk_engine_options wanted = {.gpu = placement->gpu,
                                       .streams = placement->streams,
                                       .pool_bytes = placement->pool_bytes,
                                       .threads = placement->threads,
                                       .event_cells = event_cells,
                                       .last_stage = options->last_stage,
                                       .time_stages = options->time_stages,
                                       .aligned_modules = aligned_modules};
    return ranks_agree(ranks, trk_engine_create(&wanted, engine, error), error);
}

int placement_cores(MPI_Comm ranks)
{
    node here = {0};
    MPI_Comm_split_type(ranks, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &here.ranks);
    here.count = ranks_count(here.ranks);
    const bool surveyed = survey_node(&here, &(binding_view){0}, &(trk_error){0}) == TRK_OK;
    const int cores = surveyed ? cores_share(here.masks, here.count, ranks_self(here.ranks)) : 1;
    leave_node(&here);
    return cores;
}
