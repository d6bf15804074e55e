/* tools/import/geometry.h: a detector while it is being put together, with the names by which outside files know it. */
#pragma once

#include "hdf5io/paths.h"
#include "model/detector.h"
#include "tools/import/containers.h"
#include "tools/import/csv.h"

typedef struct {
    uint32_t volume, layer, module; /* what setup rules and digitisation entries select by */
    float hit_bias[2];              /* of ready positions, in u and v */
    bool lacks_cells;               /* its pitch is only assumed */
    bool is_polar;                  /* ACTS's files give r and phi on it */
    double middle_phi;              /* theirs, of its v axis; NaN if unknown */
} module_notes;

/* Zeroed, it is empty. */
typedef struct {
    trk_detector detector;
    module_notes *notes;  /* one for each module */
    id_map rows;          /* by geometry id */
    file_stamp field_map; /* of the file that the setup names */
} geometry;

enum { LAYERS_A_VOLUME = 10000 };

/* Gives the module its `layer`: LAYERS_A_VOLUME * volume + layer. */
trk_status geometry_add_module(geometry *g, trk_module module, module_notes notes, trk_error *error);

/* The surface gets the bins that are added after it. */
trk_status geometry_add_surface(geometry *g, trk_material_surface surface, trk_error *error);
trk_status geometry_add_bin(geometry *g, trk_material_bin bin, trk_error *error);

trk_status geometry_find(const geometry *g, uint64_t geometry_id, uint32_t *row, trk_error *error);
void geometry_free(geometry *g);

/* ACTS's identifier, which TrackML shares. */
trk_status geometry_id_pack(uint64_t volume, uint64_t layer, uint64_t module, uint64_t *id, trk_error *error);
module_notes geometry_id_unpack(uint64_t id);

/* The columns that place a module, in TrackML's and in ACTS's detectors.csv. */
#define PLACEMENT_COLUMNS                                                                                           \
    CSV_NEEDS("cx", REAL), CSV_NEEDS("cy", REAL), CSV_NEEDS("cz", REAL), CSV_NEEDS("rot_xu", REAL),                 \
        CSV_NEEDS("rot_yu", REAL), CSV_NEEDS("rot_zu", REAL), CSV_NEEDS("rot_xv", REAL), CSV_NEEDS("rot_yv", REAL), \
        CSV_NEEDS("rot_zv", REAL), CSV_NEEDS("rot_xw", REAL), CSV_NEEDS("rot_yw", REAL), CSV_NEEDS("rot_zw", REAL)

/* A default module at that centre, with those u, v and w axes. */
trk_module module_placed(const double center[3], const double rotation[9]);

void module_to_local(const trk_module *module, const double global[3], float local[2]);
