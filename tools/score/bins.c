#include "tools/score/bins.h"

#include "model/numbers.h"

#include <math.h>
#include <string.h>

#define SIXTHS(n) ((n)*M_PI / 6)

static const double ROUNDING = 1e-5;         /* relative: a unit in the sixth digit */
static const double ROUNDING_AT_ZERO = 1e-7; /* of an angle, in single precision */
enum { MIN_REPEATS = 10 };                   /* particles for each momentum, on average, in a gun's sample */

const char *const AXIS_NAMES[AXIS_COUNT] = {"pt", "eta", "phi", "radius"};
const char *const FORWARD_AXIS_NAMES[AXIS_COUNT] = {"p", "angle", "phi", "radius"};

const bin_axis DEFAULT_AXES[AXIS_COUNT] = {
    [AXIS_PT] = {.bins = 14, .edges = {0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.7, 1, 1.5, 2, 3, 5, 15, 50, 200}},
    [AXIS_ETA] = {.bins = 16, .edges = {-4, -3.5, -3, -2.5, -2, -1.5, -1, -0.5, 0, 0.5, 1, 1.5, 2, 2.5, 3, 3.5, 4}},
    [AXIS_PHI] = {.bins = 12,
                  .edges = {SIXTHS(-6), SIXTHS(-5), SIXTHS(-4), SIXTHS(-3), SIXTHS(-2), SIXTHS(-1), 0, SIXTHS(1),
                            SIXTHS(2), SIXTHS(3), SIXTHS(4), SIXTHS(5), SIXTHS(6)}},
    [AXIS_RADIUS] = {.bins = 9, .edges = {0, 2, 5, 10, 20, 50, 100, 200, 400, 800}},
};

const bin_axis FORWARD_AXES[AXIS_PHI] = {
    [AXIS_PT] = {.bins = 12, .edges = {0.2, 0.5, 1, 1.5, 2, 3, 5, 10, 20, 50, 100, 200, 500}},
    [AXIS_ETA] = {.bins = 11, .edges = {0, 0.0005, 0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1}},
};

bool is_at_least(double value, double edge)
{
    return value >= edge - fmax(ROUNDING * fabs(edge), ROUNDING_AT_ZERO);
}

bool is_at_most(double value, double edge)
{
    return is_at_least(-value, -edge);
}

int axis_bin(const bin_axis *a, double value)
{
    if (isnan(value) || (a->is_closed && !(is_at_least(value, a->edges[0]) && is_at_most(value, a->edges[a->bins]))))
        return NO_BIN;
    int bin = 0;
    while (bin + 1 < a->bins && is_at_least(value, a->edges[bin + 1]))
        bin++;
    return bin;
}

static void divide_evenly(double from, double to, bool in_logarithm, bin_axis *a)
{
    for (int i = 0; i <= a->bins; i++)
        a->edges[i] =
            in_logarithm ? from * pow(to / from, (double)i / a->bins) : (from * (a->bins - i) + to * i) / a->bins;
}

trk_status axis_parse(const char *text, axis_kind kind, bool is_forward, bin_axis *a, trk_error *error)
{
    const char *name = (is_forward ? FORWARD_AXIS_NAMES : AXIS_NAMES)[kind];
    double range[3];
    const bool is_range = numbers_read(text, ':', range, 3) == 3 && range[2] == floor(range[2]);
    const double bins = is_range ? range[2] : numbers_read(text, ',', a->edges, AXIS_MAX_BINS + 1) - 1;
    if (bins < 1)
        return trk_misuse(error, "--%s-bins needs edges such as 1,2,5, or FROM:TO:N, not '%s'", name, text);
    if (bins > AXIS_MAX_BINS)
        return trk_misuse(error, "--%s-bins gives %g bins, but the limit is %d", name, bins, AXIS_MAX_BINS);
    a->bins = (int)bins;
    a->is_closed = true;
    if (is_range && kind == AXIS_PT && range[0] <= 0)
        return trk_misuse(error, "--%s-bins FROM:TO:N divides the logarithm evenly, so FROM must be above 0", name);
    if (is_range)
        divide_evenly(range[0], range[1], kind == AXIS_PT, a);
    for (int bin = 0; bin < a->bins; bin++)
        if (!isfinite(a->edges[bin + 1]) || is_at_most(a->edges[bin + 1], a->edges[bin]))
            return trk_misuse(error, "--%s-bins needs edges that rise, not '%s'", name, text);
    if ((kind == AXIS_PT || kind == AXIS_RADIUS || (is_forward && kind == AXIS_ETA)) && a->edges[0] < 0)
        return trk_misuse(error, "--%s-bins needs edges that are not negative, not '%s'", name, text);
    return TRK_OK;
}

void momenta_add(momentum_list *list, double pt)
{
    list->particles++;
    if (list->are_many)
        return;
    int place = 0;
    while (place < list->count && pt > list->values[place] * (1 + 2 * ROUNDING)) /* both are rounded */
        place++;
    if (place < list->count && pt >= list->values[place] * (1 - 2 * ROUNDING))
        return;
    list->are_many = list->count == MAX_MOMENTA;
    if (list->are_many)
        return;
    memmove(&list->values[place + 1], &list->values[place], (size_t)(list->count++ - place) * sizeof *list->values);
    list->values[place] = pt;
}

bool momenta_make_axis(const momentum_list *list, bin_axis *a)
{
    if (list->count == 0 || list->are_many || list->particles < (uint64_t)MIN_REPEATS * list->count)
        return false;
    /* The edges lie far from the momenta, since tracks are binned by fitted values. */
    *a = (bin_axis){.bins = list->count, .edges = {list->values[0] / 2}};
    for (int i = 1; i < list->count; i++)
        a->edges[i] = sqrt(list->values[i - 1] * list->values[i]);
    a->edges[list->count] = 2 * list->values[list->count - 1];
    return true;
}
