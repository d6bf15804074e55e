/* gpu/dedx/slow.h: the fit starts at a track's last hit, from the momentum that the finder saw there. But the finder
 * took it for a pion, and in the layers behind a gas, a kaon or a proton loses several times as much. */
#pragma once

#include "gpu/dedx/measure.h"
#include "gpu/kalman/transport.h"

typedef measure_dedx_args slow_down_args;

TRK_KERNEL void slow_down(const slow_down_args *a, uint32_t index)
{
    const float most_growth = 2; /* of q/pT: near the end of its range, a small error would stop the track */
    const float flattest = 0.1f; /* cosine of incidence */
    const trk_geometry *g = &a->geometry;
    const stored_track track = a->store.tracks[index];
    trk_ionisation *out = &a->out[final_place(&a->store.track_index, track.place)];
    const uint32_t end = track.first_hit + track.hit_count;
    if (out->mass == g->mass || out->medium != MEDIUM_GAS || out->span.last + 1 == end)
        return;
    trk_helix helix = helix_of_span(a, out->span);
    helix_advance(&helix, helix_path_to_point(&helix, charge_position(a, out->span.last)));
    trk_state state = state_near(helix, 0, 0);
    const crossed_material none = {{0}, {0}};
    for (uint32_t hit = out->span.last + 1; hit < end; hit++) {
        transport_through(g, &state, out->mass, helix_path_to_point(&state.helix, charge_position(a, hit)), 1, &none);
        const trk_sensor *sensor = &g->sensors[a->measurements[a->store.hits[hit]].module];
        const float cosine = fabsf(vec3_dot(direction_at(&state.helix, state.helix.position), sensor->normal));
        state.density = sensor->density / most(cosine, flattest);
    }
    out->last_q_over_pt =
        helix.q_over_pt * clamp(state.helix.q_over_pt / helix.q_over_pt, 1 / most_growth, most_growth);
}
TRK_EACH(slow_down, SHAPE_SEARCH)
