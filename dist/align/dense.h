/* dist/align/dense.h: small dense matrices. Several vectors lie side by side, as [element][vector]. */
#pragma once

#include "model/alignment.h"

#include <math.h>
#include <stdbool.h>
#include <stddef.h>

typedef double matrix6[TRK_CONSTANTS][TRK_CONSTANTS];

/* Adds the matrix, or its transpose, times so many vectors. */
static inline __attribute__((always_inline)) void add_product(double *restrict sum, const matrix6 matrix,
                                                              bool transposed, const double *restrict in, int width)
{
#pragma GCC unroll 6
    for (int i = 0; i < TRK_CONSTANTS; i++) {
#pragma omp simd
        for (int k = 0; k < width; k++) {
            double element = sum[i * width + k];
#pragma GCC unroll 6
            for (int j = 0; j < TRK_CONSTANTS; j++)
                element = fma(transposed ? matrix[j][i] : matrix[i][j], in[j * width + k], element);
            sum[i * width + k] = element;
        }
    }
}

/* Replaces a matrix, without its prior, by the inverse of their sum. `prior` has the diagonal's weights; where one is
 * 0, that unknown is fixed, and its row and column become zeros. */
void dense_invert(double *matrix, size_t size, const double *prior);
