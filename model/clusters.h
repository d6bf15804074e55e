/* model/clusters.h: a gas cluster as a packed file keeps it, and the layout of an event's words.
 * docs/clusters-format.md specifies both. Files outlive their cells, so nothing here may change. */
#pragma once

#include <stdint.h>

enum {
    CLUSTER_STEPS = 64,       /* of a position, in a cell */
    CLUSTER_WIDTH_STEPS = 32, /* of a width, likewise */
    CLUSTER_MODULE_BITS = 20,
    CLUSTER_POSITION_BITS = 22,
    CLUSTER_CHARGE_BITS = 11,
    CLUSTER_WIDTH_BITS = 7,
    CLUSTER_FLAG_BITS = 4,
};

/* Flags: a bit for each axis on which it touches its module's edge, and above those the level of its saddle. */
enum { CLUSTER_SADDLE_SHIFT = 2, CLUSTER_SADDLE_LEVELS = 4 };

/* Each pair is (u, v). Along an axis on which it has one cell, its width is 0 and its position that cell's middle. */
typedef struct {
    uint32_t module;
    uint32_t position[2];  /* in steps from the module's corner */
    uint32_t charge, peak; /* a float's exponent and the first three bits of its fraction */
    uint32_t width[2];     /* the rms in steps, as a small float */
    uint32_t flags;
} __attribute__((aligned(16))) trk_cluster;

enum {
    STRAND_CLUSTERS = 512, /* are coded one after the other, and apart from all others */
    CLUSTER_CONTEXTS = 300,
    CLUSTER_SYMBOLS = 100,
    STRAND_MOST_WORDS = 7 * STRAND_CLUSTERS,
};

/* Where an event has what. The strands' starts follow the contexts' sizes, then the weights, then the strands. */
enum {
    CLUSTERS_WORD_CHECKSUM,
    CLUSTERS_CHECKSUM,
    CLUSTERS_ON_TRACKS,
    CLUSTERS_CONTEXT_SIZES,
    CLUSTERS_FEWEST_WORDS = CLUSTERS_CONTEXT_SIZES + CLUSTER_CONTEXTS / 4,
};

#define CLUSTER_STRANDS(clusters) (((clusters) + STRAND_CLUSTERS - 1) / STRAND_CLUSTERS)

/* No event takes more: a cluster has under 7 words of codes, and a strand its start, its state and its padding. */
#define CLUSTERS_MOST_WORDS(clusters) \
    (CLUSTERS_FEWEST_WORDS + CLUSTER_CONTEXTS * CLUSTER_SYMBOLS / 4 + 7 * (clusters) + 3 * CLUSTER_STRANDS(clusters))

/* An event without words was bad when it was packed. */
typedef struct {
    const uint32_t *words;
    uint32_t size, clusters;
} coded_event;
