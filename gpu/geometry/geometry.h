/* gpu/geometry/geometry.h: the detector as kernels see it. x and y are measured from the beam line. */
#pragma once

#include "gpu/math/vec3.h"
#include "model/config.h"
#include "model/detector.h"

typedef struct TRK_ALIGNED {
    vec3 center, axis[2], normal;
    float pitch[2];
    float thickness;
    uint16_t layer;
    uint8_t measures[2];      /* 0 along a strip */
    float drift[2];           /* what Lorentz drift adds to a cluster's signed extent */
    float spread, gain;       /* of activations */
    float x_over_x0, density; /* its own material */
    float corner[2];          /* of cell (0, 0) */
    float shift[2], sigma[2]; /* of a cluster's mean */
    float threshold;
    uint16_t channels[2];
    uint32_t first_dead_cell, dead_cell_count; /* TRK_NONE cells if the whole module is dead */
} trk_sensor;

/* Of a point's charge in a gas, at the module's two ends in v; 0 in a solid. */
typedef struct {
    float variance[2];
} trk_cloud;

/* A layer is a surface at `position`, an r or a z, with modules from `low` to `high` on either side of it. `along` is
 * its other coordinate, which is cut into rows. */
typedef struct TRK_ALIGNED {
    float position, low, high;
    uint32_t is_disc;
    float along_min, along_max, rows_per_mm;
    uint32_t first_row, rows;
    float reach_phi, reach_r, reach_z; /* how far from a hit's nominal place the track may pass, mm */
    float sigma_phi, sigma_r, sigma_z; /* a hit's typical error, mm */
    float x_over_x0;                   /* typical, supports included */
    float cell_length;                 /* the largest pitch; TRK_HUGE with strips */
} trk_layer;

/* Surfaces of either kind are sorted: first the cylinders by r, then the discs by z. */
typedef struct {
    uint32_t cylinders, count;
} surface_counts;

typedef struct {
    trk_field_kind kind; /* a solenoid has become an r-z map */
    vec3 value;          /* if constant */
    vec3 center;
    float min[3], per_mm[3];
    uint32_t points[3];
} field_layout;

/* A layer in which a seed's first hit may lie, for tracks from this stretch of the beam line. */
typedef struct {
    uint32_t layer; /* TRK_NONE ends a list */
    float z0_min, z0_max;
} seed_partner;

enum {
    PHI_BINS = 256,     /* of each layer's grid */
    MAX_PARTNERS = 8,   /* for each row */
    COVERAGE_PHI = 512, /* points of each layer's map of live modules */
    COVERAGE_ALONG = 64,
};

/* X(name, type): the arrays, which follow the header in one block. */
#define GEOMETRY_ARRAYS(X)                                                      \
    X(sensors, trk_sensor)                                                      \
    X(clouds, trk_cloud)    /* by sensor */                                     \
    X(dead_cells, uint32_t) /* channel1 << 16 | channel0, sorted in a module */ \
    X(layers, trk_layer)                                                        \
    X(row_areas, float)                                                         \
    X(coverage, uint64_t) /* [layer][phi], with a bit for each point along */   \
    X(material, trk_material_surface)                                           \
    X(material_bins, trk_material_bin)                                          \
    X(field_map, float)                                                         \
    X(partners, seed_partner) /* [pass][row][MAX_PARTNERS] */

typedef struct {
#define X(name, type) const type *name;
    GEOMETRY_ARRAYS(X)
#undef X
    uint32_t sensor_count, gas_count, row_count;
    surface_counts layer_counts, material_counts;
    float r_max, barrel_z_max; /* of all modules, and of the cylinders' */
    vec3 beam;                 /* in the detector's own coordinates */
    float beam_sigma;          /* transverse */
    float central_bend;        /* dphi/ds for q/pT = 1 at the beam spot */
    float mass;
    float scattering; /* times the angles that the material gives; 1, unless a pass widens them */
    field_layout field;
} trk_geometry;

/* The start of a trk_tables block. */
typedef struct {
    trk_config config;
    trk_geometry geometry; /* without its pointers */
#define X(name, type) size_t name##_at;
    GEOMETRY_ARRAYS(X)
#undef X
} tables_header;

TRK_INLINE uint32_t layer_row(const trk_layer *layer, float along)
{
    return bin_of((along - layer->along_min) * layer->rows_per_mm, layer->rows);
}

TRK_INLINE vec3 sensor_point(const trk_sensor *sensor, const float local[2])
{
    return vec3_step(vec3_step(sensor->center, local[0], sensor->axis[0]), local[1], sensor->axis[1]);
}

TRK_INLINE void prefetch_sensor(const trk_geometry *g, uint32_t module)
{
    TRK_PREFETCH(&g->sensors[module].center);
    TRK_PREFETCH(&g->sensors[module].drift);
}

/* True if live modules surround this place, so that a track without a hit there has a hole. */
TRK_INLINE bool layer_is_live_at(const trk_geometry *g, uint32_t index, float phi, float along)
{
    const trk_layer *layer = &g->layers[index];
    if (!(along > layer->along_min && along < layer->along_max))
        return false;
    const float fraction = (along - layer->along_min) / (layer->along_max - layer->along_min);
    const uint32_t column = bin_of((phi + TRK_PI) * (COVERAGE_PHI / (2 * TRK_PI)), COVERAGE_PHI);
    const uint64_t *map = g->coverage + (size_t)index * COVERAGE_PHI;
    const uint64_t both = map[column] & map[(column + 1) % COVERAGE_PHI];
    return (both >> bin_of(fraction * (COVERAGE_ALONG - 1), COVERAGE_ALONG - 1) & 3) == 3;
}
