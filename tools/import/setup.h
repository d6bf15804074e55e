/* tools/import/setup.h: the setup file, which adds what geometry files lack: field, beam spot, material and conditions.
 * docs/importing.md describes its keys. */
#pragma once

#include "tools/import/geometry.h"

/* `*has_field` says whether the file gave one. */
trk_status setup_apply_file(const char *path, geometry *g, bool *has_field, trk_error *error);

/* The setup of tools/import/trackml.json. Unlike a user's, its rules may select nothing, so it suits a part of TrackML
 * too. */
trk_status setup_apply_trackml(geometry *g, trk_error *error);
