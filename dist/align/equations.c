#include "dist/align/equations.h"

#include "dist/ranks.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

typedef struct {
    uint32_t column;
    size_t place;
} row_entry;

static int compare_columns(const void *left, const void *right)
{
    const row_entry *a = left, *b = right;
    return (a->column > b->column) - (a->column < b->column);
}

/* Turns the counts in start[2...] into offsets in start[1...]. To hand out places from those leaves offsets from 0. */
static void sum_counts(size_t *start, uint32_t count)
{
    for (uint32_t i = 2; i < count + 2; i++)
        start[i] += start[i - 1];
}

/* Wraps round where a signed sum would be undefined; the load tells of that. */
static void add_words(void *to, const void *from, size_t bytes)
{
    for (size_t i = 0; i < bytes / sizeof(uint64_t); i++)
        ((uint64_t *)to)[i] += ((const uint64_t *)from)[i];
}

static void copy_row(const trk_pair_sums *pairs, const row_entry *first, const row_entry *end, trk_pair_sums *to)
{
    for (const row_entry *entry = first; entry < end; entry++) {
        if (entry > first && entry[-1].column == entry->column)
            add_words(to[-1].sums, pairs[entry->place].sums, sizeof to->sums);
        else
            *to++ = pairs[entry->place];
    }
}

/* Sorts the pairs, and adds up those of the same modules. Fills `row_start`. */
static trk_status sort_pairs(normal_equations *equations, trk_alignment_sums *sums, trk_error *error)
{
    const uint32_t rows = equations->module_count;
    size_t *start = calloc((size_t)rows + 2, sizeof *start), *kept = equations->row_start;
    row_entry *entries = calloc(sums->pair_count + 1, sizeof *entries);
    trk_pair_sums *sorted = malloc(sums->pair_count * sizeof *sorted + 1);
    const bool has_room = start && entries && sorted;
    if (has_room) {
        for (size_t i = 0; i < sums->pair_count; i++)
            start[sums->pairs[i].row + 2]++;
        sum_counts(start, rows);
        for (size_t i = 0; i < sums->pair_count; i++)
            entries[start[sums->pairs[i].row + 1]++] = (row_entry){sums->pairs[i].column, i};
        for (uint32_t row = 0; row < rows; row++) {
            qsort(entries + start[row], start[row + 1] - start[row], sizeof *entries, compare_columns);
            kept[row + 1] = kept[row];
            for (size_t i = start[row]; i < start[row + 1]; i++)
                kept[row + 1] += i == start[row] || entries[i].column != entries[i - 1].column;
        }
#pragma omp parallel for num_threads(equations->threads) schedule(dynamic, 64)
        for (uint32_t row = 0; row < rows; row++)
            copy_row(sums->pairs, entries + start[row], entries + start[row + 1], sorted + kept[row]);
    }
    free(sums->pairs);
    *sums = (trk_alignment_sums){sums->modules, sorted, kept[rows]};
    free(start);
    free(entries);
    return has_room ? TRK_OK : trk_fail(error, "out of host memory");
}

/* Collective. Each rank that is an odd multiple of `distance` hands its pairs to the one that far below it. */
static trk_status pass_pairs_down(MPI_Comm ranks, int distance, normal_equations *equations, trk_alignment_sums *sums,
                                  trk_error *error)
{
    const int rank = ranks_self(ranks);
    const bool sends = rank % (2 * distance) == distance;
    const bool receives = rank % (2 * distance) == 0 && rank + distance < ranks_count(ranks);
    uint64_t more = 0;
    trk_pair_sums *room = NULL;
    if (sends)
        ranks_send(ranks, rank - distance, &sums->pair_count, sizeof sums->pair_count);
    if (receives) {
        ranks_receive(ranks, rank + distance, &more, sizeof more);
        room = realloc(sums->pairs, (sums->pair_count + more) * sizeof *room + 1);
        sums->pairs = room ? room : sums->pairs;
    }
    TRK_TRY(ranks_agree(ranks, receives && !room ? trk_fail(error, "out of host memory") : TRK_OK, error));
    if (sends)
        ranks_send(ranks, rank - distance, sums->pairs, sums->pair_count * sizeof *room);
    if (receives)
        ranks_receive(ranks, rank + distance, sums->pairs + sums->pair_count, more * sizeof *room);
    sums->pair_count += more;
    return ranks_agree(ranks, receives ? sort_pairs(equations, sums, error) : TRK_OK, error);
}

/* The blocks take the place of the sorted sums. */
static trk_status make_blocks(normal_equations *equations, trk_alignment_sums *sums, trk_error *error)
{
    _Static_assert(sizeof(pair_block) == sizeof(trk_pair_sums), "one replaces the other");
    const uint32_t modules = equations->module_count;
    for (uint32_t m = 0; m < modules; m++)
        if ((uint64_t)sums->modules[m].load >= TRK_ALIGN_MOST_LOAD)
            return trk_fail(error, "the sums of the module in row %u overflow; take fewer events with --events", m);
    size_t *start = equations->column_start = calloc((size_t)modules + 2, sizeof *start);
    equations->by_column = malloc(sums->pair_count * sizeof *equations->by_column + 1);
    if (!start || !equations->by_column)
        return trk_fail(error, "out of host memory");
    for (size_t i = 0; i < sums->pair_count; i++)
        start[sums->pairs[i].column + 2]++;
    sum_counts(start, modules);
    for (size_t i = 0; i < sums->pair_count; i++)
        equations->by_column[start[sums->pairs[i].column + 1]++] = i;
#pragma omp parallel for num_threads(equations->threads)
    for (size_t i = 0; i < sums->pair_count; i++) {
        pair_block block = {.row = sums->pairs[i].row, .column = sums->pairs[i].column};
        for (int r = 0; r < TRK_CONSTANTS; r++)
            for (int c = 0; c < TRK_CONSTANTS; c++)
                block.values[r][c] = from_steps(sums->pairs[i].sums[r][c]);
        memcpy(&sums->pairs[i], &block, sizeof block);
    }
    return TRK_OK;
}

static trk_status add_up(MPI_Comm ranks, trk_alignment_sums *sums, normal_equations *equations, trk_error *error)
{
    equations->row_start = ranks_allocate(ranks, (size_t)equations->module_count + 1, sizeof(size_t), error);
    if (!equations->row_start)
        return TRK_FAILED;
    ranks_add_up(ranks, (uint64_t *)sums->modules, equations->module_count * sizeof *sums->modules / sizeof(uint64_t));
    if (ranks_count(ranks) == 1)
        TRK_TRY(sort_pairs(equations, sums, error));
    for (int distance = 1; distance < ranks_count(ranks); distance *= 2)
        TRK_TRY(pass_pairs_down(ranks, distance, equations, sums, error));
    return ranks_agree(ranks, ranks_self(ranks) == 0 ? make_blocks(equations, sums, error) : TRK_OK, error);
}

trk_status equations_gather(MPI_Comm ranks, trk_alignment_sums sums, normal_equations *equations, trk_error *error)
{
    const trk_status status = add_up(ranks, &sums, equations, error);
    equations->modules = sums.modules;
    equations->blocks = (pair_block *)sums.pairs;
    return status;
}

void equations_free(normal_equations *equations)
{
    free(equations->modules);
    free(equations->blocks);
    free(equations->row_start);
    free(equations->column_start);
    free(equations->by_column);
}

const pair_block *equations_own_block(const normal_equations *equations, uint32_t module)
{
    static const pair_block none;
    const size_t end = equations->row_start[module + 1];
    return end > equations->row_start[module] ? &equations->blocks[end - 1] : &none;
}

/* Inlined, so that each width is a constant. */
static inline __attribute__((always_inline)) void multiply_row(const normal_equations *equations, int width,
                                                               uint32_t module, const double *in, double *out)
{
    enum { AHEAD = 4, LINE = 64 }; /* a column's blocks are scattered */
    const size_t stride = (size_t)TRK_CONSTANTS * width, end = equations->column_start[module + 1];
    double sum[TRK_CONSTANTS * TRK_ALIGN_SAMPLES] = {0};
    for (size_t i = equations->row_start[module]; i < equations->row_start[module + 1]; i++) {
        const pair_block *block = &equations->blocks[i];
        add_product(sum, block->values, false, in + block->column * stride, width);
    }
    for (size_t i = equations->column_start[module] + 1; i < end; i++) { /* the first is its own */
        for (size_t at = 0; at < sizeof(pair_block); at += LINE)
            __builtin_prefetch((const char *)&equations->blocks[equations->by_column[MIN(i + AHEAD, end - 1)]] + at);
        const pair_block *block = &equations->blocks[equations->by_column[i]];
        add_product(sum, block->values, true, in + block->row * stride, width);
    }
    memcpy(out + module * stride, sum, stride * sizeof *sum);
}

void equations_multiply(const normal_equations *equations, int width, const double *in, double *out)
{
#pragma omp parallel for num_threads(equations->threads) schedule(dynamic, 16)
    for (uint32_t module = 0; module < equations->module_count; module++) {
        if (width == 1)
            multiply_row(equations, 1, module, in, out);
        else
            multiply_row(equations, TRK_ALIGN_SAMPLES, module, in, out);
    }
}
