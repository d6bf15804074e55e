#include "app/reconstruct_request.h"

#include "app/commands.h"
#include "dist/ranks.h"
#include "hdf5io/tracks/given_reader.h"
#include "model/config/load.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { MAX_STREAMS = 1024, MAX_BATCH_EVENTS = 1 << 20, MAX_PARTS = 1 << 20 };

#define FROM_RECORDED "Unless --preset is given, the configuration starts from the one that TRACKS.h5 records."

/* What is parsed further once all options are known. */
typedef struct {
    request_kind kind;
    trk_config_request config;
    option_repeats settings;
    const char *events, *part, *device, *write, *omit, *stop_after, *writer;
    bool force, resume, host_broadcast, cuda_broadcast, drop_loopers;
} words;

/* `choices` ends with NULL. */
static trk_status parse_choice(const char *name, const char *word, size_t length, const char *const *choices,
                               int *choice, trk_error *error)
{
    char listed[200] = "";
    for (*choice = 0; choices[*choice]; ++*choice) {
        if (strlen(choices[*choice]) == length && strncmp(word, choices[*choice], length) == 0)
            return TRK_OK;
        trk_list_add(listed, sizeof listed, choices[*choice]);
    }
    return trk_misuse(error, "--%s does not take '%.*s'; choose from %s", name, (int)length, word, listed);
}

trk_status parse_choices(const char *name, const char *list, const char *const *choices, unsigned *chosen,
                         trk_error *error)
{
    *chosen = 0;
    while (list) {
        const size_t length = strcspn(list, ",");
        int choice = 0;
        TRK_TRY(parse_choice(name, list, length, choices, &choice, error));
        *chosen |= 1U << choice;
        list = list[length] ? list + length + 1 : NULL;
    }
    return TRK_OK;
}

static trk_status parse_tables(const char *list, unsigned *requests, trk_error *error)
{
    static const char *const names[] = {"measurements", "cell-links", "seeds", "states", NULL};
    static const unsigned flags[] = {TRK_WRITE_MEASUREMENTS, TRK_WRITE_CELL_LINKS, TRK_WRITE_SEEDS, TRK_WRITE_STATES};
    unsigned chosen = 0;
    TRK_TRY(parse_choices("write", list, names, &chosen, error));
    for (int table = 0; names[table]; table++)
        *requests |= chosen >> table & 1 ? flags[table] : 0;
    return TRK_OK;
}

static trk_status parse_omission(const char *word, unsigned *requests, trk_error *error)
{
    if (!word)
        return TRK_OK;
    TRK_TRY(parse_choice("omit", word, strlen(word), (const char *const[]){"hits", NULL}, &(int){0}, error));
    if (*requests & TRK_WRITE_STATES)
        return trk_misuse(error, "--omit hits and --write states exclude each other: the states are columns of /hits");
    *requests |= TRK_OMIT_HITS;
    return TRK_OK;
}

static trk_status parse_stage(const char *word, trk_stage *stage, trk_error *error)
{
    const char *names[TRK_STAGE_COUNT] = {0};
    for (trk_stage each = TRK_FIRST_STAGE; each <= TRK_LAST_STAGE; each++)
        names[each - TRK_FIRST_STAGE] = trk_stage_name(each);
    int choice = TRK_LAST_STAGE - TRK_FIRST_STAGE;
    if (word)
        TRK_TRY(parse_choice("stop-after", word, strlen(word), names, &choice, error));
    *stage = TRK_FIRST_STAGE + choice;
    return TRK_OK;
}

/* A side that is left empty keeps its value. */
static bool parse_pair(const char *text, char separator, uint64_t pair[2])
{
    const char *middle = strchr(text, separator);
    char first[32];
    if (!middle || (size_t)(middle - text) >= sizeof first)
        return false;
    snprintf(first, sizeof first, "%.*s", (int)(middle - text), text);
    return (first[0] == '\0' || parse_count(first, &pair[0])) &&
           (middle[1] == '\0' || parse_count(middle + 1, &pair[1]));
}

static trk_status parse_selection(const words *given, job_options *job, trk_error *error)
{
    job->range[1] = JOB_LAST_EVENT;
    if (!parse_pair(given->events, ':', job->range) || job->range[0] > job->range[1])
        return trk_misuse(error, "--events needs A:B, A: or :B with A at most B, not '%s'", given->events);
    job->part[0] = MAX_PARTS;
    if (!parse_pair(given->part, '/', job->part) || job->part[0] >= job->part[1] || job->part[1] > MAX_PARTS)
        return trk_misuse(error, "--part needs I/N with I from 0 to N - 1, not '%s'", given->part);
    return TRK_OK;
}

trk_status parse_device(const char *word, job_device *device, trk_error *error)
{
    static const char *const devices[] = {[JOB_ON_ANY] = "auto", [JOB_ON_CUDA] = "cuda", [JOB_ON_CPU] = "cpu", NULL};
    int choice = 0;
    TRK_TRY(parse_choice("device", word, strlen(word), devices, &choice, error));
    *device = (job_device)choice;
    return TRK_OK;
}

static trk_status parse_words(const words *given, job_options *job, trk_error *error)
{
    static const char *const writers[] = {"auto", "hdf5", "pwrite", NULL};
    if (given->force && given->resume)
        return trk_misuse(error, "--force and --resume exclude each other");
    job->start = given->force ? JOB_FORCE : given->resume ? JOB_RESUME : JOB_FRESH;
    if (given->host_broadcast && given->cuda_broadcast)
        return trk_misuse(error, "--host-broadcast and --cuda-broadcast exclude each other");
    job->broadcast = given->host_broadcast   ? JOB_THROUGH_HOST
                     : given->cuda_broadcast ? JOB_THROUGH_CUDA
                                             : JOB_THROUGH_ANY;
    int writer = 0;
    TRK_TRY(parse_device(given->device, &job->device, error));
    TRK_TRY(parse_choice("writer", given->writer, strlen(given->writer), writers, &writer, error));
    job->storage.method = strcmp(writers[writer], "hdf5") == 0 ? TRACKS_BY_HDF5 : TRACKS_BY_PWRITE;
    TRK_TRY(parse_tables(given->write, &job->requests, error));
    TRK_TRY(parse_omission(given->omit, &job->requests, error));
    TRK_TRY(parse_stage(given->stop_after, &job->last_stage, error));
    return parse_selection(given, job, error);
}

static trk_status read_configuration(trk_config_request request, job_options *job, trk_error *error)
{
    given_reader *tracks = NULL;
    if (job->given) {
        TRK_TRY(given_open(job->given, &tracks, error));
        request.recorded = given_get_origin(tracks)->configuration;
    }
    const trk_status status = trk_config_load(&request, &job->config, error);
    given_close(tracks);
    return status;
}

/* Only rank 0 reads the file, so that all ranks have the same even if it is being edited. */
static trk_status load_configuration(words *given, job_options *job, trk_error *error)
{
    given->config.settings = given->settings.items;
    given->config.setting_count = given->settings.count;
    const bool reads = ranks_self(MPI_COMM_WORLD) == 0;
    TRK_TRY(ranks_agree(MPI_COMM_WORLD, reads ? read_configuration(given->config, job, error) : TRK_OK, error));
    ranks_broadcast(MPI_COMM_WORLD, 0, &job->config, sizeof job->config);
    if (job->given)
        job->config.extension.enabled = given->kind == REQUEST_EXTEND;
    job->config.packing.drop_loopers |= given->drop_loopers;
    if (job_packs(job) && job->config.packing.drop_loopers && job->last_stage < TRK_STAGE_fit)
        return trk_misuse(error, "--drop-loopers needs the fitted tracks, so it cannot go with --stop-after");
    if (job_packs(job) && !given->stop_after) /* the coder itself needs only the tracks' hits */
        job->last_stage = job->config.packing.drop_loopers ? TRK_STAGE_fit : TRK_STAGE_fit - 1;
    return ranks_agree(MPI_COMM_WORLD, trk_config_dump(&job->config, &job->configuration, error), error);
}

static void describe_program(char *text, size_t size)
{
    snprintf(text, size,
             "Reconstructs the tracks of all the inputs' events, on as many ranks as mpirun or srun starts.\n"
             "Exit status: 0 done, 1 failure, 2 wrong usage or configuration, 3 stopped early and resumable.\n\n"
             "Other commands, each with its own --help:");
#define X(name, summary) snprintf(text + strlen(text), size - strlen(text), "\n  %-24s%s", #name, summary);
    TRK_COMMANDS(X)
    X(--version, "print the version")
#undef X
}

static trk_status refuse_mistyped_command(const char *word, trk_error *error)
{
    if (word[0] == '-' || strpbrk(word, "./") || access(word, F_OK) == 0)
        return TRK_OK;
    char listed[200] = "";
#define X(name, summary) trk_list_add(listed, sizeof listed, #name);
    TRK_COMMANDS(X)
#undef X
    return trk_misuse(error, "'%s' is no file, and no command in this place; a command comes first, and is one of %s",
                      word, listed);
}

static bool is_among(const option *one, const char *const *names)
{
    return parse_choice("", one->name, strlen(one->name), names, &(int){0}, &(trk_error){""}) == TRK_OK;
}

static bool is_own_option(request_kind kind, const option *one)
{
    static const char *const of_tracks[] = {"write", "omit", "compress", "chunk", "align", "writer", NULL};
    static const char *const of_packing[] = {"clusters", "drop-loopers", NULL};
    static const char *const of_aligning[] = {"free", "fix-layers", "fix-modules", NULL};
    static const char *const of_one_round[] = {"stop-after",   "resume", "time-limit",           "checkpoint", "round",
                                               "round-memory", "hint",   "independent-metadata", "timing",     NULL};
    if (is_among(one, of_tracks))
        return kind != REQUEST_PACK && kind != REQUEST_ALIGN;
    if (is_among(one, of_packing))
        return kind == REQUEST_PACK;
    return !is_among(one, kind == REQUEST_ALIGN ? of_one_round : of_aligning);
}

/* Takes out of the table those that this kind of job has no use for. */
static void keep_own_options(request_kind kind, option *options)
{
    option *kept = options;
    for (const option *each = options; each->name; each++)
        if (is_own_option(kind, each))
            *kept++ = *each;
    *kept = (option){0};
}

static trk_status parse_options(int argc, char **argv, words *given, reconstruct_request *request, trk_error *error)
{
    job_options *job = &request->job;
    const bool packs = given->kind == REQUEST_PACK;
    option options[] = {
        {"clusters", NULL, "keep only the clusters, rounded", .flag = &(bool){false}},
        {"drop-loopers", NULL, "drop the clusters of loopers' later legs and of tracks below 50 MeV",
         .flag = &given->drop_loopers},
        {"free", "LIST", "of the modules' u,v,w,ru,rv,rw and the layers' x,y,z,rx,ry,rz (all)",
         .text = &request->freedom.free_ones},
        {"fix-layers", "LIST", "keep these layers and their modules in place: labels such as 0,3,10-19",
         .text = &request->freedom.fixed_layers},
        {"fix-modules", "LIST", "the same for modules, by geometry_id", .text = &request->freedom.fixed_modules},
        {"preset", "NAME",
         packs ? "fast, standard, full or tpc (tpc)" : "fast, standard, full, telescope or tpc (standard)",
         .text = &given->config.preset},
        {"config", "FILE", "change the options that this JSON file names", .text = &given->config.file},
        {"set", "KEY=VALUE", "then change one; `trkmpi config --reference` lists them", .repeats = &given->settings},
        {"events", "A:B", "only events A up to but not B, counted from 0 through all inputs", .text = &given->events},
        {"part", "I/N", "only part I, from 0, of N equal parts of those events", .text = &given->part},
        {"detector", "FILE", "take field, material, alignment and conditions from this events file",
         .text = &job->detector},
        {"keep-going", NULL,
         packs ? "pack bad events without clusters instead of failing"
               : "mark bad events in /events/status instead of failing",
         .flag = &job->keep_going},
        {"allow-displaced-beam", NULL, "go on although tracks are lost because the beam is not where the input says",
         .flag = &job->allow_displaced_beam},
        {"write", "TABLES", "also write any of measurements,cell-links,seeds,states", .text = &given->write},
        {"omit", "hits", "leave out /hits, which the commands that read tracks need", .text = &given->omit},
        {"stop-after", "STAGE", "a stage that --timing names, such as clustering, seeding or ckf",
         .text = &given->stop_after},
        {"force", NULL, "replace an existing output, once the new one is whole", .flag = &given->force},
        {"resume", NULL, "go on from what an earlier run saved, if anything", .flag = &given->resume},
        {"time-limit", "TIME", "save and exit with 3 after 90s, 15m, 2h or 1:30:00", .seconds = &job->time_limit,
         .min = 1e-6},
        {"checkpoint", "TIME", "save the work this often (5m)", .seconds = &job->checkpoint_seconds},
        {"device", "KIND", "auto, cuda or cpu (auto)", .text = &given->device},
        {"streams", "N", "batches that a rank computes at once", .integer = &job->streams, .min = 1,
         .max = MAX_STREAMS},
        {"batch", "N", "events in a batch", .integer = &job->batch_events, .min = 1, .max = MAX_BATCH_EVENTS},
        {"memory", "SIZE", "of a rank's pool on its device, such as 2G", .bytes = &job->pool_bytes, .min = 1},
        {"round", "TIME", "aim for rounds this long (0.25s)", .seconds = &job->round_seconds},
        {"round-memory", "SIZE", "but for no more results a rank than this (128M)", .bytes = &job->round_bytes},
        {"host-broadcast", NULL, "keep GPU memory away from MPI, even a CUDA-aware one",
         .flag = &given->host_broadcast},
        {"cuda-broadcast", NULL, "hand it to an MPI that cannot tell if it is CUDA-aware",
         .flag = &given->cuda_broadcast},
        STORAGE_OPTIONS(request->storage),
        {"writer", "METHOD", "on one node: hdf5 (collective), or pwrite, which auto means (auto)",
         .text = &given->writer},
        {"timing", "FILE.json", "write where the time and the memory went", .text = &request->timing},
        {"verbose", NULL, "print each rank's host, GPU and cores", .flag = &job->verbose},
        {0},
    };
    keep_own_options(given->kind, options);
    char description[2048];
    describe_program(description, sizeof description);
    const command_syntax syntaxes[] = {
        [REQUEST_RECONSTRUCT] = {"[OPTION]... INPUT.h5... OUT.h5", description, options, 2, INT_MAX},
        [REQUEST_EXTEND] =
            {"extend [OPTION]... EVENTS.h5... TRACKS.h5 OUT.h5",
             "Follows each track into the layers beyond extension.r_min, and updates it with the hits "
             "that it picks up.\n"
             "TRACKS.h5 has perigee parameters or ALICE's local form, with or without hits.\n" FROM_RECORDED,
             options, 3, INT_MAX},
        [REQUEST_REFIT] = {"refit [OPTION]... EVENTS.h5... TRACKS.h5 OUT.h5",
                           "Fits each track to its hits, with the detector of EVENTS.h5 or of --detector. It needs no "
                           "parameters.\n" FROM_RECORDED,
                           options, 3, INT_MAX},
        [REQUEST_FOLLOW] =
            {"follow [OPTION]... EVENTS.h5... TRACKS.h5 OUT.h5",
             "Takes each track's first hits as a seed, and runs the CKF, ambiguity resolution and the fit.\n"
             "OUT.h5 has a row for each seed, with NaN and no hits if it gave no track.\n" FROM_RECORDED,
             options, 3, INT_MAX},
        [REQUEST_PACK] =
            {"pack --clusters [OPTION]... EVENTS.h5... PACKED.h5",
             "Finds a TPC's clusters and tracks, and stores the clusters, rounded and coded along those tracks.\n"
             "The cells are not kept. Every command takes the packed file, which has the input's detector and truth.\n"
             "Exit status: 0 done, 1 failure, 2 wrong usage or configuration, 3 stopped early and resumable.",
             options, 2, INT_MAX},
        [REQUEST_ALIGN] = {"align [OPTION]... EVENTS.h5... ALIGNED.h5",
                           "Finds the shifts and rotations of layers and modules that fit the tracks best.\n"
                           "ALIGNED.h5 is an events file without events, for --detector. It also has the constants "
                           "with their errors,\n"
                           "and the residuals before and after.",
                           options, 2, INT_MAX},
    };
    if (given->kind == REQUEST_RECONSTRUCT && argc > 1) /* before its own options are called unknown */
        TRK_TRY(refuse_mistyped_command(argv[1], error));
    text_list files;
    TRK_TRY(options_parse(argc, argv, &syntaxes[given->kind], &files, error));
    if (given->kind == REQUEST_RECONSTRUCT)
        TRK_TRY(refuse_mistyped_command(files.items[0], error));
    job->config_file = given->config.file;
    job->inputs = files.items;
    job->given = given->kind == REQUEST_RECONSTRUCT || given->kind == REQUEST_ALIGN || packs
                     ? NULL
                     : files.items[files.count - 2];
    job->given_as_seeds = given->kind == REQUEST_FOLLOW;
    job->input_count = files.count - (job->given ? 2 : 1);
    job->output = files.items[files.count - 1];
    job->time_stages = request->timing != NULL;
    TRK_TRY(storage_from_request(&request->storage, &job->storage, error));
    return parse_words(given, job, error);
}

trk_status reconstruct_parse(request_kind kind, int argc, char **argv, reconstruct_request *request, trk_error *error)
{
    *request = (reconstruct_request){
        .job = {.checkpoint_seconds = 300, .round_seconds = 0.25, .round_bytes = 128 << 20},
        .storage = STORAGE_DEFAULTS,
    };
    words given = {.kind = kind, .events = ":", .part = "0/1", .device = "auto", .writer = "auto"};
    if (kind == REQUEST_PACK) {
        given.config.preset = "tpc";
        request->job.requests = TRK_WRITE_CLUSTERS | TRK_OMIT_HITS;
    }
    TRK_TRY(ranks_agree(MPI_COMM_WORLD, parse_options(argc, argv, &given, request, error), error));
    return load_configuration(&given, &request->job, error);
}
