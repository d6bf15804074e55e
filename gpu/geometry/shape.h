/* gpu/geometry/shape.h: all that depends on the shape of a layer, or of a sheet of material.
 *
 * A shape is a family of surfaces that do not cross. The coordinate `across` tells them apart, and phi and `along` give
 * a place on one: r and z for cylinders, z and r for discs, x and z for planes. A detector with planes has no other
 * layers, and sheets are never planes. Paths are transverse arc lengths, and a slope is dz/ds.
 *
 * To add a shape, list it here and give BY_SHAPE one more argument. The compiler then names each function that lacks
 * its answer. No other file can use BY_SHAPE. */
#pragma once

#include "gpu/geometry/layer.h"
#include "gpu/math/helix.h"

enum { SURFACE_CYLINDER, SURFACE_DISC, SURFACE_PLANE, ALL_SHAPES };
enum { SHEET_SHAPES = SURFACE_PLANE, SURFACE_SHAPES = TRK_LEAN ? SURFACE_PLANE : ALL_SHAPES }; /* that can be met */

TRK_INLINE bool is_plane(surface_shape shape)
{
    return !TRK_LEAN && shape == SURFACE_PLANE;
}

#define BY_SHAPE(shape, cylinder, disc, plane) \
    ((shape) == SURFACE_DISC ? (disc) : is_plane(shape) ? (plane) : (cylinder))

/* For what is the same on a plane as on a cylinder: tracks head across both, and z runs along them. */
#define BY_FACING(shape, sideways, disc) ((shape) == SURFACE_DISC ? (disc) : (sideways))

/* ---- Lists of surfaces, which are sorted by shape and then by position ---- */

typedef struct {
    uint32_t cylinders, before_planes, count;
} surface_counts;

TRK_INLINE void count_surface(surface_counts *counts, surface_shape shape)
{
    counts->cylinders += BY_SHAPE(shape, 1, 0, 0);
    counts->before_planes += BY_SHAPE(shape, 1, 1, 0);
    counts->count++;
}

TRK_INLINE uint32_t shape_begin(surface_counts counts, surface_shape shape)
{
    return BY_SHAPE(shape, 0, counts.cylinders, counts.before_planes);
}

TRK_INLINE uint32_t shape_end(surface_counts counts, surface_shape shape)
{
    return BY_SHAPE(shape, counts.cylinders, counts.before_planes, counts.count);
}

TRK_INLINE bool shape_has(surface_counts counts, surface_shape shape, uint32_t index)
{
    return index - shape_begin(counts, shape) < shape_end(counts, shape) - shape_begin(counts, shape);
}

TRK_INLINE surface_shape shape_of_sheet(const trk_material_surface *sheet)
{
    return sheet->shape == TRK_DISC ? SURFACE_DISC : SURFACE_CYLINDER;
}

/* ---- Coordinates, of a point or of a step outwards ---- */

TRK_INLINE float shape_across(surface_shape shape, vec3r p)
{
    return BY_SHAPE(shape, p.r, p.z, p.x);
}

TRK_INLINE float shape_along(surface_shape shape, vec3r p)
{
    return BY_FACING(shape, p.z, p.r);
}

/* The unit vector in which `along` grows at a point. */
TRK_INLINE vec3 shape_along_axis(surface_shape shape, vec3r p)
{
    return BY_FACING(shape, vec3_of(0, 0, 1), vec3_of(p.x / p.r, p.y / p.r, 0));
}

/* The point of a layer at `along`, and at the phi that has this cosine and sine. */
TRK_INLINE vec3r layer_point(const trk_layer *layer, float along, float cos_phi, float sin_phi)
{
    const float r = BY_SHAPE(layer->shape, layer->position, along, layer->position / most(cos_phi, TRK_TINY_SLOPE));
    const vec3r p = {r * cos_phi, r * sin_phi, BY_FACING(layer->shape, along, layer->position), r};
    return p;
}

/* Of a layer's grid: more rows leave fewer points in a window, and take more memory. */
TRK_INLINE uint32_t shape_rows(surface_shape shape)
{
    const uint32_t in_z = 32, in_r = 8; /* a cylinder is the longer */
    return BY_FACING(shape, in_z, in_r);
}

/* False if a module with this normal is inclined along its layer, by more than about 0.01 radians. Tracks cross a plane
 * at any angle in phi, which hides their slope as much. */
TRK_INLINE bool shape_holds_flat(surface_shape shape, vec3 normal)
{
    const float sine = 0.01f, cosine = 0.9999f;
    return BY_SHAPE(shape, fabsf(normal.z) < sine, fabsf(normal.z) > cosine, false);
}

/* ---- Incidence ---- */

/* The cosine of the flattest incidence that is reckoned with: no path through a surface is endless. */
#define FLATTEST_INCIDENCE 0.1f

/* These four are for a track that heads straight outwards. First d(across)/ds and d(along)/ds. */
TRK_INLINE float across_per_path(surface_shape shape, float slope)
{
    return shape_across(shape, vec3r_at(1, slope));
}

TRK_INLINE float along_per_path(surface_shape shape, float slope)
{
    return shape_along(shape, vec3r_at(1, slope));
}

/* The path in which it gets this far across. */
TRK_INLINE float path_across(surface_shape shape, float distance, float slope)
{
    return BY_FACING(shape, distance, distance / slope);
}

/* How far along the surface its crossing moves, for each mm that it is shifted in z. */
TRK_INLINE float along_per_z(surface_shape shape, float slope)
{
    return BY_FACING(shape, 1, -1 / slope);
}

/* An obliquity is the length of a track within a surface, over the thickness. This one is from d(across)/ds. */
TRK_INLINE float obliquity_of(float approach, float slope)
{
    return norm2(1, slope) / most(fabsf(approach), FLATTEST_INCIDENCE);
}

TRK_INLINE float helix_obliquity(surface_shape shape, const trk_helix *h)
{
    return obliquity_of(BY_SHAPE(shape, helix_ahead(h, h->position) / most(vec3_perp(h->position), TRK_TINY_LENGTH),
                                 h->slope, h->cos_phi),
                        h->slope);
}

/* For a track that heads straight outwards, from 1 + slope^2. */
TRK_INLINE float radial_obliquity(surface_shape shape, float stretch)
{
    const float least_slope2 = 0.01f; /* FLATTEST_INCIDENCE, squared */
    return sqrtf(BY_FACING(shape, stretch, stretch / most(stretch - 1, least_slope2)));
}

typedef struct {
    vec3r at;
    float outward; /* r times the cosine between the track and the radial direction */
    float rise;    /* dz/ds */
} step_end;

/* At the sheet that lies this fraction of the way through a step. */
TRK_INLINE float step_obliquity(surface_shape shape, float position, step_end from, step_end to, float fraction,
                                float slope)
{
    return obliquity_of(BY_FACING(shape, lerp_between(from.outward, to.outward, fraction) / position, to.rise), slope);
}

/* ---- Intersections ---- */

/* A helix that comes from the beam line, and is at a point after the path `s`. */
typedef struct {
    float curvature, inverse_slope, s;
    vec3r at;
} prompt_helix;

/* It has turned from the radial direction by half of its turn. */
TRK_INLINE float prompt_path_to_plane(prompt_helix h, float position)
{
    const float sine = clamp(0.5f * h.curvature * h.at.r, -1, 1), cosine = sqrtf(fmaf(-sine, sine, 1));
    return h.s + path_along_x(fmaf(h.at.x, cosine, -h.at.y * sine) / h.at.r,
                              fmaf(h.at.y, cosine, h.at.x * sine) / h.at.r, h.curvature, position - h.at.x);
}

/* From the beam line; TRK_HUGE if it does not get there. */
TRK_INLINE float prompt_path_to(surface_shape shape, prompt_helix h, float position)
{
    const float widest = 1.9f; /* cylinder, in radii of the track: nearer to its apex, at 2, it only grazes one */
    return BY_SHAPE(shape, fabsf(h.curvature) * position < widest ? arc_to_radius(h.curvature, position) : TRK_HUGE,
                    fmaf(position - h.at.z, h.inverse_slope, h.s), prompt_path_to_plane(h, position));
}

/* Where it crosses that surface, after the path `s`. */
TRK_INLINE float prompt_radius_at(surface_shape shape, prompt_helix h, float position, float s)
{
    return shape == SURFACE_DISC || is_plane(shape) ? s * sin_ratio(0.5f * h.curvature * s) : position;
}

TRK_INLINE float helix_along_after(surface_shape shape, const trk_helix *h, float s)
{
    return BY_FACING(shape, fmaf(h->slope, s, h->position.z), helix_radius_after(*h, s));
}

/* A track meets the layers of one shape in their order, so its layers are a merge of sorted lists. */
typedef struct {
    int16_t next[ALL_SHAPES]; /* out of its list's range once that is used up */
    int8_t step[ALL_SHAPES];  /* +1 or -1 */
    int8_t direction;         /* +1 with the flight, -1 against it */
    uint8_t turnings;         /* apexes and perigees since the track's last hit */
} layer_cursor;

/* The way through a shape's list, given the signs of the changes in r and z. */
TRK_INLINE int shape_step(surface_shape shape, int r_step, int z_step)
{
    return BY_FACING(shape, r_step, z_step);
}

TRK_INLINE bool cursor_heads_inwards(layer_cursor cursor)
{
    return cursor.step[SURFACE_CYLINDER] < 0;
}

/* A track that curls within the detector comes back through the cylinders after its apex, and leaves through them again
 * after its perigee. This turns the cursor round where the orbit does not reach its next cylinder. */
TRK_INLINE float path_on_orbit(const trk_layer *layers, surface_counts counts, float r_max, const trk_helix *h,
                               layer_cursor *cursor)
{
    const float farthest_apex = 1.2f * r_max; /* beyond, the field and the material are anyone's guess */
    const trk_orbit orbit = helix_orbit(h);
    if (!(1 + orbit.offset < orbit.curvature * farthest_apex))
        return TRK_HUGE;
    int16_t *next = &cursor->next[SURFACE_CYLINDER];
    int8_t *r_step = &cursor->step[SURFACE_CYLINDER];
    for (;; *next = (int16_t)(*next + *r_step)) {
        const float step = (float)*r_step;
        const float cosine = shape_has(counts, SURFACE_CYLINDER, (uint32_t)*next)
                                 ? orbit_cosine_at(&orbit, layers[*next].position)
                                 : -step;
        if (fabsf(cosine) < 1) {
            const int perigees = (cursor->turnings + ((*r_step > 0) == (cursor->turnings % 2 == 0))) / 2;
            const float phase = fmaf(2 * TRK_PI, (float)perigees, step * trk_atan2(sqrtf(1 - cosine * cosine), cosine));
            return (phase - orbit.phase) / orbit.curvature;
        }
        if (cosine * step > 0) /* that one is behind */
            continue;
        if (cursor->turnings == 2)
            return TRK_HUGE;
        cursor->turnings++;
        *r_step = (int8_t) - *r_step;
    }
}

TRK_INLINE float path_to_next_cylinder(const trk_layer *layers, surface_counts counts, float r_max, const trk_helix *h,
                                       layer_cursor *cursor)
{
    const int32_t next = cursor->next[SURFACE_CYLINDER];
    const bool first_half_turn = cursor->turnings == 0 && cursor->step[SURFACE_CYLINDER] == cursor->direction;
    if (first_half_turn && shape_has(counts, SURFACE_CYLINDER, (uint32_t)next)) {
        const float s = helix_path_to_cylinder(h, layers[next].position);
        if (s != TRK_HUGE)
            return (float)cursor->direction * s;
    }
    return cursor->direction > 0 && (TRK_LEAN || counts.before_planes > 0)
               ? path_on_orbit(layers, counts, r_max, h, cursor)
               : TRK_HUGE;
}

TRK_INLINE float path_to_next_disc(const trk_layer *layers, surface_counts counts, const trk_helix *h,
                                   const layer_cursor *cursor)
{
    const float farthest_behind = 50; /* mm: a central track may turn away from the discs that it first headed for */
    const int32_t next = cursor->next[SURFACE_DISC];
    if (!shape_has(counts, SURFACE_DISC, (uint32_t)next))
        return TRK_HUGE;
    const float s = (float)cursor->direction * (layers[next].position - h->position.z) / h->slope;
    return s > -farthest_behind ? s : TRK_HUGE;
}

TRK_INLINE float path_to_next_plane(const trk_layer *layers, surface_counts counts, const trk_helix *h,
                                    const layer_cursor *cursor)
{
    const int32_t next = cursor->next[SURFACE_PLANE];
    if (!shape_has(counts, SURFACE_PLANE, (uint32_t)next))
        return TRK_HUGE;
    const float s = path_along_x(h->cos_phi, h->sin_phi, helix_curvature(h), layers[next].position - h->position.x);
    return s == TRK_HUGE ? s : (float)cursor->direction * s;
}

/* To the cursor's next layer of a shape, in the direction of travel; TRK_HUGE if there is none. */
TRK_INLINE float helix_path_to_next(surface_shape shape, const trk_layer *layers, surface_counts counts, float r_max,
                                    const trk_helix *h, layer_cursor *cursor)
{
    return BY_SHAPE(shape, path_to_next_cylinder(layers, counts, r_max, h, cursor),
                    path_to_next_disc(layers, counts, h, cursor), path_to_next_plane(layers, counts, h, cursor));
}

/* ---- Windows ---- */

/* How far from a crossing of a layer's middle its hit may lie: on the track's path, and along the layer. */
typedef struct {
    float path, along;
} layer_reach;

/* For a track from the beam line that crosses at the radius `r`, and is known within `phi_reach` and `z_reach`. `steep`
 * is the size of its slope. */
TRK_INLINE layer_reach prompt_reach(const trk_layer *layer, float r, float steep, float phi_reach, float z_reach)
{
    const float slant = 1.2f; /* ds/dr that is allowed for, as the track bends away from the radius */
    const float half = layer_half_thickness(layer), x = layer->position;
    const float path =
        BY_SHAPE(layer->shape, slant * half, half / steep,
                 slant * r * fmaf(phi_reach, sqrtf(most((r - x) * (r + x), 0)), half) / most(x, TRK_TINY_LENGTH));
    const layer_reach reach = {path, BY_FACING(layer->shape, fmaf(path, steep, z_reach), path + z_reach / steep)};
    return reach;
}

/* How near to a layer's end such a track may or may not hit it, if that is `edge` for a thin layer. */
TRK_INLINE float prompt_margin(surface_shape shape, const trk_layer *layer, float steep, float edge)
{
    return BY_FACING(shape, fmaf(layer_half_thickness(layer), steep, edge), edge);
}

/* A track's direction, as the sizes of dr/ds, r dphi/ds and dz/ds. Of a plane, the first two are dx/ds and dy/ds. */
typedef struct {
    float outward, around, steep;
} track_heading;

TRK_INLINE track_heading heading_at(surface_shape shape, const trk_helix *h, track_heading radial)
{
    const track_heading to_plane = {most(h->cos_phi, FLATTEST_INCIDENCE), fabsf(h->sin_phi), radial.steep};
    return BY_SHAPE(shape, radial, radial, to_plane);
}

/* The size of d(across)/ds. */
TRK_INLINE float heading_across(surface_shape shape, track_heading heading)
{
    return BY_FACING(shape, heading.outward, heading.steep);
}

/* By how much a track that passes `left` aside crosses the surface at another z. */
TRK_INLINE float z_shift_by_left(surface_shape shape, track_heading heading, float left)
{
    return BY_FACING(shape, heading.steep * left * heading.around / heading.outward, 0);
}

/* For any track that is known within `left` and `z`, and leaves the layer within the path `through`. */
TRK_INLINE layer_reach heading_reach(surface_shape shape, track_heading heading, float through, float left, float z)
{
    const float path = through + BY_FACING(shape, left * heading.around / heading.outward, z / heading.steep);
    const layer_reach reach = {path,
                               BY_FACING(shape, fmaf(heading.steep, through, z), fmaf(left, heading.around, path))};
    return reach;
}

typedef struct {
    interval along, r;
} layer_band;

TRK_INLINE layer_band cylinder_behind(const trk_layer *layer, vec3r p, interval slopes, float longer)
{
    const float near = most(p.r - layer->high, 0), far = (p.r - layer->low) * longer;
    const layer_band band = {
        {p.z - slopes.high * (slopes.high > 0 ? far : near), p.z - slopes.low * (slopes.low < 0 ? far : near)},
        {layer->low, layer->high}};
    return band;
}

TRK_INLINE layer_band disc_behind(const trk_layer *layer, vec3r p, interval slopes, float longer)
{
    const bool forward = p.z > layer->position;
    const float near = forward ? p.z - layer->high : layer->low - p.z, far = near + layer->high - layer->low;
    const float low = most(p.r - far / most(forward ? slopes.low : -slopes.high, TRK_TINY_SLOPE), layer->along_min);
    const float high = p.r - near / (longer * most(forward ? slopes.high : -slopes.low, TRK_TINY_SLOPE));
    const layer_band band = {{low, high}, {low, least(high, layer->along_max)}};
    return band;
}

TRK_INLINE layer_band plane_behind(const trk_layer *layer, vec3r p, interval slopes, float stray)
{
    const float widest = 1.4f; /* radians from the x axis */
    const float angle = least(fabsf(trk_atan2(p.y, p.x)) + stray, widest);
    const float near = most(p.x - layer->high, 0), far = (p.x - layer->low) / trk_cos(angle);
    const layer_band band = {
        {p.z - slopes.high * (slopes.high > 0 ? far : near), p.z - slopes.low * (slopes.low < 0 ? far : near)},
        {most(most(layer->low, p.r - far), TRK_TINY_LENGTH), p.r}};
    return band;
}

/* The part of a layer from which tracks with these slopes come to a point further out. Their paths are at most `longer`
 * times the radial distance, and their directions within `stray` of the radial one. */
TRK_INLINE layer_band layer_behind(const trk_layer *layer, vec3r p, interval slopes, float longer, float stray)
{
    return BY_SHAPE(layer->shape, cylinder_behind(layer, p, slopes, longer), disc_behind(layer, p, slopes, longer),
                    plane_behind(layer, p, slopes, stray));
}

/* A cluster's length tells the tangent of incidence, which is d(along)/d(across). This widens the factors between the
 * two, for a module's tilt and a track's bend that lengthen the transverse path by up to `oblique`. */
TRK_INLINE interval tangent_factors(surface_shape shape, interval factors, float oblique)
{
    const interval wider = {BY_FACING(shape, factors.low / oblique, factors.low),
                            BY_FACING(shape, factors.high, factors.high * oblique)};
    return wider;
}

/* Both are unsigned. */
TRK_INLINE interval slopes_of_tangents(surface_shape shape, interval tangents)
{
    const interval inverse = {1 / tangents.high, 1 / most(tangents.low, 1e-6f)};
    return BY_FACING(shape, tangents, inverse);
}

#undef BY_SHAPE
#undef BY_FACING
