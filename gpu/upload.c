#include "gpu/upload.h"

#include "gpu/collect/store.h"
#include "model/clusters.h"
#include "model/packed.h"

static given_input new_given(trk_stream *stream, const batch_plan *plan)
{
    given_input given = {.offset = ARENA_NEW(stream, uint32_t, plan->events + 1)};
    size_t rows = plan->capacity[BUFFER_tracks];
    if (plan->given >> GIVEN_hit_offset & 1)
        given.hit_offset = ARENA_NEW(stream, uint64_t, rows + 1);
#define X(member, path, type, width)       \
    if (plan->given >> GIVEN_##member & 1) \
        given.member = ARENA_NEW(stream, type, rows * (width));
    TRK_GIVEN_TRACK_COLUMNS(X)
    rows = plan->capacity[BUFFER_track_hits];
    TRK_GIVEN_HIT_COLUMNS(X)
#undef X
    return given;
}

static size_t most_words(const batch_plan *plan)
{
    const size_t rows = plan->rows, events = plan->events;
    return plan->clustered ? CLUSTERS_MOST_WORDS(rows) + events * CLUSTERS_MOST_WORDS(1)
                           : PACKED_MOST_WORDS(rows, rows / PACKED_TILE_CELLS + events);
}

batch_input input_new(trk_stream *stream, const batch_plan *plan)
{
    batch_input input = {.events = plan->events, .offset = ARENA_NEW(stream, uint32_t, plan->events + 1)};
#define X(name, type, width, ...)              \
    if (plan->columns >> TRK_INPUT_##name & 1) \
        input.name = ARENA_NEW(stream, type, (size_t)plan->rows * (width));
    TRK_INPUT_COLUMNS(X)
#undef X
    if (plan->columns & TRK_PACKED) { /* room for the worst case, so that plans differ no more often than plain ones */
        input.packed_offset = ARENA_NEW(stream, uint32_t, plan->events + 1);
        input.packed = ARENA_NEW(stream, uint32_t, most_words(plan));
        input.frames = ARENA_NEW(stream, trk_frame, plan->frames);
    }
    if (plan->given)
        input.given = new_given(stream, plan);
    return input;
}

/* These return the bytes that they send. */
static size_t send(trk_stream *stream, void *to, const void *from, size_t bytes)
{
    stream_upload(stream, to, from, bytes);
    return bytes;
}

/* Empty events follow, up to the number that was `planned`. */
static size_t send_offsets(trk_stream *stream, uint32_t *to, const uint64_t *from, uint32_t events, uint32_t planned)
{
    uint32_t offsets[MAX_BATCH_EVENTS + 1];
    for (uint32_t i = 0; i <= planned; i++)
        offsets[i] = (uint32_t)(from[least_u32(i, events)] - from[0]);
    return send(stream, to, offsets, (planned + 1) * sizeof *offsets);
}

static size_t send_given(trk_stream *stream, const given_input *to, const trk_given_tracks *from, uint32_t events,
                         uint32_t planned)
{
    uint64_t first = from->offset[0], end = from->offset[events];
    size_t bytes = send_offsets(stream, to->offset, from->offset, events, planned);
#define X(member, path, type, width) \
    if (to->member)                  \
        bytes += send(stream, to->member, from->member + first * (width), (end - first) * (width) * sizeof(type));
    TRK_GIVEN_TRACK_COLUMNS(X)
    if (!from->hit_offset)
        return bytes;
    bytes += send(stream, to->hit_offset, from->hit_offset + first, (end - first + 1) * sizeof *to->hit_offset);
    first = from->hit_offset[first];
    end = from->hit_offset[end];
    TRK_GIVEN_HIT_COLUMNS(X)
#undef X
    return bytes;
}

static trk_status send_from_source(trk_stream *stream, char *to, const trk_events *events, int column, trk_error *error)
{
    const bool is_packed = column == TRK_INPUT_PACKED;
    const size_t row_bytes = is_packed ? sizeof(uint32_t) : trk_input_columns[column].row_bytes;
    const uint64_t *offset = is_packed ? events->packed_offset : events->offset;
    const uint64_t end = offset[events->count], step = TRK_PIECE_BYTES / row_bytes;
    for (uint64_t row = offset[0]; row < end; row += step, to += step * row_bytes) {
        const uint64_t rows = end - row < step ? end - row : step;
        void *piece = stream->backend->begin_piece(stream, to);
        TRK_TRY(events->source.read(events->source.context, column, row, rows, piece, error));
        stream->backend->send_piece(stream, to, rows * row_bytes);
    }
    return TRK_OK;
}

trk_status input_upload(trk_stream *stream, const batch_input *input, const trk_events *events, uint64_t *bytes,
                        trk_error *error)
{
    *bytes += send_offsets(stream, input->offset, events->offset, events->count, input->events);
    if (events->given.offset)
        *bytes += send_given(stream, &input->given, &events->given, events->count, input->events);
#define X(name, ...) input->name,
    void *const targets[] = {TRK_INPUT_COLUMNS(X)};
#undef X
    const size_t rows = events->offset[events->count] - events->offset[0];
    unsigned columns = trk_events_columns(events);
    if (events->packed_offset) {
        *bytes += send_offsets(stream, input->packed_offset, events->packed_offset, events->count, input->events);
        TRK_TRY(send_from_source(stream, (char *)input->packed, events, TRK_INPUT_PACKED, error));
        *bytes += (events->packed_offset[events->count] - events->packed_offset[0]) * sizeof *input->packed;
        if (events->clustered)
            *bytes += send(stream, input->frames, events->frames, events->frame_count * sizeof *events->frames);
        columns &= ~trk_packed_columns(events->clustered);
    }
    FOR_INPUT_COLUMNS (c, columns) {
        const trk_input_column *column = &trk_input_columns[c];
        if (events->source.read)
            TRK_TRY(send_from_source(stream, targets[c], events, c, error));
        else
            stream_upload(stream, targets[c], trk_column_at(events, column->member), rows * column->row_bytes);
        *bytes += rows * column->row_bytes;
    }
    return TRK_OK;
}
