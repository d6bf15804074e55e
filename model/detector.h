/* model/detector.h: a detector as a file describes it. Layers' shapes and order are derived from the modules. */
#pragma once

#include "model/error.h"
#include "model/field.h"
#include "model/limits.h"

#include <stdbool.h>
#include <stdint.h>

/* X(type, name, width, required, default, min, max, meaning): the struct, the file's datasets and their checks.
 * A cell's centre is u = (channel0 + 0.5) pitch[0] - max(half_u), v = (channel1 + 0.5) pitch[1] - half_v, except in a
 * fan (model/fan.h). */
#define TRK_MODULE_COLUMNS(X)                                                                                        \
    X(uint64_t, geometry_id, 1, 1, 0, 0, 0x1p64, "the experiment's id")                                              \
    X(uint32_t, layer, 1, 1, 0, 0, UINT32_MAX,                                                                       \
      "any label that the modules of one cylinder-like or disc-like layer share")                                    \
    X(float, center, 3, 1, 0, -TRK_MAX_LENGTH, TRK_MAX_LENGTH, "position of the module's centre")                    \
    X(float, rotation, 9, 1, 0, -1e30, 1e30, "the u, v and w axes in global coordinates, one after the other")       \
    X(float, half_u, 2, 1, 0, 0, TRK_MAX_LENGTH, "half width at v = -half_v and at v = +half_v")                     \
    X(float, half_v, 1, 1, 0, 1e-5, TRK_MAX_LENGTH, "half length")                                                   \
    X(float, pitch, 2, 1, 0, 1e-5, TRK_MAX_LENGTH,                                                                   \
      "cell size in u and v; a module with one cell along an axis is a strip module")                                \
    X(float, fan_radius, 1, 0, 0, -TRK_MAX_LENGTH, TRK_MAX_LENGTH,                                                   \
      "the strips point to u = 0, v = -fan_radius; 0 if they are parallel")                                          \
    X(float, annulus, 4, 0, 0, -TRK_MAX_LENGTH, TRK_MAX_LENGTH,                                                      \
      "u and v of a centre, and the two radii around it between which the module lies; else 0")                      \
    X(float, thickness, 1, 0, 0, 0, TRK_MAX_LENGTH,                                                                  \
      "depth over which charge is shared; 0 if cluster shapes say nothing of angles")                                \
    X(float, cloud_width, 2, 0, 0, 0, TRK_MAX_LENGTH,                                                                \
      "in a gas, rms width of a point's charge at v = -half_v and +half_v; else 0")                                  \
    X(float, shift, 2, 0, 0, -TRK_MAX_LENGTH, TRK_MAX_LENGTH, "Lorentz shift, added to a cluster's mean u and v")    \
    X(float, readout_side, 1, 0, 1, -1, 1, "+1 or -1: the face along w to which charge drifts")                      \
    X(float, resolution, 2, 0, 0, 0, TRK_MAX_LENGTH, "error of a cluster's mean u and v; 0 for pitch / sqrt(12)")    \
    X(float, charge_spread, 1, 0, 0, 0, 100,                                                                         \
      "relative spread of a cell's activation at fixed path length; 0 if unknown")                                   \
    X(float, gain, 1, 0, 0, 0, 1e30,                                                                                 \
      "mean activation for each mm of path, which reveals merged clusters; 0 if unknown")                            \
    X(float, threshold, 1, 0, 0, 0, 1e30, "cells below this activation are dropped, after repeated ones are summed") \
    X(float, x_over_x0, 1, 0, 0, 0, TRK_MAX_X_OVER_X0,                                                               \
      "the module's own material at normal incidence, in radiation lengths")                                         \
    X(float, areal_density, 1, 0, 0, 0, TRK_MAX_AREAL_DENSITY, "the same in g/cm2, for energy loss")                 \
    X(uint8_t, dead, 1, 0, 0, 0, 1, "1 if the module gives no cells; crossing it is no hole")

#define TRK_WIDTH_1
#define TRK_WIDTH_2 [2]
#define TRK_WIDTH_3 [3]
#define TRK_WIDTH_4 [4]
#define TRK_WIDTH_9 [9]

typedef struct {
#define X(type, name, width, required, fallback, ...) type name TRK_WIDTH_##width;
    TRK_MODULE_COLUMNS(X)
#undef X
} trk_module;

typedef struct {
    uint32_t module;
    uint16_t channel0, channel1;
} trk_dead_cell;

typedef enum { TRK_CYLINDER, TRK_DISC } trk_shape;

/* A thin sheet around the z axis: a layer's supports and services, or a passive tube. */
typedef struct {
    trk_shape shape;
    float position;           /* a cylinder's r, a disc's z */
    float min, max;           /* its extent in z, or in r */
    uint32_t first_bin, bins; /* equal bins over that extent, in trk_detector.material_bins */
    uint32_t phi_bins;        /* if above 1, each run of so many of those bins goes around in phi, from -pi */
} trk_material_surface;

typedef struct {
    float x_over_x0;     /* at normal incidence */
    float areal_density; /* g/cm2 */
} trk_material_bin;

typedef struct {
    float position[3];
    float sigma[3]; /* of the collision points */
    float slope[2]; /* dx/dz and dy/dz of the line through the position along which they lie */
} trk_beam_spot;

/* For a file that gives none: like the LHC's. */
#define TRK_DEFAULT_BEAM_SPOT ((trk_beam_spot){.sigma = {0.015f, 0.015f, 55}})

/* Owns its arrays, which come from malloc. */
typedef struct {
    trk_module *modules;
    trk_dead_cell *dead_cells; /* in any order */
    trk_material_surface *material;
    trk_material_bin *material_bins;
    uint32_t module_count, dead_cell_count, material_count, material_bin_count;
    trk_field field;
    trk_beam_spot beam;
    bool unusual; /* its author vouches for what trk_detector_vet would refuse */
} trk_detector;

/* Half the size of the rectangle around the module, along u (axis 0) or v (axis 1). */
float trk_module_half_size(const trk_module *module, int axis);

/* Cells along that axis; the last may reach beyond the edge. */
uint32_t trk_module_channels(const trk_module *module, int axis);

/* Lists the layers' labels in rising order, and returns how many there are; one more than the limit if there are
 * more. */
uint32_t trk_detector_layers(const trk_detector *detector, uint32_t labels[TRK_MAX_LAYERS]);

/* For qsort and bsearch, on uint32_t. */
int trk_compare_words(const void *left, const void *right);

/* A module with every optional column at its default. */
trk_module trk_module_default(void);

/* Names the first value that is out of range or not finite, or rotation that is none. */
trk_status trk_detector_check(const trk_detector *detector, trk_error *error);

void trk_detector_free(trk_detector *detector);
