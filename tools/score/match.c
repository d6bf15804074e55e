#include "tools/score/match.h"

#include "tools/score/bins.h"
#include "tools/score/perigee.h"

#include <math.h>
#include <stdlib.h>

static const double MAX_ETA = 4, MAX_PRODUCTION_RADIUS = 2; /* mm */
enum { MIN_LABELLED_HITS = 3 };

static void clear_votes(const event_match *match, const uint32_t *hits, uint32_t count)
{
    for (uint32_t i = 0; i < count; i++)
        if (match->truth->hits[hits[i]].particle >= 0)
            match->votes[match->truth->hits[hits[i]].particle] = 0;
}

verdict match_judge(const event_match *match, const uint32_t *hits, uint32_t count)
{
    const trk_truth *truth = match->truth;
    verdict v = {.length = count, .particle = TRK_NONE};
    for (uint32_t i = 0; i < count; i++) {
        const int32_t particle = truth->hits[hits[i]].particle;
        v.labelled += particle != TRK_HIT_UNLABELLED;
        if (particle >= 0 && ++match->votes[particle] > v.right) {
            v.right = match->votes[particle];
            v.particle = particle;
        }
    }
    clear_votes(match, hits, count);

    v.judged = v.labelled >= 2;
    v.genuine = v.judged && 2 * v.right > v.labelled;
    v.finds = v.genuine && 2 * v.right > match->particles[v.particle].labelled &&
              2 * v.length > truth->particles[v.particle].hits;
    return v;
}

static void clear_owners(event_match *match)
{
    for (uint32_t h = 0; h < match->truth->hit_count; h++)
        match->owner[h] = TRK_NONE;
}

/* Here `owner` is the last track that had a hit, which tells when one track lies on it twice. */
static void judge_tracks(event_match *match)
{
    const trk_results *event = match->event;
    clear_owners(match);
    size_t row = 0;
    for (uint32_t t = 0; t < event->rows[TRK_TABLE_tracks]; t++) {
        const size_t first = match->hit_count;
        for (const size_t end = row + event->tracks_hit_count[t]; row < end; row++) {
            const uint32_t hit = hit_index_nearest(&match->index, event->hits_module[row], &event->hits_local[2 * row]);
            if (hit == TRK_NONE) {
                match->unmatched_count++;
            } else if (match->owner[hit] != t) {
                match->owner[hit] = t;
                match->hits[match->hit_count++] = hit;
            }
        }
        match->tracks[t].first_hit = first;
        match->tracks[t].verdict = match_judge(match, match->hits + first, match->hit_count - first);
    }
}

static uint32_t length_of(const event_match *match, uint32_t track)
{
    return track == TRK_NONE ? 0 : match->tracks[track].verdict.length;
}

static void credit_majority_particle(event_match *match, uint32_t t)
{
    track_match *track = &match->tracks[t];
    if (!track->verdict.genuine)
        return;
    particle_match *particle = &match->particles[track->verdict.particle];
    track->duplicate = particle->has_genuine_track;
    particle->has_genuine_track = true;
    if (track->verdict.finds && track->verdict.length >= length_of(match, particle->finder))
        particle->finder = t;
}

static void claim_hits(event_match *match, uint32_t t)
{
    const uint32_t *hits = match->hits + match->tracks[t].first_hit;
    const uint32_t length = length_of(match, t);
    for (uint32_t i = 0; i < length; i++) {
        if (length > length_of(match, match->owner[hits[i]]))
            match->owner[hits[i]] = t;
        const int32_t p = match->truth->hits[hits[i]].particle;
        if (p >= 0 && ++match->votes[p] > match->particles[p].best_right) {
            match->particles[p].best_right = match->votes[p];
            match->particles[p].best_track = t;
        }
    }
    clear_votes(match, hits, length);
}

trk_status match_event(const trk_detector *detector, const trk_results *event, const trk_truth *truth,
                       event_match *match, trk_error *error)
{
    *match = (event_match){
        .event = event,
        .truth = truth,
        .tracks = calloc(event->rows[TRK_TABLE_tracks] + 1, sizeof *match->tracks),
        .particles = calloc((size_t)truth->particle_count + 1, sizeof *match->particles),
        .hits = calloc(event->rows[TRK_TABLE_hits] + 1, sizeof *match->hits),
        .owner = calloc((size_t)truth->hit_count + 1, sizeof *match->owner),
        .votes = calloc((size_t)truth->particle_count + 1, sizeof *match->votes),
    };
    if (!match->tracks || !match->particles || !match->hits || !match->owner || !match->votes)
        return trk_fail(error, "out of memory for matching %zu tracks", event->rows[TRK_TABLE_tracks]);
    TRK_TRY(hit_index_build(detector, truth, &match->index, error));

    for (uint32_t p = 0; p < truth->particle_count; p++)
        match->particles[p] = (particle_match){.finder = TRK_NONE, .best_track = TRK_NONE};
    for (uint32_t h = 0; h < truth->hit_count; h++)
        if (truth->hits[h].particle >= 0)
            match->particles[truth->hits[h].particle].labelled++;

    judge_tracks(match);
    clear_owners(match);
    for (uint32_t t = 0; t < event->rows[TRK_TABLE_tracks]; t++) {
        credit_majority_particle(match, t);
        claim_hits(match, t);
    }
    return TRK_OK;
}

void match_free(event_match *match)
{
    hit_index_free(&match->index);
    free(match->tracks);
    free(match->particles);
    free(match->hits);
    free(match->owner);
    free(match->votes);
    *match = (event_match){0};
}

bool match_has_enough_hits(const event_match *match, uint32_t particle, int min_hits)
{
    return (int64_t)match->truth->particles[particle].hits >= min_hits &&
           match->particles[particle].labelled >= MIN_LABELLED_HITS;
}

bool match_is_traceable(const event_match *match, uint32_t particle, int min_hits)
{
    const double eta = kinematics_of_particle(&match->truth->particles[particle]).eta;
    return match_has_enough_hits(match, particle, min_hits) && is_at_most(fabs(eta), MAX_ETA);
}

bool match_starts_at_beam(const event_match *match, uint32_t particle)
{
    const double radius = production_radius(match->index.detector, &match->truth->particles[particle]);
    return is_at_most(radius, MAX_PRODUCTION_RADIUS);
}

double match_shared_share(const event_match *match)
{
    size_t used = 0;
    for (uint32_t h = 0; h < match->truth->hit_count; h++)
        used += match->owner[h] != TRK_NONE;
    return (double)(match->hit_count - used) / (double)match->hit_count;
}

/* `owned` is scratch, as long as the track. */
static double weight_earned(const event_match *match, uint32_t t, uint32_t *owned)
{
    const uint32_t *hits = match->hits + match->tracks[t].first_hit;
    uint32_t count = 0;
    for (uint32_t i = 0; i < length_of(match, t); i++)
        if (match->owner[hits[i]] == t)
            owned[count++] = hits[i];
    const verdict v = match_judge(match, owned, count);
    double weight = 0;
    for (uint32_t i = 0; v.finds && i < count; i++)
        if (match->truth->hits[owned[i]].particle == (int32_t)v.particle)
            weight += match->truth->hits[owned[i]].weight;
    return weight;
}

trk_status match_trackml_score(const event_match *match, double *score, trk_error *error)
{
    uint32_t *owned = calloc(match->hit_count + 1, sizeof *owned);
    if (!owned)
        return trk_fail(error, "out of memory for the TrackML score");
    double earned = 0, total = 0;
    for (uint32_t t = 0; t < match->event->rows[TRK_TABLE_tracks]; t++)
        earned += weight_earned(match, t, owned);
    for (uint32_t h = 0; h < match->truth->hit_count; h++)
        total += match->truth->hits[h].weight;
    free(owned);
    *score = earned / total;
    return TRK_OK;
}
