/* gpu/loopers/turns.h: fits each end of a leg, and takes it to its turns. */
#pragma once

#include "gpu/loopers/guesses.h"

typedef struct {
    ckf_space ckf; /* without a grid */
    trk_automaton_config config;
    trk_store store;
    leg_end *ends;   /* out */
    leg_turn *turns; /* out */
} find_turns_args;

/* The same path, flown the other way by the opposite charge. */
TRK_INLINE trk_helix helix_reversed(trk_helix h)
{
    const trk_helix back = {h.position, -h.cos_phi, -h.sin_phi, -h.slope, -h.q_over_pt, h.bend};
    return back;
}

/* Of `other` from `h`, where it passes that. */
TRK_INLINE void deviation_from(const trk_helix *h, trk_helix other, float delta[PAR_COUNT])
{
    helix_advance(&other, helix_path_to_point(&other, h->position));
    const vec3 d = vec3_sub(other.position, h->position), heading = vec3_of(other.cos_phi, other.sin_phi, 0);
    delta[PAR_LEFT] = helix_left(h, d);
    delta[PAR_Z] = d.z;
    delta[PAR_PHI] = trk_atan2(helix_left(h, heading), helix_ahead(h, heading));
    delta[PAR_SLOPE] = other.slope - h->slope;
    delta[PAR_Q_OVER_PT] = other.q_over_pt - h->q_over_pt;
}

/* Negative if the track has just passed it. */
TRK_INLINE float path_to_turn(const trk_helix *h, uint32_t side)
{
    const trk_orbit orbit = helix_orbit(h);
    const float turn = wrap_angle((side == SIDE_OUTER ? TRK_PI : 0) - orbit.phase);
    return (turn < -TRK_PI / 2 ? turn + 2 * TRK_PI : turn) / most(orbit.curvature, TINY_CURVATURE);
}

/* From 0 at the perigee to pi at the apex. */
TRK_INLINE float phase_at_radius(const trk_orbit *orbit, float radius)
{
    const float cosine = clamp(orbit_cosine_at(orbit, radius), -1, 1);
    return trk_atan2(sqrtf(1 - cosine * cosine), cosine);
}

/* The modules along a step that passes no turn, with levers as shares of it. A track near its apex grazes them, so each
 * layer counts as spread evenly over the radii that it spans. */
TRK_INLINE crossed_material modules_on_arc(const trk_geometry *g, const trk_state *state, float mass, float s)
{
    const trk_helix *h = &state->helix;
    const trk_orbit orbit = helix_orbit(h);
    const float from = vec3_perp(h->position), to = vec3_perp(helix_point(h, s));
    const float inner = least(from, to), outer = most(from, to);
    const float start = phase_at_radius(&orbit, from), turn = orbit.curvature * fabsf(s);
    const float inverse_beta2 = inverse_beta2_of(state->inverse_momentum, mass);
    crossed_material sum = {{0}, {0}};
    int32_t index = first_layer_above(g, SURFACE_CYLINDER, inner);
    while (index > 0 && g->layers[index - 1].high > inner)
        index--;
    for (; index < (int32_t)cylinder_count(g) && g->layers[index].low < outer; index++) {
        const trk_layer *layer = &g->layers[index];
        const float low = phase_at_radius(&orbit, most(layer->low, inner)),
                    high = phase_at_radius(&orbit, least(layer->high, outer));
        const float path = most(high - low, 0) / orbit.curvature * norm2(1, h->slope);
        const float obliquity = path / most(layer->high - layer->low, TRK_TINY_LENGTH);
        const float lever = clamp(1 - fabsf(0.5f * (low + high) - start) / most(turn, 1e-6f), 0, 1);
        add_sheet(&sum, layer->modules.x_over_x0 * obliquity, layer->modules.areal_density * obliquity, inverse_beta2,
                  lever);
    }
    return sum;
}

/* What the hits next to an end tell of the track there. */
typedef struct {
    trk_state state;      /* heading out of the leg, and as if it had lost no energy along those hits */
    float path, gas;      /* along them, in mm and g/cm2 */
    const trk_layer *row; /* of one of them */
} end_fit;

/* `hits` are those in the pad rows. */
TRK_INLINE end_fit fit_end(const ckf_space *ckf, const stored_track *track, const uint32_t *hits, uint32_t count,
                           uint32_t side)
{
    const uint32_t most_hits = 64; /* more tell the momentum better, and depend more on the mass */
    const float chi2_max = 25;
    const uint32_t used = least_u32(count, most_hits);
    const int32_t step = side == SIDE_OUTER ? 1 : -1;
    const uint32_t *hit = hits + (side == SIDE_OUTER ? count - used : used - 1);
    const trk_helix like = side == SIDE_OUTER ? track->last : helix_reversed(track->last);
    const vec3 first = measurement_position(ckf, *hit);
    const trk_sensor *row = &ckf->space.geometry.sensors[ckf->measurements[*hit].module];
    end_fit fit;
    fit.row = &ckf->space.geometry.layers[row->layer];
    fit.state = state_near(helix_leaving(first, chord_end(ckf, hit, step, used), &like), FIT_LEFT_SIGMA,
                           rough_q_over_pt_sigma(like.q_over_pt));
    for (int32_t k = 0; k < (int32_t)used; k++)
        take_measurement_at(ckf, &fit.state, hit[k * step], 0, chi2_max);
    fit.state.x_over_x0 = fit.state.density = 0;
    state_take_momentum(&fit.state);
    fit.path = fabsf(helix_path_to_point(&fit.state.helix, first));
    fit.gas = row->thickness > 0 ? row->density / row->thickness * fit.path * norm2(1, fit.state.helix.slope) : 0;
    return fit;
}

TRK_INLINE bool is_within_reach(const trk_geometry *g, vec3 turn)
{
    const float margin = 300; /* mm, for its errors */
    const trk_layer *last = &g->layers[cylinder_count(g) - 1];
    return vec3_perp(turn) < g->r_max + margin && layer_depth(last, turn.z) > -margin;
}

TRK_INLINE leg_turn reach_turn(const trk_geometry *g, const end_fit *fit, uint32_t guess, uint32_t direction)
{
    const float mass = guess % CASES == KAON ? KAON_MASS : guess % CASES == PROTON ? PROTON_MASS : PION_MASS;
    const int steps = 6;
    const float loss_error = 0.3f; /* as a share: the material of a grazing track is uncertain */
    const float most_lost = 2.5f;  /* times q/pT: beyond, the particle is about to stop */
    const float flight = direction == LEAVING ? 1 : -1;
    trk_state state = fit->state;
    const float more_scattering =
        inverse_beta2_of(state.inverse_momentum, mass) / inverse_beta2_of(state.inverse_momentum, g->mass);
    TRK_UNROLL
    for (int k = 0; k < PAR_COUNT; k++)
        state.covariance.diagonal[k] *= most(more_scattering, 1);
    /* A circle that is fitted to a spiral misses its end as if by this material. */
    const float half = 0.5f * fit->gas;
    const crossed_material along_hits = {{0},
                                         {half, half * fit->path * (1.f / 5), half * square(fit->path) * (1.f / 30)}};
    lose_energy(g, &state, mass, &along_hits, flight);
    trk_helix lossless = fit->state.helix;
    for (uint32_t side = guess / CASES & 1;; side ^= 1) {
        for (int left = steps; left > 0; left--) {
            const float s = path_to_turn(&state.helix, side) / (float)left;
            const crossed_material modules = modules_on_arc(g, &state, mass, s);
            transport_piece(g, &state, mass, s, flight, material_over(&modules, 1, s));
        }
        helix_advance(&lossless, path_to_turn(&lossless, side));
        if (side == side_of_turn(guess))
            break;
    }

    float by_loss[PAR_COUNT];
    deviation_from(&state.helix, lossless, by_loss);
    leg_turn turn;
    turn.helix = direction == LEAVING ? state.helix : helix_reversed(state.helix);
    const float sign[PAR_COUNT] = {flight, 1, 1, flight, flight};
    float sum = 0;
    TRK_UNROLL
    for (int i = 0; i < PAR_COUNT; i++) {
        TRK_UNROLL
        for (int j = 0; j <= i; j++) {
            const float element =
                fmaf(square(loss_error) * by_loss[i], by_loss[j], covariance_element(&state.covariance, i, j));
            sum += turn.covariance[i * (i + 1) / 2 + j] = sign[i] * sign[j] * element;
        }
    }
    turn.exists = is_finite(sum) && is_within_reach(g, state.helix.position) &&
                  fabsf(state.helix.q_over_pt) < most_lost * fabsf(lossless.q_over_pt);
    return turn;
}

/* The share of a collision's tracks, for each mm2 of d0 and z0, that start as this one would. */
TRK_INLINE float density_from_beam(const beam_line *beam, const leg_turn *perigee)
{
    const float tails = 6; /* degrees of freedom of Student's distribution, for tails and decays near the beam */
    const trk_helix *h = &perigee->helix;
    const float d0_variance = turn_variance(perigee, PAR_LEFT) + square(beam->width),
                z0_variance = turn_variance(perigee, PAR_Z) + square(beam->length);
    const float chi2 =
        square(helix_left(h, h->position)) / d0_variance + square(h->position.z - beam->spot.z) / z0_variance;
    return 1 / (2 * TRK_PI * sqrtf(d0_variance * z0_variance) * square(square(1 + chi2 / tails)));
}

TRK_INLINE bool may_loop(const trk_geometry *g, const trk_helix *h)
{
    const float margin = 1.2f; /* the energy that it loses on the way out shrinks its circle */
    const trk_orbit orbit = helix_orbit(h);
    return 1 + orbit.offset < margin * g->r_max * orbit.curvature;
}

/* Sets the end's scores too. */
TRK_INLINE void take_end_to_turns(const find_turns_args *a, uint32_t index, const end_fit *fit, leg_end *end)
{
    const float heavy_share = 0.05f; /* of soft tracks, for kaons and for protons */
    /* Soft tracks in a unit of phi, slope and q/pT, in a central heavy-ion event. Counting an emptier event's own would
     * join the two tracks of a decay at rest. */
    const float crowding = 30;
    const float unseen = -2; /* the logarithm of how often a pion that should return is seen no more */
    float density = 1e-9f;   /* the share of tracks, for each mm2 of d0 and z0, that begins away from the beam */
    const trk_geometry *g = &a->ckf.space.geometry;
    TRK_ROLLED
    for (uint32_t k = 0; k < CASES * DIRECTIONS - 1; k++) { /* the last case has no arriving turn */
        const uint32_t guess = index * CASES + k / DIRECTIONS, direction = k % DIRECTIONS;
        const leg_turn turn = reach_turn(g, fit, guess, direction);
        a->turns[turn_of(guess, direction)] = turn;
        if (turn.exists && direction == ARRIVING && side_of_turn(guess) == SIDE_INNER)
            density = fmaf(guess % CASES == PION ? 1 : heavy_share, density_from_beam(&g->beam, &turn), density);
        if (turn.exists && direction == LEAVING && guess % CASES == PION &&
            layer_depth(fit->row, turn.helix.position.z) > 0)
            end->death = unseen;
    }
    end->birth = rough_log(density * crowding);
}

TRK_KERNEL void find_turns(const find_turns_args *a, uint32_t index)
{
    const trk_geometry *g = &a->ckf.space.geometry;
    const stored_track track = a->store.tracks[index / 2];
    const uint32_t *hits = a->store.hits + track.first_hit;
    uint32_t count = track.hit_count;
    const layer_range rows = cylinders_between(g, a->config.r_min, a->config.r_max);
    while (count > 0 && !range_has(rows, measurement_layer(&a->ckf, hits[count - 1])))
        count--;
    leg_end end = {track.last, track.place.group / a->store.passes, count, 0, 0, TRK_NONE, 0};
    for (uint32_t k = 0; k < CASES * DIRECTIONS; k++)
        a->turns[turn_of(index * CASES, 0) + k].exists = false;
    if (!track.is_left_out && count >= PAR_COUNT && may_loop(g, &track.last)) {
        const end_fit fit = fit_end(&a->ckf, &track, hits, count, index & 1);
        end.helix = fit.state.helix;
        take_end_to_turns(a, index, &fit, &end);
    }
    a->ends[index] = end;
}
TRK_HOT(find_turns, SHAPE_FILTER)
