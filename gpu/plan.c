#include "gpu/plan.h"

#include "gpu/collect/store.h"
#include "gpu/pipeline.h"

static const uint32_t MAX_ITEMS = 1U << 30;
static const float HEADROOM = 1.25f; /* over what a batch was seen to need */
static const float MOST_QUEUED = 64; /* items for each row */
enum { SMALLEST_BUFFER = 4096 };

/* These turn the factors for cells into ones for ready measurements. */
static const float CELLS_PER_MEASUREMENT = 3.3f, CELLS_PER_CLOUD = 8.5f;

buffer_factors plan_first_factors(const trk_geometry *geometry, bool clustered)
{
    const bool is_mostly_gas = 2 * geometry->gas_count > geometry->sensor_count;
    buffer_size sizes[BUFFER_COUNT];
    pipeline_buffer_sizes(sizes);
    buffer_factors factors;
    for (trk_buffer buffer = 0; buffer < BUFFER_COUNT; buffer++) {
        const buffer_size size = sizes[buffer];
        factors.items_a_row[buffer] = is_mostly_gas && size.a_gas_cell > 0
                                          ? size.a_gas_cell * (clustered ? CELLS_PER_CLOUD : 1)
                                          : size.a_cell * (clustered ? CELLS_PER_MEASUREMENT : 1);
    }
    return factors;
}

/* Up to the next of 16 steps an octave, so that similar batches have equal plans. */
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
    for (trk_buffer buffer = 0; buffer < BUFFER_COUNT; buffer++)
        plan.capacity[buffer] = rounded_up((double)plan.rows * factors->items_a_row[buffer]);
    return plan;
}

batch_plan plan_events(const buffer_factors *factors, const trk_events *events, unsigned requests)
{
    const uint32_t count = events->count;
    batch_plan plan = plan_rows(factors, count, events->offset[count] - events->offset[0], events->clustered, requests);
    plan.columns = trk_events_columns(events);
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

void plan_learn(buffer_factors *factors, const batch_plan *plan, const batch_control *control)
{
    const float rows = (float)plan->rows;
    for (trk_buffer queue = 0; queue < BUFFER_COUNT; queue++)
        if (control->wished[queue] > plan->capacity[queue])
            factors->items_a_row[queue] = least(HEADROOM * (float)control->wished[queue] / rows, MOST_QUEUED);
    if (control->halted)
        factors->items_a_row[control->buffer] = HEADROOM * (float)control->needed / rows;
}
