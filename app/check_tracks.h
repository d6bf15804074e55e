/* app/check_tracks.h: the values of one event in a tracks file, in every table that was read. */
#pragma once

#include "model/results.h"

#include <stdbool.h>

typedef struct {
    uint64_t modules;
    bool local_form; /* the parameters are not those at the perigee */
    bool on_plane;   /* they are on a reference plane, where a track may run exactly along z */
} tracks_traits;

trk_status check_event_results(const trk_results *event, tracks_traits file, trk_error *error);
