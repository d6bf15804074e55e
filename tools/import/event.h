/* tools/import/event.h: one event while it is being read. What is added is checked, so that a message can name its
 * line. */
#pragma once

#include "model/truth.h"
#include "tools/import/geometry.h"

typedef struct {
    uint32_t module;
    uint16_t channel0, channel1;
    float activation;
} imported_cell;

typedef struct {
    uint32_t module;
    float local[2], variance[2];
    uint64_t id; /* the user's own */
} imported_measurement;

/* Zeroed but for its first two members, it is empty. */
typedef struct {
    const geometry *geometry;
    bool clustered;
    imported_cell *cells;
    imported_measurement *measurements;
    uint32_t row_count; /* of whichever it has */
    trk_truth truth;
    id_map particle_rows;
} imported_event;

trk_status event_add_cell(imported_event *event, uint32_t module, uint64_t channel0, uint64_t channel1,
                          double activation, trk_error *error);

/* Takes away the module's hit bias. */
trk_status event_add_measurement(imported_event *event, imported_measurement measurement, trk_error *error);

trk_status event_add_particle(imported_event *event, const trk_particle *particle, trk_error *error);
trk_status event_add_hit(imported_event *event, const trk_true_hit *hit, trk_error *error);

/* The columns of a particle that TrackML and ACTS share, and the particle of such values. */
enum { PARTICLE_COLUMN_COUNT = 8 };
#define PARTICLE_COLUMNS                                                                                               \
    CSV_NEEDS("vx", REAL), CSV_NEEDS("vy", REAL), CSV_NEEDS("vz", REAL), CSV_NEEDS("px", REAL), CSV_NEEDS("py", REAL), \
        CSV_NEEDS("pz", REAL), CSV_NEEDS("q", REAL), CSV_MAY_HAVE("particle_type", REAL)
trk_particle particle_of_columns(const double values[PARTICLE_COLUMN_COUNT]);

/* A particle that was never added gets a row with neither momentum nor hits: no score counts it, but its track is no
 * fake. */
trk_status event_find_particle(imported_event *event, uint64_t id, uint32_t collision, int32_t *row, trk_error *error);

/* A particle's id in TrackML and ACTS is a barcode, whose highest 12 bits number its primary vertex. */
static inline uint32_t collision_of_barcode(uint64_t id)
{
    return (uint32_t)(id >> 52);
}

/* Sets `hits` of the first `count` particles to the number of true hits that name them. */
void event_count_hits(imported_event *event, uint32_t count);

/* Files list rows by cluster or by particle. Sorting by position takes that answer out of their order. */
void event_sort(imported_event *event);

void event_free(imported_event *event);
