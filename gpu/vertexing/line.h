/* gpu/vertexing/line.h: finds the line on which an event's collisions lie, so that a beam that is not where the file
 * says, or wider, neither hides vertices nor pulls them aside. It fits d0 against phi, with Student's tails. */
#pragma once

#include "gpu/runtime/group_sum.h"
#include "gpu/vertexing/space.h"

enum { LINE_SAMPLES = 1024, FEWEST_LINE_TRACKS = 4 };

typedef struct {
    collision_line line; /* one step on from where it was tried */
    float score;         /* the log-likelihood there */
} line_trial;

TRK_INLINE line_trial try_line(const beam_line *beam, const vertex_track *tracks, uint32_t count, collision_line line)
{
    const float tails = 4, steps = 0x1p16f, score_steps = 0x1p12f;
    int32_t xx = 0, xy = 0, yy = 0, pull_x = 0, pull_y = 0, score = 0;
    const uint32_t samples = least_u32(count, LINE_SAMPLES);
    FOR_LANES (i, 0, samples) {
        const vertex_track *track = &tracks[i * (count / samples)];
        if (track->sigma == 0)
            continue;
        const vec3 p = on_line(beam, &line, track->z0);
        const float x = -track->sin_phi, y = track->cos_phi, miss = track->d0 - fmaf(x, p.x, y * p.y);
        const float variance = track->d0_variance + square(line.spread), excess = 1 + square(miss) / (tails * variance);
        const float weight = steps * square(line.spread) / (variance * excess);
        xx += (int32_t)(weight * x * x);
        xy += (int32_t)(weight * x * y);
        yy += (int32_t)(weight * y * y);
        pull_x += (int32_t)(weight * x * miss / line.spread);
        pull_y += (int32_t)(weight * y * miss / line.spread);
        score -= (int32_t)(score_steps / 2 * fmaf(tails + 1, trk_log(excess), trk_log(variance)));
    }
    /* Parallel tracks leave one direction open, in which the line then stays. */
    const float a = (float)group_sum(xx), b = (float)group_sum(xy), c = (float)group_sum(yy);
    const float stay = fmaf(1e-3f, a + c, (float)samples), p = (float)group_sum(pull_x), q = (float)group_sum(pull_y);
    const float scale = line.spread / most((a + stay) * (c + stay) - b * b, 1);
    line.x += scale * ((c + stay) * p - b * q);
    line.y += scale * ((a + stay) * q - b * p);
    const line_trial trial = {line, (float)group_sum(score) / score_steps};
    return trial;
}

/* Widens the line for as long as that helps, which lets it reach tracks far away, and then narrows it again. */
TRK_INLINE collision_line find_line(const beam_line *beam, const vertex_track *tracks, uint32_t count)
{
    const float finest = 0.015f, widest = 20, factor = 2.5f; /* mm, mm, and between trials */
    const float sure_gain = 10, gain_a_track = 0.02f;        /* by which it must beat the declared beam */
    const float beam_sigmas = 4;
    const collision_line declared = {0, 0, clamp(most(beam->sigma[0], beam->sigma[1]), finest, widest), true};
    if (count < FEWEST_LINE_TRACKS)
        return declared;
    line_trial best = try_line(beam, tracks, count, declared);
    const float to_beat = best.score + fmaf(gain_a_track, (float)least_u32(count, LINE_SAMPLES), sure_gain);
    for (int narrows = 0; narrows < 2; narrows++)
        for (;;) {
            collision_line next = best.line;
            next.spread = clamp(narrows ? next.spread / factor : next.spread * factor, finest, widest);
            if (next.spread == best.line.spread)
                break;
            const line_trial trial = try_line(beam, tracks, count, next);
            if (!(trial.score > best.score))
                break;
            best = trial;
        }
    best.line.is_as_declared =
        best.line.spread < 1.5f * declared.spread && norm2(best.line.x, best.line.y) < beam_sigmas * declared.spread;
    return best.score > to_beat ? best.line : declared;
}
