#include "tools/score/losses.h"

#include <stdlib.h>

const char *loss_stage_name(loss_stage stage)
{
#define X(name) #name,
    static const char *const names[] = {LOSS_STAGES(X)};
#undef X
    return names[stage];
}

bool losses_are_known(const trk_results *results)
{
    const unsigned needed = TRK_WRITE_MEASUREMENTS | TRK_WRITE_SEEDS;
    return (results->requests & needed) == needed;
}

static uint32_t hit_of_measurement(const event_match *match, size_t measurement)
{
    const trk_results *event = match->event;
    if (measurement >= event->rows[TRK_TABLE_measurements])
        return TRK_NONE;
    return hit_index_nearest(&match->index, event->measurements_module[measurement],
                             &event->measurements_local[2 * measurement]);
}

/* `seen` starts as false for every true hit. */
static void count_measured_hits(const event_match *match, bool *seen, particle_progress *progress)
{
    for (size_t m = 0; m < match->event->rows[TRK_TABLE_measurements]; m++) {
        const uint32_t hit = hit_of_measurement(match, m);
        if (hit == TRK_NONE || seen[hit])
            continue;
        seen[hit] = true;
        if (match->truth->hits[hit].particle >= 0)
            progress[match->truth->hits[hit].particle].measured++;
    }
}

static uint32_t distinct_seed_hits(const event_match *match, size_t seed, uint32_t hits[TRK_SEED_HITS])
{
    uint32_t count = 0;
    for (int i = 0; i < TRK_SEED_HITS; i++) {
        const uint32_t hit = hit_of_measurement(match, match->event->seeds_measurements[TRK_SEED_HITS * seed + i]);
        bool fresh = hit != TRK_NONE;
        for (uint32_t j = 0; j < count; j++)
            fresh = fresh && hits[j] != hit;
        if (fresh)
            hits[count++] = hit;
    }
    return count;
}

/* A track does not name its seed: one of the seed's pass that has two of its hits is taken to have grown from it. */
static bool seed_has_track(const event_match *match, size_t seed, const uint32_t *hits, uint32_t count)
{
    for (uint32_t i = 0; i < count; i++) {
        const uint32_t track = match->owner[hits[i]];
        if (track == TRK_NONE || match->event->tracks_pass[track] != match->event->seeds_pass[seed])
            continue;
        for (uint32_t j = 0; j < i; j++)
            if (match->owner[hits[j]] == track)
                return true;
    }
    return false;
}

static loss_stage stage_reached(const event_match *match, size_t seed, const uint32_t *hits, uint32_t count)
{
    switch (match->event->seeds_fate[seed]) {
    case TRK_SEED_KEPT:
        return seed_has_track(match, seed, hits, count) ? LOST_IN_matching : LOST_IN_fit;
    case TRK_SEED_AMBIGUOUS:
        return LOST_IN_ambiguity;
    default:
        return LOST_IN_ckf;
    }
}

static void follow_seeds(const event_match *match, particle_progress *progress)
{
    for (size_t seed = 0; seed < match->event->rows[TRK_TABLE_seeds]; seed++) {
        uint32_t hits[TRK_SEED_HITS];
        const uint32_t count = distinct_seed_hits(match, seed, hits);
        const verdict v = match_judge(match, hits, count);
        if (!v.genuine)
            continue;
        const loss_stage reached = stage_reached(match, seed, hits, count);
        progress[v.particle].seeds++;
        if (reached > progress[v.particle].stage)
            progress[v.particle].stage = reached;
    }
}

trk_status losses_trace(const event_match *match, particle_progress **progress, trk_error *error)
{
    const trk_truth *truth = match->truth;
    particle_progress *all = calloc((size_t)truth->particle_count + 1, sizeof *all);
    bool *seen = calloc((size_t)truth->hit_count + 1, sizeof *seen);
    if (!all || !seen) {
        free(all);
        free(seen);
        return trk_fail(error, "out of memory for tracing %u particles", truth->particle_count);
    }
    count_measured_hits(match, seen, all);
    free(seen);
    for (uint32_t p = 0; p < truth->particle_count; p++)
        all[p].stage = match->particles[p].has_genuine_track ? LOST_IN_matching : LOST_IN_seeding;
    follow_seeds(match, all);
    for (uint32_t p = 0; p < truth->particle_count; p++)
        if (2 * all[p].measured <= match->particles[p].labelled)
            all[p].stage = LOST_IN_clustering;
    *progress = all;
    return TRK_OK;
}
