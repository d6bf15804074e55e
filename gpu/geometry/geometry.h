/* gpu/geometry/geometry.h: the detector as kernels see it. Places and directions are in the tracker's frame. */
#pragma once

#include "gpu/geometry/beam.h"
#include "gpu/geometry/frame.h"
#include "gpu/geometry/shape.h"
#include "model/config.h"
#include "model/frames.h"

typedef struct TRK_ALIGNED {
    vec3 center, axis[2], normal;
    float pitch[2];
    float thickness;
    uint16_t layer;
    uint8_t measures[2];      /* 0 along a strip */
    float drift[2];           /* what Lorentz drift adds to a cluster's signed extent */
    float spread, gain;       /* of activations */
    float x_over_x0, density; /* its own material */
    float corner[2];          /* of the rectangle around it; that of cell (0, 0), except in a fan */
    float shift[2], sigma[2]; /* of a cluster's mean */
    float least_variance[2];  /* of a position that the cluster's shape has sharpened */
    float end_loss;           /* cells that a threshold may take from its length */
    float fan;                /* 1 / fan_radius; 0 for parallel strips */
} trk_sensor;

/* X(member, module column): what a sensor takes from its module as it is. */
#define SENSOR_COPIES(X)    \
    X(pitch, pitch)         \
    X(thickness, thickness) \
    X(spread, charge_spread) X(gain, gain) X(x_over_x0, x_over_x0) X(density, areal_density) X(shift, shift)

typedef struct {
    float threshold;
    uint32_t first_dead_cell, dead_cell_count; /* TRK_NONE cells if the whole module is dead */
    uint16_t channels[2];
} trk_conditions;

/* Of a point's charge in a gas, at the module's two ends in v; 0 in a solid. */
typedef struct {
    float variance[2];
} trk_cloud;

typedef enum { MEDIUM_SOLID, MEDIUM_GAS, MEDIA } trk_medium;

/* Bits for the points along a layer, at one phi. */
typedef struct {
    uint64_t live, dead;
} coverage_column;

typedef struct {
    trk_field_kind kind; /* a solenoid has become an r-z map */
    vec3 value;          /* if constant */
    vec3 center;
    float min[3], per_mm[3];
    uint32_t points[3];
} field_layout;

/* The field that a track has crossed when it comes to a plane, as dphi/ds or d(slope)/ds for q/pT = 1. */
typedef struct {
    float bend;        /* its mean, over the way that gives a seed its curvature */
    float most_bend;   /* this and the rest have no sign */
    float unevenness;  /* the range of the bend over that way */
    float lift, axial; /* of the field along y and along x */
} plane_field;

/* A layer in which a seed's first hit may lie, for tracks from this stretch of the beam line. */
typedef struct {
    uint32_t layer;        /* TRK_NONE ends a list, and MORE_PARTNERS one that had no room for all */
    uint32_t sectors;      /* a bit for each part of phi in which it does; dead modules decide that */
    uint32_t jet_sectors;  /* the same for a point in a jet, whose first layers may be one blot */
    uint32_t pair_sectors; /* where two hits are a seed if strips come next: the track can have had only one more */
    float z0_min, z0_max;
} seed_partner;

enum {
    PHI_BINS = 256,    /* of each layer's grid */
    MAX_PARTNERS = 16, /* for each row, with the list's end */
    MORE_PARTNERS = TRK_MAX_LAYERS,
    SECTORS = 32,        /* of phi, a bit of a word for each */
    BEAM_SIGMAS = 4,     /* of its length that are searched, unless a pass says otherwise */
    COVERAGE_PHI = 512,  /* points of each layer's map of live modules */
    COVERAGE_ALONG = 64, /* likewise, a bit of a word for each */
};

enum { MAX_MATES = 4 };

/* The strip modules with which one makes stereo points; TRK_NONE fills the rest. Only one side of a pair lists it. */
typedef struct {
    uint32_t modules[MAX_MATES];
    bool is_paired; /* on either side */
} stereo_mates;

typedef struct {
    uint64_t paired; /* a bit for each point of the coverage map along the layer, where its strips have mates */
    float slide;     /* the most that a stereo point moves for each radian of a track's direction, mm */
    float length;    /* of the longest strips */
} stereo_layer;

/* X(name, type): the arrays, which follow the header in one block. */
#define GEOMETRY_ARRAYS(X)                                                                                            \
    X(sensors, trk_sensor)                                                                                            \
    X(conditions, trk_conditions) /* by sensor */                                                                     \
    X(clouds, trk_cloud)          /* by sensor */                                                                     \
    X(dead_cells, uint32_t)       /* channel1 << 16 | channel0, sorted in a module */                                 \
    X(layers, trk_layer)                                                                                              \
    X(mates, stereo_mates) /* by sensor, if any pass has stereo points */                                             \
    X(stereo_layers, stereo_layer)                                                                                    \
    X(row_areas, float)                                                                                               \
    X(row_material, float) /* x/X0 from there to the next layer, as if it were all in the row, at normal incidence */ \
    X(coverage, coverage_column) /* [layer][phi] */                                                                   \
    X(dead_sectors, uint32_t)    /* [layer][point along]: where a track may find no live module */                    \
    X(material, trk_material_surface)                                                                                 \
    X(material_bins, trk_material_bin)                                                                                \
    X(frames, trk_frame) /* by sensor, if all are gas */                                                              \
    X(wide_field_map, float)                                                                                          \
    X(field_map, float)                                                                                               \
    X(plane_fields, plane_field) /* by layer, if they are planes */                                                   \
    X(partners, seed_partner)    /* [pass][row][MAX_PARTNERS] */

typedef struct {
#define X(name, type) const type *name;
    GEOMETRY_ARRAYS(X)
#undef X
    uint32_t sensor_count, gas_count, row_count;
    bool is_plain; /* it has no turned frame, no fans, and no material that varies in phi */
    bool has_strips;
    uint32_t stereo_passes; /* a bit for each pass that seeds in stereo points */
    surface_counts layer_counts, material_counts;
    float r_max;        /* of all modules */
    float first_radius; /* of the back of the innermost cylinder */
    beam_line beam;
    tracker_frame frame;
    track_source source;
    vec3 reference_axis[2];    /* without a beam spot: u and v of the plane on which tracks are given */
    float phi_zoom, phi_limit; /* see zoomed_phi */
    float central_bend;        /* dphi/ds for q/pT = 1: at the beam spot, or among planes where it is greatest */
    float bending_length;      /* over which that would turn a track as the whole field does */
    float pieces_a_mm;         /* into which a step through the field is cut */
    uint32_t most_pieces;      /* which bounds the work for a wild track */
    float mass, assumed_pt;    /* the second has the sign of the charge */
    float usual_q_over_pt;     /* of a beam whose momentum is given; else 0, as either charge may come */
    float scattering;          /* times the angles that the material gives; 1, unless a pass widens them */
    field_layout field;
    field_layout wide_field; /* a solenoid again, out to its coil and through its fringe; else it has no points */
    float usual_gain[MEDIA]; /* the median of the modules that give one; 0 if none does */
} trk_geometry;

/* The start of a trk_tables block. */
typedef struct {
    trk_config config;
    trk_geometry geometry;                 /* without its pointers */
    uint32_t layer_labels[TRK_MAX_LAYERS]; /* rising */
    bool field_is_askew;                   /* it lies mostly across the tracker's z */
    bool can_seed;                         /* some pass has layers to start from */
#define X(name, type) size_t name##_at;
    GEOMETRY_ARRAYS(X)
#undef X
} tables_header;

TRK_INLINE vec3 sensor_point(const trk_sensor *sensor, const float local[2])
{
    return vec3_step(vec3_step(sensor->center, local[0], sensor->axis[0]), local[1], sensor->axis[1]);
}

/* The distance between a fan's strips at this v, over that at v = 0. */
TRK_INLINE float fan_spread(const trk_sensor *sensor, float v)
{
    const float at_focus = 1e-3f; /* where a bad measurement may lie */
    return most(fmaf(sensor->fan, v, 1), at_focus);
}

/* du/dv of the strip through this place, if the strips run along v. */
TRK_INLINE float strip_lean(const trk_sensor *sensor, const float local[2])
{
    return sensor->fan * local[0] / fan_spread(sensor, local[1]);
}

/* The step along the strip through this place for each mm of v; or of u, if only v is measured. */
TRK_INLINE vec3 strip_direction(const trk_sensor *sensor, const float local[2])
{
    return sensor->measures[0] ? vec3_step(sensor->axis[1], strip_lean(sensor, local), sensor->axis[0])
                               : sensor->axis[0];
}

TRK_INLINE bool is_gas(const trk_cloud *cloud)
{
    return cloud->variance[0] + cloud->variance[1] > 0;
}

TRK_INLINE void prefetch_sensor(const trk_geometry *g, uint32_t module)
{
    TRK_PREFETCH(&g->sensors[module].center);
    TRK_PREFETCH(&g->sensors[module].drift);
}

/* Then all layers are planes, and tracks fly along x. */
TRK_INLINE bool has_planes(const trk_geometry *g)
{
    return !TRK_LEAN && shape_end(g->layer_counts, SURFACE_PLANE) > shape_begin(g->layer_counts, SURFACE_PLANE);
}

TRK_INLINE bool from_spot(const trk_geometry *g)
{
    return TRK_LEAN || g->source.distance == 0;
}

/* Planes fill only a narrow range of phi, which the grids, the coverage maps and the sectors spread over their bins. */
TRK_INLINE float zoomed_phi(const trk_geometry *g, float phi)
{
    return TRK_LEAN ? phi : clamp(phi * g->phi_zoom, -g->phi_limit, g->phi_limit);
}

/* The longest step that is tried: across the whole detector. */
TRK_INLINE float longest_path(const trk_geometry *g)
{
    return 2 * g->r_max;
}

/* False if the field is too weak to tell any momentum: it bends 1 GeV by less than scattering does. */
TRK_INLINE bool field_bends(const trk_geometry *g)
{
    const float least_turn = 0.005f; /* radians across the detector, at 1 GeV */
    return fabsf(g->central_bend) * g->bending_length > least_turn;
}

/* Among planes, a track may also miss the magnet. */
TRK_INLINE bool may_lack_momentum(const trk_geometry *g)
{
    return !field_bends(g) || has_planes(g);
}

/* The q/pT of a track with this curvature. */
TRK_INLINE float q_over_pt_of_curvature(const trk_geometry *g, float curvature)
{
    return field_bends(g) ? q_over_pt_of(curvature, g->central_bend) : 1 / g->assumed_pt;
}

/* The same for a seed that ends on a plane, where it may not have met the field yet. */
TRK_INLINE float q_over_pt_at_plane(const trk_geometry *g, uint32_t layer, float curvature, float otherwise)
{
    const float telling_share = 0.2f; /* of the strongest field */
    const float bend = g->plane_fields[layer].bend;
    return field_bends(g) && fabsf(bend) > telling_share * fabsf(g->central_bend) ? q_over_pt_of(curvature, bend)
                                                                                  : otherwise;
}

/* Gives a helix the central field, and the momentum that this curvature means in it. */
TRK_INLINE void helix_set_curvature(const trk_geometry *g, trk_helix *h, float curvature)
{
    h->bend = g->central_bend;
    h->q_over_pt = q_over_pt_of_curvature(g, curvature);
}

/* How far along z from the source a pass looks for the start of tracks. */
TRK_INLINE float pass_z0_max(const trk_geometry *g, const trk_pass_config *pass)
{
    if (!from_spot(g))
        return BEAM_SIGMAS * norm2(g->source.length, pass->divergence * g->source.distance);
    return (pass->z0_max > 0 ? pass->z0_max : BEAM_SIGMAS * g->source.length) + pass->z0_margin;
}

/* The last of the coverage map's points that is not beyond this place. */
TRK_INLINE uint32_t coverage_point(const trk_layer *layer, float along)
{
    const float fraction = (along - layer->along_min) / (layer->along_max - layer->along_min);
    return bin_of(fraction * (COVERAGE_ALONG - 1), COVERAGE_ALONG - 1);
}

/* False among strips, unless they have mates there and the pass makes stereo points. */
TRK_INLINE bool layer_gives_points(const trk_geometry *g, uint32_t index, float along, bool is_stereo)
{
    const trk_layer *layer = &g->layers[index];
    return !layer_has_strips(layer) ||
           (is_stereo && g->stereo_layers[index].paired >> coverage_point(layer, along) & 1);
}

typedef enum { PLACE_EMPTY, PLACE_LIVE, PLACE_DEAD } layer_place;

/* A place is live if live modules surround it, so that a track without a hit there has a hole. */
TRK_INLINE layer_place layer_place_at(const trk_geometry *g, uint32_t index, float phi, float along)
{
    const trk_layer *layer = &g->layers[index];
    if (!(layer_depth(layer, along) > 0))
        return PLACE_EMPTY;
    const uint32_t column = bin_of((zoomed_phi(g, phi) + TRK_PI) * (COVERAGE_PHI / (2 * TRK_PI)), COVERAGE_PHI);
    const uint32_t point = coverage_point(layer, along);
    const coverage_column *map = g->coverage + (size_t)index * COVERAGE_PHI;
    const coverage_column left = map[column], right = map[(column + 1) % COVERAGE_PHI];
    if (((left.live & right.live) >> point & 3) == 3)
        return PLACE_LIVE;
    return (left.dead | right.dead) >> point & 3 ? PLACE_DEAD : PLACE_EMPTY;
}

TRK_INLINE layer_place layer_place_of(const trk_geometry *g, uint32_t index, vec3 p)
{
    return layer_place_at(g, index, trk_atan2(p.y, p.x), shape_along(g->layers[index].shape, vec3r_of(p)));
}

TRK_INLINE uint32_t sector_of(const trk_geometry *g, float phi)
{
    return bin_of((zoomed_phi(g, phi) + TRK_PI) * (SECTORS / (2 * TRK_PI)), SECTORS);
}

TRK_INLINE uint32_t dead_sectors_at(const trk_geometry *g, uint32_t layer, float along)
{
    return g->dead_sectors[layer * COVERAGE_ALONG + coverage_point(&g->layers[layer], along)];
}

TRK_INLINE bool is_in_dead_sector(const trk_geometry *g, uint32_t layer, float phi, float along)
{
    return dead_sectors_at(g, layer, along) >> sector_of(g, phi) & 1;
}
