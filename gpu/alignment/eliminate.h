/* gpu/alignment/eliminate.h: takes a track's own parameters and kinks out of its residuals r, which leaves the
 * chi-square r' W r. The fit's gains already factor W, and de Jong's recursion applies it. It works in double: a mode
 * that tracks cannot see is a difference of their sums, which must cancel to far below the prior. */
#pragma once

#include "gpu/fit/filter.h"
#include "model/alignment.h"

/* The vectors that W is applied to: what each of the track's parameters at the filter's start does to the residuals,
 * the residuals, and those that the modules would have left where they first were. */
enum { VECTOR_AFTER = PAR_COUNT, VECTOR_BEFORE, VECTORS };

/* In pairs (u, v). An outlier and an unmeasured coordinate have no weight and no gain. */
typedef struct {
    double vectors[2][VECTORS];           /* first as the filter's innovations, then times W */
    float jacobian[PAR_COUNT][PAR_COUNT]; /* transposed */
    float projection[2][PAR_COUNT], gain[2][PAR_COUNT], weight[2];
    float derivative[2][TRK_CONSTANTS]; /* of the residual by its module's constants */
    uint32_t module;                    /* TRK_NONE for an outlier and for the beam */
} aligning_hit;

TRK_INLINE double mixed_dot(const float a[PAR_COUNT], const double b[PAR_COUNT])
{
    double sum = 0;
    TRK_UNROLL
    for (int i = 0; i < PAR_COUNT; i++)
        sum = fma((double)a[i], b[i], sum);
    return sum;
}

TRK_INLINE void add_scaled(double to[PAR_COUNT], double scale, const float from[PAR_COUNT])
{
    TRK_UNROLL
    for (int i = 0; i < PAR_COUNT; i++)
        to[i] = fma(scale, (double)from[i], to[i]);
}

TRK_INLINE void carry_to(const aligning_hit *hit, double state[PAR_COUNT])
{
    double moved[PAR_COUNT] = {0};
    TRK_UNROLL
    for (int i = 0; i < PAR_COUNT; i++)
        add_scaled(moved, state[i], hit->jacobian[i]);
    memcpy(state, moved, sizeof moved);
}

TRK_INLINE void carry_back(const aligning_hit *hit, double back[PAR_COUNT])
{
    double moved[PAR_COUNT];
    TRK_UNROLL
    for (int i = 0; i < PAR_COUNT; i++)
        moved[i] = mixed_dot(hit->jacobian[i], back);
    memcpy(back, moved, sizeof moved);
}

/* One step of the smoother. Returns that coordinate's element of W times the vector. */
TRK_INLINE double smooth_across(const aligning_hit *hit, int k, double innovation, double back[PAR_COUNT])
{
    const double weighted = hit->weight[k] * innovation - mixed_dot(hit->gain[k], back);
    add_scaled(back, weighted, hit->projection[k]);
    return weighted;
}

/* To move a module is to move the track the other way, so the projection tells the derivatives for any kind of cell.
 * `path` leads from the helix to the module's plane. */
TRK_INLINE void derive_by_constants(aligning_hit *hit, const trk_sensor *sensor, const trk_helix *h, float path)
{
    const vec3 lever = vec3_sub(helix_point(h, path), sensor->center);
    const vec3 axes[TRK_SHIFTS] = {sensor->axis[0], sensor->axis[1], sensor->normal};
    for (int k = 0; k < 2; k++) {
        const float left = hit->projection[k][PAR_LEFT], z = hit->projection[k][PAR_Z];
        const float ahead = -fmaf(h->slope, z, helix_curvature(h) * path * left); /* along the track, nothing changes */
        const vec3 by_shift =
            vec3_of(fmaf(ahead, h->cos_phi, -left * h->sin_phi), fmaf(ahead, h->sin_phi, left * h->cos_phi), z);
        const vec3 by_rotation = vec3_cross(lever, by_shift);
        TRK_UNROLL
        for (int i = 0; i < TRK_SHIFTS; i++) {
            hit->derivative[k][i] = vec3_dot(by_shift, axes[i]);
            hit->derivative[k][TRK_SHIFTS + i] = vec3_dot(by_rotation, axes[i]) * (1.f / TRK_ALIGN_LEVER);
        }
    }
}

TRK_INLINE aligning_hit empty_hit(const trk_jacobian *jacobian)
{
    aligning_hit hit;
    memset(&hit, 0, sizeof hit);
    TRK_UNROLL
    for (int i = 0; i < PAR_COUNT; i++) {
        hit.jacobian[i][i] = 1;
        jacobian_apply(jacobian, hit.jacobian[i], hit.jacobian[i]);
    }
    hit.module = TRK_NONE;
    return hit;
}

TRK_INLINE aligning_hit take_hit(const fit_track_args *fit, track_steps steps, uint32_t place)
{
    const filter_step step = load_step(steps, place);
    aligning_hit hit = empty_hit(&step.jacobian);
    if (fit->out.is_outlier[place])
        return hit;
    const trk_measurement *m = &fit->measurements[fit->store.hits[place]];
    hit.module = m->module;
    TRK_UNROLL
    for (int k = 0; k < 2; k++) {
        TRK_UNROLL
        for (int i = 0; i < PAR_COUNT; i++) { /* of a memcpy of both rows, nvcc 13.0 keeps only the first */
            hit.projection[k][i] = step.projection[k][i];
            hit.gain[k][i] = step.update.gain[k][i];
        }
        hit.weight[k] = step.update.weight[k];
        hit.vectors[k][VECTOR_AFTER] = hit.weight[k] > 0 ? (double)step.update.weighted_residual[k] / hit.weight[k] : 0;
    }
    const trk_helix *h = &fit->predictions[place].helix;
    derive_by_constants(&hit, &fit->geometry.sensors[hit.module], h,
                        match_measurement(&fit->geometry, &fit->clustering, h, m).ahead);
    return hit;
}

/* Runs the filter again, with its stored gains, on the vectors that the fit did not have. */
TRK_INLINE void filter_vectors(aligning_hit *hits, uint32_t count, const float *constants)
{
    for (int vector = 0; vector < VECTORS; vector++) {
        if (vector == VECTOR_AFTER)
            continue;
        double state[PAR_COUNT];
        TRK_UNROLL
        for (int i = 0; i < PAR_COUNT; i++)
            state[i] = i == vector;
        for (uint32_t left = count; left > 0; left--) {
            aligning_hit *hit = &hits[left - 1];
            carry_to(hit, state);
            for (int k = 0; k < 2; k++) {
                double innovation = -mixed_dot(hit->projection[k], state);
                for (int i = 0; i < TRK_CONSTANTS && vector == VECTOR_BEFORE && hit->module != TRK_NONE; i++)
                    innovation -= (double)hit->derivative[k][i] * constants[(size_t)hit->module * TRK_CONSTANTS + i];
                add_scaled(state, innovation, hit->gain[k]);
                hit->vectors[k][vector] = innovation + (vector == VECTOR_BEFORE ? hit->vectors[k][VECTOR_AFTER] : 0);
            }
        }
    }
}

/* a' W b, while they are innovations. */
TRK_INLINE double weighted_product(const aligning_hit *hits, uint32_t count, int a, int b)
{
    double sum = 0;
    for (const aligning_hit *hit = hits; hit < hits + count; hit++)
        for (int k = 0; k < 2; k++)
            sum = fma(hit->weight[k] * hit->vectors[k][a], hit->vectors[k][b], sum);
    return sum;
}

/* The filter starts with finite errors, by which thousands of tracks would seem to tell where the whole detector is.
 * Makes the first vectors orthonormal under W and takes them out of the others, which undoes that. */
TRK_INLINE void forget_start(aligning_hit *hits, uint32_t count)
{
    const double unmeasured = 1e-9; /* such as q/pT without a field; the start's own weights are above 1e-4 */
    for (int a = 0; a < PAR_COUNT; a++) {
        const double norm = weighted_product(hits, count, a, a), scale = norm > unmeasured ? 1 / sqrt(norm) : 0;
        for (aligning_hit *hit = hits; hit < hits + count; hit++)
            for (int k = 0; k < 2; k++)
                hit->vectors[k][a] *= scale;
        for (int b = a + 1; b < VECTORS; b++) {
            const double shared = weighted_product(hits, count, a, b);
            for (aligning_hit *hit = hits; hit < hits + count; hit++)
                for (int k = 0; k < 2; k++)
                    hit->vectors[k][b] -= shared * hit->vectors[k][a];
        }
    }
}

TRK_INLINE void smooth_vectors(aligning_hit *hits, uint32_t count)
{
    for (int vector = 0; vector < VECTORS; vector++) {
        double back[PAR_COUNT] = {0};
        for (aligning_hit *hit = hits; hit < hits + count; hit++) {
            for (int k = 1; k >= 0; k--)
                hit->vectors[k][vector] = smooth_across(hit, k, hit->vectors[k][vector], back);
            carry_back(hit, back);
        }
    }
}

/* The elements of W between two hits. */
typedef struct {
    double of[2][2];
} hit_weights;

/* `spread` is the covariance of the smoother's adjoint, and `shared` gets that of the adjoint with each of the hit's
 * elements of W r. Takes the first across the hit, and returns the hit's own weights. */
TRK_INLINE hit_weights weigh_hit(const aligning_hit *hit, double spread[PAR_COUNT][PAR_COUNT],
                                 double shared[2][PAR_COUNT])
{
    hit_weights w;
    TRK_UNROLL
    for (int k = 1; k >= 0; k--) {
        double pulled[PAR_COUNT];
        TRK_UNROLL
        for (int i = 0; i < PAR_COUNT; i++)
            shared[k][i] = -(pulled[i] = mixed_dot(hit->gain[k], spread[i]));
        w.of[k][k] = hit->weight[k] + mixed_dot(hit->gain[k], pulled);
        add_scaled(shared[k], w.of[k][k], hit->projection[k]);
        TRK_UNROLL
        for (int i = 0; i < PAR_COUNT; i++) {
            TRK_UNROLL
            for (int j = 0; j < PAR_COUNT; j++)
                spread[i][j] += shared[k][i] * hit->projection[k][j] - hit->projection[k][i] * pulled[j];
        }
    }
    w.of[0][1] = w.of[1][0] = smooth_across(hit, 0, 0, shared[1]);
    return w;
}

TRK_INLINE void carry_spread_back(const aligning_hit *hit, double spread[PAR_COUNT][PAR_COUNT])
{
    double turned[PAR_COUNT][PAR_COUNT];
    TRK_UNROLL
    for (int i = 0; i < PAR_COUNT; i++) {
        carry_back(hit, spread[i]);
        TRK_UNROLL
        for (int j = 0; j < PAR_COUNT; j++)
            turned[j][i] = spread[i][j];
    }
    TRK_UNROLL
    for (int i = 0; i < PAR_COUNT; i++)
        carry_back(hit, turned[i]);
    memcpy(spread, turned, sizeof turned);
}

/* Between the hit that `shared` belongs to and the next on its way, which is `later`. */
TRK_INLINE hit_weights weigh_pair(const aligning_hit *later, double shared[2][PAR_COUNT])
{
    hit_weights w;
    TRK_UNROLL
    for (int k = 0; k < 2; k++) {
        carry_back(later - 1, shared[k]);
        w.of[k][1] = smooth_across(later, 1, 0, shared[k]);
        w.of[k][0] = smooth_across(later, 0, 0, shared[k]);
    }
    return w;
}

/* Does to the weights what forget_start did to the vectors. */
TRK_INLINE hit_weights without_start(hit_weights w, const aligning_hit *a, const aligning_hit *b)
{
    TRK_UNROLL
    for (int k = 0; k < 4; k++) {
        TRK_UNROLL
        for (int i = 0; i < PAR_COUNT; i++)
            w.of[k / 2][k % 2] -= a->vectors[k / 2][i] * b->vectors[k % 2][i];
    }
    return w;
}
