/* tools/import/import.h: makes an events file of another program's files. */
#pragma once

#include "model/error.h"

#include <mpi.h>
#include <stdbool.h>
#include <stdint.h>

typedef enum { IMPORT_TRACKML, IMPORT_ACTS } import_format;
typedef enum { IMPORT_WHAT_IS_THERE, IMPORT_CELLS, IMPORT_MEASUREMENTS } import_rows;

/* Paths that were not given are NULL. */
typedef struct {
    import_format format;
    const char *detector, *setup, *folder, *output;
    const char *digitization;     /* ACTS only, */
    const char *const *materials; /* as are these */
    int material_count;
    const char *field_map; /* overrides the setup's field, */
    double bz;             /* as does this unless it is NaN */
    import_rows rows;
    bool force;
} import_request;

typedef struct {
    uint64_t events, rows;
    uint32_t modules;
    uint32_t modules_without_cells; /* live ones whose pitch is only assumed */
    bool clustered, has_material, took_trackml_setup;
    bool added_to_sheets; /* the setup has sheets, and so had the detector's events file */
} import_summary;

/* Collective; all ranks get the same status. */
trk_status import_run(MPI_Comm ranks, const import_request *request, import_summary *summary, trk_error *error);
