#include "dist/align/solver.h"

#include "dist/align/preconditioner.h"

#include <stdlib.h>
#include <string.h>

/* So many systems with one matrix, side by side. */
typedef struct {
    const align_problem *problem;
    preconditioner inverse;
    int width;
    size_t size, first_layer;                                      /* of a vector, and the place of its layers' part */
    double *solution, *residual, *direction, *product, *constants; /* in one block */
} iteration;

static trk_status begin(const align_problem *problem, int width, iteration *it, trk_error *error)
{
    const size_t size = unknowns_size(problem->unknowns), room = size * width;
    double *block = calloc(5 * room, sizeof *block);
    *it = (iteration){problem, .width = width, .size = size, .solution = block,
                      .first_layer = unknowns_first_layer(problem->unknowns)};
    if (!block || !preconditioner_make(problem, &it->inverse)) {
        preconditioner_free(&it->inverse);
        free(block);
        return trk_fail(error, "out of host memory");
    }
    it->residual = block + room;
    it->direction = block + 2 * room;
    it->product = block + 3 * room;
    it->constants = block + 4 * room;
    return TRK_OK;
}

static void end(iteration *it)
{
    preconditioner_free(&it->inverse);
    free(it->solution);
}

/* Takes forces on the modules' whole constants, and makes them those on the unknowns. Adds the prior's, for these
 * vectors times a factor. */
static void complete_forces(const iteration *it, double *forces, double factor, const double *vectors)
{
    const align_unknowns *unknowns = it->problem->unknowns;
    const size_t stride = (size_t)TRK_CONSTANTS * it->width;
    double *layers = forces + unknowns->module_count * stride;
    memset(layers, 0, unknowns->layer_count * stride * sizeof *layers);
    for (uint32_t m = 0; m < unknowns->module_count; m++)
        add_product(layers + unknowns->layer_of[m] * stride, unknowns->carried[m], true, forces + m * stride,
                    it->width);
#pragma omp parallel for num_threads(it->problem->equations->threads)
    for (size_t i = 0; i < it->size; i++) {
        const double prior = it->problem->prior[i];
        for (size_t k = i * it->width; k < (i + 1) * it->width; k++)
            forces[k] = prior > 0 ? forces[k] + factor * prior * vectors[k] : 0;
    }
}

static void multiply(iteration *it, const double *vectors)
{
    unknowns_expand(it->problem->unknowns, it->width, vectors, it->constants);
    equations_multiply(it->problem->equations, it->width, it->constants, it->product);
    complete_forces(it, it->product, 1, vectors);
}

static void dot(const iteration *it, const double *a, const double *b, double sums[TRK_ALIGN_SAMPLES])
{
    enum { PARTS = 64 };
    double parts[PARTS][TRK_ALIGN_SAMPLES] = {{0}};
#pragma omp parallel for num_threads(it->problem->equations->threads)
    for (size_t part = 0; part < PARTS; part++)
        for (size_t i = it->size * part / PARTS; i < it->size * (part + 1) / PARTS; i++)
            for (int k = 0; k < it->width; k++)
                parts[part][k] += a[i * it->width + k] * b[i * it->width + k];
    memset(sums, 0, TRK_ALIGN_SAMPLES * sizeof *sums);
    for (size_t part = 0; part < PARTS; part++)
        for (int k = 0; k < it->width; k++)
            sums[k] += parts[part][k];
}

/* Goes on from the solution, whose residual is given, and returns the mean chi-square that it gains. What the last
 * steps have gained tells how much is left, and a chi-square of 1 is one error in one mode. */
static double iterate(iteration *it)
{
    enum { MOST_STEPS = 2000, WATCHED = 10 };
    const double negligible = 0.3, negligible_share = 1e-5, exact = 1e-9;
    const int width = it->width;
    double gained[MOST_STEPS + 1] = {0}, size[TRK_ALIGN_SAMPLES] = {0}, factor[TRK_ALIGN_SAMPLES],
                               sums[TRK_ALIGN_SAMPLES];
    for (int step = 1;; step++) {
        preconditioner_apply(it->problem, &it->inverse, width, it->residual, it->product);
        dot(it, it->residual, it->product, sums);
        for (int k = 0; k < width; k++) {
            factor[k] = size[k] > 0 ? sums[k] / size[k] : 0;
            size[k] = sums[k];
        }
#pragma omp parallel for num_threads(it->problem->equations->threads)
        for (size_t i = 0; i < it->size * width; i += width)
            for (int k = 0; k < width; k++)
                it->direction[i + k] = it->product[i + k] + factor[k] * it->direction[i + k];
        multiply(it, it->direction);
        dot(it, it->direction, it->product, sums);
        double gain = 0;
        for (int k = 0; k < width; k++) {
            factor[k] = sums[k] > 0 ? size[k] / sums[k] : 0;
            gain += factor[k] * size[k] / width;
        }
#pragma omp parallel for num_threads(it->problem->equations->threads)
        for (size_t i = 0; i < it->size * width; i += width) {
            for (int k = 0; k < width; k++) {
                it->solution[i + k] += factor[k] * it->direction[i + k];
                it->residual[i + k] -= factor[k] * it->product[i + k];
            }
        }
        const double all = gained[step] = gained[step - 1] + gain;
        const bool has_settled =
            step >= WATCHED && all - gained[step - WATCHED] < fmax(negligible, negligible_share * all);
        if (has_settled || !(gain > exact) || step == MOST_STEPS)
            return all;
    }
}

static void take_off_product(iteration *it)
{
    multiply(it, it->solution);
    for (size_t i = 0; i < it->size * it->width; i++)
        it->residual[i] -= it->product[i];
}

static double rms_gain(const iteration *it, double gain, size_t first)
{
    size_t free_ones = 0;
    for (size_t i = first; i < it->size; i++)
        free_ones += it->problem->prior[i] > 0;
    return free_ones > 0 ? sqrt(fmax(gain, 0) / (double)free_ones) : 0;
}

trk_status solver_find_step(const align_problem *problem, double *step, double *size, trk_error *error)
{
    iteration it;
    TRK_TRY(begin(problem, 1, &it, error));
    const double *values = problem->unknowns->values;
    for (size_t i = 0; i < it.first_layer; i++)
        it.residual[i] = from_steps(problem->equations->modules[i / TRK_CONSTANTS].right[i % TRK_CONSTANTS]);
    complete_forces(&it, it.residual, -1, values);
    for (size_t i = 0; i < it.size; i++)
        it.solution[i] = problem->prior[i] > 0 ? 0 : -values[i];
    take_off_product(&it);
    double layers_gain[TRK_ALIGN_SAMPLES];
    preconditioner_solve_layers(problem, &it.inverse, 1, it.residual, it.product);
    dot(&it, it.residual, it.product, layers_gain);
    *size = fmax(rms_gain(&it, layers_gain[0], it.first_layer), rms_gain(&it, iterate(&it), 0));
    memcpy(step, it.solution, it.size * sizeof *step);
    end(&it);
    return TRK_OK;
}

/* Right-hand sides whose covariance is that of the true one: the tracks' with random signs, and the prior's. */
static void draw_samples(iteration *it)
{
    uint64_t state = 1;
    for (size_t i = 0; i < it->size; i++) {
        const double prior = it->problem->prior[i], sigma = prior > 0 ? 1 / sqrt(prior) : 0;
        for (int k = 0; k < it->width; k++) {
            state = state * 6364136223846793005ULL + 1442695040888963407ULL; /* Knuth's */
            it->solution[i * it->width + k] = state >> 63 ? sigma : -sigma;
            if (i < it->first_layer)
                it->residual[i * it->width + k] =
                    from_steps(it->problem->equations->modules[i / TRK_CONSTANTS].samples[k][i % TRK_CONSTANTS]);
        }
    }
    complete_forces(it, it->residual, 1, it->solution);
}

static double mean_square(const double *samples)
{
    double sum = 0;
    for (int k = 0; k < TRK_ALIGN_SAMPLES; k++)
        sum += samples[k] * samples[k];
    return sum / TRK_ALIGN_SAMPLES;
}

/* The covariance is that of the layers with the modules held, which is known, plus that of an independent rest, which
 * is sampled. */
trk_status solver_find_variances(const align_problem *problem, double *of_unknowns, double *of_modules,
                                 trk_error *error)
{
    const align_unknowns *unknowns = problem->unknowns;
    iteration it;
    TRK_TRY(begin(problem, TRK_ALIGN_SAMPLES, &it, error));
    draw_samples(&it);
    preconditioner_solve_layers(problem, &it.inverse, it.width, it.residual, it.solution);
    take_off_product(&it);
    memset(it.solution, 0, it.size * it.width * sizeof *it.solution);
    iterate(&it);
    unknowns_expand(unknowns, it.width, it.solution, it.constants);
    const size_t layers = it.size - it.first_layer;
    for (size_t i = 0; i < it.size; i++) {
        const double known = i < it.first_layer ? 0 : it.inverse.of_layers[(i - it.first_layer) * (layers + 1)];
        of_unknowns[i] = known + mean_square(it.solution + i * it.width);
    }
    for (size_t i = 0; i < it.first_layer; i++) {
        const double *by_layer = unknowns->carried[i / TRK_CONSTANTS][i % TRK_CONSTANTS];
        const double *known =
            it.inverse.of_layers + (size_t)unknowns->layer_of[i / TRK_CONSTANTS] * TRK_CONSTANTS * (layers + 1);
        of_modules[i] = mean_square(it.constants + i * it.width);
        for (int a = 0; a < TRK_CONSTANTS; a++)
            for (int b = 0; b < TRK_CONSTANTS; b++)
                of_modules[i] += by_layer[a] * known[a * layers + b] * by_layer[b];
    }
    end(&it);
    return TRK_OK;
}
