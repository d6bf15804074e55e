/* gpu/geometry/tables.c: packs the derived geometry into one block, which can be copied or broadcast as it is. */
#include "gpu/geometry/tables.h"

#include "gpu/geometry/build.h"

#include <stdlib.h>

enum { ALIGNMENT = 256 };

static size_t padded(size_t bytes)
{
    return (bytes / ALIGNMENT + 1) * ALIGNMENT;
}

void *draft_alloc(size_t bytes)
{
    return calloc(bytes + 1, 1);
}

static trk_status derive(geometry_draft *draft, trk_error *error)
{
    const trk_beam_spot *beam = &draft->detector->beam;
    draft->geometry.beam.spot = vec3_of(beam->position[0], beam->position[1], beam->position[2]);
    /* The search takes the beam to be along z, so to it a slope is more width. */
    const float tilt = norm2(beam->slope[0], beam->slope[1]) * beam->sigma[2];
    draft->geometry.beam.width = hypotf(most(beam->sigma[0], beam->sigma[1]), tilt);
    memcpy(draft->geometry.beam.sigma, beam->sigma, sizeof draft->geometry.beam.sigma);
    memcpy(draft->geometry.beam.slope, beam->slope, sizeof beam->slope);
    /* To search too long a stretch costs time, and too short a one tracks. */
    draft->geometry.beam.length = most(beam->sigma[2], TRK_DEFAULT_BEAM_SPOT.sigma[2]);
    draft->geometry.assumed_pt = draft->config->fit.assumed_pt;
    draft->geometry.mass = draft->config->fit.mass;
    draft->geometry.scattering = 1;
    TRK_TRY(draft_sensors(draft, error));
    TRK_TRY(draft_material(draft, error));
    TRK_TRY(draft_layers(draft, error));
    TRK_TRY(draft_coverage(draft, error));
    TRK_TRY(draft_row_material(draft, error));
    TRK_TRY(draft_field(draft, error));
    return draft_partners(draft, error);
}

static bool can_seed(const geometry_draft *draft)
{
    bool can = false;
    for (int pass = 0; pass < draft->config->pass_count; pass++)
        can |= draft->config->passes[pass].finder != TRK_FINDER_CKF; /* any other checks for itself */
    for (size_t i = 0; i < draft->partners_count; i += MAX_PARTNERS)
        can |= draft->partners[i].layer != TRK_NONE;
    return can;
}

static trk_status pack(const geometry_draft *draft, trk_tables *tables, trk_error *error)
{
    tables_header header = {.config = *draft->config, .geometry = draft->geometry};
    trk_detector_layers(draft->detector, header.layer_labels);
    header.can_seed = can_seed(draft);
    size_t bytes = padded(sizeof header);
#define X(name, type)            \
    header.geometry.name = NULL; \
    header.name##_at = bytes;    \
    bytes += padded(draft->name##_count * sizeof(type));
    GEOMETRY_ARRAYS(X)
#undef X
    char *block = draft_alloc(bytes);
    if (!block)
        return draft_out_of_memory(error);
    memcpy(block, &header, sizeof header);
#define X(name, type) memcpy(block + header.name##_at, draft->name, draft->name##_count * sizeof(type));
    GEOMETRY_ARRAYS(X)
#undef X
    *tables = (trk_tables){block, bytes};
    return TRK_OK;
}

trk_status tables_derive(const trk_detector *detector, const trk_config *config, trk_tables *tables, trk_error *error)
{
    geometry_draft draft = {.detector = detector, .config = config};
    trk_status status = derive(&draft, error);
    if (status == TRK_OK)
        status = pack(&draft, tables, error);
#define X(name, type) free(draft.name);
    GEOMETRY_ARRAYS(X)
#undef X
    return status;
}

trk_geometry tables_geometry(const tables_header *header, const void *block)
{
    trk_geometry geometry = header->geometry;
#define X(name, type) geometry.name = (const type *)((const char *)block + header->name##_at);
    GEOMETRY_ARRAYS(X)
#undef X
    return geometry;
}
