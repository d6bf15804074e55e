/* hdf5io/tracks/reference.h: where a file's tracks have their parameters. A file whose tracks are on a plane has a
 * version of its own, so that no older reader takes u and v for d0 and z0. */
#pragma once

#include "hdf5io/h5/read.h"
#include "model/planes.h"

#define TRACKS_FORMAT "trkmpi-tracks"
enum { TRACKS_PERIGEE_VERSION = 1, TRACKS_PLANE_VERSION = 2 };

/* With the file's format and version. */
trk_status tracks_write_reference(hid_t file, const trk_reference *reference, trk_error *error);

/* Fails unless it is a tracks file. */
trk_status tracks_read_reference(hid_t file, trk_reference *reference, trk_error *error);

bool tracks_same_reference(const trk_reference *a, const trk_reference *b);

typedef struct {
    char text[224];
} reference_words;

/* "at the perigee", or "on the plane through ...". */
reference_words tracks_word_reference(const trk_reference *reference);
