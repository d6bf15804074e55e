/* gpu/geometry/partners.c: finds which layers pair up in each pass's seeds, by drawing straight lines from each row of
 * each layer to the beam and noting the layers that they cross first. A layer counts only in the sectors where it is
 * live, so every rule here gives a set of sectors. */
#include "gpu/geometry/build.h"
#include "gpu/geometry/navigation.h"

#include <stdlib.h>

enum {
    BEAM_STEPS = 24,  /* between the lines along the beam: more give tighter ranges of z0, and a slower start */
    ROW_STEPS = 3,    /* likewise, in a row */
    ANY_LAYERS = 255, /* as seed_layer_max, it stands for any number */
    JET_LAYERS = 2,   /* by which a seed in a jet may pass seed_layer_max */
    FIRST_LAYERS = 3, /* which may start a seed however coarse they are */
};
static const uint32_t ALL_SECTORS = ~0U;
static const float EDGE = 0.015f; /* share of a layer's length, at each end, that a track may miss without a skip */

typedef struct {
    uint32_t layer;
    uint32_t sure;  /* the sectors in which a track that passes has a hit */
    float fraction; /* of the way from the beam */
} crossing;

typedef struct {
    crossing items[ANY_LAYERS + JET_LAYERS + MAX_PARTNERS]; /* from the row inwards */
    uint32_t count;
} line;

static bool is_stereo(const geometry_draft *draft, const trk_pass_config *pass)
{
    return draft->geometry.stereo_passes >> (pass - draft->config->passes) & 1;
}

/* Stops once `enough` crossings are sure in every sector. Between stereo points, strips without mates do not count. */
static void cross_layers(const geometry_draft *draft, uint32_t target, vec3r start, vec3r end, int enough, bool stereo,
                         line *out)
{
    const trk_geometry *g = &draft->geometry;
    const float nearest =
        1 - 0.001f * (1 - g->source.distance / end.r); /* share of the way: a layer beyond lies where the row does */
    layer_cursor cursor = cursor_leaving(g, target, end, end.z - start.z, -1);
    const uint32_t most_crossings = (uint32_t)enough + MAX_PARTNERS;
    for (out->count = 0; enough > 0 && out->count < most_crossings;) {
        float back[SURFACE_SHAPES]; /* the fraction of the way from the beam, negated */
        for (surface_shape shape = 0; shape < SURFACE_SHAPES; shape++) {
            const float from = shape_across(shape, start), to = shape_across(shape, end);
            back[shape] =
                cursor_has(g, &cursor, shape) ? -(cursor_position(g, &cursor, shape) - from) / (to - from) : 0;
        }
        const nearest_surface next = nearest_of(back);
        const float fraction = -next.path;
        if (!(fraction > 0))
            return;
        const uint32_t index = cursor_take(&cursor, next.shape);
        const trk_layer *layer = &g->layers[index];
        const float along = lerp_between(shape_along(next.shape, start), shape_along(next.shape, end), fraction);
        const float length = layer->along_max - layer->along_min, inside = layer_depth(layer, along);
        if (!(fraction < nearest) || inside < -EDGE * length || (stereo && !layer_gives_points(g, index, along, true)))
            continue;
        const uint32_t sure = inside > EDGE * length ? ~dead_sectors_at(g, index, along) : 0;
        out->items[out->count++] = (crossing){index, sure, fraction};
        enough -= sure == ALL_SECTORS;
    }
}

/* The sectors in which at least `least` of these crossings are sure. */
static uint32_t sectors_with(const crossing *items, uint32_t count, int least)
{
    uint32_t partly = 0;
    for (uint32_t i = 0; i < count; i++) {
        least -= items[i].sure == ALL_SECTORS;
        partly += items[i].sure != ALL_SECTORS && items[i].sure != 0;
    }
    if (least <= 0 || (uint32_t)least > partly)
        return least <= 0 ? ALL_SECTORS : 0;
    uint32_t sectors = 0;
    for (int sector = 0; sector < SECTORS; sector++) {
        int sure = 0;
        for (uint32_t i = 0; i < count; i++)
            sure += items[i].sure != ALL_SECTORS && items[i].sure >> sector & 1;
        sectors |= (uint32_t)(sure >= least) << sector;
    }
    return sectors;
}

/* The sectors in which a layer may give one of a seed's first two hits, with these crossings before it. */
static uint32_t sectors_starting(const geometry_draft *draft, const trk_pass_config *pass, uint32_t index,
                                 const crossing *before, uint32_t count)
{
    const trk_layer *layer = &draft->layers[index];
    if (layer->cell_length <= pass->seed_pitch_max || (is_stereo(draft, pass) && draft->stereo_layers[index].paired))
        return ALL_SECTORS;
    return layer_has_strips(layer) || layer->has_gas ? 0 : ~sectors_with(before, count, FIRST_LAYERS);
}

/* How far in z a stereo point may lie from the pass's softest track, until a seed slides it there. */
static float unslid_z(const geometry_draft *draft, const trk_pass_config *pass, uint32_t index, float r, float slope)
{
    const stereo_layer *stereo = &draft->stereo_layers[index];
    const float lean = 0.5f * fabsf(draft->geometry.central_bend) / pass->pt_min * r;
    return is_stereo(draft, pass) ? least(stereo->slide * least(lean, 1), 0.5f * stereo->length) /
                                        fabsf(along_per_z(draft->layers[index].shape, slope))
                                  : 0;
}

static void add_partner(seed_partner *list, seed_partner partner)
{
    for (int i = 0; i < MAX_PARTNERS - 1; i++) {
        if (list[i].layer == TRK_NONE)
            list[i] = partner;
        if (list[i].layer == partner.layer) {
            list[i].sectors |= partner.sectors;
            list[i].jet_sectors |= partner.jet_sectors;
            list[i].pair_sectors |= partner.pair_sectors;
            list[i].z0_min = least(list[i].z0_min, partner.z0_min);
            list[i].z0_max = most(list[i].z0_max, partner.z0_max);
            return;
        }
    }
    list[MAX_PARTNERS - 1].layer = MORE_PARTNERS;
    list[MAX_PARTNERS - 1].jet_sectors |= partner.jet_sectors;
}

/* The crossings that decide all of a pass's rules. */
static int crossings_needed(const trk_pass_config *pass)
{
    const int for_depth =
        pass->seed_layer_max < ANY_LAYERS ? pass->seed_layer_max + JET_LAYERS + 1 : pass->seed_layer_min;
    const int for_skips = pass->seed_skips + 1 + FIRST_LAYERS;
    return for_depth > for_skips ? for_depth : for_skips;
}

static void follow_line(const geometry_draft *draft, const trk_pass_config *pass, uint32_t target, float along,
                        int step, seed_partner *list)
{
    const trk_layer *layer = &draft->layers[target];
    const float reach = pass_z0_max(&draft->geometry, pass), first = draft->geometry.source.z - reach;
    const float spacing = 2 * reach / BEAM_STEPS, z0 = first + (float)step * spacing;
    line l;
    const vec3r end = layer_point(layer, along, 1, 0);
    cross_layers(draft, target, vec3r_of(on_beam_line(z0)), end, crossings_needed(pass), is_stereo(draft, pass), &l);
    uint32_t sectors = sectors_starting(draft, pass, target, l.items, l.count);
    if (pass->seed_layer_min > 1)
        sectors &= sectors_with(l.items, l.count, pass->seed_layer_min);
    uint32_t only_in_jets = 0;
    if (pass->seed_layer_max < ANY_LAYERS) {
        sectors &= ~sectors_with(l.items, l.count, pass->seed_layer_max + JET_LAYERS + 1);
        only_in_jets = sectors_with(l.items, l.count, pass->seed_layer_max + 1);
    }
    /* From the beam's far ends a line misses layers that nearly all tracks cross. */
    const bool is_central = BEAM_SIGMAS * abs(2 * step - BEAM_STEPS) <= BEAM_STEPS; /* within one sigma */
    const uint32_t few_layers = is_central ? ~sectors_with(l.items, l.count, FIRST_LAYERS) : 0;
    for (uint32_t i = 0; i < l.count && sectors; i++) {
        const uint32_t inner = l.items[i].layer;
        const crossing *before = l.items + i + 1;
        const uint32_t count = l.count - i - 1;
        /* A seed that starts late has a wide window, and no skips. */
        const uint32_t skips_late =
            pass->late_d0_sigma > 0 ? sectors_with(l.items, i, 1) & sectors_with(before, count, 1) : 0;
        const uint32_t in_jets = sectors & sectors_starting(draft, pass, inner, before, count);
        const float fraction = l.items[i].fraction, slope = most(fabsf(end.z - z0) / end.r, TRK_TINY_SLOPE);
        const float blur = least(fmaf(fraction, unslid_z(draft, pass, target, end.r, slope),
                                      unslid_z(draft, pass, inner, fraction * end.r, slope)) /
                                     (1 - fraction),
                                 reach);
        const seed_partner partner = {inner,
                                      in_jets & ~skips_late & ~only_in_jets,
                                      in_jets,
                                      in_jets & few_layers,
                                      most(z0 - spacing, first) - blur,
                                      least(z0 + spacing, first + 2 * reach) + blur};
        if (in_jets)
            add_partner(list, partner);
        sectors &= ~sectors_with(l.items, i + 1, pass->seed_skips + 1);
    }
}

static void pair_layer(const geometry_draft *draft, const trk_pass_config *pass, uint32_t target, seed_partner *table)
{
    const trk_layer *layer = &draft->layers[target];
    if (pass->finder != TRK_FINDER_CKF || !sectors_starting(draft, pass, target, NULL, 0))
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
