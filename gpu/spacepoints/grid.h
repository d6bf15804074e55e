/* gpu/spacepoints/grid.h: the measurements that a pass may use, as points sorted by event, layer, row and phi bin.
 * Within a bin they keep the measurements' order, so a point's index is the same in every run. */
#pragma once

#include "gpu/geometry/geometry.h"
#include "gpu/runtime/stream.h"

typedef struct TRK_ALIGNED {
    float r, z, phi;
    uint8_t cells; /* the cluster's length along r or z; 0 if that says nothing */
    uint8_t flags;
    uint16_t cell_tangent; /* the tangent of incidence that crosses one cell, times TANGENT_SCALE */
    float x, y;
    uint32_t measurement;
    uint16_t event, layer;
} trk_point;

enum { TANGENT_SCALE = 2048 }; /* 16 bits then reach a tangent of 32 */

enum {
    POINT_CUT_SHORT = 1,   /* the track may be longer than the cluster */
    POINT_IN_JET = 2,      /* its bin is far fuller than the others of its row */
    POINT_FIRST_STRIP = 4, /* of a seed's stereo point; the second is the next point */
    POINT_SECOND_STRIP = 8,
};

typedef struct {
    trk_point *points;
    trk_count count;
    uint32_t *bin_offset; /* [event][layer][row][phi bin], and one more */
    uint32_t *row_count;  /* [event][layer][row] */
    vec3
        *hit_sigma; /* [event][layer]: as the layer's sigmas along phi, r and z, or more if measurements declare that */
} trk_grid;

/* A track adds USE_WHOLE to its measurements' counts, or USE_PART to one that is too large to be its alone. */
enum { USE_PART = 1, USE_WHOLE = 4 };

TRK_INLINE vec3 point_position(const trk_point *p)
{
    return vec3_of(p->x, p->y, p->z);
}

TRK_INLINE vec3r point_vec3r(const trk_point *p)
{
    const vec3r v = {p->x, p->y, p->z, p->r};
    return v;
}

TRK_INLINE float point_along(const trk_point *p, const trk_layer *layer)
{
    return shape_along(layer->shape, point_vec3r(p));
}

/* A layer's first row in one event. */
TRK_INLINE uint32_t grid_first_row(const trk_geometry *g, uint32_t event, const trk_layer *layer)
{
    return event * g->row_count + layer->first_row;
}

TRK_INLINE uint32_t grid_first_point(const trk_geometry *g, const trk_grid *grid, uint32_t event)
{
    return grid->bin_offset[(size_t)event * g->row_count * PHI_BINS];
}

/* Of the row that a point is in. */
TRK_INLINE uint32_t *grid_row_count(const trk_geometry *g, const trk_grid *grid, const trk_point *p)
{
    const trk_layer *layer = &g->layers[p->layer];
    return &grid->row_count[grid_first_row(g, p->event, layer) + layer_row(layer, point_along(p, layer))];
}

/* Not wrapped: an angle within 2 pi of the range gives a bin within PHI_BINS of it, counted from -3 pi. */
TRK_INLINE uint32_t unwrapped_phi_bin(float phi)
{
    return bin_of((phi + 3 * TRK_PI) * (PHI_BINS / (2 * TRK_PI)), 3 * PHI_BINS);
}

/* Points for each mm2, near this place of a layer. */
TRK_INLINE float grid_density(const trk_geometry *g, const trk_grid *grid, uint32_t event, const trk_layer *layer,
                              float along)
{
    const uint32_t row = layer_row(layer, along), first = grid_first_row(g, event, layer);
    float points = (float)(int32_t)grid->row_count[first + row] + 1;
    if (is_plane(layer->shape)) { /* a small one may have no hit but the track's own */
        const uint32_t all =
            grid->bin_offset[(size_t)(first + layer->rows) * PHI_BINS] - grid->bin_offset[(size_t)first * PHI_BINS];
        points = most(points - 2, (float)(int32_t)most_u32(all, 1) / (float)(int32_t)layer->rows);
    }
    return points / g->row_areas[layer->first_row + row];
}

TRK_INLINE vec3 grid_hit_sigma(const trk_geometry *g, const trk_grid *grid, uint32_t event, uint32_t layer)
{
    return grid->hit_sigma[event * g->layer_counts.count + layer];
}

/* Goes through the points of the bins that a window touches: while (window_next(&w, &index)). It passes over those for
 * which it has no tries left. Each row gives a run of points that follow one another, or two where phi wraps round. */
typedef struct {
    const uint32_t *offsets;     /* of its first row */
    uint32_t first_bin, end_bin; /* in phi; the second may be beyond PHI_BINS */
} window_bins;

typedef struct {
    window_bins bins;
    uint32_t run, runs;
    uint32_t next, end, tries_left;
    bool starved; /* it has passed over some */
} grid_window;

TRK_INLINE grid_window window_open(const trk_geometry *g, const trk_grid *grid, uint32_t event, const trk_layer *layer,
                                   float phi, float half_width, float along_min, float along_max, uint32_t tries)
{
    const float widest = 3; /* radians: below pi, so that no bin comes twice */
    const uint32_t first_row = layer_row(layer, along_min), last_row = most_u32(layer_row(layer, along_max), first_row);
    phi = zoomed_phi(g, phi);
    half_width = least(half_width * g->phi_zoom, widest);
    const uint32_t first = unwrapped_phi_bin(phi - half_width), last = unwrapped_phi_bin(phi + half_width);
    const window_bins bins = {grid->bin_offset + (size_t)(grid_first_row(g, event, layer) + first_row) * PHI_BINS,
                              first % PHI_BINS, first % PHI_BINS + most_u32(last + 1, first) - first};
    const grid_window w = {bins, 0, (last_row - first_row + 1) << (bins.end_bin > PHI_BINS), 0, 0, tries, false};
    return w;
}

TRK_INLINE grid_window no_window(void)
{
    const grid_window w = {{NULL, 0, 0}, 0, 0, 0, 0, 0, false};
    return w;
}

/* Before its first point. */
TRK_INLINE void window_give_up(grid_window *w)
{
    w->runs = 0;
}

/* Returns the number of a run's points, and in `first` the first of them. */
TRK_INLINE uint32_t points_of_run(window_bins bins, uint32_t run, uint32_t *first)
{
    const uint32_t wraps = bins.end_bin > PHI_BINS, is_second = run & wraps;
    const uint32_t *row = bins.offsets + (run >> wraps) * PHI_BINS;
    *first = row[is_second ? 0 : bins.first_bin];
    return row[is_second ? bins.end_bin - PHI_BINS : least_u32(bins.end_bin, PHI_BINS)] - *first;
}

TRK_INLINE bool window_next_run(grid_window *w)
{
    if (w->run == w->runs)
        return false;
    const uint32_t points = points_of_run(w->bins, w->run++, &w->next);
    w->starved |= points > w->tries_left;
    w->end = w->next + least_u32(points, w->tries_left);
    w->tries_left -= w->end - w->next;
    return true;
}

TRK_INLINE bool window_next(grid_window *w, uint32_t *index)
{
    while (w->next == w->end)
        if (!window_next_run(w))
            return false;
    *index = w->next++;
    return true;
}

/* The same as a loop, which is the faster where its body is short. */
#define FOR_WINDOW(index, w)   \
    while (window_next_run(w)) \
        TRK_ROLLED             \
    for (uint32_t index = (w)->next; index < (w)->end; index++)
