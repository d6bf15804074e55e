#include "tests/gpu/toy.h"

#include "tests/check.h"

static const double HALF_WIDTH = 10, HALF_LENGTH = 1500, PION_MASS = 0.13957;

static trk_module stave(const toy_design *design, int layer, double r, double phi)
{
    const double tilt = 0.15, c = cos(phi + tilt), s = sin(phi + tilt);
    const bool strips = design->first_strips > 0 && layer >= design->first_strips;
    return (trk_module){
        .layer = (uint32_t)layer,
        .center = {r * cos(phi), r * sin(phi), 0},
        .rotation = {-s, c, 0, 0, 0, 1, c, s, 0},
        .half_u = {HALF_WIDTH, HALF_WIDTH},
        .half_v = HALF_LENGTH,
        .pitch = {0.05F, strips ? 2 * HALF_LENGTH : 0.1},
        .resolution = {0.01F, 0.03F},
        .readout_side = 1,
        .x_over_x0 = design->x_over_x0,
    };
}

trk_detector toy_detector(toy_design design)
{
    sim_list modules = {0};
    for (int layer = 0; layer < design.layers; layer++) {
        const double r = 35 + layer * fmin(50, 800.0 / design.layers);
        const int count = (int)ceil(M_PI * r / (0.85 * HALF_WIDTH));
        for (int i = 0; i < count; i++) {
            trk_module module = stave(&design, layer, r, 2 * M_PI * i / count);
            module.geometry_id = modules.count;
            SIM_APPEND(&modules, module);
        }
    }
    return (trk_detector){.modules = modules.items,
                          .module_count = (uint32_t)modules.count,
                          .field.value = {0, 0, design.field},
                          .beam = {.sigma = {0.015F, 0.015F, 30}}};
}

toy_state toy_start(const trk_detector *detector, const double parameters[PARAMETERS])
{
    const double d0 = parameters[D0], phi = parameters[PHI];
    const float *beam = detector->beam.position;
    return (toy_state){
        {beam[0] - d0 * sin(phi), beam[1] + d0 * cos(phi), parameters[Z0]}, phi, parameters[THETA], parameters[QOP]};
}

static toy_state advanced(const trk_detector *detector, toy_state state, double s)
{
    const double half_turn = -0.5 * s * 0.299792458e-3 * detector->field.value[2] * state.qop / sin(state.theta);
    const double chord = half_turn == 0 ? s : s * sin(half_turn) / half_turn;
    state.position[0] += chord * cos(state.phi + half_turn);
    state.position[1] += chord * sin(state.phi + half_turn);
    state.position[2] += s / tan(state.theta);
    state.phi += 2 * half_turn;
    return state;
}

static double coordinate(const trk_module *module, int axis, const toy_state *state)
{
    double sum = 0;
    for (int i = 0; i < 3; i++)
        sum += (state->position[i] - module->center[i]) * module->rotation[3 * axis + i];
    return sum;
}

/* The height above the module's plane that a mm of transverse path gains. */
static double approach(const trk_module *module, const toy_state *state)
{
    return module->rotation[6] * cos(state->phi) + module->rotation[7] * sin(state->phi);
}

double toy_move(const trk_detector *detector, uint32_t index, toy_state *state, double local[2])
{
    const trk_module *module = &detector->modules[index];
    double path = 0;
    for (int newton = 0; newton < 6; newton++) {
        const double s = -coordinate(module, 2, state) / approach(module, state);
        *state = advanced(detector, *state, s);
        path += s;
    }
    local[0] = coordinate(module, 0, state);
    local[1] = coordinate(module, 1, state);
    return path;
}

double toy_scattering(const trk_module *module, const toy_state *state)
{
    const double thickness = module->x_over_x0 / fabs(approach(module, state) * sin(state->theta));
    const double beta = 1 / hypot(1, PION_MASS * state->qop);
    if (thickness == 0)
        return 0;
    return 0.0136 * fabs(state->qop) / beta * sqrt(thickness) * (1 + 0.038 * log(thickness / (beta * beta)));
}

void toy_kink(toy_state *state, double across, double in_theta)
{
    state->phi += across / sin(state->theta);
    state->theta += in_theta;
}

toy_track toy_particle(const trk_detector *detector, double pt, sim_random *random)
{
    toy_track track = {0};
    track.parameters[D0] = detector->beam.sigma[0] * sim_gaussian(random);
    track.parameters[Z0] = detector->beam.position[2] + detector->beam.sigma[2] * sim_uniform(random, -1, 1);
    track.parameters[PHI] = sim_uniform(random, -M_PI, M_PI);
    track.parameters[THETA] = 2 * atan(exp(-sim_uniform(random, -1, 1)));
    track.parameters[QOP] = (random_below(random, 2) ? 1 : -1) * sin(track.parameters[THETA]) / pt;
    return track;
}

/* Of the staves that lie ahead and face the track, the nearest that it hits; TRK_NONE if there is none. */
static uint32_t next_module(const trk_detector *detector, const toy_state *state)
{
    const double farthest = 160; /* more than three layers' spacing */
    uint32_t nearest = TRK_NONE;
    double shortest = farthest;
    for (uint32_t index = 0; index < detector->module_count; index++) {
        const trk_module *module = &detector->modules[index];
        const double dx = module->center[0] - state->position[0], dy = module->center[1] - state->position[1];
        const double reach = shortest + HALF_WIDTH;
        if (dx * dx + dy * dy > reach * reach || approach(module, state) < 0.3)
            continue;
        toy_state there = *state;
        double local[2];
        const double s = toy_move(detector, index, &there, local);
        if (s > 1e-3 && s < shortest && fabs(local[0]) < HALF_WIDTH && fabs(local[1]) < HALF_LENGTH &&
            fabs(coordinate(module, 2, &there)) < 1e-6) {
            nearest = index;
            shortest = s;
        }
    }
    return nearest;
}

void toy_fly(const trk_detector *detector, toy_track *track, sim_random *random)
{
    toy_fly_on(detector, toy_start(detector, track->parameters), track, random);
}

void toy_fly_on(const trk_detector *detector, toy_state state, toy_track *track, sim_random *random)
{
    track->count = 0;
    for (uint32_t index; track->count < TOY_MAX_HITS && (index = next_module(detector, &state)) != TRK_NONE;) {
        const trk_module *module = &detector->modules[index];
        toy_hit *hit = &track->hits[track->count++];
        hit->module = index;
        toy_move(detector, index, &state, hit->local);
        if (!random)
            continue;
        for (int k = 0; k < 2; k++)
            hit->local[k] += module->resolution[k] * sim_gaussian(random);
        const double angle = toy_scattering(module, &state), across = angle * sim_gaussian(random);
        toy_kink(&state, across, angle * sim_gaussian(random));
    }
}

void toy_drop_layer(const trk_detector *detector, toy_track *track, uint32_t layer)
{
    int kept = 0;
    for (int i = 0; i < track->count; i++)
        if (detector->modules[track->hits[i].module].layer != layer)
            track->hits[kept++] = track->hits[i];
    track->count = kept;
}

void add_toy_hits(test_input *input, const trk_detector *detector, const toy_track *track)
{
    for (int i = 0; i < track->count; i++) {
        const toy_hit *hit = &track->hits[i];
        const float *sigma = detector->modules[hit->module].resolution;
        add_measurement(input, hit->module, (float[]){hit->local[0], hit->local[1]},
                        (float[]){sigma[0] * sigma[0], sigma[1] * sigma[1]});
    }
}

found_track first_track(const trk_results *results, uint32_t event)
{
    if (results->events_track_count[event] == 0)
        return (found_track){.row = TRK_NONE};
    found_track found = {0};
    for (uint32_t earlier = 0; earlier < event; earlier++)
        found.row += results->events_track_count[earlier];
    for (uint32_t earlier = 0; earlier < found.row; earlier++)
        found.first_hit += results->tracks_hit_count[earlier];
    found.count = results->tracks_hit_count[found.row];
    return found;
}

bool has_first_measurements(const trk_results *results, uint32_t event, int count)
{
    const found_track found = first_track(results, event);
    bool same = found.count == (uint32_t)count;
    for (uint32_t i = 0; same && i < found.count; i++)
        same = results->hits_measurement[found.first_hit + i] == i;
    return same;
}
