#include "model/tally.h"

#include <math.h>
#include <string.h>

static void add_words(int64_t *sum, const int64_t *more, int count)
{
    for (int word = 0; word < count; word++)
        sum[word] += more[word];
}

static void insert_layer(trk_tally *tally, uint32_t row, uint32_t label)
{
    tally->layer_count += tally->layer_count < TRK_MAX_LAYERS;
    const size_t later = tally->layer_count - 1 - row;
    memmove(tally->labels + row + 1, tally->labels + row, later * sizeof *tally->labels);
    memmove(tally->layers + row + 1, tally->layers + row, later * sizeof *tally->layers);
    tally->labels[row] = label;
    memset(tally->layers[row], 0, sizeof *tally->layers);
}

void trk_tally_add(trk_tally *sum, const trk_tally *more)
{
    for (uint32_t pass = 0; pass < more->pass_count; pass++)
        add_words(sum->passes[pass], more->passes[pass], PASS_COUNTS);
    sum->pass_count = more->pass_count > sum->pass_count ? more->pass_count : sum->pass_count;
    add_words(sum->sums, more->sums, RUN_SUMS);
    for (uint32_t layer = 0, row = 0; layer < more->layer_count; layer++) {
        while (row < sum->layer_count && sum->labels[row] < more->labels[layer])
            row++;
        if (row == TRK_MAX_LAYERS)
            return;
        if (row == sum->layer_count || sum->labels[row] != more->labels[layer])
            insert_layer(sum, row, more->labels[layer]);
        add_words(sum->layers[row], more->layers[layer], LAYER_SUMS);
    }
}

trk_layer_figures trk_tally_layer(const trk_tally *tally, uint32_t row)
{
    const int64_t *sums = tally->layers[row];
    const double crossings = (double)sums[LAYER_hits] + (double)sums[LAYER_holes];
    trk_layer_figures figures = {
        crossings > 0 ? (float)((double)sums[LAYER_hits] / crossings) : NAN, {NAN, NAN}, {NAN, NAN}};
    for (int k = 0; k < 2; k++) {
        const double steps = (double)sums[k ? LAYER_v_pulls : LAYER_u_pulls] * TRK_SUM_STEPS;
        if (!(steps > 0))
            continue;
        const double mean = (double)sums[k ? LAYER_v_pull_sum : LAYER_u_pull_sum] / steps;
        const double square = (double)sums[k ? LAYER_v_pull_squares : LAYER_u_pull_squares] / steps;
        figures.pull_mean[k] = (float)mean;
        figures.pull_width[k] = (float)sqrt(fmax(square - mean * mean, 0));
    }
    return figures;
}
