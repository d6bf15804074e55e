/* gpu/geometry/plane_fields.c: what seeding must know of the field before each plane. A spectrometer's is in one part
 * of it, so no one curvature holds from the source to the last plane. */
#include "gpu/geometry/build.h"
#include "gpu/kalman/field.h"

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

static float middle_of_layer(const geometry_draft *draft, uint32_t layer)
{
    double sum = 0, modules = 0;
    for (const trk_sensor *sensor = draft->sensors; sensor < draft->sensors + draft->sensors_count; sensor++) {
        sum += sensor->layer == layer ? sensor->center.y : 0;
        modules += sensor->layer == layer;
    }
    return (float)(sum / modules);
}

trk_status draft_plane_fields(geometry_draft *draft, trk_error *error)
{
    trk_geometry *g = &draft->geometry;
    if (!DRAFT_ARRAY(draft, plane_fields, has_planes(g) ? draft->layers_count : 0))
        return draft_out_of_memory(error);
    if (!has_planes(g))
        return TRK_OK;
    gap_survey gaps[TRK_MAX_LAYERS], whole = NO_GAP;
    float turn = 0;
    for (uint32_t i = 0; i < draft->layers_count; i++) {
        const float from = i > 0 ? g->layers[i - 1].position : g->source.distance;
        gaps[i] = survey_gap(g, &g->layers[i], middle_of_layer(draft, i), from);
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
    return TRK_OK;
}
