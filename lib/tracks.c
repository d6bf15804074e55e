/* lib/tracks.c: tracks that a caller has found elsewhere, as copies of their columns. */
#include "lib/internal.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    const char *name;
    void *values; /* NULL until it is set */
    size_t count;
} track_column;

struct trkmpi_tracks {
#define X(member, name, type, width) track_column member;
    TRK_GIVEN_COLUMNS(X)
#undef X
    bool are_seeds;
};

trkmpi_status trkmpi_tracks_create(trkmpi_tracks **tracks)
{
    LIB_REQUIRE(tracks);
    *tracks = calloc(1, sizeof **tracks);
    if (!*tracks)
        return lib_no_memory();
#define X(member, word, type, width) (*tracks)->member.name = (word);
    TRK_GIVEN_COLUMNS(X)
#undef X
    return TRKMPI_OK;
}

void trkmpi_tracks_destroy(trkmpi_tracks *tracks)
{
    if (!tracks)
        return;
#define X(member, name, type, width) free(tracks->member.values);
    TRK_GIVEN_COLUMNS(X)
#undef X
    free(tracks);
}

static trk_status copy_column(track_column *column, trkmpi_type actual, trkmpi_type named, size_t size,
                              const void *values, size_t count)
{
    TRK_TRY(lib_check_type(column->name, actual, named));
    void *copy = count < SIZE_MAX ? reallocarray(column->values, count + 1, size) : NULL;
    if (!copy)
        return trk_fail(lib_error(), "out of host memory");
    if (count > 0)
        memcpy(copy, values, count * size);
    column->values = copy;
    column->count = count;
    return TRK_OK;
}

trkmpi_status trkmpi_tracks_set_column(trkmpi_tracks *tracks, const char *name, trkmpi_type type, const void *values,
                                       size_t count)
{
    LIB_REQUIRE(tracks && name && (values || count == 0));
#define X(member, word, number, width) \
    if (strcmp(name, word) == 0)       \
        return lib_status(copy_column(&tracks->member, LIB_TYPE(number), type, sizeof(number), values, count));
    TRK_GIVEN_COLUMNS(X)
#undef X
    return lib_misuse("given tracks have no column \"%.80s\"", name);
}

trkmpi_status trkmpi_tracks_mark_as_seeds(trkmpi_tracks *tracks)
{
    LIB_REQUIRE(tracks);
    tracks->are_seeds = true;
    return TRKMPI_OK;
}

static trk_status check_count(const track_column *column, bool required, size_t count)
{
    if (!column->values)
        return required ? trk_misuse(lib_error(), "%s was not set", column->name) : TRK_OK;
    if (column->count != count)
        return trk_misuse(lib_error(), "%s has %zu values, but needs %zu", column->name, column->count, count);
    return TRK_OK;
}

/* Gives the rows that the offsets own. */
static trk_status check_offsets(const track_column *column, size_t owners, uint64_t limit, size_t *rows)
{
    TRK_TRY(check_count(column, true, owners + 1));
    const uint64_t *offset = column->values;
    for (size_t i = 0; i <= owners; i++)
        if (i == 0 ? offset[0] != 0 : offset[i] - offset[i - 1] > limit)
            return trk_misuse(lib_error(), "%s must start at 0 and rise in steps of 0 to %zu, but value %zu does not",
                              column->name, (size_t)limit, i);
    *rows = offset[owners];
    return TRK_OK;
}

static trk_status check_tracks(const trkmpi_tracks *t, size_t events)
{
    size_t tracks, hits;
    TRK_TRY(check_offsets(&t->offset, events, TRK_MAX_EVENT_GIVEN_TRACKS, &tracks));
    const bool has_hits = t->hit_offset.values || t->hit_measurement.values || t->are_seeds;
    TRK_TRY(check_count(&t->parameters, !has_hits || t->covariance.values, 5 * tracks));
    TRK_TRY(check_count(&t->covariance, t->parameters.values, 15 * tracks));
    TRK_TRY(check_count(&t->alpha, t->x.values, tracks));
    TRK_TRY(check_count(&t->x, t->alpha.values, tracks));
    TRK_TRY(check_count(&t->holes, false, tracks));
    TRK_TRY(check_count(&t->pass, false, tracks));
    TRK_TRY(check_count(&t->later_hits, false, tracks));
    if (!has_hits)
        return TRK_OK;
    TRK_TRY(check_offsets(&t->hit_offset, tracks, TRK_MAX_GIVEN_HITS, &hits));
    TRK_TRY(check_count(&t->hit_measurement, true, hits));
    TRK_TRY(check_count(&t->hit_local, false, 2 * hits));
    return check_count(&t->hit_module, false, hits);
}

trk_status lib_tracks_view(const trkmpi_tracks *tracks, size_t events, trk_given_tracks *given)
{
    TRK_TRY(check_tracks(tracks, events));
#define X(member, name, type, width) given->member = tracks->member.values;
    TRK_GIVEN_COLUMNS(X)
#undef X
    given->are_seeds = tracks->are_seeds;
    return TRK_OK;
}
