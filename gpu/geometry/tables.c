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
    const float momentum = draft->config->beam.momentum;
    draft->geometry.assumed_pt = momentum != 0 ? momentum : draft->config->fit.assumed_pt;
    draft->geometry.usual_q_over_pt = momentum != 0 ? 1 / momentum : 0;
    draft->geometry.mass = draft->config->fit.mass;
    draft->geometry.scattering = 1;
    TRK_TRY(draft_frame(draft, error));
    TRK_TRY(draft_sensors(draft, error));
    TRK_TRY(draft_material(draft, error));
    TRK_TRY(draft_layers(draft, error));
    TRK_TRY(draft_coverage(draft, error));
    TRK_TRY(draft_row_material(draft, error));
    TRK_TRY(draft_field(draft, error));
    TRK_TRY(draft_plane_fields(draft, error));
    TRK_TRY(draft_stereo(draft, error));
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

/* Seeds and windows take tracks to bend about z. */
static bool field_is_askew(const geometry_draft *draft)
{
    const float least_turn = 0.2f; /* radians across the detector, of the softest track that is sought */
    float softest = TRK_HUGE;
    for (int pass = 0; pass < draft->config->pass_count; pass++)
        softest = least(softest, draft->config->passes[pass].pt_min);
    double along = 0, across = 0;
    for (uint32_t m = 0; m < draft->detector->module_count && !draft->has_planes; m++) {
        const vec3 b = into_frame(&draft->geometry.frame,
                                  detector_field_at(draft->detector, vec3_at(draft->detector->modules[m].center)));
        along += fabsf(b.z);
        across += vec3_perp(b);
    }
    return across > along && TRK_GEV_PER_TESLA_MM * draft->geometry.r_max * across >
                                 least_turn * softest * (double)draft->detector->module_count;
}

static bool is_plain(const geometry_draft *draft)
{
    bool plain = !draft->geometry.frame.is_turned;
    for (size_t i = 0; i < draft->sensors_count; i++)
        plain &= draft->sensors[i].fan == 0;
    for (size_t i = 0; i < draft->material_count; i++)
        plain &= draft->material[i].phi_bins <= 1;
    return plain;
}

static trk_status pack(const geometry_draft *draft, trk_tables *tables, trk_error *error)
{
    tables_header header = {.config = *draft->config, .geometry = draft->geometry};
    trk_detector_layers(draft->detector, header.layer_labels);
    header.can_seed = can_seed(draft);
    header.geometry.is_plain = is_plain(draft);
    header.field_is_askew = field_is_askew(draft);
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
    const float softest_share = 0.5f; /* of the beam's momentum, that every pass then seeks */
    trk_config suited = *config;
    for (int pass = 0; pass < config->pass_count && config->beam.momentum != 0; pass++)
        suited.passes[pass].pt_min = least(config->passes[pass].pt_min, softest_share * fabsf(config->beam.momentum));
    geometry_draft draft = {.detector = detector, .config = &suited};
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
