/* model/stages.h: the stages by name, as --timing, --stop-after and the tracks file know them. gpu/pipeline.c says
 * which of them a job runs. */
#pragma once

#include <stdbool.h>

/* X(with, NAME, word, seeds, follows, resolves): the track finders, each with the names of its three stages. `with` is
 * only handed on. */
#define TRK_FINDERS(X, with)                   \
    X(with, CKF, ckf, seeding, ckf, ambiguity) \
    X(with, AUTOMATON, automaton, links, tracklets, selection)

#define TRK_FINDER_STAGES(X, NAME, word, seeds, follows, resolves) X(seeds) X(follows) X(resolves)

/* X(name), in the order in which they run. */
#define TRK_STAGES(X)                 \
    X(upload)                         \
    X(clustering)                     \
    X(given)                          \
    X(spacepoints)                    \
    TRK_FINDERS(TRK_FINDER_STAGES, X) \
    X(join)                           \
    X(extension)                      \
    X(loopers)                        \
    X(fit)                            \
    X(vertexing)                      \
    X(packing)                        \
    X(download)

typedef enum {
#define X(with, NAME, word, seeds, follows, resolves) TRK_FINDER_##NAME,
    TRK_FINDERS(X, )
#undef X
        TRK_FINDER_COUNT
} trk_finder;

typedef enum {
#define X(name) TRK_STAGE_##name,
    TRK_STAGES(X)
#undef X
        TRK_STAGE_COUNT,
    /* A run may stop after any stage from the first of these to the second. */
    TRK_FIRST_STAGE = TRK_STAGE_upload + 1,
    TRK_LAST_STAGE = TRK_STAGE_packing - 1
} trk_stage;

typedef enum { TRK_SEEDS, TRK_FOLLOWS, TRK_RESOLVES, TRK_FINDER_ROLES } trk_finder_role;

const char *trk_stage_name(trk_stage stage);
trk_stage trk_finder_stage(trk_finder finder, trk_finder_role role);

/* Whether a run that stops after `last` gets as far as `stage`. Passes may mix finders, so to stop after one finder's
 * stage is to stop after the stage with that role in every finder. */
bool trk_stage_is_reached(trk_stage stage, trk_stage last);
