/* gpu/ckf/deflection.h: where a track that changes its direction meets a layer. */
#pragma once

#include "gpu/geometry/navigation.h"
#include "gpu/seeding/seed.h"

enum { LAYERS_AT_KINK = 3 }; /* that are searched, since a deflected track may miss those that it headed for */

#define SLOWED_BY_DECAY 1.8f /* most that a pion's momentum is above its muon's, as a factor */

#define WIDEST_DEFLECTION 0.5f  /* radians that are searched: deflections are treated as small angles */
#define WIDEST_TURN_AT_KINK 1.f /* radians in the step across one, for the same reason */
#define DEFLECTION_ASIDE 0.03f  /* share of a deflection that may come out at right angles to it */
enum { KINK_SIGMAS = 3 };       /* of the pass's kink_pt, that are searched */

/* A change of direction: in phi, and in theta over sin(theta). A sideways momentum gives both alike. */
typedef struct {
    float phi, theta;
} deflection;

TRK_INLINE float deflection_dot(deflection a, deflection b)
{
    return fmaf(a.phi, b.phi, a.theta * b.theta);
}

/* The track that leaves from where `h` is to `to`, with the same momentum. */
TRK_INLINE trk_helix helix_deflected(const trk_helix *h, vec3 to, deflection *by)
{
    const vec3 d = vec3_sub(to, h->position);
    const float inverse_secant = 1 / norm2(1, h->slope);
    const float q_over_pt = h->q_over_pt * norm2(1, d.z / most(vec3_perp(d), TRK_TINY_LENGTH)) * inverse_secant;
    trk_helix after = helix_between(h->position, to, curvature_of(q_over_pt, h->bend));
    after.q_over_pt = q_over_pt;
    after.bend = h->bend;
    by->phi = helix_left(h, vec3_of(after.cos_phi, after.sin_phi, 0));
    by->theta = (after.slope - h->slope) * inverse_secant;
    return after;
}

/* The angle by which a kink of one sigma turns the track. */
TRK_INLINE float kink_wander(const trk_pass_config *pass, const trk_helix *h)
{
    return pass->kink_pt * fabsf(h->q_over_pt) / norm2(1, h->slope);
}

/* How far along a layer a deflection in theta moves the track, after the path `s`. */
TRK_INLINE float shift_per_theta(const trk_helix *h, const trk_layer *layer, float s)
{
    return s * norm2(1, h->slope) * along_per_z(layer->shape, h->slope);
}

/* The points that deflections lead to, on the layer that a track crosses next. */
typedef struct {
    grid_window bins;
    float chance; /* points for each square radian of deflection */
    float r_min;
    const trk_layer *layer;
    float along, reach;
} deflection_window;

TRK_INLINE deflection_window open_deflections(const search_space *space, const trk_helix *h, uint32_t event,
                                              layer_crossing crossing, deflection middle, deflection half_width)
{
    const float slant = 0.3f; /* mm around for each of path, allowed for within the layer */
    const trk_geometry *g = &space->geometry;
    deflection_window w;
    w.layer = &g->layers[crossing.layer];
    const surface_shape shape = w.layer->shape;
    const vec3r ahead = vec3r_of(helix_point(h, crossing.s));
    const float r = ahead.r;
    const float path = fabsf(crossing.s), per_theta = shift_per_theta(h, w.layer, crossing.s);
    const float through = layer_half_thickness(w.layer) / across_per_path(shape, fabsf(h->slope));
    w.r_min = vec3_perp(h->position) + LEAST_STEP;
    w.along = fmaf(middle.theta, per_theta, shape_along(shape, ahead));
    w.reach = fmaf(half_width.theta, fabsf(per_theta), through * along_per_path(shape, fabsf(h->slope)));
    w.chance = grid_density(g, &space->grid, event, w.layer, w.along) * path * fabsf(per_theta);
    const float phi = wrap_angle(trk_atan2(ahead.y, ahead.x) +
                                 clamp(middle.phi * crossing.s / r, -WIDEST_PHI_SHIFT, WIDEST_PHI_SHIFT));
    w.bins = window_open(g, &space->grid, event, w.layer, phi, fmaf(half_width.phi, path, slant * through) / r,
                         w.along - w.reach, w.along + w.reach, MAX_DOUBLET_TRIES);
    return w;
}
