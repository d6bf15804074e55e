/* model/planes.h: a detector whose layers are planes, one behind the other: a telescope or a spectrometer. */
#pragma once

#include "model/config.h"
#include "model/detector.h"

/* Places along the axis count from the beam's position. */
typedef struct {
    double axes[3][3];  /* two across the stack and the one along it, whose largest component is positive */
    double first, last; /* the lowest and the highest place of a layer's centre */
    double middle[3];   /* the mean of those centres */
} trk_plane_stack;

/* False unless each layer is flat, and most face one way. */
bool trk_plane_stack_of(const trk_detector *detector, trk_plane_stack *stack);

/* +1 if particles fly along the stack's axis, and -1 if against it. From a beam spot they fly to its far end. */
int trk_flight_direction(const trk_plane_stack *stack, const trk_beam_config *beam);

/* Where the tracks' parameters are given: at the perigee, or without a beam spot on a plane across the stack. That goes
 * through the beam's position, or through the first layer if this is further upstream. */
typedef struct {
    bool is_plane;
    float origin[3], axes[9]; /* a plane's: its u, v and w, one after the other */
} trk_reference;

trk_reference trk_reference_of(const trk_detector *detector, const trk_config *config);
