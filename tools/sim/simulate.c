#include "tools/sim/simulate.h"

#include "tools/sim/generator.h"

#include <inttypes.h>
#include <stdlib.h>

static const double noise_hits_per_module = 0.8; /* about TrackML's */

static double mean_noise_hits(const trk_detector *detector, const sim_options *options)
{
    return options->noise * noise_hits_per_module * detector->module_count;
}

double sim_expected_hits(const trk_detector *detector, const sim_options *options)
{
    const double hits_per_particle = 15;
    return hits_per_particle * sim_mean_particle_count(options) + mean_noise_hits(detector, options);
}

static void add_noise(const trk_detector *detector, const sim_options *options, sim_random *random, sim_list *hits)
{
    const uint32_t count = sim_poisson(random, mean_noise_hits(detector, options));
    for (uint32_t i = 0; i < count; i++) {
        const uint32_t row = (uint32_t)sim_uniform(random, 0, detector->module_count);
        const trk_module *module = &detector->modules[row];
        const double v = module->half_v * sim_uniform(random, -1, 1);
        const double u = sim_module_taper(module, module->half_u, v) * sim_uniform(random, -1, 1);
        const sim_hit hit = {row, TRK_HIT_NOISE, {(float)u, (float)v}, {0, 0, 1}, 1};
        if (!module->dead && trk_module_contains(module, (trk_place){{u, v}}))
            SIM_APPEND(hits, hit);
    }
}

static trk_particle true_particle(const sim_particle *particle, size_t row)
{
    const dvec vertex = particle->position, momentum = dvec_scale(particle->momentum, particle->direction);
    return (trk_particle){
        .id = row + 1,
        .pdg = sim_species_pdg(particle->species, particle->charge),
        .collision = particle->collision,
        .charge = (float)particle->charge,
        .vertex = {vertex.x, vertex.y, vertex.z},
        .momentum = {momentum.x, momentum.y, momentum.z},
    };
}

static trk_true_hit true_hit(const trk_module *module, const sim_hit *hit)
{
    trk_true_hit truth = {.module = hit->module, .particle = hit->particle, .weight = hit->particle != TRK_HIT_NOISE};
    const trk_place local = trk_measured_local(module, trk_grid_of_local(module, sim_hit_local(hit)));
    for (int axis = 0; axis < 2; axis++)
        truth.local[axis] = (float)local.at[axis];
    return truth;
}

static trk_status write_truth(const trk_detector *detector, const sim_list *particles, const sim_list *hits,
                              trk_truth *truth, trk_error *error)
{
    truth->particles = calloc(particles->count + 1, sizeof *truth->particles);
    truth->hits = calloc(hits->count + 1, sizeof *truth->hits);
    if (!truth->particles || !truth->hits)
        return trk_fail(error, "out of memory for the truth of %zu hits", hits->count);
    truth->particle_count = (uint32_t)particles->count;
    truth->hit_count = (uint32_t)hits->count;
    truth->weighted = true;
    for (size_t i = 0; i < particles->count; i++)
        truth->particles[i] = true_particle((const sim_particle *)particles->items + i, i);
    for (size_t i = 0; i < hits->count; i++) {
        const sim_hit *hit = (const sim_hit *)hits->items + i;
        truth->hits[i] = true_hit(&detector->modules[hit->module], hit);
        if (hit->particle != TRK_HIT_NOISE)
            truth->particles[hit->particle].hits++;
    }
    return TRK_OK;
}

static trk_status make_hits(const sim_world *world, const sim_options *options, sim_random *random, sim_list *particles,
                            sim_list *hits, trk_error *error)
{
    const double noise_hits = mean_noise_hits(world->detector, options);
    const double usual_turns = world->has_gas ? 4 : 0.6, turns = options->turns > 0 ? options->turns : usual_turns;
    sim_generate(options, world, random, particles);
    for (size_t i = 0; i < particles->count && (double)hits->count + noise_hits <= TRK_MAX_EVENT_CELLS; i++) {
        sim_particle flying = ((const sim_particle *)particles->items)[i];
        sim_transport(world, &flying, (int32_t)i, turns, random, hits);
    }
    if ((double)hits->count + noise_hits > TRK_MAX_EVENT_CELLS)
        return trk_fail(error, "more than the limit of %d hits; ask for fewer particles or less noise",
                        TRK_MAX_EVENT_CELLS);
    add_noise(world->detector, options, random, hits);
    return particles->failed || hits->failed ? trk_fail(error, "out of memory for the particles and hits") : TRK_OK;
}

static trk_status make_event(const sim_world *world, const sim_options *options, uint64_t id, sim_rows *rows,
                             trk_truth *truth, trk_error *error)
{
    sim_random random = sim_random_stream(options->seed, id);
    sim_list particles = {0}, hits = {0};
    trk_status status = make_hits(world, options, &random, &particles, &hits, error);
    if (status == TRK_OK)
        status = write_truth(world->detector, &particles, &hits, truth, error);
    if (status == TRK_OK)
        status = sim_read_out(world->detector, &hits, options->smear, &random, rows, error);
    if (status != TRK_OK)
        trk_error_prefix(error, "event %" PRIu64, id);
    free(particles.items);
    free(hits.items);
    return status;
}

static trk_status fill_batch(const sim_world *world, const sim_options *options, uint64_t first, uint32_t count,
                             sim_batch *batch, trk_error *error)
{
    batch->ids = calloc((size_t)count + 1, sizeof *batch->ids);
    batch->truth = calloc((size_t)count + 1, sizeof *batch->truth);
    batch->offset = calloc((size_t)count + 1, sizeof *batch->offset);
    if (!batch->ids || !batch->truth || !batch->offset)
        return trk_fail(error, "out of memory for %u events", count);
    for (uint32_t i = 0; i < count; i++) {
        batch->events.count++;
        batch->ids[i] = first + i;
        TRK_TRY(make_event(world, options, first + i, &batch->rows, &batch->truth[i], error));
        batch->offset[i + 1] = batch->rows.module.count;
    }
    return TRK_OK;
}

trk_status sim_batch_make(const sim_world *world, const sim_options *options, uint64_t first, uint32_t count,
                          sim_batch *batch, trk_error *error)
{
    *batch = (sim_batch){0};
    const trk_status status = fill_batch(world, options, first, count, batch, error);
    if (status != TRK_OK) {
        sim_batch_free(batch);
        return status;
    }
    batch->events = (trk_events){.count = count, .clustered = options->smear, .offset = batch->offset};
#define X(name, ...) batch->events.name = batch->rows.name.items;
    TRK_INPUT_COLUMNS(X)
#undef X
    return TRK_OK;
}

void sim_batch_free(sim_batch *batch)
{
    for (uint32_t i = 0; i < batch->events.count; i++)
        trk_truth_free(&batch->truth[i]);
    free(batch->ids);
    free(batch->truth);
    free(batch->offset);
    sim_rows_free(&batch->rows);
    *batch = (sim_batch){0};
}
