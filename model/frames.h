/* model/frames.h: the modules as the track model of packed clusters sees them. A packed file keeps its frames, so that
 * its clusters decode whatever becomes of its detector. */
#pragma once

#include "model/detector.h"

enum {
    FRAME_ONE = 1 << 20,       /* the length of an axis */
    FRAME_REACH = 1 << 24,     /* no corner lies further out; this fixes the unit of length */
    FRAME_STEP_ONE = 1 << 8,   /* a step of one such unit */
    FRAME_MOST_STEP = 1 << 28, /* a cell as long as the detector is less */
};

typedef struct {
    int32_t corner[3];   /* of cell (0, 0) */
    int32_t axis[2][3];  /* u and v */
    int32_t step[2];     /* the length of a position's step along each */
    int32_t channels[2]; /* likewise */
    int32_t next[2];     /* the module that a track is likely to meet next, on its way out and on its way in */
} trk_frame;

enum { FRAME_COLUMNS = sizeof(trk_frame) / sizeof(int32_t) };

/* One for each module. They follow from its place, size and pitch alone. */
trk_status trk_frames_make(const trk_detector *detector, trk_frame *frames, trk_error *error);

/* The decoder relies on these bounds, so frames from a file must pass. */
trk_status trk_frames_check(const trk_frame *frames, uint32_t count, trk_error *error);
