/* gpu/automaton/links.h: links each point to the straightest pair of neighbours in the rows below and above, and keeps
 * the links that both ends agree on. What is left are chains that never branch. */
#pragma once

#include "gpu/geometry/cylinders.h"
#include "gpu/runtime/launch.h"
#include "gpu/seeding/seed.h"

typedef struct {
    uint32_t down, up; /* points, or TRK_NONE */
} point_links;

typedef struct {
    search_space space;
    trk_automaton_config config;
    point_links *wishes;
    point_links *links; /* out: the mutual ones */
} links_args;

typedef links_args find_neighbours_args, keep_mutual_args;

enum { MAX_NEIGHBOURS = 32, MAX_ROW_TRIES = 1 << 12 };

/* The steepest that a track crosses a row, as the sine of its angle to the radius. */
#define STEEPEST_CROSSING 0.92f

#define NEIGHBOUR_SIGMAS 4.5f /* of one cluster's error: about 3 of the difference between two */

/* Goes through the points of one row that a track from the beam, or a looper's later leg, may have crossed before
 * or after the point `middle`. */
typedef struct {
    grid_window bins;
    float reach; /* over the radial step, the farthest that the track moves around */
    float z_min, z_max;
} neighbour_search;

/* How far in z a neighbour may lie from the line to the beam spot. */
TRK_INLINE float z_slack(const search_space *space, const trk_point *middle, float step)
{
    const float errors = NEIGHBOUR_SIGMAS * space->geometry.layers[middle->layer].sigma_z;
    return errors + pass_z0_max(&space->geometry, &space->pass) * fabsf(step) / middle->r;
}

TRK_INLINE neighbour_search open_row(const search_space *space, const trk_point *middle, int32_t row)
{
    const trk_geometry *g = &space->geometry;
    const trk_layer *layer = &g->layers[row];
    const float sine =
        least(0.5f * space->max_curvature * middle->r + D0_SIGMAS * space->d0_sigma / middle->r, STEEPEST_CROSSING);
    const float slant = 1.5f; /* a flat row slants against the circle, so a neighbour may be so many steps out */
    const float step = layer->position - g->layers[middle->layer].position, longest = slant * fabsf(step);
    const float secant = 1 / sqrtf(1 - sine * sine), slope = (middle->z - g->beam.spot.z) / middle->r;
    const float around = fmaf(longest * sine, secant, NEIGHBOUR_SIGMAS * layer->sigma_phi);
    const float z = fmaf(slope, step, middle->z);
    const float z_reach = fabsf(slope) * (longest * secant - fabsf(step)) + z_slack(space, middle, longest * secant);
    const float leg_reach = space->pass.leg_slope * longest * secant;
    const float z_min = leg_reach > 0 ? least(z - z_reach, middle->z - leg_reach) : z - z_reach,
                z_max = leg_reach > 0 ? most(z + z_reach, middle->z + leg_reach) : z + z_reach;
    const neighbour_search search = {window_open(g, &space->grid, middle->event, layer, middle->phi, around / middle->r,
                                                 z_min, z_max, MAX_ROW_TRIES),
                                     sine * secant, z_min, z_max};
    return search;
}

/* The step from the middle point to a neighbour: outwards, around and along z. */
TRK_INLINE bool next_neighbour(const search_space *space, neighbour_search *search, const trk_point *middle,
                               uint32_t *index, vec3 *step)
{
    const float inverse_r = 1 / middle->r, errors = NEIGHBOUR_SIGMAS * space->geometry.layers[middle->layer].sigma_phi;
    while (window_next(&search->bins, index)) {
        const trk_point *p = &space->grid.points[*index];
        if (p->z < search->z_min || p->z > search->z_max)
            continue;
        *step = vec3_of(p->r - middle->r, wrap_angle(p->phi - middle->phi) * middle->r, p->z - middle->z);
        if (fabsf(step->y) > fmaf(search->reach, fabsf(step->x), errors))
            continue;
        /* On a circle through the beam, the angle to the radius tells the arc that lies behind. */
        const float chord = vec3_perp(*step), path = step->x < 0 ? -chord : chord;
        const float slope =
            (middle->z - space->geometry.beam.spot.z) * inverse_r / asin_ratio(step->y / most(chord, TRK_TINY_LENGTH));
        if (fabsf(fmaf(-slope, path, step->z)) < z_slack(space, middle, path) ||
            fabsf(step->z) < space->pass.leg_slope * chord)
            return true;
    }
    close_window(space, &search->bins, middle->event, TRK_BOUND_NEIGHBOURS);
    return false;
}

/* How far the middle point lies from the line between its two neighbours, squared. */
TRK_INLINE float kink_between(vec3 down, vec3 up)
{
    const float fraction = -down.x / most(up.x - down.x, TRK_TINY_LENGTH);
    return square(lerp_between(down.y, up.y, fraction)) + square(lerp_between(down.z, up.z, fraction));
}

TRK_INLINE point_links straightest_pair(const links_args *a, const trk_point *middle)
{
    const search_space *space = &a->space;
    uint32_t ups[MAX_NEIGHBOURS], count = 0, index;
    vec3 up_steps[MAX_NEIGHBOURS], step;
    neighbour_search search = open_row(space, middle, middle->layer + a->config.row_step);
    while (count < MAX_NEIGHBOURS && next_neighbour(space, &search, middle, &ups[count], &up_steps[count]))
        count++;
    if (count == MAX_NEIGHBOURS && next_neighbour(space, &search, middle, &index, &step))
        note_bound(space->limited, middle->event, TRK_BOUND_NEIGHBOURS);
    point_links best = {TRK_NONE, TRK_NONE};
    float least_kink = square(a->config.kink_max);
    search = open_row(space, middle, middle->layer - a->config.row_step);
    while (count > 0 && next_neighbour(space, &search, middle, &index, &step))
        for (uint32_t k = 0; k < count; k++) {
            const float kink = kink_between(step, up_steps[k]);
            if (kink < least_kink) {
                least_kink = kink;
                best.down = index;
                best.up = ups[k];
            }
        }
    return best;
}

/* With a row step of 2, the even and the odd rows each give a track its chains, and one set is nearly always enough. */
TRK_INLINE bool is_linked_row(const links_args *a, uint32_t row)
{
    const uint32_t step = (uint32_t)a->config.row_step;
    return (!a->space.pass.sparse_links || row % step == 0) &&
           has_cylinders_around(&a->space.geometry, row, step, a->config.r_min, a->config.r_max);
}

TRK_KERNEL void find_neighbours(const links_args *a, uint32_t i)
{
    const trk_point middle = a->space.grid.points[i];
    const point_links none = {TRK_NONE, TRK_NONE};
    a->wishes[i] = is_linked_row(a, middle.layer) && a->space.faults[middle.event] == TRK_NONE
                       ? straightest_pair(a, &middle)
                       : none;
}
TRK_HOT(find_neighbours, SHAPE_SEARCH)

TRK_KERNEL void keep_mutual(const links_args *a, uint32_t i)
{
    const point_links wish = a->wishes[i];
    a->links[i].down = wish.down != TRK_NONE && a->wishes[wish.down].up == i ? wish.down : TRK_NONE;
    a->links[i].up = wish.up != TRK_NONE && a->wishes[wish.up].down == i ? wish.up : TRK_NONE;
}
TRK_EACH(keep_mutual, SHAPE_LIGHT)
