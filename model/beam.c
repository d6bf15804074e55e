#include "model/beam.h"

#include <math.h>

/* Tracks from (x, y) have d0 = y cos(phi) - x sin(phi), which is solved by least squares. */
bool trk_beam_from_tracks(const int64_t sums[RUN_SUMS], trk_beam_offset *offset)
{
    const double fewest_tracks = 30, tracks = (double)sums[RUN_beam_tracks];
    if (tracks < fewest_tracks)
        return false;
    const double per_track = 1 / (tracks * TRK_SUM_STEPS);
    const double ss = (double)sums[RUN_beam_sin_sin] * per_track, cc = 1 - ss,
                 sc = (double)sums[RUN_beam_sin_cos] * per_track;
    const double ds = (double)sums[RUN_beam_d0_sin] * per_track, dc = (double)sums[RUN_beam_d0_cos] * per_track;
    const double determinant = fmax(ss * cc - sc * sc, 1e-9);
    const double x = (sc * dc - cc * ds) / determinant, y = (ss * dc - sc * ds) / determinant;
    const double unexplained = fmax((double)sums[RUN_beam_d0_d0] * per_track - (y * dc - x * ds), 1. / TRK_SUM_STEPS);
    *offset =
        (trk_beam_offset){x, y, sqrt(unexplained / (tracks * determinant)), (double)sums[RUN_beam_width] * per_track,
                          sqrt((double)sums[RUN_beam_z0_z0] * per_track)};
    return true;
}

static double mean_of(const int64_t sums[RUN_SUMS], int sum, double steps)
{
    return (double)sums[sum] / ((double)sums[RUN_vertex_weight] * steps);
}

/* A straight line through the vertices. The beam's width is what their errors leave of their scatter about it. */
bool trk_beam_from_vertices(const int64_t sums[RUN_SUMS], trk_measured_beam *beam)
{
    static const int of_axis[2][4] = {{RUN_vertex_x, RUN_vertex_x_x, RUN_vertex_x_z, RUN_vertex_x_variance},
                                      {RUN_vertex_y, RUN_vertex_y_y, RUN_vertex_y_z, RUN_vertex_y_variance}};
    const double across = TRK_STEPS_ACROSS, along = TRK_STEPS_ALONG, weight = (double)sums[RUN_vertex_weight];
    if (sums[RUN_beam_vertices] < 3 || weight <= 0 || sums[RUN_vertex_weight_squares] <= 0)
        return false;
    /* As many vertices of equal weight would tell as much. */
    const double count = fmax(weight * weight / (double)sums[RUN_vertex_weight_squares], 3);
    const double z = mean_of(sums, RUN_vertex_z, along);
    const double z_variance = fmax(mean_of(sums, RUN_vertex_z_z, along * along) - z * z, 1 / (along * along));
    beam->spot.position[2] = (float)z;
    beam->spot.sigma[2] = (float)sqrt(z_variance * count / (count - 1));
    beam->position_error[2] = beam->spot.sigma[2] / sqrt(count);
    beam->spread = 0;
    const double errors_known_to = 0.2; /* of their squares */
    for (int axis = 0; axis < 2; axis++) {
        const int *sum = of_axis[axis];
        const double x = mean_of(sums, sum[0], across), errors = mean_of(sums, sum[3], across * across);
        const double slope = (mean_of(sums, sum[2], across * along) - x * z) / z_variance;
        const double scatter =
            (mean_of(sums, sum[1], across * across) - x * x - slope * slope * z_variance) * count / (count - 2);
        beam->spot.position[axis] = (float)x;
        const double unresolved = errors * (errors_known_to + sqrt(2 / count));
        beam->is_resolved[axis] = scatter - errors > unresolved;
        beam->spot.sigma[axis] = (float)sqrt(fmax(scatter - errors, unresolved));
        beam->spread = fmax(beam->spread, sqrt(fmax(scatter - errors - unresolved, 0) + slope * slope * z_variance));
        beam->spot.slope[axis] = (float)fmax(fmin(slope, TRK_MAX_BEAM_SLOPE), -TRK_MAX_BEAM_SLOPE);
        beam->position_error[axis] = sqrt(fmax(scatter, errors) / count);
        beam->slope_error[axis] = beam->position_error[axis] / sqrt(z_variance);
    }
    return true;
}
