#include "hdf5io/tracks/tally.h"

#include "hdf5io/h5/checksum.h"
#include "hdf5io/h5/write.h"

#include <stdlib.h>

static const char LABELS[] = "/layers/layer";

typedef enum { ROW_A_PASS, ONE_ROW, ROW_A_LAYER } row_kind;

typedef struct {
    const char *path, *meaning;
    row_kind rows;
    int column;
} tally_dataset;

#define PASS_DATASET(name, meaning) {"/passes/" #name, meaning, ROW_A_PASS, PASS_##name},
#define RUN_DATASET(name, meaning) {"/sums/" #name, meaning, ONE_ROW, RUN_##name},
#define LAYER_DATASET(name, meaning) {"/layers/" #name, meaning, ROW_A_LAYER, LAYER_##name},
static const tally_dataset datasets[] = {TRK_PASS_COUNTS(PASS_DATASET) TRK_RUN_SUMS(RUN_DATASET)
                                             TRK_LAYER_SUMS(LAYER_DATASET)};
enum { DATASET_COUNT = sizeof datasets / sizeof *datasets };

static uint32_t rows_of(const trk_tally *tally, const tally_dataset *dataset)
{
    return dataset->rows == ROW_A_PASS ? tally->pass_count : dataset->rows == ROW_A_LAYER ? tally->layer_count : 1;
}

static int64_t *value_at(trk_tally *tally, const tally_dataset *dataset, uint32_t row)
{
    int64_t *words = dataset->rows == ROW_A_PASS    ? tally->passes[row]
                     : dataset->rows == ROW_A_LAYER ? tally->layers[row]
                                                    : tally->sums;
    return words + dataset->column;
}

static void add_tallies(void *more, void *sum, int *count, MPI_Datatype *type)
{
    (void)type;
    for (int i = 0; i < *count; i++)
        trk_tally_add((trk_tally *)sum + i, (const trk_tally *)more + i);
}

void tracks_tally_sum(MPI_Comm ranks, trk_tally *tally)
{
    MPI_Datatype type;
    MPI_Op sum;
    MPI_Type_contiguous(sizeof *tally / sizeof(int64_t), MPI_INT64_T, &type);
    MPI_Type_commit(&type);
    MPI_Op_create(add_tallies, 1, &sum);
    MPI_Allreduce(MPI_IN_PLACE, tally, 1, type, sum, ranks);
    MPI_Op_free(&sum);
    MPI_Type_free(&type);
}

static trk_status write_described(MPI_Comm ranks, hid_t file, const char *path, const char *meaning, hid_t type,
                                  hsize_t rows, hsize_t width, const void *values, trk_error *error)
{
    TRK_TRY(h5_write_table(ranks, file, path, type, rows, width, values, error));
    h5_checksum sum = {0};
    h5_checksum_add(&sum, H5Tget_size(type), 0, values, rows * width * H5Tget_size(type));
    TRK_TRY(h5_agree(ranks, h5_checksum_write(file, path, sum, error), error));
    return h5_agree(ranks, h5_write_text(file, path, "meaning", meaning, error), error);
}

static trk_status write_figures(MPI_Comm ranks, hid_t file, const trk_tally *tally, trk_error *error)
{
    float efficiency[TRK_MAX_LAYERS], mean[TRK_MAX_LAYERS][2], width[TRK_MAX_LAYERS][2];
    const uint32_t rows = tally->layer_count;
    for (uint32_t row = 0; row < rows; row++) {
        const trk_layer_figures figures = trk_tally_layer(tally, row);
        efficiency[row] = figures.efficiency;
        for (int k = 0; k < 2; k++) {
            mean[row][k] = figures.pull_mean[k];
            width[row][k] = figures.pull_width[k];
        }
    }
    TRK_TRY(
        write_described(ranks, file, LABELS, "its modules' label", H5T_NATIVE_UINT32, rows, 1, tally->labels, error));
    TRK_TRY(write_described(ranks, file, "/layers/efficiency", "hits over hits and holes", H5T_NATIVE_FLOAT, rows, 1,
                            efficiency, error));
    TRK_TRY(write_described(ranks, file, "/layers/pull_mean", "of the residuals in u and v", H5T_NATIVE_FLOAT, rows, 2,
                            mean, error));
    return write_described(ranks, file, "/layers/pull_width", "their rms about that", H5T_NATIVE_FLOAT, rows, 2, width,
                           error);
}

trk_status tracks_tally_write(MPI_Comm ranks, hid_t file, trk_tally *tally, trk_error *error)
{
    for (const tally_dataset *dataset = datasets; dataset < datasets + DATASET_COUNT; dataset++) {
        int64_t column[TRK_MAX_LAYERS];
        const uint32_t rows = rows_of(tally, dataset);
        for (uint32_t row = 0; row < rows; row++)
            column[row] = *value_at(tally, dataset, row);
        TRK_TRY(
            write_described(ranks, file, dataset->path, dataset->meaning, H5T_NATIVE_INT64, rows, 1, column, error));
    }
    return write_figures(ranks, file, tally, error);
}

static trk_status read_verified(hid_t file, const char *path, hid_t type, uint64_t rows, void *values, trk_error *error)
{
    h5_dataset dataset;
    TRK_TRY(h5_dataset_open(file, path, rows, 1, &dataset, error));
    trk_status status = h5_dataset_read(&dataset, type, 0, rows, values, error);
    if (status == TRK_OK)
        status = h5_checksum_verify(&dataset, type, error);
    h5_dataset_close(&dataset);
    return status;
}

static trk_status read_tally(hid_t file, trk_tally *tally, trk_error *error)
{
    uint64_t passes, layers;
    TRK_TRY(h5_count_rows(file, datasets[0].path, TRK_MAX_PASSES, &passes, error));
    TRK_TRY(h5_count_rows(file, LABELS, TRK_MAX_LAYERS, &layers, error));
    tally->pass_count = (uint32_t)passes;
    tally->layer_count = (uint32_t)layers;
    TRK_TRY(read_verified(file, LABELS, H5T_NATIVE_UINT32, layers, tally->labels, error));
    for (const tally_dataset *dataset = datasets; dataset < datasets + DATASET_COUNT; dataset++) {
        int64_t column[TRK_MAX_LAYERS];
        const uint32_t rows = rows_of(tally, dataset);
        TRK_TRY(read_verified(file, dataset->path, H5T_NATIVE_INT64, rows, column, error));
        for (uint32_t row = 0; row < rows; row++)
            *value_at(tally, dataset, row) = column[row];
    }
    return TRK_OK;
}

bool tracks_has_tally(hid_t file)
{
    return h5_exists(file, LABELS);
}

trk_status tracks_tally_add(hid_t file, trk_tally *sum, trk_error *error)
{
    if (!tracks_has_tally(file))
        return TRK_OK;
    trk_tally *own = calloc(1, sizeof *own);
    const trk_status status = own ? read_tally(file, own, error) : trk_fail(error, "out of host memory");
    if (status == TRK_OK)
        trk_tally_add(sum, own);
    free(own);
    return status;
}
