/* lib/propagate.c: tracks at points and on planes. A wrong call is refused here; a wrong track fails alone. */
#include "lib/internal.h"

#include <math.h>

_Static_assert((int)TRKMPI_REACHED == TRK_REACHED && (int)TRKMPI_REACHED_BEYOND_FIELD == TRK_REACHED_BEYOND_FIELD &&
                   (int)TRKMPI_MISSED == TRK_MISSED && (int)TRKMPI_RANGED_OUT == TRK_RANGED_OUT &&
                   (int)TRKMPI_INVALID == TRK_INVALID,
               "outcomes pass through unchanged");

static double dot(const float a[3], const float b[3])
{
    return (double)a[0] * b[0] + (double)a[1] * b[1] + (double)a[2] * b[2];
}

/* NaN passes: it stands for a track that has no plane. */
static trk_status check_axes(const float *planes, size_t count)
{
    const double tolerance = 1e-4;
    for (size_t i = 0; i < count; i++) {
        const float *u = planes + TRK_PLANE_WIDTH * i + 3, *v = u + 3;
        if (fabs(dot(u, u) - 1) + fabs(dot(v, v) - 1) + fabs(dot(u, v)) > tolerance)
            return trk_misuse(lib_error(),
                              "plane %zu: its axes (%g, %g, %g) and (%g, %g, %g) must be perpendicular unit vectors", i,
                              u[0], u[1], u[2], v[0], v[1], v[2]);
    }
    return TRK_OK;
}

static trk_status propagate(trkmpi_tracker *tracker, int stream, const trk_propagation *request)
{
    TRK_TRY(lib_check_stream(tracker, stream));
    if (request->planes)
        TRK_TRY(check_axes(request->planes, request->count));
    stream = lib_take(tracker, &tracker->streams, stream);
    void *callers = trk_gpu_save_current(tracker->gpu);
    const trk_status status = trk_engine_propagate(tracker->engine, stream, request, lib_error());
    trk_gpu_restore_current(tracker->gpu, callers);
    lib_return(tracker, &tracker->streams, stream);
    return status;
}

trkmpi_status trkmpi_propagate_to_points(trkmpi_tracker *tracker, int stream, size_t tracks, const float *parameters,
                                         const float *covariance, const float *mass, const float *points,
                                         float *new_parameters, float *new_covariance, float *path, uint8_t *outcome)
{
    LIB_REQUIRE(tracker);
    if (tracks > 0)
        LIB_REQUIRE(parameters && points && new_parameters && outcome);
    const trk_propagation request = {.count = tracks,
                                     .parameters = parameters,
                                     .covariance = covariance,
                                     .mass = mass,
                                     .points = points,
                                     .new_parameters = new_parameters,
                                     .new_covariance = new_covariance,
                                     .path = path,
                                     .outcome = outcome};
    return lib_status(propagate(tracker, stream, &request));
}

trkmpi_status trkmpi_propagate_to_planes(trkmpi_tracker *tracker, int stream, size_t tracks, const float *parameters,
                                         const float *covariance, const float *mass, const float *planes,
                                         trkmpi_direction direction, float *new_parameters, float *new_covariance,
                                         float *path, uint8_t *outcome)
{
    LIB_REQUIRE(tracker);
    if (tracks > 0)
        LIB_REQUIRE(parameters && planes && new_parameters && outcome);
    if (direction != TRKMPI_FORWARD && direction != TRKMPI_BACKWARD && direction != TRKMPI_NEAREST)
        return lib_misuse("the direction is TRKMPI_FORWARD, TRKMPI_BACKWARD or TRKMPI_NEAREST, not %d", (int)direction);
    const trk_propagation request = {.count = tracks,
                                     .direction = direction,
                                     .parameters = parameters,
                                     .covariance = covariance,
                                     .mass = mass,
                                     .planes = planes,
                                     .new_parameters = new_parameters,
                                     .new_covariance = new_covariance,
                                     .path = path,
                                     .outcome = outcome};
    return lib_status(propagate(tracker, stream, &request));
}
