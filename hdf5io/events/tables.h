/* hdf5io/events/tables.h: the tables whose rows belong to events, as the reader and the writer both know them. */
#pragma once

#include "hdf5io/h5/records.h"
#include "model/events.h"
#include "model/truth.h"

#define EVENT_IDS "/events/id"
#define PACKED_GROUP "/cells/packed"
#define PACKED_WORDS PACKED_GROUP "/words"
#define PACKED_OFFSETS PACKED_GROUP "/offset"
#define CLUSTERS_GROUP "/measurements/packed"
#define CLUSTERS_WORDS CLUSTERS_GROUP "/words"
#define CLUSTERS_OFFSETS CLUSTERS_GROUP "/offset"
#define CLUSTERS_FRAMES CLUSTERS_GROUP "/frames"
#define LOOPERS_DROPPED "loopers_dropped" /* an attribute of /measurements */
#define PARTICLE_OFFSETS "/truth/particle_offset"
#define TRUE_HIT_OFFSETS "/truth/hit_offset"
#define MEASUREMENT_IDS "/measurements/id"
#define TRUE_HIT_IDS "/truth/hits/measurement_id"
#define TRUE_HIT_IDS_MARK "trkmpi" /* an attribute, without which a dataset of that name is the user's own */

static inline const char *row_offsets_path(bool clustered)
{
    return clustered ? "/events/measurement_offset" : "/events/cell_offset";
}

static inline const char *rows_group(bool clustered)
{
    return clustered ? "/measurements" : "/cells";
}

static inline const char *packed_group(bool clustered)
{
    return clustered ? CLUSTERS_GROUP : PACKED_GROUP;
}

static inline const char *packed_offsets_path(bool clustered)
{
    return clustered ? CLUSTERS_OFFSETS : PACKED_OFFSETS;
}

/* Cells and measurements are columns in memory too, so here a member's offset is that of its pointer. */
static inline record_member row_member(int column)
{
#define X(name, type, width, of, required, meaning) RECORD_MEMBER(trk_events, type, name, width, required),
    const record_member members[] = {TRK_INPUT_COLUMNS(X)};
#undef X
    return members[column];
}

static inline record_layout row_layout(bool clustered, unsigned columns)
{
    record_layout layout = {.group = rows_group(clustered), .size = sizeof(trk_events)};
    int count = 0;
    FOR_INPUT_COLUMNS (c, columns)
        layout.members[count++] = row_member(c);
    return layout;
}

enum { PARTICLE_COLLISION_MEMBER = 6 }; /* the last, so that a reader can leave it out */

static inline record_layout particle_layout(void)
{
    return (record_layout){"/truth/particles",
                           sizeof(trk_particle),
                           {
                               RECORD_MEMBER(trk_particle, uint64_t, id, 1, true),
                               RECORD_MEMBER(trk_particle, int32_t, pdg, 1, false),
                               RECORD_MEMBER(trk_particle, uint32_t, hits, 1, false),
                               RECORD_MEMBER(trk_particle, float, charge, 1, true),
                               RECORD_MEMBER(trk_particle, double, vertex, 3, true),
                               RECORD_MEMBER(trk_particle, double, momentum, 3, true),
                               RECORD_MEMBER(trk_particle, uint32_t, collision, 1, false),
                           }};
}

enum { TRUE_HIT_IDS_MEMBER = 5 }; /* likewise */

static inline record_layout true_hit_layout(void)
{
    return (record_layout){"/truth/hits",
                           sizeof(trk_true_hit),
                           {
                               RECORD_MEMBER(trk_true_hit, uint32_t, module, 1, true),
                               RECORD_MEMBER(trk_true_hit, int32_t, particle, 1, true),
                               RECORD_MEMBER(trk_true_hit, float, local, 2, true),
                               RECORD_MEMBER(trk_true_hit, float, weight, 1, false),
                               RECORD_MEMBER(trk_true_hit, uint32_t, id, 1, false),
                               RECORD_MEMBER(trk_true_hit, uint64_t, measurement_id, 1, false),
                           }};
}
