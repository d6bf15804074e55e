/* gpu/math/helix.h: a track at one point, and its geometry in a uniform field.
 *
 * Lengths along the track are transverse arc lengths, negative against the flight. At each point the track has a frame:
 * `ahead`, its transverse direction, `left` of that, and z. Its five parameters are deviations in that frame. */
#pragma once

#include "gpu/math/vec3.h"

#define TRK_GEV_PER_TESLA_MM 0.299792458e-3f /* pT = c B R */
#define TRK_MAX_TURN 5.f /* radians from one hit to the next; the rest of the circle counts as a step back */

enum { PAR_LEFT, PAR_Z, PAR_PHI, PAR_SLOPE, PAR_Q_OVER_PT, PAR_COUNT };

typedef struct {
    vec3 position;
    float cos_phi, sin_phi;
    float slope;     /* dz/ds, which is cot(theta) */
    float q_over_pt; /* q/pT */
    float bend;      /* dphi/ds for q/pT = 1, in the field last seen */
} trk_helix;

#define TRK_MAX_Q_OVER_PT 50.f /* 1/GeV: no track of less than 20 MeV crosses a tracker */

TRK_INLINE float curvature_of(float q_over_pt, float bend)
{
    return bend * q_over_pt;
}

TRK_INLINE float q_over_pt_of(float curvature, float bend)
{
    return clamp(curvature / bend, -TRK_MAX_Q_OVER_PT, TRK_MAX_Q_OVER_PT);
}

TRK_INLINE float helix_curvature(const trk_helix *h)
{
    return curvature_of(h->q_over_pt, h->bend);
}

/* 1 / sin(theta)^2, which is (p / pT)^2. */
TRK_INLINE float stretch_of(float slope)
{
    return fmaf(slope, slope, 1);
}

TRK_INLINE float helix_ahead(const trk_helix *h, vec3 v)
{
    return fmaf(v.x, h->cos_phi, v.y * h->sin_phi);
}

TRK_INLINE float helix_left(const trk_helix *h, vec3 v)
{
    return fmaf(v.y, h->cos_phi, -v.x * h->sin_phi);
}

/* The point at these offsets in the track's frame. */
TRK_INLINE vec3 helix_offset(const trk_helix *h, float ahead, float left, float z)
{
    return vec3_of(h->position.x + fmaf(ahead, h->cos_phi, -left * h->sin_phi),
                   h->position.y + fmaf(ahead, h->sin_phi, left * h->cos_phi), h->position.z + z);
}

TRK_INLINE void helix_turn(trk_helix *h, float angle)
{
    const float cosine = trk_cos(angle), sine = trk_sin(angle);
    const float x = fmaf(h->cos_phi, cosine, -h->sin_phi * sine), y = fmaf(h->sin_phi, cosine, h->cos_phi * sine);
    const float to_unit = fmaf(-0.5f, fmaf(x, x, y * y), 1.5f); /* one Newton step keeps rounding from piling up */
    h->cos_phi = x * to_unit;
    h->sin_phi = y * to_unit;
}

/* At the origin, heading along any azimuth. */
TRK_INLINE trk_helix helix_heading(float angle)
{
    const float half = 0.5f * fmaf(-2 * TRK_PI, rintf(angle / (2 * TRK_PI)), angle);
    trk_helix h = {{0, 0, 0}, 1, 0, 0, 0, 0};
    helix_turn(&h, half); /* in halves, as the series fall short of float precision near pi */
    helix_turn(&h, half);
    return h;
}

/* The step for each mm of transverse path. */
TRK_INLINE vec3 helix_heading_of(const trk_helix *h)
{
    return vec3_of(h->cos_phi, h->sin_phi, h->slope);
}

TRK_INLINE vec3 helix_point(const trk_helix *h, float s)
{
    const float turn = helix_curvature(h) * s;
    return helix_offset(h, s * sin_ratio(turn), s * turn * cos_remainder(turn), s * h->slope);
}

TRK_INLINE void helix_advance(trk_helix *h, float s)
{
    h->position = helix_point(h, s);
    helix_turn(h, helix_curvature(h) * s);
}

/* Adds deviations to the parameters. */
TRK_INLINE void helix_correct(trk_helix *h, const float delta[PAR_COUNT])
{
    const float widest = 1; /* radians: beyond, a linear correction means nothing */
    h->position = helix_offset(h, 0, delta[PAR_LEFT], delta[PAR_Z]);
    helix_turn(h, clamp(delta[PAR_PHI], -widest, widest));
    h->slope += delta[PAR_SLOPE];
    h->q_over_pt += delta[PAR_Q_OVER_PT];
}

/* The path to where the track is transversely closest to a point. */
TRK_INLINE float helix_path_to_point(const trk_helix *h, vec3 point)
{
    const float near_center = 0.1f; /* radii: from there on, the tangent of the turn is too large to go by */
    const vec3 d = vec3_sub(point, h->position);
    const float curvature = helix_curvature(h), ahead = helix_ahead(h, d);
    const float toward_center = fmaf(-curvature, helix_left(h, d), 1);
    if (toward_center < near_center)
        return trk_atan2(curvature * ahead, toward_center) / curvature;
    const float tangent = ahead / toward_center;
    return tangent * atan_ratio(curvature * tangent);
}

/* The path to where the track leaves a cylinder, or TRK_HUGE. In tau = 2 tan(turn / 2) / curvature, that is a quadratic
 * which stays well behaved for a straight track. */
TRK_INLINE float helix_path_to_cylinder(const trk_helix *h, float radius)
{
    const float curvature = helix_curvature(h), ahead = helix_ahead(h, h->position);
    const float growth = radius * radius - fmaf(h->position.x, h->position.x, h->position.y * h->position.y);
    const float quadratic = fmaf(curvature, helix_left(h, h->position) - 0.25f * growth * curvature, 1);
    const float discriminant = fmaf(growth, quadratic, ahead * ahead);
    if (!(discriminant > 0))
        return TRK_HUGE;
    const float denominator = ahead + sqrtf(discriminant);
    if (!(denominator > 1e-6f))
        return TRK_HUGE;
    const float tau = growth / denominator;
    return tau * atan_ratio(0.5f * curvature * tau);
}

/* The path in which x grows by `step`, for a track with this direction; TRK_HUGE unless it heads along x all the way.
 */
TRK_INLINE float path_along_x(float cos_phi, float sin_phi, float curvature, float step)
{
    const float last_sine = fmaf(curvature, step, sin_phi), last_cosine2 = fmaf(-last_sine, last_sine, 1);
    if (!(cos_phi > 0 && last_cosine2 > 0))
        return TRK_HUGE;
    const float chord = step * norm2(1, (sin_phi + last_sine) / (cos_phi + sqrtf(last_cosine2)));
    return chord * asin_ratio(0.5f * curvature * chord);
}

/* A track's circle, as seen from the beam line. */
typedef struct {
    float curvature; /* unsigned */
    float offset;    /* of its centre from the beam line, over its radius */
    float phase;     /* the turn since the perigee, from -pi to pi: negative while the track comes inwards */
} trk_orbit;

TRK_INLINE trk_orbit helix_orbit(const trk_helix *h)
{
    const float curvature = helix_curvature(h);
    const float sine = fabsf(curvature) * helix_ahead(h, h->position),
                cosine = fmaf(curvature, helix_left(h, h->position), 1);
    const trk_orbit orbit = {fabsf(curvature), norm2(sine, cosine), trk_atan2(sine, cosine)};
    return orbit;
}

/* The cosine of the phases at which it has this radius: above 1 inside the perigee, and below -1 beyond the apex. */
TRK_INLINE float orbit_cosine_at(const trk_orbit *orbit, float radius)
{
    return (1 + square(orbit->offset) - square(orbit->curvature * radius)) / most(2 * orbit->offset, 1e-6f);
}

/* As much of a path as lies before the next perigee or apex, unless that is near one of its ends. */
TRK_INLINE float helix_path_to_turning(const trk_helix *h, float s)
{
    const float near = 0.1f;   /* radians from an end, within which r hardly changes */
    const float slight = 0.5f; /* radians: so small a turn is not worth dividing */
    const float turn = fabsf(helix_curvature(h) * s);
    if (!(turn > slight))
        return s;
    const float since = helix_orbit(h).phase, phase = s < 0 ? -since : since;
    const float to_turning = (phase < -near ? 0 : phase < TRK_PI - near ? TRK_PI : 2 * TRK_PI) - phase;
    return to_turning < turn - near ? s * to_turning / turn : s;
}

/* The signed curvature of the circle through three points, seen along z. */
TRK_INLINE float curvature_through(vec3 a, vec3 b, vec3 c)
{
    const vec3 ab = vec3_sub(b, a), bc = vec3_sub(c, b);
    const float sides = sqrtf(vec3_perp2(ab) * vec3_perp2(bc) * vec3_perp2(vec3_sub(c, a)));
    return 2 * (ab.x * bc.y - ab.y * bc.x) / most(sides, 1e-12f);
}

/* The track at `a` that reaches `b` with this curvature. The caller sets q/pT and bend. */
TRK_INLINE trk_helix helix_between(vec3 a, vec3 b, float curvature)
{
    const vec3 d = vec3_sub(b, a);
    const float chord = most(vec3_perp(d), 1e-6f), arc = chord * asin_ratio(0.5f * curvature * chord);
    trk_helix h = {a, d.x / chord, d.y / chord, d.z / arc, 0, 0};
    helix_turn(&h, -0.5f * curvature * arc);
    return h;
}

/* The same, with the momentum and the field of `like`. */
TRK_INLINE trk_helix helix_leaving(vec3 from, vec3 to, const trk_helix *like)
{
    trk_helix h = helix_between(from, to, helix_curvature(like));
    h.q_over_pt = like->q_over_pt;
    h.bend = like->bend;
    return h;
}

/* And once it has come to `to`. */
TRK_INLINE trk_helix helix_arriving(vec3 from, vec3 to, const trk_helix *like)
{
    trk_helix h = helix_leaving(from, to, like);
    helix_advance(&h, helix_path_to_point(&h, to));
    return h;
}

/* The path from the beam line to a radius, on a circle through the beam line. */
TRK_INLINE float arc_to_radius(float curvature, float r)
{
    return r * asin_ratio(0.5f * curvature * r);
}

/* For any turn up to a whole one. */
TRK_INLINE float helix_radius_after(trk_helix h, float s)
{
    const bool far = fabsf(helix_curvature(&h) * s) > TRK_PI;
    if (far)
        helix_advance(&h, 0.5f * s);
    return vec3_perp(helix_point(&h, far ? 0.5f * s : s));
}
