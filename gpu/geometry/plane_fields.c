/* gpu/geometry/plane_fields.c: what seeding must know of the field before each plane, and how finely the transport must
 * look at it. A spectrometer's is in one part of it, so no one curvature holds from the source to the last plane. */
#include "gpu/geometry/build.h"
#include "gpu/kalman/transport.h"

enum { GAP_STEPS = 16, SEED_GAPS = 3 }; /* the second is how many gaps a seed's hits may span */

/* Sums for the way from one plane to the next, as bends. */
typedef struct {
    float length, integral;
    interval bend;
    float lift, axial;
} gap_survey;

static void add_gap(gap_survey *sum, gap_survey gap)
{
    sum->length += gap.length;
    sum->integral += gap.integral;
    sum->bend = (interval){least(sum->bend.low, gap.bend.low), most(sum->bend.high, gap.bend.high)};
    sum->lift = most(sum->lift, gap.lift);
    sum->axial = most(sum->axial, gap.axial);
}

static const gap_survey NO_GAP = {0, 0, {TRK_HUGE, -TRK_HUGE}, 0, 0};

/* On the line through the plane's middle, and halfway to its ends along the main field. */
static gap_survey survey_gap(const trk_geometry *g, const trk_layer *layer, float y, float from)
{
    gap_survey gap = NO_GAP;
    const float length = most(layer->position - from, TRK_TINY_LENGTH) / (3 * GAP_STEPS);
    for (int step = 0; step < GAP_STEPS; step++)
        for (int side = 1; side <= 3; side++) {
            const vec3 b = field_at(g, vec3_of(lerp_between(from, layer->position, ((float)step + 0.5f) / GAP_STEPS), y,
                                               lerp_between(layer->along_min, layer->along_max, 0.25f * (float)side)));
            const float bend = -TRK_GEV_PER_TESLA_MM * b.z;
            add_gap(&gap, (gap_survey){length,
                                       bend * length,
                                       {bend, bend},
                                       TRK_GEV_PER_TESLA_MM * fabsf(b.y),
                                       TRK_GEV_PER_TESLA_MM * fabsf(b.x)});
        }
    return gap;
}

static float gap_start(const trk_geometry *g, uint32_t layer)
{
    return layer > 0 ? g->layers[layer - 1].position : g->source.distance;
}

/* The mean y of each layer's modules. */
static void find_middles(const geometry_draft *draft, float middles[TRK_MAX_LAYERS])
{
    float modules[TRK_MAX_LAYERS] = {0};
    memset(middles, 0, TRK_MAX_LAYERS * sizeof *middles);
    for (const trk_sensor *sensor = draft->sensors; sensor < draft->sensors + draft->sensors_count; sensor++)
        middles[sensor->layer] += (sensor->center.y - middles[sensor->layer]) / ++modules[sensor->layer];
}

/* Of a stiff track on its way to a plane, for q/pT = 1. */
static float turn_in_gap(const trk_geometry *g, uint32_t layer, float y, float early)
{
    const float q_over_pt = 1e-3f, to = g->layers[layer].position;
    const float from = lerp_between(gap_start(g, layer), to, early);
    trk_helix h = {{from, y, 0.5f * (g->layers[layer].along_min + g->layers[layer].along_max)}, 1, 0, 0, q_over_pt, 0};
    move_in_field(g, &h, to - from);
    return h.sin_phi / q_over_pt;
}

/* A solenoid's field changes slowly, but a dipole has edges between the planes, and some are sharp. */
static void shorten_pieces(trk_geometry *g, const float *middles, float whole_turn)
{
    enum { STARTS = 4, MOST_PIECES = 1024 };
    const float tolerance = 1e-4f, shortest = 4; /* of the whole turn; mm */
    g->most_pieces = MOST_PIECES;
    trk_geometry fine = *g;
    fine.pieces_a_mm = 1 / shortest;
    for (uint32_t layer = 0; layer < g->layer_counts.count; layer++)
        for (int start = 0; start < STARTS; start++) {
            const float early = 0.03f * (float)start, exact = turn_in_gap(&fine, layer, middles[layer], early);
            while (2 * g->pieces_a_mm < fine.pieces_a_mm &&
                   fabsf(turn_in_gap(g, layer, middles[layer], early) - exact) > tolerance * whole_turn)
                g->pieces_a_mm *= 2;
        }
}

trk_status draft_plane_fields(geometry_draft *draft, trk_error *error)
{
    trk_geometry *g = &draft->geometry;
    if (!DRAFT_ARRAY(draft, plane_fields, has_planes(g) ? draft->layers_count : 0))
        return draft_out_of_memory(error);
    if (!has_planes(g))
        return TRK_OK;
    gap_survey gaps[TRK_MAX_LAYERS], whole = NO_GAP;
    float turn = 0, middles[TRK_MAX_LAYERS];
    find_middles(draft, middles);
    for (uint32_t i = 0; i < draft->layers_count; i++) {
        gaps[i] = survey_gap(g, &g->layers[i], middles[i], gap_start(g, i));
        add_gap(&whole, gaps[i]);
        turn += fabsf(gaps[i].integral);
        gap_survey seen = from_spot(g) ? whole : NO_GAP;
        for (uint32_t gap = i + 1 - least_u32(i + 1, SEED_GAPS); gap <= i && !from_spot(g); gap++)
            add_gap(&seen, gaps[gap]);
        draft->plane_fields[i] = (plane_field){seen.integral / seen.length, most(-whole.bend.low, whole.bend.high),
                                               seen.bend.high - seen.bend.low, whole.lift, whole.axial};
    }
    g->central_bend = -whole.bend.low > whole.bend.high ? whole.bend.low : whole.bend.high;
    g->bending_length = g->central_bend != 0 ? turn / fabsf(g->central_bend) : 0;
    if (field_bends(g))
        shorten_pieces(g, middles, turn);
    return TRK_OK;
}
