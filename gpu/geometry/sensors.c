/* gpu/geometry/sensors.c: modules and their conditions, in the form that kernels read. */
#include "gpu/geometry/build.h"

#include <stdlib.h>

/* What a usual threshold does to a cluster: to its position, and to its length. */
static const float UNCALIBRATED_ERROR = 0.12f, UNCALIBRATED_END_LOSS = 0.7f; /* cells */

/* A module that says nothing of its response is taken to have a usual threshold, which cuts a cluster's ends. */
static bool is_calibrated(const trk_module *module)
{
    return module->resolution[0] > 0 || module->resolution[1] > 0 || module->charge_spread > 0;
}

/* Cells alone give at worst pitch / sqrt(12), so a resolution beyond that declares an error that no cluster's shape can
 * mend, such as the alignment's. How much of the rest is such an error cannot be told, so as much again is. */
static float least_variance(const trk_module *module, int k, float error_floor)
{
    const float declared = square(module->resolution[k]), beyond_cells = declared - square(module->pitch[k]) / 12;
    const float cells = is_calibrated(module) ? error_floor : most(error_floor, UNCALIBRATED_ERROR);
    return square(cells * module->pitch[k]) + clamp(2 * beyond_cells, 0, declared);
}

static trk_sensor sensor_of(const trk_module *module, const tracker_frame *frame, const trk_clustering_config *config)
{
    trk_sensor sensor = {
        .center = to_tracker_frame(frame, vec3_at(module->center)),
        .axis = {into_frame(frame, vec3_at(module->rotation)), into_frame(frame, vec3_at(module->rotation + 3))},
        .normal = into_frame(frame, vec3_at(module->rotation + 6)),
        .end_loss = is_calibrated(module) ? 0 : UNCALIBRATED_END_LOSS,
        .corner = {-most(module->half_u[0], module->half_u[1]), -module->half_v},
        .fan = module->fan_radius != 0 ? 1 / module->fan_radius : 0,
    };
#define X(member, column)                                                                \
    _Static_assert(sizeof sensor.member == sizeof module->column, #member " is a copy"); \
    memcpy(&sensor.member, &module->column, sizeof sensor.member);
    SENSOR_COPIES(X)
#undef X
    if (sensor.fan != 0 && trk_module_channels(module, 1) == 1) /* an annulus's strips end at different v */
        sensor.pitch[1] = most(sensor.pitch[1], 2 * module->half_v);
    for (int k = 0; k < 2; k++) {
        sensor.measures[k] = trk_module_channels(module, k) > 1 || trk_module_channels(module, 1 - k) == 1;
        sensor.drift[k] = 2 * module->shift[k] * module->readout_side;
        const bool calibrated = module->resolution[k] > 0 && sensor.measures[k];
        sensor.sigma[k] = calibrated ? module->resolution[k] : sensor.pitch[k] / sqrtf(12);
        sensor.least_variance[k] = least_variance(module, k, config->error_floor);
        if (sensor.measures[k]) {
            sensor.sigma[k] = hypotf(sensor.sigma[k], config->added_error);
            sensor.least_variance[k] += square(config->added_error);
        }
    }
    return sensor;
}

static void group_dead_cells(geometry_draft *draft)
{
    const trk_detector *detector = draft->detector;
    for (uint32_t i = 0; i < detector->dead_cell_count; i++)
        draft->conditions[detector->dead_cells[i].module].dead_cell_count++;
    for (uint32_t m = 0, end = 0; m < detector->module_count; m++)
        draft->conditions[m].first_dead_cell = end += draft->conditions[m].dead_cell_count;
    for (uint32_t i = 0; i < detector->dead_cell_count; i++) {
        const trk_dead_cell cell = detector->dead_cells[i];
        draft->dead_cells[--draft->conditions[cell.module].first_dead_cell] =
            (uint32_t)cell.channel1 << 16 | cell.channel0;
    }
    for (uint32_t m = 0; m < detector->module_count; m++) {
        trk_conditions *own = &draft->conditions[m];
        qsort(draft->dead_cells + own->first_dead_cell, own->dead_cell_count, sizeof(uint32_t), trk_compare_words);
        if (detector->modules[m].dead)
            own->dead_cell_count = TRK_NONE;
    }
}

/* Positive floats sort as their bits do. */
static trk_status find_usual_gains(geometry_draft *draft, trk_error *error)
{
    uint32_t *gains = draft_alloc(draft->geometry.sensor_count * sizeof *gains);
    if (!gains)
        return draft_out_of_memory(error);
    for (trk_medium medium = 0; medium < MEDIA; medium++) {
        size_t count = 0;
        for (uint32_t m = 0; m < draft->geometry.sensor_count; m++)
            if (draft->sensors[m].gain > 0 && is_gas(&draft->clouds[m]) == (medium == MEDIUM_GAS))
                gains[count++] = float_bits(draft->sensors[m].gain);
        qsort(gains, count, sizeof *gains, trk_compare_words);
        draft->geometry.usual_gain[medium] = count > 0 ? bits_float(gains[(count - 1) / 2]) : 0;
    }
    free(gains);
    return TRK_OK;
}

trk_status draft_sensors(geometry_draft *draft, trk_error *error)
{
    const trk_detector *detector = draft->detector;
    if (detector->module_count == 0)
        return trk_fail(error, "the detector has no modules");
    if (!DRAFT_ARRAY(draft, sensors, detector->module_count) || !DRAFT_ARRAY(draft, clouds, detector->module_count) ||
        !DRAFT_ARRAY(draft, conditions, detector->module_count) ||
        !DRAFT_ARRAY(draft, dead_cells, detector->dead_cell_count))
        return draft_out_of_memory(error);
    draft->geometry.sensor_count = detector->module_count;
    for (uint32_t m = 0; m < detector->module_count; m++) {
        const float *width = detector->modules[m].cloud_width;
        draft->sensors[m] = sensor_of(&detector->modules[m], &draft->geometry.frame, &draft->config->clustering);
        draft->conditions[m].threshold = detector->modules[m].threshold;
        for (int k = 0; k < 2; k++)
            draft->conditions[m].channels[k] = (uint16_t)trk_module_channels(&detector->modules[m], k);
        draft->clouds[m] = (trk_cloud){{square(width[0]), square(width[1])}};
        draft->geometry.gas_count += is_gas(&draft->clouds[m]);
    }
    group_dead_cells(draft);
    TRK_TRY(find_usual_gains(draft, error));
    const bool is_all_gas = draft->geometry.gas_count == detector->module_count;
    if (!DRAFT_ARRAY(draft, frames, is_all_gas ? detector->module_count : 0))
        return draft_out_of_memory(error);
    return is_all_gas ? trk_frames_make(detector, draft->frames, error) : TRK_OK;
}

void module_outline(const trk_module *module, const trk_sensor *sensor, vec3 outline[OUTLINE_POINTS])
{
    enum { PER_EDGE = OUTLINE_POINTS / 4 };
    const float u[4] = {-module->half_u[0], module->half_u[0], module->half_u[1], -module->half_u[1]};
    const float v[4] = {-module->half_v, -module->half_v, module->half_v, module->half_v};
    for (int i = 0; i < OUTLINE_POINTS; i++) {
        const int from = i / PER_EDGE, to = (from + 1) % 4;
        const float fraction = (float)(i % PER_EDGE) / PER_EDGE;
        const float local[2] = {lerp_between(u[from], u[to], fraction), lerp_between(v[from], v[to], fraction)};
        outline[i] = sensor_point(sensor, local);
    }
}

vec3 nearest_to_axis(const trk_module *module, const trk_sensor *sensor)
{
    const float facing = 0.5f; /* within 60 degrees */
    if (fabsf(sensor->normal.z) < facing)
        return sensor->center;
    const vec3 way =
        vec3_sub(on_beam_line(vec3_dot(sensor->center, sensor->normal) / sensor->normal.z), sensor->center);
    const float v = clamp(vec3_dot(way, sensor->axis[1]), -module->half_v, module->half_v);
    const float half_u = lerp_between(module->half_u[0], module->half_u[1], 0.5f * (v / module->half_v + 1));
    return sensor_point(sensor, (float[]){clamp(vec3_dot(way, sensor->axis[0]), -half_u, half_u), v});
}
