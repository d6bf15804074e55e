#include "hdf5io/events/packed_segments.h"

#include "hdf5io/events/clusters_group.h"
#include "hdf5io/events/tables.h"

#include <stdlib.h>

#define SEGMENT_WORDS "/words/word"
#define SEGMENT_OFFSETS "/events/word_offset"

/* The packed file's two offsets, as far as the segments have been read. */
typedef struct {
    uint64_t *clusters, *words;
    uint64_t events;
} growing_index;

static trk_status blame(const packed_segments *segments, uint64_t segment, trk_status status, trk_error *error)
{
    if (status == TRK_OK)
        return TRK_OK;
    const trk_error cause = *error;
    return trk_fail(error, "%s: %s; %s", segments->paths[segment], cause.message, segments->if_damaged);
}

static trk_status read_verified(hid_t file, const char *path, hid_t stored, uint64_t rows, uint64_t *values,
                                trk_error *error)
{
    h5_dataset dataset;
    TRK_TRY(h5_dataset_open(file, path, rows, 1, &dataset, error));
    trk_status status = h5_checksum_verify(&dataset, stored, error);
    if (status == TRK_OK)
        status = h5_dataset_read(&dataset, H5T_NATIVE_UINT64, 0, rows, values, error);
    h5_dataset_close(&dataset);
    return status;
}

static trk_status read_segment(packed_segments *segments, uint64_t segment, hid_t file, growing_index *index,
                               trk_error *error)
{
    uint64_t events, *clusters = index->clusters + index->events, *words = index->words + index->events;
    const uint64_t earlier_words = words[0];
    TRK_TRY(h5_count_rows(file, EVENT_IDS, segments->events - index->events, &events, error));
    TRK_TRY(read_verified(file, "/events/cluster_count", H5T_NATIVE_UINT32, events, clusters + 1, error));
    TRK_TRY(read_verified(file, SEGMENT_OFFSETS, H5T_NATIVE_UINT64, events + 1, words, error));
    TRK_TRY(h5_read_attribute(file, SEGMENT_WORDS, "checksum", H5T_NATIVE_UINT64, 2, &segments->sums[segment], error));
    const h5_transfer transfer = {SEGMENT_WORDS, segment, .rows = words[events], .row_bytes = sizeof(uint32_t),
                                  .address = earlier_words * sizeof(uint32_t)};
    for (uint64_t i = 0; i < events; i++)
        clusters[i + 1] += clusters[i];
    for (uint64_t i = 0; i <= events; i++)
        words[i] += earlier_words;
    index->events += events;
    return h5_transfer_add(&segments->words, transfer, error);
}

static trk_status write_index(packed_segments *segments, hid_t file, const growing_index *index, trk_error *error)
{
    TRK_TRY(clusters_group_write_index(file, row_offsets_path(true), index->clusters, index->events + 1, error));
    TRK_TRY(clusters_group_write_index(file, CLUSTERS_OFFSETS, index->words, index->events + 1, error));
    uint64_t address;
    TRK_TRY(h5_transfer_make_room(file, CLUSTERS_WORDS, H5T_NATIVE_UINT32, 1, &(hsize_t){index->words[index->events]},
                                  &address, error));
    for (size_t i = 0; i < segments->words.count; i++)
        segments->words.items[i].address += address;
    return TRK_OK;
}

static trk_status lay_out(packed_segments *segments, hid_t to, growing_index *index, trk_error *error)
{
    for (uint64_t segment = 0; segment < segments->count; segment++) {
        hid_t file;
        TRK_TRY(blame(segments, segment, h5_open(segments->paths[segment], &file, error), error));
        const trk_status status = read_segment(segments, segment, file, index, error);
        H5Fclose(file);
        TRK_TRY(blame(segments, segment, status, error));
    }
    if (index->events != segments->events)
        return trk_fail(error, "%s: its segments changed during the run", segments->output);
    return trk_error_in(segments->output, write_index(segments, to, index, error), error);
}

trk_status packed_segments_lay_out(packed_segments *segments, hid_t file, trk_error *error)
{
    growing_index index = {.clusters = calloc(segments->events + 1, sizeof(uint64_t)),
                           .words = calloc(segments->events + 1, sizeof(uint64_t))};
    segments->sums = calloc(segments->count, sizeof *segments->sums);
    const trk_status status = index.clusters && index.words && segments->sums ? lay_out(segments, file, &index, error)
                                                                              : trk_fail(error, "out of host memory");
    free(index.clusters);
    free(index.words);
    return status;
}

trk_status packed_segments_verify(const packed_segments *segments, const h5_checksum *found, trk_error *error)
{
    for (size_t i = 0; i < segments->words.count; i++) {
        const uint64_t segment = segments->words.items[i].file;
        TRK_TRY(blame(segments, segment, h5_checksum_compare(SEGMENT_WORDS, segments->sums[segment], found[i], error),
                      error));
    }
    return TRK_OK;
}

void packed_segments_free(packed_segments *segments)
{
    free(segments->words.items);
    free(segments->sums);
}
