#include "tests/gpu/flood_fill.h"

#include "tests/check.h"

#include <stdlib.h>

typedef struct {
    double activation;
    bool lit;
    uint32_t measurement;
} pixel;

typedef struct {
    int channels[2];
    pixel *pixels; /* row by row, which is the order of the contract */
} picture;

typedef struct {
    int low[2], high[2];
    double activation, moment[2];
} cluster;

static pixel *pixel_at(const picture *p, int channel0, int channel1)
{
    return &p->pixels[(size_t)channel1 * p->channels[0] + channel0];
}

static picture paint(const trk_detector *detector, uint32_t index, const trk_events *event)
{
    const trk_module *module = &detector->modules[index];
    picture p = {.channels = {(int)trk_module_channels(module, 0), (int)trk_module_channels(module, 1)}};
    const size_t area = (size_t)p.channels[0] * p.channels[1];
    p.pixels = calloc(area, sizeof *p.pixels);
    for (size_t i = 0; i < event->offset[1] - event->offset[0]; i++)
        if (event->module[i] == index) {
            pixel *cell = pixel_at(&p, event->channel0[i], event->channel1[i]);
            cell->activation += event->activation[i];
            cell->lit = !module->dead && cell->activation >= module->threshold;
        }
    for (uint32_t i = 0; i < detector->dead_cell_count; i++)
        if (detector->dead_cells[i].module == index)
            pixel_at(&p, detector->dead_cells[i].channel0, detector->dead_cells[i].channel1)->lit = false;
    for (size_t i = 0; i < area; i++)
        p.pixels[i].measurement = TRK_NONE;
    return p;
}

static cluster flood(const picture *p, int start, uint32_t measurement, int *stack)
{
    cluster c = {.low = {INT32_MAX, INT32_MAX}};
    int depth = 0;
    stack[depth++] = start;
    p->pixels[start].measurement = measurement;
    while (depth > 0) {
        const int place = stack[--depth], at[2] = {place % p->channels[0], place / p->channels[0]};
        c.activation += p->pixels[place].activation;
        for (int k = 0; k < 2; k++) {
            c.low[k] = at[k] < c.low[k] ? at[k] : c.low[k];
            c.high[k] = at[k] > c.high[k] ? at[k] : c.high[k];
            c.moment[k] += at[k] * p->pixels[place].activation;
        }
        for (int around = 0; around < 9; around++) {
            const int u = at[0] + around % 3 - 1, v = at[1] + around / 3 - 1;
            if (u < 0 || v < 0 || u >= p->channels[0] || v >= p->channels[1])
                continue;
            pixel *neighbour = pixel_at(p, u, v);
            if (neighbour->lit && neighbour->measurement == TRK_NONE) {
                neighbour->measurement = measurement;
                stack[depth++] = (int)(neighbour - p->pixels);
            }
        }
    }
    return c;
}

static void assert_measurement(const trk_module *module, const cluster *c, const trk_results *results, size_t row)
{
    for (int k = 0; k < 2; k++) {
        const bool measured = trk_module_channels(module, k) > 1;
        const double pitch = module->pitch[k], half = trk_module_half_size(module, k);
        const double mean = c->activation > 0 ? c->moment[k] / c->activation : 0.5 * (c->low[k] + c->high[k]);
        const double sigma = measured && module->resolution[k] > 0 ? module->resolution[k] : pitch / sqrt(12);
        const int size = c->high[k] - c->low[k] + 1;
        assert_int_equal(results->measurements_size[2 * row + k], size);
        assert_near(results->measurements_local[2 * row + k],
                    measured ? (mean + 0.5) * pitch - half + module->shift[k] : 0, 3e-7 * half + 1e-3 * size * pitch);
        assert_near(results->measurements_variance[2 * row + k] / (sigma * sigma), 1, 1e-6);
    }
}

/* `first` is the event's first row of measurements. Returns the event's measurements so far. */
static uint32_t assert_module(const trk_detector *detector, uint32_t module, const trk_events *event,
                              const trk_results *results, size_t first, uint32_t count, const uint32_t *links)
{
    const picture p = paint(detector, module, event);
    const int area = p.channels[0] * p.channels[1];
    int *stack = malloc(area * sizeof *stack);
    for (int place = 0; place < area; place++)
        if (p.pixels[place].lit && p.pixels[place].measurement == TRK_NONE) {
            const cluster c = flood(&p, place, count, stack);
            assert_true(first + count < results->rows[TRK_TABLE_measurements]);
            assert_int_equal(results->measurements_module[first + count], module);
            assert_measurement(&detector->modules[module], &c, results, first + count++);
        }
    for (size_t i = 0; i < event->offset[1] - event->offset[0]; i++)
        if (event->module[i] == module)
            assert_int_equal(links[i], pixel_at(&p, event->channel0[i], event->channel1[i])->measurement);
    free(stack);
    free(p.pixels);
    return count;
}

static bool has_cells(const trk_events *event, uint32_t module)
{
    for (size_t i = 0; i < event->offset[1] - event->offset[0]; i++)
        if (event->module[i] == module)
            return true;
    return false;
}

void assert_clusters(const trk_detector *detector, const trk_events *events, const trk_results *results)
{
    size_t first = 0;
    for (uint32_t index = 0; index < events->count; index++) {
        const trk_events event = trk_events_slice(events, index, 1);
        const size_t first_cell = event.offset[0] - events->offset[0];
        assert_int_equal(results->events_status[index], TRK_EVENT_GOOD);
        assert_int_equal(results->events_cell_link_count[index], event.offset[1] - event.offset[0]);
        uint32_t count = 0;
        for (uint32_t module = 0; module < detector->module_count; module++)
            if (has_cells(&event, module))
                count = assert_module(detector, module, &event, results, first, count,
                                      &results->cell_links_measurement[first_cell]);
        assert_int_equal(results->events_measurement_count[index], count);
        first += count;
    }
}
