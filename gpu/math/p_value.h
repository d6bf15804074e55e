/* gpu/math/p_value.h: the chance of a chi-square at least this large, as a logarithm so that poor fits still rank. */
#pragma once

#include "gpu/math/scalar.h"

/* exp(x^2) erfc(x): Abramowitz and Stegun 7.1.26. */
TRK_INLINE float scaled_erfc(float x)
{
    const float t = 1 / fmaf(0.3275911f, x, 1);
    return t *
           fmaf(t, fmaf(t, fmaf(t, fmaf(t, 1.061405429f, -1.453152027f), 1.421413741f), -0.284496736f), 0.254829592f);
}

/* The finite sums of Abramowitz and Stegun 26.4.4 and 26.4.5. */
TRK_FUNCTION float log_p_value(float chi2, uint32_t ndf)
{
    if (ndf == 0)
        return 0;
    const float x = clamp(0.5f * chi2, 0, 1e9f);
    const bool odd = ndf & 1;
    float sum = odd ? scaled_erfc(sqrtf(x)) : 0, term = odd ? 2 * sqrtf(x / TRK_PI) : 1, log_scale = 0;
    for (uint32_t k = 1; k <= ndf / 2; k++) {
        sum += term;
        term *= x / ((float)k + (odd ? 0.5f : 0));
        if (sum > 1e15f) { /* rescaled, so that it cannot overflow */
            sum *= 1e-15f;
            term *= 1e-15f;
            log_scale += 34.538776f; /* ln(1e15) */
        }
    }
    return least(trk_log(sum) + log_scale - x, 0);
}
