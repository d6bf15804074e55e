/* app/align.c: `trkmpi align`: the user's choice of what is free, and the table that it prints. */
#include "dist/align/align.h"
#include "app/commands.h"
#include "app/reconstruct_request.h"
#include "dist/ranks.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static trk_status parse_free(const char *list, align_freedom *freedom, trk_error *error)
{
    static const char *const names[] = {"u", "v", "w", "ru", "rv", "rw", "x", "y", "z", "rx", "ry", "rz", NULL};
    unsigned chosen = ~0U;
    if (list)
        TRK_TRY(parse_choices("free", list, names, &chosen, error));
    freedom->of_modules = chosen & ALL_CONSTANTS;
    freedom->of_layers = chosen >> TRK_CONSTANTS & ALL_CONSTANTS;
    return TRK_OK;
}

/* Takes the text apart. */
static bool parse_range(char *text, id_range *range)
{
    const char *first = strsep(&text, "-");
    return parse_count(first, &range->first) && parse_count(text ? text : first, &range->last) &&
           range->first <= range->last;
}

/* The ranges come from malloc, also after a failure. */
static trk_status parse_ranges(const char *name, const char *list, id_ranges *ranges, trk_error *error)
{
    if (!list)
        return TRK_OK;
    char *copy = strdup(list), *rest = copy;
    ranges->items = calloc(strlen(list) + 1, sizeof *ranges->items);
    trk_status status = copy && ranges->items ? TRK_OK : trk_fail(error, "out of memory");
    while (status == TRK_OK && rest)
        if (!parse_range(strsep(&rest, ","), &ranges->items[ranges->count++]))
            status = trk_misuse(error, "--%s needs whole numbers and ranges, such as 0,3,10-19, not '%s'", name, list);
    free(copy);
    return status;
}

static trk_status parse_freedom(const freedom_request *request, align_freedom *freedom, trk_error *error)
{
    TRK_TRY(parse_free(request->free_ones, freedom, error));
    TRK_TRY(parse_ranges("fix-layers", request->fixed_layers, &freedom->fixed_layers, error));
    return parse_ranges("fix-modules", request->fixed_modules, &freedom->fixed_modules, error);
}

static void print_layers(const trk_alignment *record)
{
    puts("\nthe layers' shifts in um and rotations in mrad, each with its error");
    printf("%10s", "layer");
    for (int i = 0; i < TRK_CONSTANTS; i++)
        printf(" %9s%-7s", (const char *[]){"x", "y", "z", "rx", "ry", "rz"}[i], "");
    for (const trk_aligned *layer = record->layers; layer < record->layers + record->layer_count; layer++) {
        printf("\n%10u", layer->label);
        for (int i = 0; i < TRK_CONSTANTS; i++) {
            const int digits = i < TRK_SHIFTS ? 1 : 3;
            printf(" %9.*f %-6.*f", digits, 1000 * layer->constants[i], digits, 1000 * layer->errors[i]);
        }
    }
    putchar('\n');
}

static void print_residuals(const trk_alignment *record)
{
    puts("\nthe rms of the unbiased residuals in um");
    printf("%10s %11s %10s %10s %10s %10s\n", "layer", "hits", "u before", "u after", "v before", "v after");
    for (const trk_aligned *layer = record->layers; layer < record->layers + record->layer_count; layer++) {
        printf("%10u %11" PRIu64, layer->label, layer->hits);
        for (int k = 0; k < 2; k++)
            if (isnan(layer->rms[TRK_AFTER][k])) /* along strips */
                printf(" %10s %10s", "-", "-");
            else
                printf(" %10.1f %10.1f", 1000 * layer->rms[TRK_BEFORE][k], 1000 * layer->rms[TRK_AFTER][k]);
        putchar('\n');
    }
}

static uint32_t count_aligned(const trk_aligned *parts, uint32_t count)
{
    uint32_t aligned = 0;
    for (uint32_t i = 0; i < count; i++)
        aligned += parts[i].is_aligned;
    return aligned;
}

static void print_report(const job_options *job, const trk_alignment *record)
{
    const trk_alignment_round *last = &record->rounds[record->round_count - 1];
    printf("%s: aligned %u of %u layers, and %u of %u modules within them, with %" PRIu64 " tracks of %" PRIu64
           " events, in %u rounds and %.1f s\n",
           job->output, count_aligned(record->layers, record->layer_count), record->layer_count,
           count_aligned(record->modules, record->module_count), record->module_count, last->tracks, last->events,
           record->round_count, ranks_seconds());
    print_layers(record);
    print_residuals(record);
    uint32_t missed = 0;
    for (const trk_aligned *layer = record->layers; layer < record->layers + record->layer_count; layer++)
        missed += layer->hits < (uint64_t)job->config.alignment.min_hits;
    if (missed > 0)
        command_say("warning: %u of the layers have fewer than %d hits on tracks; if particles cross them, they may be "
                    "further off than alignment.window reaches",
                    missed, job->config.alignment.min_hits);
    if (!record->has_converged)
        command_say("warning: the constants have not settled in %u rounds; raise alignment.rounds",
                    record->round_count);
}

trk_status command_align(int argc, char **argv, trk_error *error)
{
    reconstruct_request request;
    align_freedom freedom = {0};
    trk_alignment record = {0};
    trk_status status = reconstruct_parse(REQUEST_ALIGN, argc, argv, &request, error);
    request.job.say = command_say;
    if (status == TRK_OK)
        status = ranks_agree(MPI_COMM_WORLD, parse_freedom(&request.freedom, &freedom, error), error);
    if (status == TRK_OK)
        status = align_run(MPI_COMM_WORLD, &request.job, &freedom, &record, error);
    if (status == TRK_OK && ranks_self(MPI_COMM_WORLD) == 0)
        print_report(&request.job, &record);
    free(record.modules);
    free(record.layers);
    free(freedom.fixed_layers.items);
    free(freedom.fixed_modules.items);
    free(request.job.configuration);
    return status;
}
