#include "model/plausibility.h"

#include "model/planes.h"

#include <math.h>

static const double finest_pitch = 1e-3;     /* mm */
static const double narrowest_barrel = 4.95; /* mm: the closest that sensors come to a beam, inside its vacuum */
static const double strongest_field = 8;     /* tesla: twice the strongest magnet around a tracker */
static const double map_slack = 0.02;        /* of a map's extent: over so little, its edge value may hold */

static double radius_of(const trk_module *module)
{
    return hypotf(module->center[0], module->center[1]);
}

static trk_status vet_pitches(const trk_detector *detector, trk_error *error)
{
    for (uint32_t m = 0; m < detector->module_count; m++) {
        const double pitch = fminf(detector->modules[m].pitch[0], detector->modules[m].pitch[1]);
        if (pitch < 0.99 * finest_pitch)
            return trk_fail(error,
                            "/detector/modules: module %u has a pitch of %g mm; lengths must be in mm, not in metres "
                            "or centimetres",
                            m, pitch);
    }
    return TRK_OK;
}

/* Data sheets give these lengths in micrometres. Read as mm, they exceed both `usual` and many cells. */
static trk_status vet_small_length(uint32_t module, const char *name, double length, double usual, double pitch,
                                   trk_error *error)
{
    const double many_cells = 30;
    if (fabs(length) <= fmax(usual, many_cells * pitch))
        return TRK_OK;
    return trk_fail(error,
                    "/detector/modules: module %u has a %s of %g mm, with a pitch of %g mm; lengths must be in mm, not "
                    "in micrometres",
                    module, name, length, pitch);
}

static trk_status vet_small_lengths(const trk_detector *detector, trk_error *error)
{
    const double thickest_solid = 5, worst_offset = 1; /* mm */
    for (uint32_t m = 0; m < detector->module_count; m++) {
        const trk_module *module = &detector->modules[m];
        const float *pitch = module->pitch;
        TRK_TRY(vet_small_length(m, "thickness", module->thickness, thickest_solid, fminf(pitch[0], pitch[1]), error));
        for (int axis = 0; axis < 2; axis++) {
            TRK_TRY(vet_small_length(m, "resolution", module->resolution[axis], worst_offset, pitch[axis], error));
            TRK_TRY(vet_small_length(m, "shift", module->shift[axis], worst_offset, pitch[axis], error));
        }
    }
    return TRK_OK;
}

/* A module beside the axis that faces it, unlike a disc's or a telescope's. */
static bool lines_narrow_barrel(const trk_module *module)
{
    const float *normal = module->rotation + 6;
    const double radius = radius_of(module), distance = normal[0] * module->center[0] + normal[1] * module->center[1];
    return radius < narrowest_barrel && fabs(distance) > 0.5 * radius && fabsf(normal[2]) < 0.5f;
}

static trk_status vet_radii(const trk_detector *detector, trk_error *error)
{
    const trk_module *first = NULL;
    for (const trk_module *module = detector->modules; module < detector->modules + detector->module_count; module++) {
        if (!lines_narrow_barrel(module))
            continue;
        first = first ? first : module;
        /* Planes across a beam along x or y all face one way. */
        if (fabsf(first->rotation[6] * module->rotation[7] - first->rotation[7] * module->rotation[6]) > 0.5f)
            return trk_fail(error,
                            "/detector/modules: a layer surrounds the beam at a radius of %.3g mm; lengths must be in "
                            "mm, not in metres or centimetres",
                            radius_of(first));
    }
    return TRK_OK;
}

/* In barrels and discs alike, one of a module's edges runs nearly around the beam. Returns 0 if it does so exactly. */
static double askew(const trk_module *module, bool transposed)
{
    const float *r = module->rotation;
    const double around[] = {-module->center[1] / radius_of(module), module->center[0] / radius_of(module)};
    const double u = r[0] * around[0] + r[transposed ? 3 : 1] * around[1];
    const double v = r[transposed ? 1 : 3] * around[0] + r[4] * around[1];
    return 1 - fmax(fabs(u), fabs(v));
}

static trk_status vet_rotations(const trk_detector *detector, trk_error *error)
{
    const double usual_tilt = 0.05; /* 18 degrees */
    double as_given = 0, transposed = 0, count = 0;
    for (const trk_module *module = detector->modules; module < detector->modules + detector->module_count; module++) {
        if (radius_of(module) <= fminf(trk_module_half_size(module, 0), module->half_v))
            continue; /* it lies across the axis */
        as_given += askew(module, false);
        transposed += askew(module, true);
        count++;
    }
    if (as_given > usual_tilt * count && as_given > 3 * transposed)
        return trk_fail(error, "/detector/modules/rotation seems transposed: the modules face the beam only that way "
                               "round; its rows must be the u, v and w axes");
    return TRK_OK;
}

/* Whether a layer's modules are turned against each other, as on a disc, and not all along two directions. */
static bool has_rings(const trk_detector *detector)
{
    const trk_module *first = detector->modules;
    for (const trk_module *module = first; module < detector->modules + detector->module_count; module++) {
        first = module->layer == first->layer ? first : module;
        const float *a = first->rotation, *b = module->rotation;
        const float cosine = fabsf(a[0] * b[0] + a[1] * b[1] + a[2] * b[2]);
        if (cosine > 0.3f && cosine < 0.95f)
            return true;
    }
    return false;
}

static double strength_of(double x, double y, double z)
{
    return sqrt(x * x + y * y + z * z);
}

/* A spectrometer's map may end where its magnet's field does. One in other units would be too small for any plane. */
static double negligible_field(const trk_detector *detector)
{
    const double faded = 0.02; /* of the strongest field */
    const trk_field *field = &detector->field;
    if (field->kind != TRK_FIELD_XYZ_MAP)
        return -1;
    double narrowest = INFINITY;
    for (const trk_module *module = detector->modules; module < detector->modules + detector->module_count; module++)
        narrowest = fmin(narrowest, fminf(trk_module_half_size(module, 0), module->half_v));
    for (int axis = 0; axis < 3; axis++)
        if (field->points[axis] > 1 && field->max[axis] - field->min[axis] < 2 * narrowest)
            return -1;
    const float *b = trk_field_strongest(field);
    return faded * strength_of(b[0], b[1], b[2]);
}

static double strength_at(const trk_field *field, const double point[3])
{
    double b[3];
    trk_field_at(field, point, b);
    return strength_of(b[0], b[1], b[2]);
}

static trk_status vet_map_reaches(const trk_field *field, const double point[3], trk_error *error)
{
    const bool cylindrical = field->kind == TRK_FIELD_RZ_MAP;
    const double rz[] = {hypot(point[0] - field->center[0], point[1] - field->center[1]), point[2] - field->center[2]};
    for (int axis = 0; axis < (cylindrical ? 2 : 3); axis++) {
        const double place = cylindrical ? rz[axis] : point[axis];
        const double slack = map_slack * (field->max[axis] - field->min[axis]);
        if (place < field->min[axis] - slack || place > field->max[axis] + slack)
            return trk_fail(
                error,
                "/detector/field: the map covers %c from %g to %g mm, but a module reaches %.0f; is the map "
                "in centimetres or metres, or of only one half?",
                (cylindrical ? "rz" : "xyz")[axis], field->min[axis], field->max[axis], place);
    }
    return TRK_OK;
}

/* The cylinder around the z axis that holds the modules. */
typedef struct {
    double radius, z_min, z_max;
} envelope;

/* A map need not reach a module where the field that its edge leaves is `negligible` or less. */
static trk_status vet_field_at(const trk_field *field, const trk_module *module, double negligible, envelope *all,
                               trk_error *error)
{
    for (int corner = 0; corner < 4; corner++) {
        const double u = (corner & 1 ? 1 : -1) * (double)module->half_u[corner / 2];
        const double v = (corner / 2 ? 1 : -1) * (double)module->half_v;
        double point[3];
        for (int axis = 0; axis < 3; axis++)
            point[axis] = module->center[axis] + u * module->rotation[axis] + v * module->rotation[3 + axis];
        if (field->map && (negligible < 0 || strength_at(field, point) > negligible))
            TRK_TRY(vet_map_reaches(field, point, error));
        *all = (envelope){fmax(all->radius, sqrt(point[0] * point[0] + point[1] * point[1])),
                          fmin(all->z_min, point[2]), fmax(all->z_max, point[2])};
    }
    const double strength = strength_at(field, (double[]){module->center[0], module->center[1], module->center[2]});
    if (strength > strongest_field)
        return trk_fail(error, "/detector/field is %.3g T at a module; it must be in tesla, not in kilogauss",
                        strength);
    return TRK_OK;
}

/* Br and Bz, averaged over a ring around the z axis. */
static void ring_field(const trk_field *field, double r, double z, double *radial, double *axial)
{
    static const double directions[][2] = {{1, 0}, {0, 1}, {-1, 0}, {0, -1}};
    *radial = *axial = 0;
    for (int i = 0; i < 4; i++) {
        double b[3];
        trk_field_at(field, (double[]){r * directions[i][0], r * directions[i][1], z}, b);
        *radial += (b[0] * directions[i][0] + b[1] * directions[i][1]) / 4;
        *axial += b[2] / 4;
    }
}

/* Sums over the places where the field should point outwards, or over those where it should point inwards. */
typedef struct {
    double product, given_squared, implied_squared, axial_squared;
} radial_agreement;

/* As div B = 0, the flux that a disc loses along z leaves through its rim: r Br = -integral of r dBz/dz dr. */
static void compare_slice(const trk_field *field, double radius, double z, double depth, radial_agreement sums[2])
{
    enum { RINGS = 16 };
    const double width = radius / RINGS;
    double lost_flux = 0, given, axial, before, after;
    for (int ring = 0; ring < RINGS; ring++) {
        const double middle = (ring + 0.5) * width, rim = (ring + 1) * width;
        ring_field(field, middle, z - depth / 2, &given, &before);
        ring_field(field, middle, z + depth / 2, &given, &after);
        lost_flux += (before - after) / depth * middle * width;
        ring_field(field, rim, z, &given, &axial);
        const double implied = lost_flux / rim;
        radial_agreement *sum = &sums[implied < 0];
        sum->product += given * implied;
        sum->given_squared += given * given;
        sum->implied_squared += implied * implied;
        sum->axial_squared += axial * axial;
    }
}

static trk_status vet_radial_field(const trk_field *field, envelope all, trk_error *error)
{
    enum { SLICES = 32 };
    const double negligible = 1e-3; /* of Bz */
    const double depth = fmax(all.z_max - all.z_min, 1) / SLICES;
    radial_agreement sums[2] = {0};
    for (int slice = 0; slice < SLICES; slice++)
        compare_slice(field, all.radius, all.z_min + (slice + 0.5) * depth, depth, sums);
    for (const radial_agreement *sum = sums; sum < sums + 2; sum++)
        if (fmin(sum->given_squared, sum->implied_squared) > negligible * negligible * sum->axial_squared &&
            sum->product < -0.5 * sqrt(sum->given_squared * sum->implied_squared))
            return trk_fail(error, "/detector/field: the map's Br has the wrong sign for the way that its Bz changes "
                                   "along z. ACTS writes |Br|; in a solenoid, Br has the sign of z times Bz");
    return TRK_OK;
}

static bool is_solenoid_map(const trk_field *field)
{
    if (field->kind != TRK_FIELD_XYZ_MAP)
        return field->map;
    const float *b = trk_field_strongest(field);
    return fabsf(b[2]) > hypotf(b[0], b[1]);
}

static trk_status vet(const trk_detector *detector, trk_error *error)
{
    TRK_TRY(vet_pitches(detector, error));
    const bool is_stack = trk_plane_stack_of(detector, &(trk_plane_stack){0});
    if (!is_stack)
        TRK_TRY(vet_radii(detector, error));
    TRK_TRY(vet_small_lengths(detector, error));
    if (!is_stack || has_rings(detector))
        TRK_TRY(vet_rotations(detector, error));
    const double negligible = is_stack ? negligible_field(detector) : -1;
    envelope all = {0, INFINITY, -INFINITY};
    for (uint32_t m = 0; m < detector->module_count; m++)
        TRK_TRY(vet_field_at(&detector->field, &detector->modules[m], negligible, &all, error));
    const bool has_axial_map = is_stack ? is_solenoid_map(&detector->field) : detector->field.map != NULL;
    return has_axial_map ? vet_radial_field(&detector->field, all, error) : TRK_OK;
}

trk_status trk_detector_vet(const trk_detector *detector, trk_error *error)
{
    if (detector->unusual || vet(detector, error) == TRK_OK)
        return TRK_OK;
    const trk_error cause = *error;
    return trk_fail(error, "%.900s (a detector that is meant so must be marked `unusual`)", cause.message);
}
