#include "model/frames.h"

#include "model/clusters.h"

#include <math.h>
#include <stdlib.h>

enum { MODULES_TRIED = 512 }; /* as a module's next: more than a few rows have */

typedef struct {
    double distance; /* of its plane from the origin */
    uint32_t module;
} plane;

static double corner_of(const trk_module *module, int k)
{
    return module->center[k] - (double)trk_module_half_size(module, 0) * module->rotation[k] -
           (double)trk_module_half_size(module, 1) * module->rotation[3 + k];
}

static double reach_of(const trk_detector *detector)
{
    double reach = 0;
    for (const trk_module *module = detector->modules; module < detector->modules + detector->module_count; module++)
        for (int k = 0; k < 3; k++)
            reach = fmax(reach, fabs((double)module->center[k]) + trk_module_half_size(module, 0) +
                                    trk_module_half_size(module, 1));
    return reach;
}

static int32_t rounded_within(double value, double low, double high)
{
    return (int32_t)lround(fmin(fmax(value, low), high));
}

static trk_frame frame_of(const trk_module *module, double units_a_mm)
{
    trk_frame frame = {0};
    for (int k = 0; k < 3; k++)
        frame.corner[k] = rounded_within(corner_of(module, k) * units_a_mm, -FRAME_REACH, FRAME_REACH);
    for (int axis = 0; axis < 2; axis++) {
        for (int k = 0; k < 3; k++)
            frame.axis[axis][k] =
                rounded_within((double)module->rotation[3 * axis + k] * FRAME_ONE, -FRAME_ONE, FRAME_ONE);
        frame.step[axis] =
            rounded_within(module->pitch[axis] * units_a_mm * FRAME_STEP_ONE / CLUSTER_STEPS, 1, FRAME_MOST_STEP);
        frame.channels[axis] = (int32_t)trk_module_channels(module, axis);
    }
    return frame;
}

static int compare_planes(const void *left, const void *right)
{
    const plane *a = left, *b = right;
    if (a->distance != b->distance)
        return a->distance < b->distance ? -1 : 1;
    return (a->module > b->module) - (a->module < b->module);
}

/* Among the planes that follow in this direction, the module whose centre is nearest. */
static uint32_t nearest_beyond(const trk_detector *detector, const plane *planes, int64_t place, int direction)
{
    const float *own = detector->modules[planes[place].module].center;
    uint32_t nearest = planes[place].module;
    double least = INFINITY;
    for (int tried = 0; tried < MODULES_TRIED && (place += direction) >= 0 && place < detector->module_count; tried++) {
        const float *other = detector->modules[planes[place].module].center;
        double distance = 0;
        for (int k = 0; k < 3; k++)
            distance += ((double)other[k] - own[k]) * ((double)other[k] - own[k]);
        if (distance < least) {
            least = distance;
            nearest = planes[place].module;
        }
    }
    return nearest;
}

trk_status trk_frames_make(const trk_detector *detector, trk_frame *frames, trk_error *error)
{
    const uint32_t count = detector->module_count;
    plane *planes = calloc((size_t)count + 1, sizeof *planes);
    if (!planes)
        return trk_fail(error, "out of memory for the planes of %u modules", count);
    const double units_a_mm = FRAME_REACH / reach_of(detector);
    for (uint32_t m = 0; m < count; m++) {
        const trk_module *module = &detector->modules[m];
        frames[m] = frame_of(module, units_a_mm);
        double distance = 0;
        for (int k = 0; k < 3; k++)
            distance += (double)module->center[k] * module->rotation[6 + k];
        planes[m] = (plane){fabs(distance), m};
    }
    qsort(planes, count, sizeof *planes, compare_planes);
    for (uint32_t place = 0; place < count; place++)
        for (int way = 0; way < 2; way++)
            frames[planes[place].module].next[way] = (int32_t)nearest_beyond(detector, planes, place, way ? -1 : 1);
    free(planes);
    return TRK_OK;
}

static bool are_within(const int32_t *values, int count, int32_t low, int32_t high)
{
    for (int i = 0; i < count; i++)
        if (values[i] < low || values[i] > high)
            return false;
    return true;
}

trk_status trk_frames_check(const trk_frame *frames, uint32_t count, trk_error *error)
{
    if (count == 0 || count > TRK_MAX_MODULES)
        return trk_fail(error, "has %u frames, but a detector has from 1 to %d modules", count, TRK_MAX_MODULES);
    for (uint32_t m = 0; m < count; m++) {
        const trk_frame *frame = &frames[m];
        if (!are_within(frame->corner, 3, -FRAME_REACH, FRAME_REACH) ||
            !are_within(frame->axis[0], 3, -FRAME_ONE, FRAME_ONE) ||
            !are_within(frame->axis[1], 3, -FRAME_ONE, FRAME_ONE) || !are_within(frame->step, 2, 1, FRAME_MOST_STEP) ||
            !are_within(frame->channels, 2, 1, TRK_MAX_CHANNELS) || !are_within(frame->next, 2, 0, (int32_t)count - 1))
            return trk_fail(error, "the frame of module %u has a value out of range", m);
    }
    return TRK_OK;
}
