#include "tools/sim/readout.h"

#include "tools/sim/charge.h"
#include "tools/sim/gas.h"

#include <stdlib.h>

static int compare_hits(const void *left, const void *right)
{
    const sim_hit *a = *(const sim_hit *const *)left, *b = *(const sim_hit *const *)right;
    if (a->module != b->module)
        return a->module < b->module ? -1 : 1;
    return (a > b) - (a < b);
}

static uint32_t cell_key(const sim_cell *cell)
{
    return (uint32_t)cell->channel[1] << 16 | cell->channel[0];
}

/* Activations break ties, so that a sum does not depend on how the C library sorts. */
static int compare_cells(const void *left, const void *right)
{
    const sim_cell *a = left, *b = right;
    if (cell_key(a) != cell_key(b))
        return cell_key(a) < cell_key(b) ? -1 : 1;
    return (a->activation > b->activation) - (a->activation < b->activation);
}

/* Moves one module's cells to the rows. */
static void flush_cells(const trk_module *module, uint32_t module_row, sim_list *pending, sim_rows *rows)
{
    if (pending->count == 0)
        return;
    sim_cell *cells = pending->items;
    qsort(cells, pending->count, sizeof *cells, compare_cells);
    for (size_t i = 0; i < pending->count;) {
        sim_cell merged = cells[i];
        for (i++; i < pending->count && cell_key(&cells[i]) == cell_key(&merged); i++)
            if (module->charge_spread > 0)
                merged.activation += cells[i].activation;
        if (sim_is_gas(module))
            merged.activation = sim_gas_digitise(module, merged.activation);
        if (merged.activation == 0)
            continue;
        SIM_APPEND(&rows->module, module_row);
        SIM_APPEND(&rows->channel0, merged.channel[0]);
        SIM_APPEND(&rows->channel1, merged.channel[1]);
        SIM_APPEND(&rows->activation, merged.activation);
    }
    pending->count = 0;
}

static void smear_hit(const trk_module *module, const sim_hit *hit, sim_random *random, sim_rows *rows)
{
    SIM_APPEND(&rows->module, hit->module);
    trk_place grid = trk_grid_of_local(module, sim_hit_local(hit));
    for (int axis = 0; axis < 2; axis++) {
        const double sigma = module->resolution[axis] > 0 ? module->resolution[axis] : module->pitch[axis] / sqrt(12);
        const float variance = (float)(sigma * sigma);
        grid.at[axis] += sigma * sim_gaussian(random);
        SIM_APPEND(&rows->variance, variance);
    }
    const trk_place smeared = trk_measured_local(module, grid);
    for (int axis = 0; axis < 2; axis++) {
        const double limit = 2 * trk_module_half_size(module, axis); /* beyond it a position is bad input */
        const float local = (float)fmin(fmax(smeared.at[axis], -limit), limit);
        SIM_APPEND(&rows->local, local);
    }
}

static bool rows_failed(const sim_rows *rows)
{
    bool failed = false;
#define X(name, ...) failed |= rows->name.failed;
    TRK_INPUT_COLUMNS(X)
#undef X
    return failed;
}

static trk_status read_out_sorted(const trk_detector *detector, const sim_hit *const *hits, size_t count, bool smear,
                                  sim_random *random, sim_rows *rows, trk_error *error)
{
    const size_t row_limit = rows->module.count + TRK_MAX_EVENT_CELLS;
    sim_list cells = {0};
    for (size_t i = 0; i < count && rows->module.count + cells.count <= row_limit; i++) {
        const trk_module *module = &detector->modules[hits[i]->module];
        if (smear)
            smear_hit(module, hits[i], random, rows);
        else
            sim_deposit(module, hits[i], random, &cells);
        if (i + 1 == count || hits[i + 1]->module != hits[i]->module)
            flush_cells(module, hits[i]->module, &cells, rows);
    }
    free(cells.items);
    if (cells.failed || rows_failed(rows))
        return trk_fail(error, "out of memory for the cells");
    if (rows->module.count + cells.count > row_limit)
        return trk_fail(error, "more than the limit of %d cells; ask for fewer particles", TRK_MAX_EVENT_CELLS);
    return TRK_OK;
}

trk_status sim_read_out(const trk_detector *detector, const sim_list *hits, bool smear, sim_random *random,
                        sim_rows *rows, trk_error *error)
{
    if (hits->count == 0)
        return TRK_OK;
    const sim_hit **by_module = calloc(hits->count, sizeof(const sim_hit *));
    if (!by_module)
        return trk_fail(error, "out of memory for %zu hits", hits->count);
    for (size_t i = 0; i < hits->count; i++)
        by_module[i] = (const sim_hit *)hits->items + i;
    qsort(by_module, hits->count, sizeof(const sim_hit *), compare_hits);
    const trk_status status = read_out_sorted(detector, by_module, hits->count, smear, random, rows, error);
    free(by_module);
    return status;
}

void sim_rows_free(sim_rows *rows)
{
#define X(name, ...) free(rows->name.items);
    TRK_INPUT_COLUMNS(X)
#undef X
    *rows = (sim_rows){0};
}
