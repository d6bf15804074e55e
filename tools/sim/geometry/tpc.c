/* tools/sim/geometry/tpc.c: a time projection chamber of ALICE's size, inside six layers of chambers. A pad row of a
 * sector is a flat module whose v runs along the drift, from time bin 0 at the end plate to the central electrode. */
#include "tools/import/setup.h"
#include "tools/sim/geometry/builder.h"

#include <math.h>

enum { SECTORS = 18, PAD_ROWS = 152, CHAMBER_LAYERS = 6, CHAMBERS_ALONG_Z = 5 };

static const double first_row = 850, last_row = 2450, drift_length = 2500, time_bin = 5;
static const double sector_gap = 30; /* mm without pads between two sectors */

/* Whole pads across a sector, at this distance from the beam line. */
static trk_module pad_plane(double distance, double pad_width, float gain)
{
    const double pads = floor((2 * distance * tan(M_PI / SECTORS) - sector_gap) / pad_width);
    trk_module plane = trk_module_default();
    plane.half_u[0] = plane.half_u[1] = (float)(pads * pad_width / 2);
    plane.pitch[0] = (float)pad_width;
    plane.charge_spread = 0.05F;
    plane.gain = gain;
    plane.threshold = 3;
    return plane;
}

static trk_status add_pad_row(sim_builder *builder, int row, trk_error *error)
{
    const double spacing = (last_row - first_row) / (PAD_ROWS - 1), distance = first_row + row * spacing;
    const int pad_width = 4 + 3 * row / PAD_ROWS;
    trk_module pads = pad_plane(distance, pad_width, 14);
    pads.half_v = (float)(drift_length / 2);
    pads.pitch[1] = (float)time_bin;
    pads.thickness = (float)spacing;
    pads.cloud_width[0] = 2.1F;
    pads.cloud_width[1] = 2.6F;
    pads.x_over_x0 = (float)(spacing / 315e3); /* neon with a tenth of carbon dioxide */
    pads.areal_density = (float)(spacing / 10 * 0.94e-3);

    TRK_TRY(sim_begin_layer(builder, error));
    TRK_TRY(sim_add_ring(builder, &pads, (sim_ring){.r = distance, .z = -pads.half_v, .count = SECTORS}, error));
    TRK_TRY(sim_add_ring(builder, &pads, (sim_ring){.r = distance, .z = pads.half_v, .count = SECTORS, .stereo = M_PI},
                         error));
    return TRK_OK;
}

/* A chamber has two pad planes under one layer label: their two positions give the local slope. */
static trk_status add_chamber_layer(sim_builder *builder, double distance, trk_error *error)
{
    const double plane_gap = 30, chamber_gap = 20, pad_length = 40;
    trk_module pads = pad_plane(distance, 4, 24);
    pads.half_v = (float)(pad_length / 2 * ceil(2.15 * distance / CHAMBERS_ALONG_Z / pad_length));
    pads.pitch[1] = (float)pad_length;
    pads.thickness = 7;
    pads.cloud_width[0] = pads.cloud_width[1] = 1.3F;
    pads.x_over_x0 = 0.012F;
    pads.areal_density = 0.4F;

    TRK_TRY(sim_begin_layer(builder, error));
    for (int chamber = 0; chamber < CHAMBERS_ALONG_Z; chamber++) {
        const double z = (chamber - (CHAMBERS_ALONG_Z - 1) / 2.0) * (2 * pads.half_v + chamber_gap);
        TRK_TRY(sim_add_ring(builder, &pads, (sim_ring){.r = distance, .z = z, .count = SECTORS}, error));
        TRK_TRY(sim_add_ring(builder, &pads, (sim_ring){.r = distance + plane_gap, .z = z, .count = SECTORS}, error));
    }
    return TRK_OK;
}

trk_status sim_describe_tpc(sim_builder *builder, trk_error *error)
{
    builder->geometry.detector.field = (trk_field){.kind = TRK_FIELD_CONSTANT, .value = {0, 0, 0.5}};
    builder->geometry.detector.beam = (trk_beam_spot){.sigma = {0.05F, 0.05F, 50}};
    TRK_TRY(
        sim_add_sheet(builder, (sim_sheet){TRK_CYLINDER, 19, -3000, 3000, substance_amount(BERYLLIUM, 0.8), 0}, error));
    TRK_TRY(sim_add_sheet(builder, (sim_sheet){TRK_CYLINDER, 790, -2500, 2500, {0.012F, 0.4F}, 0}, error));
    for (int row = 0; row < PAD_ROWS; row++)
        TRK_TRY(add_pad_row(builder, row, error));
    TRK_TRY(sim_add_sheet(builder, (sim_sheet){TRK_CYLINDER, 2600, -3000, 3000, {0.02F, 0.7F}, 0}, error));
    for (int layer = 0; layer < CHAMBER_LAYERS; layer++)
        TRK_TRY(add_chamber_layer(builder, 2900 + 140 * layer, error));
    return TRK_OK;
}
