/* gpu/finder.h: a track finder makes seeds, follows them and resolves their ambiguities, once for each pass that names
 * it. TRK_FINDERS lists the finders, and each defines WORD_finder. */
#pragma once

#include "gpu/ambiguity/candidate.h"
#include "gpu/clustering/measurement.h"
#include "gpu/seeding/seed.h"
#include "gpu/step.h"

/* What a pass gives its finder, and what that has made so far. All of it is freed when the pass ends. */
typedef struct {
    int pass;
    search_space space;
    trk_measurements measurements;
    const uint32_t *uses; /* by measurement: how much of it earlier passes have taken */
    trk_seeds seeds;
    const void *own;           /* whatever else the seeding hands on */
    trk_candidates candidates; /* one for each seed, in the same order */
} finder_work;

/* Takes the points that earlier passes have used out of the grid. */
finder_work open_pass(const trk_batch *batch, batch_work *work, int pass);

typedef struct {
    /* By trk_finder_role. They fill `seeds`, fill `candidates`, and leave TRK_SEED_KEPT to only those that stay. */
    void (*enqueue[TRK_FINDER_ROLES])(const trk_batch *batch, finder_work *work);
    stage_check *check; /* may be NULL */
    buffer_size buffers[BUFFERS_A_STAGE];
} track_finder;

#define X(with, NAME, word, seeds, follows, resolves) extern const track_finder word##_finder;
TRK_FINDERS(X, )
#undef X

extern const track_finder *const track_finders[TRK_FINDER_COUNT];
