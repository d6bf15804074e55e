/* gpu/vertexing/space.h: what the kernels of this stage share. As in all kernels, x and y count from the beam spot. */
#pragma once

#include "gpu/batch.h"
#include "gpu/math/vec3.h"
#include "gpu/runtime/launch.h"

enum { SEED_BINS = 1 << 14, FEWEST_VERTEX_TRACKS = 2 };

/* Near the beam a track is a straight line through its perigee. */
typedef struct TRK_ALIGNED {
    float d0, z0, cos_phi, sin_phi;
    float slope, d0_variance, covariance, z0_variance;
    float z, sigma; /* where it passes the event's line; sigma is 0 if it takes no part */
    uint32_t event;
    bool is_searched; /* it takes part in all rounds, and not only in the last */
} vertex_track;

typedef struct TRK_ALIGNED {
    vec3 position;
    float tracks; /* the sum of their weights */
    float z_variance;
    float halo;   /* stray tracks of larger vertices there, for each mm */
    float margin; /* the log-likelihood that it has to spare; it goes if that is negative */
    bool merges;  /* in going, with the next one */
} vertex_draft;

/* What the tracks tell of a vertex, in integers so that their order does not matter. */
typedef struct {
    int64_t tracks;
    int64_t information[6], pull[3]; /* the normal equations for its step; the lower triangle */
    int64_t loss_alone, loss_merged; /* of log-likelihood, if it goes; if it merges with the next */
    int64_t own_tracks, own_weight, chi2, pt2;
} vertex_sums;

/* Where an event's collisions lie. */
typedef struct {
    float x, y;   /* beside the declared beam */
    float spread; /* about that */
    bool is_as_declared;
} collision_line;

typedef struct {
    uint32_t first, track_count; /* its rows among the tracks, which also are its room for vertices */
    uint32_t vertex_count, bin_count;
    collision_line line;
    float usual_sigma; /* of its tracks along z */
    float lowest_z, bin_width;
} vertex_event;

typedef struct {
    beam_line beam;
    trk_vertexing_config config;
    float reach; /* from the beam spot along z */
    vertex_event *events;
    vertex_track *tracks;
    vertex_draft *vertices, *spare; /* each event's rise in z */
    vertex_sums *sums;              /* by vertex */
    uint32_t *bins;                 /* [event][SEED_BINS] */
    uint32_t *kept_before;          /* by event: its vertices in the results */
    trk_tally *tally;
    trk_results out;
} vertex_space;

typedef enum {
    ROUND_SEEDS,  /* adds vertices */
    ROUND_MOVES,  /* moves them */
    ROUND_FITS,   /* moves them more freely across the beam */
    ROUND_ASSIGNS /* the same, with all tracks, and gives each its vertex */
} round_kind;

typedef struct {
    round_kind kind;
    bool prunes; /* it also removes the vertices that the tracks do not need */
    float blur;  /* the share of the line's spread by which tracks are widened, for vertices that have yet to settle */
} vertex_round;

typedef struct {
    vertex_space space;
    vertex_round round;
} round_args;

#define SUM_STEPS 0x1p20f

TRK_INLINE void add_real(int64_t *sum, float value)
{
    atomic_add64(sum, (int64_t)(value * SUM_STEPS));
}

TRK_INLINE float real_of(int64_t sum)
{
    return (float)sum * (1 / SUM_STEPS);
}

TRK_INLINE vec3 on_line(const beam_line *beam, const collision_line *line, float z)
{
    const float along = z - beam->spot.z;
    return vec3_of(fmaf(beam->slope[0], along, line->x), fmaf(beam->slope[1], along, line->y), z);
}

/* The first of these vertices that is not below z. */
TRK_INLINE uint32_t vertex_above(const vertex_draft *vertices, uint32_t count, float z)
{
    uint32_t low = 0;
    while (low < count) {
        const uint32_t middle = (low + count) / 2;
        if (vertices[middle].position.z < z)
            low = middle + 1;
        else
            count = middle;
    }
    return low;
}
