#include "tests/gpu/input.h"

#include <stdlib.h>

void add_cell(test_input *input, uint32_t module, uint32_t channel0, uint32_t channel1, float activation)
{
    const uint16_t channels[2] = {(uint16_t)channel0, (uint16_t)channel1};
    SIM_APPEND(&input->rows.module, module);
    SIM_APPEND(&input->rows.channel0, channels[0]);
    SIM_APPEND(&input->rows.channel1, channels[1]);
    SIM_APPEND(&input->rows.activation, activation);
}

void add_measurement(test_input *input, uint32_t module, const float local[2], const float variance[2])
{
    SIM_APPEND(&input->rows.module, module);
    sim_list_append(&input->rows.local, local, 2 * sizeof *local);
    sim_list_append(&input->rows.variance, variance, 2 * sizeof *variance);
}

void add_row_of(test_input *input, const trk_events *events, size_t row)
{
    if (events->clustered)
        add_measurement(input, events->module[row], &events->local[2 * row], &events->variance[2 * row]);
    else
        add_cell(input, events->module[row], events->channel0[row], events->channel1[row], events->activation[row]);
}

void end_event(test_input *input)
{
    const uint64_t start = 0, end = input->rows.module.count;
    if (input->offset.count == 0)
        SIM_APPEND(&input->offset, start);
    SIM_APPEND(&input->offset, end);
}

void add_event_of(test_input *input, const trk_events *events, uint32_t event)
{
    const trk_events alone = trk_events_slice(events, event, 1);
    for (size_t row = 0; row < alone.offset[1] - alone.offset[0]; row++)
        add_row_of(input, &alone, row);
    end_event(input);
}

trk_events events_of(const test_input *input)
{
    const sim_rows *rows = &input->rows;
    return (trk_events){
        .count = (uint32_t)input->offset.count - 1,
        .clustered = rows->local.count > 0,
        .offset = input->offset.items,
        .module = rows->module.items,
        .channel0 = rows->channel0.items,
        .channel1 = rows->channel1.items,
        .activation = rows->activation.items,
        .local = rows->local.items,
        .variance = rows->variance.items,
    };
}

void free_input(test_input *input)
{
    sim_rows_free(&input->rows);
    free(input->offset.items);
    *input = (test_input){0};
}

uint32_t random_below(sim_random *random, uint32_t count)
{
    return (uint32_t)sim_uniform(random, 0, count);
}

test_input shuffled(const trk_events *events, sim_random *random)
{
    test_input copy = {0};
    for (uint32_t event = 0; event < events->count; event++) {
        const trk_events alone = trk_events_slice(events, event, 1);
        const uint32_t rows = (uint32_t)(alone.offset[1] - alone.offset[0]);
        uint32_t *order = calloc(rows + 1, sizeof *order);
        for (uint32_t i = 0; i < rows; i++) {
            const uint32_t other = random_below(random, i + 1);
            order[i] = order[other];
            order[other] = i;
        }
        for (uint32_t i = 0; i < rows; i++)
            add_row_of(&copy, &alone, order[i]);
        end_event(&copy);
        free(order);
    }
    return copy;
}

sim_batch simulate_particles(const trk_detector *detector, uint32_t particles, uint32_t events)
{
    sim_options options = sim_options_default();
    options.particles = particles;
    options.noise = 0.05;
    return simulate(detector, &options, events);
}
