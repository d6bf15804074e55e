#include "tests/gpu/least_squares.h"

#include "tests/check.h"

#include <string.h>

enum { MAX_UNKNOWNS = PARAMETERS + 2 * FIT_MAX_HITS, MAX_ROWS = 2 * FIT_MAX_HITS };

/* A row is one coordinate of one hit. Kinks are in units of their sigma, which is held fixed within an iteration. */
typedef struct {
    const trk_detector *detector;
    const toy_track *track;
    int unknowns, rows;
    double x[MAX_UNKNOWNS], weight[MAX_ROWS], residual[MAX_ROWS];
    double derivative[MAX_UNKNOWNS][MAX_ROWS], covariance[MAX_UNKNOWNS][MAX_UNKNOWNS];
    reference_fit fit;
} problem;

static void predict(problem *p, double *local, bool keep)
{
    toy_state state = toy_start(p->detector, p->x);
    for (int i = 0; i < p->track->count; i++) {
        const uint32_t module = p->track->hits[i].module;
        toy_move(p->detector, module, &state, &local[2 * i]);
        if (keep)
            p->fit.kink_sigma[i] = toy_scattering(&p->detector->modules[module], &state);
        const double sigma = p->fit.kink_sigma[i], *kink = &p->x[PARAMETERS + 2 * i];
        toy_kink(&state, sigma * kink[0], sigma * kink[1]);
        if (keep)
            p->fit.states[i] = state;
    }
}

static void linearise(problem *p)
{
    double here[MAX_ROWS], there[MAX_ROWS];
    predict(p, here, true);
    for (int row = 0; row < p->rows; row++)
        p->residual[row] = p->track->hits[row / 2].local[row % 2] - here[row];
    for (int j = 0; j < p->unknowns; j++) {
        const double step = j < PARAMETERS ? 1e-7 : 1e-3, before = p->x[j];
        p->x[j] += step;
        predict(p, there, false);
        p->x[j] = before;
        for (int row = 0; row < p->rows; row++)
            p->derivative[j][row] = (there[row] - here[row]) / step;
    }
}

/* Gauss-Jordan, in place; a positive definite matrix needs no pivoting. */
static void invert(double a[MAX_UNKNOWNS][MAX_UNKNOWNS], int size)
{
    for (int k = 0; k < size; k++) {
        const double inverse = 1 / a[k][k];
        a[k][k] = 1;
        for (int j = 0; j < size; j++)
            a[k][j] *= inverse;
        for (int i = 0; i < size; i++) {
            if (i == k)
                continue;
            const double factor = a[i][k];
            a[i][k] = 0;
            for (int j = 0; j < size; j++)
                a[i][j] -= factor * a[k][j];
        }
    }
}

static double weighted_product(const problem *p, const double *a, const double *b)
{
    double sum = 0;
    for (int row = 0; row < p->rows; row++)
        sum += a[row] * p->weight[row] * b[row];
    return sum;
}

static void gauss_newton_step(problem *p)
{
    double gradient[MAX_UNKNOWNS];
    for (int i = 0; i < p->unknowns; i++) {
        const bool kink = i >= PARAMETERS;
        gradient[i] = weighted_product(p, p->derivative[i], p->residual) - (kink ? p->x[i] : 0);
        for (int j = 0; j < p->unknowns; j++)
            p->covariance[i][j] = weighted_product(p, p->derivative[i], p->derivative[j]) + (kink && i == j);
    }
    invert(p->covariance, p->unknowns);
    for (int i = 0; i < p->unknowns; i++)
        for (int j = 0; j < p->unknowns; j++)
            p->x[i] += p->covariance[i][j] * gradient[j];
}

static double sigma_of_row(const problem *p, int row)
{
    return p->detector->modules[p->track->hits[row / 2].module].resolution[row % 2];
}

static void summarise(problem *p)
{
    reference_fit *fit = &p->fit;
    fit->chi2 = weighted_product(p, p->residual, p->residual);
    for (int i = PARAMETERS; i < p->unknowns; i++)
        fit->chi2 += p->x[i] * p->x[i];
    memcpy(fit->parameters, p->x, sizeof fit->parameters);
    for (int i = 0; i < PARAMETERS; i++)
        memcpy(fit->covariance[i], p->covariance[i], sizeof fit->covariance[i]);
    fit->ndf = -PARAMETERS;
    for (int row = 0; row < p->rows; row++) {
        double variance = pow(sigma_of_row(p, row), 2);
        for (int i = 0; i < p->unknowns; i++)
            for (int j = 0; j < p->unknowns; j++)
                variance += p->derivative[i][row] * p->covariance[i][j] * p->derivative[j][row];
        fit->residual[row / 2][row % 2] = p->residual[row];
        fit->residual_variance[row / 2][row % 2] = variance;
        fit->ndf += p->weight[row] > 0;
    }
}

reference_fit fit_least_squares(const trk_detector *detector, const toy_track *track, int unused)
{
    assert_true(track->count <= FIT_MAX_HITS);
    problem p = {
        .detector = detector, .track = track, .unknowns = PARAMETERS + 2 * track->count, .rows = 2 * track->count};
    memcpy(p.x, track->parameters, sizeof track->parameters);
    for (int row = 0; row < p.rows; row++) {
        const bool measured = trk_module_channels(&detector->modules[track->hits[row / 2].module], row % 2) > 1;
        p.weight[row] = measured && row / 2 != unused ? pow(sigma_of_row(&p, row), -2) : 0;
    }
    linearise(&p);
    for (int iteration = 0; iteration < 3; iteration++) {
        gauss_newton_step(&p);
        linearise(&p);
    }
    summarise(&p);
    return p.fit;
}
