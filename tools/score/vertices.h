/* tools/score/vertices.h: holds found vertices against the true collisions. docs/scoring.md defines every figure. */
#pragma once

#include "tools/score/match.h"
#include "tools/score/statistics.h"

/* Each is taken for one event, and averaged over those that define it. */
#define VERTEX_EVENT_FIGURES(X) \
    X(reconstructable)          \
    X(found)                    \
    X(clean)                    \
    X(merged)                   \
    X(split)                    \
    X(fake)                     \
    X(whole)                    \
    X(track_share)              \
    X(wrong_share)              \
    X(particle_share)           \
    X(pt2_share)                \
    X(hard_first)

#define VERTEX_FIGURES(X)   \
    VERTEX_EVENT_FIGURES(X) \
    X(z_rms)                \
    X(z_resolution)         \
    X(z_pull)

/* Zeroed, it is empty and ready. */
typedef struct {
    uint64_t vertices; /* of all events */
    uint64_t events;   /* those whose truth names a collision, which alone are scored */
#define X(name) event_mean name;
    VERTEX_EVENT_FIGURES(X)
#undef X
    sample_list z_errors, z_pulls; /* of the clean vertices */
} vertex_tally;

/* Refuses vertices, and tracks' links to them, that cannot be right. */
trk_status vertices_add(vertex_tally *tally, const event_match *match, int min_hits, trk_error *error);
void vertices_free(vertex_tally *tally);

/* A figure that these events do not define is NaN. */
typedef struct {
#define X(name) double name;
    VERTEX_FIGURES(X)
#undef X
} vertex_figures;

vertex_figures vertices_get_figures(vertex_tally *tally);
