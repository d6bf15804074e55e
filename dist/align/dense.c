#include "dist/align/dense.h"

/* Gauss and Jordan's method, which needs no pivoting for a positive definite matrix. */
void dense_invert(double *matrix, size_t size, const double *prior)
{
    for (size_t p = 0; p < size; p++) {
        double *row = matrix + p * size;
        const double inverse = prior[p] > 0 ? 1 / (fmax(row[p], 0) + prior[p]) : 0; /* below 0 only by rounding */
        row[p] = 1;
        for (size_t j = 0; j < size; j++)
            row[j] *= inverse;
        for (double *other = matrix; other < matrix + size * size; other += size) {
            if (other == row)
                continue;
            const double factor = other[p];
            other[p] = 0;
#pragma omp simd
            for (size_t j = 0; j < size; j++)
                other[j] -= factor * row[j];
        }
    }
}
