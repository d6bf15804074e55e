/* gpu/geometry/frame.c: chooses the tracker's frame, and the source from which it seeks tracks. */
#include "gpu/geometry/build.h"
#include "model/planes.h"

static vec3 vec3_of_doubles(const double v[3])
{
    return vec3_of((float)v[0], (float)v[1], (float)v[2]);
}

static float length_of(vec3 v)
{
    return sqrtf(vec3_dot(v, v));
}

static vec3 scaled(vec3 v, float scale)
{
    return vec3_step(vec3_of(0, 0, 0), scale, v);
}

vec3 detector_field_at(const trk_detector *detector, vec3 p)
{
    double b[3];
    trk_field_at(&detector->field, (double[]){p.x, p.y, p.z}, b);
    return vec3_of_doubles(b);
}

static void take_beam(const trk_beam_spot *declared, trk_geometry *g)
{
    beam_line *beam = &g->beam;
    beam->spot = vec3_of(declared->position[0], declared->position[1], declared->position[2]);
    /* The search takes the beam to be along z, so to it a slope is more width. */
    const float tilt = norm2(declared->slope[0], declared->slope[1]) * declared->sigma[2];
    beam->width = hypotf(most(declared->sigma[0], declared->sigma[1]), tilt);
    memcpy(beam->sigma, declared->sigma, sizeof beam->sigma);
    memcpy(beam->slope, declared->slope, sizeof beam->slope);
    /* To search too long a stretch costs time, and too short a one tracks. */
    beam->length = most(declared->sigma[2], TRK_DEFAULT_BEAM_SPOT.sigma[2]);
    g->frame.origin = vec3_of(beam->spot.x, beam->spot.y, 0);
    g->source = (track_source){beam->spot.z, beam->width, beam->length, 0};
}

/* The strongest field on the line through a stack's middle. */
typedef struct {
    vec3 across;
    float along;
} stack_field;

static stack_field survey_stack(const trk_detector *detector, const trk_plane_stack *stack, vec3 spot)
{
    enum { STEPS = 256 };
    const vec3 axis = vec3_of_doubles(stack->axes[2]), middle = vec3_of_doubles(stack->middle);
    const float at_middle = vec3_dot(vec3_sub(middle, spot), axis);
    stack_field strongest = {{0, 0, 0}, 0};
    for (int step = 0; step <= STEPS; step++) {
        const float place = lerp_between((float)stack->first, (float)stack->last, (float)step / STEPS);
        const vec3 b = detector_field_at(detector, vec3_step(middle, place - at_middle, axis));
        const vec3 across = vec3_step(b, -vec3_dot(b, axis), axis);
        strongest.across = length_of(across) > length_of(strongest.across) ? across : strongest.across;
        strongest.along = most(strongest.along, fabsf(vec3_dot(b, axis)));
    }
    return strongest;
}

static void turn_frame(trk_geometry *g, vec3 x, vec3 z)
{
    g->frame = (tracker_frame){true, g->beam.spot, {0, 0, 0}, {x, vec3_cross(z, x), z}};
}

static float spot_sigma_along(const trk_beam_spot *spot, vec3 axis)
{
    return length_of(vec3_of(spot->sigma[0] * axis.x, spot->sigma[1] * axis.y, spot->sigma[2] * axis.z));
}

/* Half the extent of the modules about the stack's middle, along an axis. */
static float half_size_along(const trk_detector *detector, vec3 middle, vec3 axis)
{
    float half = 0;
    for (const trk_module *module = detector->modules; module < detector->modules + detector->module_count; module++) {
        float reach = fabsf(vec3_dot(vec3_sub(vec3_at(module->center), middle), axis));
        for (int k = 0; k < 2; k++)
            reach += trk_module_half_size(module, k) * fabsf(vec3_dot(vec3_at(module->rotation + 3 * k), axis));
        half = most(half, reach);
    }
    return half;
}

/* Tracks that start anywhere along the spot's length seem to start beside it. */
static void start_at_spot(geometry_draft *draft, const trk_plane_stack *stack)
{
    const float widest_angle = 0.3f, least_length = 1; /* the second is in mm */
    trk_geometry *g = &draft->geometry;
    const trk_beam_spot *spot = &draft->detector->beam;
    const vec3 *axis = g->frame.axis;
    const float depth = (float)fmax(fabs(stack->first), fabs(stack->last));
    float sigma[3];
    for (int k = 1; k < 3; k++) {
        const float usual_angle =
            least(0.5f * half_size_along(draft->detector, g->beam.spot, axis[k]) / depth, widest_angle);
        sigma[k] = norm2(spot_sigma_along(spot, axis[k]), usual_angle * spot_sigma_along(spot, axis[0]));
    }
    g->source = (track_source){0, sigma[1], most(sigma[2], least_length), 0};
}

/* Seen from far enough upstream, tracks that cross the stack anywhere come from one wide source. */
static void start_far_upstream(geometry_draft *draft, const trk_plane_stack *stack)
{
    const float sizes_away = 100, farthest = 3e4f; /* mm: a float still tells places along the beam to 2 um */
    trk_geometry *g = &draft->geometry;
    const vec3 *axis = g->frame.axis, middle = vec3_of_doubles(stack->middle);
    const float half_y = half_size_along(draft->detector, middle, axis[1]),
                half_z = half_size_along(draft->detector, middle, axis[2]), depth = (float)(stack->last - stack->first);
    const float size = most(most(half_y, half_z), depth), distance = most(least(sizes_away * size, farthest), 3 * size);
    const trk_reference reference = trk_reference_of(draft->detector, draft->config);
    const bool is_reversed = draft->config->beam.reversed;
    const vec3 first =
        vec3_step(g->beam.spot, (float)(is_reversed ? stack->last : stack->first), vec3_of_doubles(stack->axes[2]));
    g->frame.origin = vec3_at(reference.origin);
    g->frame.offset = into_frame(&g->frame, vec3_sub(g->frame.origin, middle));
    g->frame.offset.x = distance + vec3_dot(vec3_sub(g->frame.origin, first), axis[0]);
    g->source = (track_source){0, 0.5f * half_y, 0.5f * half_z, distance};
    g->reference_axis[0] = into_frame(&g->frame, vec3_at(reference.axes));
    g->reference_axis[1] = into_frame(&g->frame, vec3_at(reference.axes + 3));
}

/* The automaton and the extension go from cylinder to cylinder, even in a single flat sector. */
static bool needs_cylinders(const trk_config *config)
{
    bool needs = config->extension.enabled;
    for (int pass = 0; pass < config->pass_count; pass++)
        needs |= config->passes[pass].finder != TRK_FINDER_CKF;
    return needs;
}

static void face_stack(geometry_draft *draft, const trk_plane_stack *stack)
{
    const float behind = 1;        /* mm: a plane through the spot is not behind it */
    const float weak_share = 0.1f; /* of a solenoid's field, that may lie across its axis */
    const float no_field = 1e-4f;  /* tesla, about the earth's */
    trk_geometry *g = &draft->geometry;
    const trk_beam_config *beam = &draft->config->beam;
    const stack_field field = survey_stack(draft->detector, stack, g->beam.spot);
    const vec3 along = vec3_of_doubles(stack->axes[2]);
    const float across = length_of(field.across);
    const bool is_solenoid = across < weak_share * field.along && field.along > no_field;
    if (beam->from_spot && (is_solenoid || (stack->first < -behind && stack->last > behind))) {
        if (along.z < 1 && is_solenoid) { /* the layers are discs about another axis */
            const trk_beam_spot *spot = &draft->detector->beam;
            turn_frame(g, vec3_of_doubles(stack->axes[0]), along);
            const float width =
                most(spot_sigma_along(spot, g->frame.axis[0]), spot_sigma_along(spot, g->frame.axis[1]));
            g->source = (track_source){0, width, most(spot_sigma_along(spot, along), g->beam.length), 0};
        }
        return;
    }
    turn_frame(g, scaled(along, (float)trk_flight_direction(stack, beam)),
               across > no_field ? scaled(field.across, 1 / across) : vec3_of_doubles(stack->axes[1]));
    draft->has_planes = true;
    (beam->from_spot ? start_at_spot : start_far_upstream)(draft, stack);
}

trk_status draft_frame(geometry_draft *draft, trk_error *error)
{
    const trk_beam_config *beam = &draft->config->beam;
    take_beam(&draft->detector->beam, &draft->geometry);
    trk_plane_stack stack;
    if (!needs_cylinders(draft->config) && trk_plane_stack_of(draft->detector, &stack))
        face_stack(draft, &stack);
    if (draft->has_planes || (beam->from_spot && beam->momentum == 0))
        return TRK_OK;
    if (needs_cylinders(draft->config))
        return trk_misuse(error, "the automaton and the extension need a beam spot, and take no beam.momentum");
    return trk_misuse(error, beam->from_spot ? "beam.momentum is for a beam through planes; try the preset telescope"
                                             : "the layers are not flat planes, one behind the other, as tracks "
                                               "without a beam spot need; try the preset standard");
}
