/* gpu/kalman/approach.h: transport to a far cylinder, in a fixed number of steps. */
#pragma once

#include "gpu/kalman/transport.h"

enum { APPROACH_STEPS = 3 }; /* each goes half the way that is left */

/* A step of the way to a cylinder that may be far: the field there is not known until the track comes near. */
TRK_INLINE trk_jacobian approach(const trk_geometry *g, trk_state *state, float radius)
{
    const float longest = 4 * g->r_max; /* more than half a turn within the detector: the track never gets there */
    const float s = helix_path_to_cylinder(&state->helix, lerp_between(vec3_perp(state->helix.position), radius, 0.5f));
    return transport(g, state, s < longest ? s : 0, 1);
}
