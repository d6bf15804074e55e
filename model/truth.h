/* model/truth.h: what really happened in one event. Only importers, the simulator and the scorer include this. */
#pragma once

#include "model/limits.h"

#include <stdbool.h>
#include <stdint.h>

enum { TRK_HIT_NOISE = -1, TRK_HIT_UNLABELLED = -2 };
#define TRK_NO_ID UINT64_MAX

typedef struct {
    uint64_t id;
    int32_t pdg;        /* 0 if unknown */
    uint32_t hits;      /* all that it left, labelled or not */
    uint32_t collision; /* shared by all that descend from one collision of the event; TRK_NONE if unknown */
    float charge;
    double vertex[3], momentum[3];
} trk_particle;

typedef struct {
    uint32_t module;
    int32_t particle;        /* row in the event's particles, TRK_HIT_NOISE or TRK_HIT_UNLABELLED */
    float local[2];          /* the position that measurements are matched to */
    float weight;            /* in the TrackML score */
    uint32_t id;             /* TrackML's hit_id, for submissions; 0 stands for its row plus one */
    uint64_t measurement_id; /* in events of cells: the user's own id of this cluster, or TRK_NO_ID */
} trk_true_hit;

/* Owns its arrays, which come from malloc. */
typedef struct {
    trk_particle *particles;
    trk_true_hit *hits;
    uint32_t particle_count, hit_count;
    bool weighted;            /* the hits have weights */
    bool has_measurement_ids; /* as read from a file */
} trk_truth;

void trk_truth_free(trk_truth *truth);
