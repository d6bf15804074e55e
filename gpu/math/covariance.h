/* gpu/math/covariance.h: a covariance kept as L D L^T, with L unit lower triangular and D diagonal.
 * No operation subtracts variances, so none can turn negative in single precision, however wide the prior. */
#pragma once

#include "gpu/math/helix.h"

/* A symmetric matrix as its lower triangle, row by row, and where the row of the momentum begins. */
enum { TRIANGLE_SIZE = PAR_COUNT * (PAR_COUNT + 1) / 2, TRIANGLE_LAST_ROW = TRIANGLE_SIZE - PAR_COUNT };

typedef struct {
    float lower[TRIANGLE_SIZE - PAR_COUNT]; /* below the diagonal, row by row */
    float diagonal[PAR_COUNT];
} trk_covariance;

#define LOWER(row, column) ((row) * ((row)-1) / 2 + (column))

/* Independent sources of error, each a column of effects on the parameters and a variance. The last two change only
 * angles and momentum. */
enum { NOISE_COUNT = 4, SOURCE_COUNT = PAR_COUNT + NOISE_COUNT, POSITION_SOURCES = SOURCE_COUNT - 2 };

/* A column is padded to a CPU vector, so that loops over it become single instructions. A GPU drops the padding. */
enum { COLUMN_WIDTH = 8 };

typedef struct {
    float effect[SOURCE_COUNT][COLUMN_WIDTH];
    float variance[SOURCE_COUNT];
} error_sources;

TRK_INLINE trk_covariance covariance_of_sigmas(float left, float z, float phi, float slope, float q_over_pt)
{
    const trk_covariance c = {{0}, {left * left, z * z, phi * phi, slope * slope, q_over_pt * q_over_pt}};
    return c;
}

TRK_INLINE float covariance_factor(const trk_covariance *c, int row, int column)
{
    return column < row ? c->lower[LOWER(row, column)] : column == row ? 1.f : 0.f;
}

TRK_INLINE float covariance_element(const trk_covariance *c, int row, int column)
{
    float sum = 0;
    TRK_UNROLL
    for (int k = 0; k < PAR_COUNT; k++)
        if (k <= row && k <= column)
            sum = fmaf(covariance_factor(c, row, k) * c->diagonal[k], covariance_factor(c, column, k), sum);
    return sum;
}

/* L^T h: a projection's response to each independent source. */
TRK_INLINE void covariance_project(const trk_covariance *c, const float h[PAR_COUNT], float response[PAR_COUNT])
{
    TRK_UNROLL
    for (int j = 0; j < PAR_COUNT; j++) {
        response[j] = h[j];
        TRK_UNROLL
        for (int i = j + 1; i < PAR_COUNT; i++)
            response[j] = fmaf(h[i], c->lower[LOWER(i, j)], response[j]);
    }
}

/* The covariance of two projections, from their responses. */
TRK_INLINE float covariance_between(const trk_covariance *c, const float a[PAR_COUNT], const float b[PAR_COUNT])
{
    float sum = 0;
    TRK_UNROLL
    for (int j = 0; j < PAR_COUNT; j++)
        sum = fmaf(a[j] * c->diagonal[j], b[j], sum);
    return sum;
}

/* Thornton's weighted Gram-Schmidt. It uses up the sources. */
TRK_INLINE void covariance_from_sources(trk_covariance *c, error_sources *s)
{
    TRK_UNROLL
    for (int j = 0; j < PAR_COUNT; j++) {
        const int sources = j <= PAR_Z ? POSITION_SOURCES : SOURCE_COUNT;
        float shared[COLUMN_WIDTH] = {0};
        TRK_UNROLL
        for (int k = 0; k < sources; k++) {
            const float weighted = s->effect[k][j] * s->variance[k];
            TRK_VECTOR
            for (int i = 0; i < COLUMN_WIDTH; i++)
                shared[i] = fmaf(weighted, s->effect[k][i], shared[i]);
        }
        c->diagonal[j] = shared[j] + 1e-30f;
        const float inverse = 1 / c->diagonal[j];
        TRK_VECTOR
        for (int i = 0; i < COLUMN_WIDTH; i++)
            shared[i] *= inverse;
        TRK_UNROLL
        for (int i = j + 1; i < PAR_COUNT; i++)
            c->lower[LOWER(i, j)] = shared[i];
        TRK_UNROLL
        for (int k = 0; k < sources; k++) {
            const float pivot = s->effect[k][j];
            TRK_VECTOR
            for (int i = 0; i < COLUMN_WIDTH; i++)
                s->effect[k][i] = fmaf(-shared[i], pivot, s->effect[k][i]);
        }
    }
}

/* Bierman's update for one measured coordinate with projection h. Gives the Kalman gain, and returns the inverse of
 * the residual's variance. */
TRK_INLINE float covariance_update(trk_covariance *c, const float h[PAR_COUNT], float variance, float gain[PAR_COUNT])
{
    float response[PAR_COUNT], inverse = 1 / variance;
    covariance_project(c, h, response);
    TRK_UNROLL
    for (int j = PAR_COUNT - 1; j >= 0; j--) {
        const float weighted = response[j] * c->diagonal[j], pull = -response[j] * inverse, before = variance;
        variance = fmaf(response[j], weighted, variance);
        inverse = 1 / variance;
        c->diagonal[j] *= before * inverse;
        gain[j] = weighted;
        TRK_UNROLL
        for (int i = j + 1; i < PAR_COUNT; i++) {
            const float old = c->lower[LOWER(i, j)];
            c->lower[LOWER(i, j)] = fmaf(pull, gain[i], old);
            gain[i] = fmaf(weighted, old, gain[i]);
        }
    }
    TRK_UNROLL
    for (int j = 0; j < PAR_COUNT; j++)
        gain[j] *= inverse;
    return inverse;
}

/* Takes a covariance to other parameters, given their derivatives by the old ones. */
TRK_INLINE void covariance_transform(trk_covariance *c, const float derivative[PAR_COUNT][PAR_COUNT])
{
    error_sources sources;
    memset(&sources, 0, sizeof sources);
    TRK_UNROLL
    for (int i = 0; i < PAR_COUNT; i++) {
        float response[PAR_COUNT];
        covariance_project(c, derivative[i], response);
        TRK_UNROLL
        for (int k = 0; k < PAR_COUNT; k++)
            sources.effect[k][i] = response[k];
        sources.variance[i] = c->diagonal[i];
    }
    covariance_from_sources(c, &sources);
}

/* Makes the momentum independent of the other parameters, for one that was not measured. */
TRK_INLINE void set_momentum_row(float triangle[TRIANGLE_SIZE], float variance)
{
    TRK_UNROLL
    for (int j = 0; j < PAR_COUNT; j++)
        triangle[TRIANGLE_LAST_ROW + j] = j == PAR_Q_OVER_PT ? variance : 0;
}
