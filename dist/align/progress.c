#include "dist/align/progress.h"

#include "dist/align/record.h"

#include <stdlib.h>

enum { IN_PLANE = 1 << 0 | 1 << 1 | 1 << 5 }; /* u, v and rw */

trk_status progress_start(const trk_detector *detector, const align_freedom *freedom,
                          const trk_alignment_config *config, align_progress *progress, trk_error *error)
{
    *progress = (align_progress){.config = *config};
    TRK_TRY(unknowns_make(detector, freedom, config, &progress->unknowns, error));
    const size_t size = unknowns_size(&progress->unknowns);
    progress->next.window = config->window;
    progress->next.divergence = config->divergence;
    progress->next.frees_modules = !has_free(progress->unknowns.prior, unknowns_first_layer(&progress->unknowns), size);
    progress->prior = calloc(size, sizeof *progress->prior);
    progress->step = calloc(size, sizeof *progress->step);
    progress->constants = calloc(size, sizeof *progress->constants);
    return progress->prior && progress->step && progress->constants ? TRK_OK : trk_fail(error, "out of host memory");
}

void progress_free(align_progress *progress)
{
    unknowns_free(&progress->unknowns);
    free(progress->prior);
    free(progress->step);
    free(progress->constants);
}

/* A parallel beam hardly sees a plane move along it or tilt, and any fault of the model would decide those. */
static unsigned seen_constants(const normal_equations *equations, uint32_t module, double least_angle)
{
    const pair_block *own = equations_own_block(equations, module);
    if (equations->modules[module].hits == 0)
        return 0;
    return own->values[2][2] >= least_angle * least_angle * (own->values[0][0] + own->values[1][1]) ? ALL_CONSTANTS
                                                                                                    : IN_PLANE;
}

/* The constants of its layer that change those of a module. */
static unsigned seen_of_layer(const matrix6 carried, unsigned seen)
{
    const double least_share = 0.1;
    unsigned of_layer = 0;
    for (int i = 0; i < TRK_CONSTANTS; i++)
        for (int j = 0; j < TRK_CONSTANTS; j++)
            of_layer |= (unsigned)(seen >> i & 1 && fabs(carried[i][j]) > least_share) << j;
    return of_layer;
}

static void set_free(align_progress *progress, size_t part, int64_t hits, unsigned seen)
{
    for (size_t k = 0, i = part * TRK_CONSTANTS; k < TRK_CONSTANTS; k++, i++)
        progress->prior[i] = seen >> k & 1 && hits >= progress->config.min_hits ? progress->unknowns.prior[i] : 0;
}

static void choose_free(align_progress *progress, const normal_equations *equations)
{
    const align_unknowns *unknowns = &progress->unknowns;
    int64_t layer_hits[TRK_MAX_LAYERS] = {0};
    unsigned layer_seen[TRK_MAX_LAYERS] = {0};
    for (uint32_t m = 0; m < unknowns->module_count; m++) {
        const unsigned seen = seen_constants(equations, m, progress->config.least_angle);
        set_free(progress, m, equations->modules[m].hits, progress->next.frees_modules ? seen : 0);
        layer_hits[unknowns->layer_of[m]] += equations->modules[m].hits;
        layer_seen[unknowns->layer_of[m]] |= seen_of_layer(unknowns->carried[m], seen);
    }
    for (uint32_t l = 0; l < unknowns->layer_count; l++)
        set_free(progress, (size_t)unknowns->module_count + l, layer_hits[l], layer_seen[l]);
    progress->has_settled_freedom = progress->next.frees_modules && progress->next.window == 0;
}

/* Constants that an earlier round moved, and that are to stay after all. */
static bool has_strays(const align_progress *progress)
{
    for (size_t i = 0; i < unknowns_size(&progress->unknowns); i++)
        if (progress->prior[i] == 0 && progress->unknowns.values[i] != 0)
            return true;
    return false;
}

/* 0 unless the beam is parallel, as two layers show that it crosses squarely. Where the user has fixed modules in two
 * layers, those set the axis, and the beam need not follow it. */
static float measure_divergence(const align_progress *progress, const normal_equations *equations)
{
    const align_unknowns *unknowns = &progress->unknowns;
    double along[TRK_MAX_LAYERS] = {0}, across[TRK_MAX_LAYERS] = {0}, all_along = 0, all_across = 0;
    bool is_oblique[TRK_MAX_LAYERS] = {0};
    for (uint32_t m = 0; m < unknowns->module_count; m++) {
        const pair_block *own = equations_own_block(equations, m);
        along[unknowns->layer_of[m]] += own->values[2][2];
        across[unknowns->layer_of[m]] += own->values[0][0] + own->values[1][1];
        is_oblique[unknowns->layer_of[m]] |=
            seen_constants(equations, m, progress->config.least_angle) == ALL_CONSTANTS;
    }
    int square_layers = 0;
    for (uint32_t l = 0; l < unknowns->layer_count; l++) {
        if (is_oblique[l] || !(along[l] > 0 && across[l] > 0))
            continue;
        square_layers++;
        all_along += along[l];
        all_across += across[l];
    }
    const double narrowest = 1e-4; /* radians */
    return square_layers >= 2 && unknowns->anchored_layers < 2 ? (float)fmax(sqrt(all_along / all_across), narrowest)
                                                               : 0;
}

/* The rms by which the step moves the hits. */
static double move_of_hits(align_progress *progress, const normal_equations *equations)
{
    unknowns_expand(&progress->unknowns, 1, progress->step, progress->constants);
    double squares = 0, weight = 0;
    for (uint32_t m = 0; m < equations->module_count; m++) {
        const pair_block *own = equations_own_block(equations, m);
        const double *move = progress->constants + (size_t)m * TRK_CONSTANTS;
        double force[TRK_CONSTANTS] = {0};
        add_product(force, own->values, false, move, 1);
        for (int i = 0; i < TRK_CONSTANTS; i++)
            squares += move[i] * force[i];
        weight += own->values[0][0] + own->values[1][1];
    }
    return sqrt(fmax(squares, 0) / weight);
}

/* A step leaves a small share of what it moves, unless the windows cut it short. */
static round_plan plan_after(round_plan last, double move)
{
    const float fastest_narrowing = 4, narrowest = 0.01f; /* mm */
    const double left_share = 0.5;
    const bool was_cut_short = left_share * move > last.window && last.window > 0;
    const float window = (float)fmin(fmax(left_share * move, last.window / fastest_narrowing), last.window);
    if (was_cut_short)
        return last;
    return (round_plan){.window = window < narrowest ? 0 : window, .frees_modules = true};
}

trk_status progress_advance(align_progress *progress, const normal_equations *equations, uint64_t events,
                            trk_alignment *record, trk_error *error)
{
    const round_plan plan = progress->next;
    trk_alignment_round *round = &record->rounds[record->round_count++];
    *round = (trk_alignment_round){.window = plan.window, .events = events};
    for (uint32_t m = 0; m < equations->module_count; m++)
        round->tracks += (uint64_t)equations->modules[m].tracks;
    const bool is_last = record->round_count == (uint32_t)progress->config.rounds;
    if (!progress->has_settled_freedom && (!is_last || record->round_count == 1))
        choose_free(progress, equations);
    round->modules = has_free(progress->prior, 0, unknowns_first_layer(&progress->unknowns));
    if (!has_free(progress->prior, 0, unknowns_size(&progress->unknowns)))
        return trk_fail(error,
                        "round %u found %llu tracks, which leave nothing that is free with %d hits; give more events, "
                        "check the preset, or change alignment.window from %g mm",
                        record->round_count, (unsigned long long)round->tracks, progress->config.min_hits,
                        progress->config.window);

    const align_problem problem = {equations, &progress->unknowns, progress->prior};
    TRK_TRY(solver_find_step(&problem, progress->step, &round->step, error));
    record->has_converged =
        progress->has_settled_freedom && round->step < progress->config.tolerance && !has_strays(progress);
    if (record->has_converged || is_last) {
        progress->next.is_done = true;
        return record_complete(&problem, record, error);
    }
    progress->next = plan_after(plan, move_of_hits(progress, equations));
    progress->next.divergence =
        progress->config.divergence > 0 ? progress->config.divergence : measure_divergence(progress, equations);
    for (size_t i = 0; i < unknowns_size(&progress->unknowns); i++)
        progress->unknowns.values[i] += progress->step[i];
    unknowns_expand(&progress->unknowns, 1, progress->unknowns.values, progress->constants);
    return TRK_OK;
}
