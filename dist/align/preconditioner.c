#include "dist/align/preconditioner.h"

#include <stdlib.h>
#include <string.h>

/* Adds left' middle right. */
static void add_sandwich(matrix6 sum, const matrix6 left, const matrix6 middle, const matrix6 right)
{
    matrix6 half = {{0}};
    add_product(half[0], middle, false, right[0], TRK_CONSTANTS);
    add_product(sum[0], left, true, half[0], TRK_CONSTANTS);
}

/* One layer's rows, from the lower triangle of the modules' matrix and half of its diagonal. */
static void sum_layer(const align_problem *problem, uint32_t layer, double *rows)
{
    const normal_equations *equations = problem->equations;
    const align_unknowns *unknowns = problem->unknowns;
    const size_t size = (size_t)unknowns->layer_count * TRK_CONSTANTS;
    for (uint32_t m = 0; m < unknowns->module_count; m++) {
        if (unknowns->layer_of[m] != layer)
            continue;
        for (size_t b = equations->row_start[m]; b < equations->row_start[m + 1]; b++) {
            const pair_block *block = &equations->blocks[b];
            matrix6 sum = {{0}};
            add_sandwich(sum, unknowns->carried[m], block->values, unknowns->carried[block->column]);
            double *to = rows + (size_t)unknowns->layer_of[block->column] * TRK_CONSTANTS;
            for (int i = 0; i < TRK_CONSTANTS; i++)
                for (int j = 0; j < TRK_CONSTANTS; j++)
                    to[i * size + j] += block->column == m ? sum[i][j] / 2 : sum[i][j];
        }
    }
}

static void invert_layers(const align_problem *problem, double *matrix)
{
    const align_unknowns *unknowns = problem->unknowns;
    const size_t size = (size_t)unknowns->layer_count * TRK_CONSTANTS;
#pragma omp parallel for num_threads(problem->equations->threads) schedule(dynamic)
    for (uint32_t layer = 0; layer < unknowns->layer_count; layer++)
        sum_layer(problem, layer, matrix + (size_t)layer * TRK_CONSTANTS * size);
    for (size_t i = 0; i < size; i++)
        for (size_t j = 0; j <= i; j++)
            matrix[i * size + j] = matrix[j * size + i] = matrix[i * size + j] + matrix[j * size + i];
    dense_invert(matrix, size, problem->prior + unknowns_first_layer(unknowns));
}

/* As a layer moves against its modules, their priors resist; and so do the tracks, where a constant stays. */
static void invert_modules(const align_problem *problem, preconditioner *inverse)
{
    const align_unknowns *unknowns = problem->unknowns;
    bool has_free_modules[TRK_MAX_LAYERS] = {0};
    for (uint32_t m = 0; m < unknowns->module_count; m++) {
        const double *prior = problem->prior + (size_t)m * TRK_CONSTANTS;
        const pair_block *own = equations_own_block(problem->equations, m);
        matrix6 resistance;
        for (int i = 0; i < TRK_CONSTANTS; i++) {
            has_free_modules[unknowns->layer_of[m]] |= prior[i] > 0;
            for (int j = 0; j < TRK_CONSTANTS; j++)
                resistance[i][j] = prior[i] > 0 || prior[j] > 0 ? prior[i] * (i == j) : own->values[i][j];
        }
        add_sandwich(inverse->against_modules[unknowns->layer_of[m]], unknowns->carried[m], resistance,
                     unknowns->carried[m]);
        memcpy(inverse->of_modules[m], own->values, sizeof own->values);
        dense_invert(inverse->of_modules[m][0], TRK_CONSTANTS, prior);
    }
    for (uint32_t l = 0; l < unknowns->layer_count; l++) {
        const double *prior = problem->prior + ((size_t)unknowns->module_count + l) * TRK_CONSTANTS;
        dense_invert(inverse->against_modules[l][0], TRK_CONSTANTS,
                     has_free_modules[l] ? prior : (double[TRK_CONSTANTS]){0});
    }
}

bool preconditioner_make(const align_problem *problem, preconditioner *inverse)
{
    const size_t layers = problem->unknowns->layer_count;
    *inverse = (preconditioner){calloc(problem->unknowns->module_count, sizeof(matrix6)),
                                calloc(layers, sizeof(matrix6)), calloc(layers * layers, sizeof(matrix6))};
    if (!inverse->of_modules || !inverse->against_modules || !inverse->of_layers)
        return false;
    invert_layers(problem, inverse->of_layers);
    invert_modules(problem, inverse);
    return true;
}

void preconditioner_free(preconditioner *inverse)
{
    free(inverse->of_modules);
    free(inverse->against_modules);
    free(inverse->of_layers);
}

void preconditioner_solve_layers(const align_problem *problem, const preconditioner *inverse, int width,
                                 const double *in, double *out)
{
    const size_t size = (size_t)problem->unknowns->layer_count * TRK_CONSTANTS;
    const size_t first = unknowns_first_layer(problem->unknowns);
    memset(out, 0, (first + size) * width * sizeof *out);
    for (size_t i = 0; i < size; i++)
        for (size_t j = 0; j < size; j++)
            for (int k = 0; k < width; k++)
                out[(first + i) * width + k] += inverse->of_layers[i * size + j] * in[(first + j) * width + k];
}

/* `in` is 0 where a constant stays. */
static void move_against_modules(const align_problem *problem, const preconditioner *inverse, uint32_t layer, int width,
                                 const double *in, double *out)
{
    const align_unknowns *unknowns = problem->unknowns;
    const size_t stride = (size_t)TRK_CONSTANTS * width, own = (unknowns->module_count + layer) * stride;
    double force[TRK_CONSTANTS * TRK_ALIGN_SAMPLES], move[TRK_CONSTANTS * TRK_ALIGN_SAMPLES] = {0};
    for (size_t i = 0; i < stride; i++)
        force[i] = -in[own + i];
    for (uint32_t m = 0; m < unknowns->module_count; m++)
        if (unknowns->layer_of[m] == layer)
            add_product(force, unknowns->carried[m], true, in + m * stride, width);
    add_product(move, inverse->against_modules[layer], false, force, width);
    for (size_t i = 0; i < stride; i++)
        out[own + i] -= move[i];
    for (uint32_t m = 0; m < unknowns->module_count; m++) {
        if (unknowns->layer_of[m] != layer)
            continue;
        add_product(out + m * stride, unknowns->carried[m], false, move, width);
        for (int i = 0; i < TRK_CONSTANTS; i++)
            if (problem->prior[(size_t)m * TRK_CONSTANTS + i] == 0)
                memset(out + m * stride + (size_t)i * width, 0, width * sizeof *out);
    }
}

void preconditioner_apply(const align_problem *problem, const preconditioner *inverse, int width, const double *in,
                          double *out)
{
    const size_t stride = (size_t)TRK_CONSTANTS * width;
    preconditioner_solve_layers(problem, inverse, width, in, out);
#pragma omp parallel for num_threads(problem->equations->threads)
    for (uint32_t m = 0; m < problem->unknowns->module_count; m++)
        add_product(out + m * stride, inverse->of_modules[m], false, in + m * stride, width);
#pragma omp parallel for num_threads(problem->equations->threads) schedule(dynamic)
    for (uint32_t layer = 0; layer < problem->unknowns->layer_count; layer++)
        move_against_modules(problem, inverse, layer, width, in, out);
}
