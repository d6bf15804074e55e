/* bench/library_calls.c: calls the library as a C framework would, for python_call.py to time on its own arrays. */
#include "lib/trkmpi.h"

#include <omp.h>
#include <stdbool.h>

static uint64_t sum_of_words(const trkmpi_results *results)
{
    const void *values = NULL;
    size_t rows = 0, width = 0;
    trkmpi_results_column(results, "tracks/parameters", TRKMPI_FLOAT32, &values, &rows, &width);
    uint64_t sum = 0;
    for (size_t i = 0; i < rows * width; i++)
        sum += ((const uint32_t *)values)[i];
    return sum;
}

/* Each thread has its results, and takes the next batch. `sum` may be NULL. Returns the number of calls that failed. */
int run_calls(trkmpi_tracker *tracker, int threads, trkmpi_results **results, bool any_stream, size_t events,
              size_t batch, const uint64_t *offset, const uint32_t *module, const uint16_t *channel0,
              const uint16_t *channel1, const float *activation, uint64_t *sum)
{
    int failures = 0;
    uint64_t total = 0;
#pragma omp parallel for schedule(dynamic) num_threads(threads) reduction(+ : failures, total)
    for (size_t first = 0; first < events; first += batch) {
        const int thread = omp_get_thread_num();
        const size_t count = batch < events - first ? batch : events - first;
        failures += trkmpi_reconstruct_cells(tracker, any_stream ? TRKMPI_ANY_STREAM : thread, count, offset + first,
                                             module, channel0, channel1, activation, results[thread]) != TRKMPI_OK;
        total += sum ? sum_of_words(results[thread]) : 0;
    }
    if (sum)
        *sum = total;
    return failures;
}
