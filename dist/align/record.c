#include "dist/align/record.h"

#include <stdlib.h>

/* Sums as doubles, since those of a layer may exceed 64 bits. */
typedef struct {
    double weight, sum[TRK_MOMENTS], squares[TRK_MOMENTS];
} residual_total;

static void add_module(const trk_module_sums *sums, residual_total totals[2], trk_aligned *to)
{
    to->hits += (uint64_t)sums->hits;
    for (int k = 0; k < 2; k++) {
        const double weight = totals[k].weight += from_steps(sums->residuals[k].weight);
        for (int moment = 0; moment < TRK_MOMENTS; moment++) {
            totals[k].sum[moment] += from_steps(sums->residuals[k].sum[moment]);
            totals[k].squares[moment] += from_steps(sums->residuals[k].squares[moment]);
            to->mean[moment][k] = weight > 0 ? totals[k].sum[moment] / weight : NAN;
            to->rms[moment][k] = weight > 0 ? sqrt(totals[k].squares[moment] / weight) : NAN;
        }
    }
}

static void take_constants(const double *values, const double *variances, size_t part, double *constants,
                           double *errors)
{
    for (int i = 0; i < TRK_CONSTANTS; i++) {
        const double unit = i < TRK_SHIFTS ? 1 : TRK_ALIGN_LEVER;
        constants[i] = values[part * TRK_CONSTANTS + i] / unit;
        errors[i] = sqrt(fmax(variances[part * TRK_CONSTANTS + i], 0)) / unit;
    }
}

static bool is_free(const align_problem *problem, size_t part)
{
    return has_free(problem->prior, part * TRK_CONSTANTS, (part + 1) * TRK_CONSTANTS);
}

/* `room` is for three vectors. */
static trk_status fill_record(const align_problem *problem, double *room, trk_alignment *record, trk_error *error)
{
    const align_unknowns *unknowns = problem->unknowns;
    const size_t size = unknowns_size(unknowns);
    double *whole = room, *variances = room + size, *whole_variances = room + 2 * size;
    TRK_TRY(solver_find_variances(problem, variances, whole_variances, error));
    unknowns_expand(unknowns, 1, unknowns->values, whole);
    /* What stays for want of hits is known only as well as the prior says. */
    for (size_t i = 0; i < size; i++) {
        const double unknown = problem->prior[i] == 0 && unknowns->prior[i] > 0 ? 1 / unknowns->prior[i] : 0;
        variances[i] += unknown;
        whole_variances[i] += unknown;
    }
    residual_total of_layers[TRK_MAX_LAYERS][2] = {0};
    for (uint32_t m = 0; m < unknowns->module_count; m++) {
        trk_aligned *module = &record->modules[m];
        const uint32_t layer = unknowns->layer_of[m];
        const size_t layer_part = (size_t)unknowns->module_count + layer;
        for (int i = 0; i < TRK_CONSTANTS * TRK_CONSTANTS && !is_free(problem, layer_part); i++) {
            const double by_layer = unknowns->carried[m][i / TRK_CONSTANTS][i % TRK_CONSTANTS];
            whole_variances[(size_t)m * TRK_CONSTANTS + i / TRK_CONSTANTS] +=
                by_layer * by_layer * variances[layer_part * TRK_CONSTANTS + i % TRK_CONSTANTS];
        }
        module->is_aligned = is_free(problem, m);
        take_constants(whole, whole_variances, m, module->constants, module->errors);
        take_constants(unknowns->values, variances, m, module->in_layer, module->in_layer_errors);
        add_module(&problem->equations->modules[m], (residual_total[2]){0}, module);
        add_module(&problem->equations->modules[m], of_layers[layer], &record->layers[layer]);
    }
    for (uint32_t l = 0; l < unknowns->layer_count; l++) {
        trk_aligned *layer = &record->layers[l];
        const size_t part = (size_t)unknowns->module_count + l;
        layer->label = unknowns->labels[l];
        layer->is_aligned = is_free(problem, part);
        take_constants(unknowns->values, variances, part, layer->constants, layer->errors);
    }
    return TRK_OK;
}

trk_status record_complete(const align_problem *problem, trk_alignment *record, trk_error *error)
{
    record->module_count = problem->unknowns->module_count;
    record->layer_count = problem->unknowns->layer_count;
    record->modules = calloc(record->module_count, sizeof *record->modules);
    record->layers = calloc(record->layer_count, sizeof *record->layers);
    double *room = calloc(3 * unknowns_size(problem->unknowns), sizeof *room);
    const trk_status status = record->modules && record->layers && room ? fill_record(problem, room, record, error)
                                                                        : trk_fail(error, "out of host memory");
    free(room);
    return status;
}
