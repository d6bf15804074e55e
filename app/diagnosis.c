#include "app/diagnosis.h"

#include <inttypes.h>
#include <math.h>

void diagnosis_print_bounds(const tracks_summary *summary, const char *prefix)
{
#define X(name, what) what,
    static const char *const bounded[] = {TRK_BOUNDS(X)};
#undef X
    for (int bit = 0; bit < TRK_BOUND_COUNT; bit++)
        if (summary->events_by_bound[bit] > 0)
            printf("%s%" PRIu64 " of %" PRIu64 " events reached the bound on %s (%d in /events/limited)\n", prefix,
                   summary->events_by_bound[bit], summary->extent.events, bounded[bit], 1 << bit);
}

static void print_passes(const trk_tally *tally)
{
#define X(name, meaning) #name,
    static const char *const names[] = {TRK_PASS_COUNTS(X)};
#undef X
    printf("\n%-18s", "pass");
    for (uint32_t pass = 0; pass < tally->pass_count; pass++)
        printf(" %12u", pass);
    for (int count = 0; count < PASS_COUNTS; count++) {
        const bool removes = count != PASS_doublets && count != PASS_seeds && count != PASS_tracks;
        printf(removes ? "\n  - %-14s" : "\n%-18s", names[count]);
        for (uint32_t pass = 0; pass < tally->pass_count; pass++)
            printf(" %12" PRId64, tally->passes[pass][count]);
    }
    putchar('\n');
}

static void print_figure(double value, int digits)
{
    if (isnan(value))
        printf(" %12s", "-");
    else
        printf(" %12.*f", digits, value);
}

void diagnosis_print_tables(const trk_tally *tally)
{
    if (tally->pass_count == 0)
        return;
    print_passes(tally);
    printf("\n%-10s %12s %12s %12s %12s %12s %12s\n", "layer", "hits", "efficiency", "u pull mean", "u pull width",
           "v pull mean", "v pull width");
    for (uint32_t row = 0; row < tally->layer_count; row++) {
        const trk_layer_figures figures = trk_tally_layer(tally, row);
        printf("%-10u %12" PRId64, tally->labels[row], tally->layers[row][LAYER_hits]);
        print_figure(figures.efficiency, 4);
        for (int k = 0; k < 2; k++) {
            print_figure(figures.pull_mean[k], 2);
            print_figure(figures.pull_width[k], 2);
        }
        putchar('\n');
    }
}
