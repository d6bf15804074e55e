/* gpu/geometry/partners.c: finds which layers pair up in each pass's seeds, by drawing straight lines from the beam
 * to each row of each layer and noting the layers that they cross last. */
#include "gpu/geometry/build.h"

enum { BEAM_STEPS = 24, ROW_STEPS = 3, MAX_LOOKBACK = 8 };
static const float EDGE = 0.015f; /* share of a layer's length, at each end, that a track may miss without a skip */

typedef struct {
    uint32_t layer;
    float fraction; /* of the way from the beam */
    bool certain;
} crossing;

/* Keeps the MAX_LOOKBACK crossings that are nearest to (r, z), nearest first, and counts the certain ones among all. */
static uint32_t cross_layers(const geometry_draft *draft, uint32_t target, float z0, float r, float z,
                             crossing *nearest, int *certain_count)
{
    uint32_t count = 0;
    for (uint32_t i = 0; i < draft->layers_count; i++) {
        const trk_layer *layer = &draft->layers[i];
        const float fraction = layer->is_disc ? (layer->position - z0) / (z - z0) : layer->position / r;
        if (i == target || !(fraction > 0 && fraction < 0.999f))
            continue;
        const float along = layer->is_disc ? fraction * r : lerp_between(z0, z, fraction);
        const float inside = least(along - layer->along_min, layer->along_max - along);
        const float edge = EDGE * (layer->along_max - layer->along_min);
        if (inside < -edge)
            continue;
        *certain_count += inside > edge;
        uint32_t place = count;
        count = least_u32(count + 1, MAX_LOOKBACK);
        for (; place > 0 && nearest[place - 1].fraction < fraction; place--)
            if (place < MAX_LOOKBACK)
                nearest[place] = nearest[place - 1];
        if (place < MAX_LOOKBACK)
            nearest[place] = (crossing){i, fraction, inside > edge};
    }
    return count;
}

static void add_partner(seed_partner *list, uint32_t layer, float z0_min, float z0_max)
{
    for (int i = 0; i < MAX_PARTNERS; i++) {
        if (list[i].layer == TRK_NONE)
            list[i] = (seed_partner){layer, z0_min, z0_max};
        if (list[i].layer == layer) {
            list[i].z0_min = least(list[i].z0_min, z0_min);
            list[i].z0_max = most(list[i].z0_max, z0_max);
            return;
        }
    }
}

static void follow_line(const geometry_draft *draft, const trk_pass_config *pass, uint32_t target, float along,
                        int step, seed_partner *list)
{
    const trk_layer *layer = &draft->layers[target];
    const float first = draft->geometry.beam.z - pass->z0_max, last = draft->geometry.beam.z + pass->z0_max;
    const float spacing = (last - first) / BEAM_STEPS, z0 = first + (float)step * spacing;
    crossing nearest[MAX_LOOKBACK];
    int before = 0, skipped = 0;
    const uint32_t count = cross_layers(draft, target, z0, layer->is_disc ? along : layer->position,
                                        layer->is_disc ? layer->position : along, nearest, &before);
    before += before == 0 && count > 0;
    if (before < pass->seed_layer_min || before > pass->seed_layer_max)
        return;
    for (uint32_t i = 0; i < count && skipped <= pass->seed_skips; i++) {
        if (draft->layers[nearest[i].layer].cell_length <= pass->seed_pitch_max)
            add_partner(list, nearest[i].layer, most(z0 - spacing, first), least(z0 + spacing, last));
        skipped += nearest[i].certain;
    }
}

static void pair_layer(const geometry_draft *draft, const trk_pass_config *pass, uint32_t target, seed_partner *table)
{
    const trk_layer *layer = &draft->layers[target];
    if (layer->cell_length > pass->seed_pitch_max)
        return;
    for (uint32_t row = 0; row < layer->rows; row++)
        for (int place = 0; place <= ROW_STEPS; place++) {
            const float along = layer->along_min + ((float)row + (float)place / ROW_STEPS) / layer->rows_per_mm;
            for (int step = 0; step <= BEAM_STEPS; step++)
                follow_line(draft, pass, target, along, step, table + (size_t)(layer->first_row + row) * MAX_PARTNERS);
        }
}

trk_status draft_partners(geometry_draft *draft, trk_error *error)
{
    const size_t per_pass = (size_t)draft->geometry.row_count * MAX_PARTNERS;
    if (!DRAFT_ARRAY(draft, partners, per_pass * (size_t)draft->config->pass_count))
        return draft_out_of_memory(error);
    for (size_t i = 0; i < draft->partners_count; i++)
        draft->partners[i].layer = TRK_NONE;
    for (int pass = 0; pass < draft->config->pass_count; pass++)
        for (uint32_t layer = 0; layer < draft->layers_count; layer++)
            pair_layer(draft, &draft->config->passes[pass], layer, draft->partners + per_pass * (size_t)pass);
    return TRK_OK;
}
