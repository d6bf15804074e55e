#include "tools/score/bins.h"

#include <math.h>

#define SIXTHS(n) ((n)*M_PI / 6)

const axis AXES[AXIS_COUNT] = {
    [AXIS_PT] = {"pt", 14, {0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.7, 1, 1.5, 2, 3, 5, 15, 50, 200}},
    [AXIS_ETA] = {"eta", 16, {-4, -3.5, -3, -2.5, -2, -1.5, -1, -0.5, 0, 0.5, 1, 1.5, 2, 2.5, 3, 3.5, 4}},
    [AXIS_PHI] = {"phi",
                  12,
                  {SIXTHS(-6), SIXTHS(-5), SIXTHS(-4), SIXTHS(-3), SIXTHS(-2), SIXTHS(-1), 0, SIXTHS(1), SIXTHS(2),
                   SIXTHS(3), SIXTHS(4), SIXTHS(5), SIXTHS(6)}},
    [AXIS_RADIUS] = {"radius", 9, {0, 2, 5, 10, 20, 50, 100, 200, 400, 800}},
};

int axis_bin(axis_kind kind, double value)
{
    int bin = 0;
    while (bin + 1 < AXES[kind].bins && value >= AXES[kind].edges[bin + 1])
        bin++;
    return bin;
}
