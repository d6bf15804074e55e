/* gpu/ckf/kink.h: looks for the rest of a track that has stopped at a hole. Two in a hundred hadrons bounce off a
 * nucleus and fly on with their momentum, at an angle that scattering would never give. So any point nearby on the next
 * layer may be the track's, and with the known curvature it predicts two more, which tell. */
#pragma once

#include "gpu/ckf/deflection.h"
#include "gpu/runtime/launch.h"

typedef struct {
    trk_helix helix; /* at the last hit */
    float q_over_pt_variance;
    uint32_t point; /* that hit; TRK_NONE if the track never met a hole */
    float score;    /* up to there */
} track_stop;

typedef struct {
    track_stop stop;
    uint32_t seed;
    float score_to_beat; /* of its outward leg without a kink */
} stopped_track;

typedef struct {
    uint32_t seed, from, to; /* the last two are points */
    float kick, gain;        /* the sideways momentum in GeV, and the score of the point `to` */
    float q_over_pt;         /* after it, if the track has radiated; else 0 */
    float score_to_beat;
} trk_kink;

enum { KINK_CHI2_MAX = 12 }; /* of a point against a guess: about 3.5 sigma */

/* A guess is a point, with this bit if the track is to have radiated. */
#define GUESS_RADIATED 0x80000000U

typedef struct {
    search_space space;
    const stopped_track *stopped; /* in any order */
    const uint32_t *stopped_count;
    uint32_t *guesses; /* scratch: `stride` for each stopped track */
    uint32_t stride;
    uint32_t *guesses_before; /* by stopped track */
    uint64_t *best;           /* likewise, zeroed: a score, and then its guess */
    trk_kink *kinks;          /* out, in any order */
    uint32_t *kink_count;     /* out, zeroed */
} kink_args;

typedef kink_args guess_kinks_args, judge_kink_args, list_kink_args;

TRK_INLINE bool next_deflection(const search_space *space, deflection_window *w, uint32_t *index)
{
    while (window_next(&w->bins, index)) {
        TRK_WHOLE(trk_point, p, &space->grid.points[*index]);
        if (p->r > w->r_min && fabsf(point_along(p, w->layer) - w->along) < w->reach)
            return true;
    }
    return false;
}

/* False where points cannot continue a track: among strips, and near its apex. */
TRK_INLINE bool can_continue(const trk_geometry *g, const trk_helix *h, layer_crossing crossing)
{
    return crossing.layer != TRK_NONE && !layer_has_strips(&g->layers[crossing.layer]) && crossing.s > LEAST_STEP &&
           fabsf(helix_curvature(h)) * crossing.s < WIDEST_TURN_AT_KINK;
}

/* A track at a point, on its way from a kink. */
typedef struct {
    trk_helix helix;
    uint32_t point;
    float step; /* the path from the point before */
    float score;
} kinked_track;

/* Takes the track to its likeliest point on the next layer; false if there is none. A kink that came late in its step
 * was sharper than it `seemed`, so the track then turns on by a share of that. */
TRK_INLINE bool confirm_kink(const search_space *space, float q_over_pt_variance, deflection seemed,
                             kinked_track *track)
{
    const float early_share = 0.07f;                /* most material is just behind the modules */
    const float late_share = 1, late_spread = 0.7f; /* and the rest anywhere */
    const float late_cost = 1;                      /* score: a late kink is the rarer */
    const trk_geometry *g = &space->geometry;
    const trk_point from = space->grid.points[track->point];
    trk_helix h = track->helix;
    helix_advance(&h, track->step);
    layer_cursor cursor = cursor_flying(g, from.layer, &h);
    const layer_crossing crossing = next_layer(g, &h, 0, &cursor, TRK_NONE);
    if (!can_continue(g, &h, crossing))
        return false;
    const vec3 hit = grid_hit_sigma(g, &space->grid, from.event, crossing.layer);
    const float lever = 2 / least(crossing.s, track->step),
                kick = scattering_variance(space, &from, h.q_over_pt, h.slope);
    const float bent = 0.5f * h.bend * (crossing.s + track->step);
    const float in_phi = kick + fmaf(square(bent), q_over_pt_variance, square(lever * hit.x));
    const float in_theta = kick + square(lever * z_sigma_of_hit(hit, h.slope)) / stretch_of(h.slope);
    const float size2 = deflection_dot(seemed, seemed), aside = square(DEFLECTION_ASIDE) * size2;
    const deflection weight = {1 / (in_phi + aside), 1 / (in_theta + aside)};
    const deflection weighted = {weight.phi * seemed.phi, weight.theta * seemed.theta};
    const float significance = deflection_dot(weighted, seemed);
    const deflection middle = {late_share * seemed.phi, late_share * seemed.theta};
    const deflection half_width = {fabsf(middle.phi) + sqrtf(KINK_CHI2_MAX / weight.phi),
                                   fabsf(middle.theta) + sqrtf(KINK_CHI2_MAX / weight.theta)};
    deflection_window w = open_deflections(space, &h, from.event, crossing, middle, half_width);
    const float chance = w.chance * 2 * TRK_PI / sqrtf(weight.phi * weight.theta), before = track->score;
    float best = -space->pass.hole_cost;
    bool found = false;
    for (uint32_t index; next_deflection(space, &w, &index);) {
        deflection by;
        const trk_helix after = helix_deflected(&h, point_position(&space->grid.points[index]), &by);
        const float share = deflection_dot(weighted, by) / most(significance, 1e-6f);
        const float across =
            fmaf(weight.phi * by.phi, by.phi, weight.theta * square(by.theta)) - significance * square(share);
        if (!(across < KINK_CHI2_MAX))
            continue;
        const float early = fmaf(significance, square(early_share), 1),
                    late = fmaf(significance, square(late_spread), 1);
        const float cost = least(rough_log(early) + significance * square(share) / early,
                                 rough_log(late) + significance * square(share - late_share) / late + 2 * late_cost);
        const float gain = -rough_log(chance) - 0.5f * (across + cost);
        if (gain > best) {
            best = gain;
            found = true;
            const kinked_track next = {
                after, index, helix_path_to_point(&after, point_position(&space->grid.points[index])), before + gain};
            *track = next;
        }
    }
    close_window(space, &w.bins, from.event, TRK_BOUND_TRIES);
    track->score -= found ? 0 : space->pass.hole_cost;
    return found;
}

/* Its q/pT, if that is a sigma higher than it seemed. */
TRK_INLINE float highest_q_over_pt(const track_stop *stop)
{
    return fabsf(stop->helix.q_over_pt) + sqrtf(stop->q_over_pt_variance);
}

/* GeV of pT that an electron must keep. */
TRK_INLINE float softest_electron(const search_space *space)
{
    const float softest = 0.08f, share_of_pt_min = 0.3f; /* softer ones need windows that chance fills */
    return most(softest, share_of_pt_min * space->pass.pt_min);
}

#define SLOWED_BY_RADIATION 3.f /* typically, as a factor */

/* Of an electron's direction after it has radiated: its scattering at such a momentum. */
TRK_INLINE float electron_variance(const search_space *space, const track_stop *stop)
{
    return scattering_variance(space, &space->grid.points[stop->point], SLOWED_BY_RADIATION * stop->helix.q_over_pt,
                               stop->helix.slope);
}

/* What a guess says of the track, before the layers beyond have been asked. */
typedef struct {
    kinked_track track;
    deflection by;
    float q_over_pt_variance, kick;
    float density, cost; /* its likelihood is exp(-cost) times the density, for each square radian of deflection */
} kink_guess;

/* False if it is out of reach. */
TRK_INLINE bool guess_kinked(const search_space *space, const track_stop *stop, uint32_t point, kink_guess *guess)
{
    const float wider_variance = 2, momentum_change = 0.02f; /* of q/pT after the kink: a factor, and a share */
    const float late_kick = 1.5f;                            /* a kink late in its step is sharper than it seems */
    const float narrow_core = 0.25f;                         /* of the deflections, in their sigma */
    const float q_over_pt = highest_q_over_pt(stop), sigma = space->pass.kink_pt * q_over_pt;
    guess->track.helix = helix_deflected(&stop->helix, point_position(&space->grid.points[point]), &guess->by);
    const float size2 = deflection_dot(guess->by, guess->by), spread = size2 + square(narrow_core * sigma);
    guess->q_over_pt_variance = fmaf(wider_variance, stop->q_over_pt_variance, square(momentum_change * q_over_pt));
    guess->kick = late_kick * sqrtf(spread) / q_over_pt;
    /* A power law with a flat core, cut off by a Gaussian of twice the variance. */
    guess->density = 1 / (4 * TRK_PI * spread);
    guess->cost = 0.25f * size2 / square(sigma);
    return size2 < square(KINK_SIGMAS * sigma);
}

/* An electron that has lost most of its momentum to a photon keeps its direction, and bends more. */
TRK_INLINE bool guess_radiated(const search_space *space, const track_stop *stop, uint32_t point, kink_guess *guess)
{
    const float before_photon = 0.3f; /* share of the typical variance that comes on top, whatever it has lost */
    const trk_helix *h = &stop->helix;
    const trk_point *p = &space->grid.points[point];
    const vec3 d = vec3_sub(point_position(p), h->position);
    const float curvature = helix_curvature(h), stretch = stretch_of(h->slope);
    const float growth = 2 * helix_left(h, d) / (fmaf(d.x, d.x, d.y * d.y) * curvature);
    guess->track.helix = *h;
    guess->track.helix.q_over_pt *= growth;
    if (!(growth > 1 && fabsf(guess->track.helix.q_over_pt) * softest_electron(space) < 1))
        return false;
    const float step = helix_path_to_point(&guess->track.helix, point_position(p));
    const vec3 hit = grid_hit_sigma(&space->geometry, &space->grid, p->event, p->layer);
    const float variance =
        fmaf(electron_variance(space, stop), square(growth) / square(SLOWED_BY_RADIATION) + before_photon,
             square(2 * z_sigma_of_hit(hit, h->slope) / step) / stretch);
    guess->by.phi = guess->by.theta = guess->kick = 0;
    guess->q_over_pt_variance = square(guess->track.helix.q_over_pt - h->q_over_pt) + stop->q_over_pt_variance;
    /* The share that it keeps is about even from 0 to 1, and the deflection goes as its inverse. */
    guess->density = 1 / (0.5f * fabsf(curvature) * step * square(growth) * TRK_ROOT_2PI * sqrtf(variance));
    guess->cost = 0.5f * square(d.z / step - h->slope) / (stretch * variance);
    return step > 0 && 2 * guess->cost < KINK_CHI2_MAX;
}

TRK_INLINE bool make_guess(const search_space *space, const track_stop *stop, uint32_t word, kink_guess *guess)
{
    return word & GUESS_RADIATED ? guess_radiated(space, stop, word & ~GUESS_RADIATED, guess)
                                 : guess_kinked(space, stop, word, guess);
}

/* With its track at its point. */
TRK_INLINE kink_guess scored_guess(const search_space *space, const track_stop *stop, uint32_t word)
{
    kink_guess guess;
    memset(&guess, 0, sizeof guess);
    make_guess(space, stop, word, &guess);
    kinked_track *track = &guess.track;
    const trk_point *p = &space->grid.points[track->point = word & ~GUESS_RADIATED];
    const trk_layer *layer = &space->geometry.layers[p->layer];
    track->step = helix_path_to_point(&track->helix, point_position(p));
    const float chance = grid_density(&space->geometry, &space->grid, p->event, layer, point_along(p, layer)) *
                         fabsf(track->step * shift_per_theta(&stop->helix, layer, track->step));
    track->score = rough_log(guess.density / most(chance, 1e-20f)) - guess.cost;
    return guess;
}

/* Where a track may have gone on one layer; `kind` is 0 or GUESS_RADIATED. */
TRK_INLINE deflection_window open_guesses(const search_space *space, const track_stop *stop, layer_crossing crossing,
                                          uint32_t kind)
{
    const float most_by_chance = 12; /* points within one sigma of a kink, beyond which none can tell */
    const trk_helix *h = &stop->helix;
    const float sigma = space->pass.kink_pt * highest_q_over_pt(stop);
    deflection middle = {0, 0}, half_width = {KINK_SIGMAS * sigma, KINK_SIGMAS * sigma};
    if (kind == GUESS_RADIATED) {
        const float widest = least(0.5f * fabsf(h->bend) * crossing.s / softest_electron(space), WIDEST_DEFLECTION);
        middle.phi = helix_curvature(h) < 0 ? -0.5f * widest : 0.5f * widest;
        half_width.phi = 0.5f * widest;
        half_width.theta = fmaf(widest, widest, sqrtf(KINK_CHI2_MAX * electron_variance(space, stop)));
    }
    deflection_window w =
        open_deflections(space, h, space->grid.points[stop->point].event, crossing, middle, half_width);
    if (kind == GUESS_RADIATED ? !field_bends(&space->geometry)
                               : !(2 * TRK_PI * w.chance * square(sigma) < most_by_chance))
        window_give_up(&w.bins);
    return w;
}

TRK_KERNEL void guess_kinks(const kink_args *a, uint32_t i)
{
    const search_space *space = &a->space;
    const trk_geometry *g = &space->geometry;
    const track_stop stop = a->stopped[i].stop;
    const trk_helix *h = &stop.helix;
    const trk_point *last = &space->grid.points[stop.point];
    layer_cursor cursor = cursor_flying(g, last->layer, h);
    const float wander = kink_wander(&space->pass, h);
    uint32_t *guesses = a->guesses + (size_t)i * a->stride, count = 0;
    for (int layers = 0; layers < LAYERS_AT_KINK; layers++) {
        const layer_crossing crossing = next_layer(g, h, wander, &cursor, TRK_NONE);
        if (!can_continue(g, h, crossing))
            break;
        for (uint32_t radiated = 0; radiated < 2; radiated++) {
            const uint32_t kind = radiated ? GUESS_RADIATED : 0;
            deflection_window w = open_guesses(space, &stop, crossing, kind);
            kink_guess guess;
            for (uint32_t point; count < a->stride && next_deflection(space, &w, &point);) {
                guesses[count] = point | kind;
                count += make_guess(space, &stop, point | kind, &guess);
            }
            close_window(space, &w.bins, last->event, TRK_BOUND_TRIES);
        }
        if (layer_place_of(g, crossing.layer, helix_point(h, crossing.s)) == PLACE_LIVE)
            break;
    }
    a->guesses_before[i] = count < a->stride ? count : 0; /* among so many, chance would win */
}
TRK_EACH(guess_kinks, SHAPE_SEARCH)

/* A kink must be borne out on the next layer, and the one after counts too. A point that fits a hard radiation well
 * can stand alone: the electron may curl up before it meets another. */
TRK_KERNEL void judge_kink(const kink_args *a, uint32_t index)
{
    const float telling = 1.5f; /* score: less keeps more electrons, and more chance hits */
    const uint32_t i = owner_of(a->guesses_before, *a->stopped_count, index);
    const uint32_t word = a->guesses[(size_t)i * a->stride + index - a->guesses_before[i]];
    const track_stop *stop = &a->stopped[i].stop;
    kink_guess guess = scored_guess(&a->space, stop, word);
    const bool is_hard = word & GUESS_RADIATED && guess.track.helix.q_over_pt / stop->helix.q_over_pt > SLOWED_BY_DECAY;
    const float alone = is_hard && guess.track.score > telling ? guess.track.score : 0;
    bool borne_out = false;
    for (int layers = word & GUESS_RADIATED ? 1 : 2; layers > 0; layers--) {
        borne_out |= confirm_kink(&a->space, guess.q_over_pt_variance, guess.by, &guess.track);
        guess.by.phi = guess.by.theta = 0;
        if (!borne_out)
            break;
    }
    const float score = most(borne_out ? guess.track.score : 0, alone);
    if (score > 0)
        atomic_max64(&a->best[i], bid_of(score, word));
}
TRK_EACH(judge_kink, SHAPE_SEARCH)

TRK_KERNEL void list_kink(const kink_args *a, uint32_t i)
{
    if (a->best[i] == 0)
        return;
    const stopped_track *track = &a->stopped[i];
    const uint32_t word = (uint32_t)a->best[i];
    const kink_guess guess = scored_guess(&a->space, &track->stop, word);
    const trk_kink kink = {track->seed,         track->stop.point,
                           guess.track.point,   guess.kick,
                           guess.track.score,   word & GUESS_RADIATED ? guess.track.helix.q_over_pt : 0,
                           track->score_to_beat};
    a->kinks[atomic_add(a->kink_count, 1)] = kink;
}
TRK_EACH(list_kink, SHAPE_SEARCH)
