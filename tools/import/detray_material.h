/* tools/import/detray_material.h: detray's homogeneous material and its material maps, and the sheets that they make of
 * its cylinders and rings. */
#pragma once

#include "tools/import/geometry.h"
#include "tools/import/json_file.h"

/* What one surface has. Homogeneous material is a map of one bin. */
typedef struct {
    struct {
        uint32_t bins;
        double min, max;
    } axes[2];          /* phi and z on a cylinder, r and phi on a ring */
    uint32_t first_bin; /* the second axis runs fastest */
    uint32_t volume;
    uint64_t surface;
    bool is_map, is_taken;
    bool is_global; /* otherwise its axes are the surface's own */
} material_map;

/* Zeroed, it is empty. */
typedef struct {
    material_map *maps;
    trk_material_bin *bins;
    trk_material_surface *portals; /* those that have become sheets */
    uint32_t map_count, bin_count, portal_count;
    id_map rows;     /* of the maps */
    uint32_t volume; /* where the reading stands */
} detray_material;

/* Adds a file of either kind. */
trk_status detray_material_read(const char *path, detray_material *material, trk_error *error);
void detray_material_free(detray_material *material);

/* NULL where there is only vacuum. A map takes the place of the surface's homogeneous material. */
const material_map *detray_material_take(detray_material *material, uint32_t volume, uint32_t surface);

/* A map that no surface has taken is another detector's. */
trk_status detray_material_check_taken(const detray_material *material, trk_error *error);

trk_material_bin detray_material_mean(const detray_material *material, const material_map *map);

/* `outline` is the surface, which lies as `placed` does. Two volumes that touch each have a portal there, of which a
 * track crosses only one; so a portal leaves out what earlier ones cover. */
trk_status detray_add_sheets(detray_material *material, const material_map *map, trk_material_surface outline,
                             const trk_module *placed, bool is_portal, geometry *g, trk_error *error);

/* Shared with the geometry's reader. */
trk_status detray_get_first_reals(const json_t *object, const char *key, size_t count, double *values,
                                  trk_error *error);
trk_status detray_get_volume(const json_t *volume, const char *key, uint32_t *index, trk_error *error);
