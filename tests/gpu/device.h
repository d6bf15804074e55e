/* tests/gpu/device.h: runs the pipeline on the device under test: the CPU, or GPU 0 with TRKMPI_TEST_DEVICE=cuda. */
#pragma once

#include "gpu/engine.h"
#include "gpu/runtime/stream.h"
#include "model/config/load.h"
#include "tests/gpu/input.h"

#define MIB ((size_t)1 << 20)

enum { WRITE_ALL = TRK_WRITE_MEASUREMENTS | TRK_WRITE_CELL_LINKS | TRK_WRITE_SEEDS | TRK_WRITE_STATES };

/* Exits with 77, which skips the program, if a GPU is asked for and there is none. */
int test_device(void);

/* One stream and ample memory. */
trk_engine_options test_options(void);

/* NULL names the default preset. */
trk_config preset(const char *name);

void load_tables(trk_engine *engine, const trk_detector *detector, const trk_config *config);
trk_engine *open_engine(const trk_detector *detector, const trk_config *config, trk_engine_options options);
trk_results run_engine(trk_engine *engine, const trk_events *events, unsigned requests);

/* With every table that there can be, in an engine of its own. A GPU's results must also be the CPU's, bit for bit. */
trk_results reconstruct_with(const trk_detector *detector, const trk_config *config, const trk_events *events,
                             trk_engine_options options);
trk_results reconstruct(const trk_detector *detector, const trk_config *config, const trk_events *events);

/* Stops after clustering, and frees the input. The same cells in a random order must give the same measurements.
 * `check`, unless it is NULL, sees the results of both orders. */
typedef void cluster_check(const trk_detector *detector, const trk_events *events, const trk_results *results);
trk_results cluster_in_any_order(const trk_detector *detector, test_input *input, cluster_check *check);

/* Compares the tallies and every column that `found` requests, which both must have. */
void assert_same_results(const trk_results *found, const trk_results *expected);

/* Every requested column is there, counts add up, numbers are finite, variances positive, angles in range, and no track
 * has a measurement twice. Only without a field may q/p be NaN. */
void assert_sound(const trk_results *results, bool has_field);

/* For tests of one stage: a stream with an arena. */
void open_stream(trk_stream *stream);
void close_stream(trk_stream *stream);
void *to_device(trk_stream *stream, const void *data, size_t bytes);
void from_device(trk_stream *stream, void *to, const void *from, size_t bytes);
