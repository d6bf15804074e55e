#include "gpu/plan.h"

#include "gpu/collect/store.h"
#include "gpu/pipeline.h"

static const uint32_t MAX_ITEMS = 1U << 30;
static const float HEADROOM = 1.25f;     /* over what a batch was seen to need */
static const float MOST_QUEUED = 64;     /* items for each row */
static const float KEPT_A_BATCH = 0.98f; /* of what was learnt */
static const double SPARE = 1.1;         /* in a plan that is to serve later batches too */
enum { SMALLEST_BUFFER = 4096, FAR_LARGER = 16 };

static bool is_mostly_gas(const trk_geometry *geometry)
{
    return 2 * geometry->gas_count > geometry->sensor_count;
}

float plan_cells_a_row(const trk_geometry *geometry, bool clustered)
{
    const float in_gas = 12, in_silicon = 3.3f;
    return !clustered ? 1 : is_mostly_gas(geometry) ? in_gas : in_silicon;
}

buffer_factors plan_first_factors(const trk_geometry *geometry, bool clustered)
{
    buffer_size sizes[BUFFER_COUNT];
    pipeline_buffer_sizes(sizes);
    buffer_factors factors = {0};
    for (trk_buffer buffer = 0; buffer < BUFFER_COUNT; buffer++) {
        const buffer_size size = sizes[buffer];
        const float a_cell = is_mostly_gas(geometry) && size.a_gas_cell > 0 ? size.a_gas_cell : size.a_cell;
        factors.usual[buffer] = a_cell * plan_cells_a_row(geometry, clustered);
    }
    return factors;
}

/* Up to the next of 16 steps an octave, so that similar batches need equal plans. */
static uint32_t rounded_up(double items)
{
    if (items > MAX_ITEMS)
        return MAX_ITEMS + 1;
    const uint32_t whole = (uint32_t)items + SMALLEST_BUFFER, step = 1U << (27 - __builtin_clz(whole));
    return (whole / step + 1) * step;
}

batch_plan plan_rows(const buffer_factors *factors, uint32_t events, uint64_t rows, bool clustered, unsigned requests)
{
    batch_plan plan = {.events = events,
                       .rows = rounded_up((double)rows),
                       .clustered = clustered,
                       .columns = trk_required_columns(clustered),
                       .requests = requests};
    for (trk_buffer buffer = 0; buffer < BUFFER_COUNT; buffer++) {
        const float learnt = most(factors->needed[buffer], factors->wished[buffer]);
        plan.capacity[buffer] = rounded_up((double)plan.rows * most(factors->usual[buffer], learnt));
    }
    return plan;
}

batch_plan plan_events(const buffer_factors *factors, const trk_events *events, unsigned requests)
{
    const uint32_t count = events->count;
    batch_plan plan = plan_rows(factors, count, events->offset[count] - events->offset[0], events->clustered, requests);
    plan.columns = trk_events_columns(events);
    plan.frames = events->clustered && events->packed_offset ? events->frame_count : 0;
    const trk_given_tracks *given = &events->given;
    if (!given->offset)
        return plan;
    plan.given = given_columns(given);
    const uint64_t first = given->offset[0], end = given->offset[count];
    plan.capacity[BUFFER_tracks] = rounded_up((double)(end - first));
    const uint32_t hits =
        given->hit_offset ? rounded_up((double)(given->hit_offset[end] - given->hit_offset[first])) : 0;
    plan.capacity[BUFFER_track_hits] = most_u32(plan.capacity[BUFFER_track_hits], hits);
    return plan;
}

bool plan_is_indexable(const batch_plan *plan, const trk_geometry *geometry)
{
    bool indexable = plan->rows <= MAX_ITEMS && (uint64_t)plan->events * geometry->row_count * PHI_BINS <= MAX_ITEMS;
    for (trk_buffer buffer = 0; buffer < BUFFER_COUNT; buffer++)
        indexable = indexable && plan->capacity[buffer] <= MAX_ITEMS;
    return indexable;
}

static bool is_far_larger(const batch_plan *plan, const batch_plan *need)
{
    return plan->rows / FAR_LARGER > need->rows || plan->events / FAR_LARGER > need->events;
}

/* The first, with each size raised to the other's. */
static batch_plan raised(batch_plan plan, const batch_plan *other)
{
    plan.events = most_u32(plan.events, other->events);
    plan.rows = most_u32(plan.rows, other->rows);
    for (trk_buffer buffer = 0; buffer < BUFFER_COUNT; buffer++)
        plan.capacity[buffer] = most_u32(plan.capacity[buffer], other->capacity[buffer]);
    return plan;
}

bool plan_serves(const batch_plan *plan, const batch_plan *need)
{
    const batch_plan both = raised(*need, plan);
    return memcmp(&both, plan, sizeof both) == 0 && !is_far_larger(plan, need);
}

batch_plan plan_widened(const batch_plan *need, const batch_plan *earlier)
{
    batch_plan plan = *need;
    plan.rows = rounded_up(SPARE * plan.rows);
    for (trk_buffer buffer = 0; buffer < BUFFER_COUNT; buffer++)
        plan.capacity[buffer] = rounded_up(SPARE * plan.capacity[buffer]);
    return is_far_larger(earlier, need) ? plan : raised(plan, earlier);
}

void plan_learn(buffer_factors *factors, uint64_t rows, const batch_control *control)
{
    const float a_row = HEADROOM / (float)(rows + SMALLEST_BUFFER);
    for (trk_buffer buffer = 0; buffer < BUFFER_COUNT; buffer++) {
        factors->needed[buffer] = most(factors->needed[buffer], a_row * (float)control->needed[buffer]);
        factors->wished[buffer] =
            most(factors->wished[buffer], least(a_row * (float)control->wished[buffer], MOST_QUEUED));
    }
}

void plan_forget_a_little(buffer_factors *factors)
{
    for (trk_buffer buffer = 0; buffer < BUFFER_COUNT; buffer++) {
        factors->needed[buffer] *= KEPT_A_BATCH;
        factors->wished[buffer] *= KEPT_A_BATCH;
    }
}

bool plan_shorten_queues(buffer_factors *factors)
{
    const float kept = 0.75f, smallest = 1e-3f;
    bool were_longer = false;
    for (trk_buffer queue = 0; queue < BUFFER_COUNT; queue++) {
        const float wished = factors->wished[queue];
        const bool is_longer = wished > most(factors->usual[queue], smallest);
        factors->wished[queue] = is_longer ? kept * wished : 0;
        were_longer |= is_longer;
    }
    return were_longer;
}
