/* gpu/geometry/layer.h: a layer, in the terms that hold for every shape. */
#pragma once

#include "gpu/math/scalar.h"
#include "model/detector.h"

typedef uint32_t surface_shape; /* shape.h lists them */

/* A layer is a surface whose coordinate `across` is `position`, with modules from `low` to `high` on either side of it.
 * Its own coordinates are phi and `along`, which is cut into rows. */
typedef struct TRK_ALIGNED {
    float position, low, high;
    surface_shape shape;
    float along_min, along_max, rows_per_mm;
    uint32_t first_row, rows;
    float reach_phi, reach_r, reach_z; /* how far from a hit's nominal place the track may pass, mm */
    float sigma_phi, sigma_r, sigma_z; /* typical error of what a hit measures, mm */
    float x_over_x0;                   /* typical, supports included */
    float cell_length;                 /* the largest pitch; TRK_HUGE with strips */
    trk_material_bin modules;          /* what a track meets in them, at normal incidence */
    uint16_t label_rank;               /* its place among the layers in the order of their labels */
    float end_loss;                    /* cells that a threshold may take from the length of a cluster */
    uint8_t has_gas, has_dead_sector;
} trk_layer;

TRK_INLINE uint32_t layer_row(const trk_layer *layer, float along)
{
    return bin_of((along - layer->along_min) * layer->rows_per_mm, layer->rows);
}

TRK_INLINE bool layer_has_strips(const trk_layer *layer)
{
    return layer->cell_length == TRK_HUGE;
}

/* How far inside the layer's ends this is; negative outside. */
TRK_INLINE float layer_depth(const trk_layer *layer, float along)
{
    return least(along - layer->along_min, layer->along_max - along);
}

TRK_INLINE float layer_half_thickness(const trk_layer *layer)
{
    return 0.5f * (layer->high - layer->low);
}
