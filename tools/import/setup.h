/* tools/import/setup.h: the setup file, which adds what geometry files lack: field, beam spot, material and conditions.
 * docs/importing.md describes its keys. */
#pragma once

#include "tools/import/geometry.h"

#include <jansson.h>

/* `*has_field` says whether the file gave one. */
trk_status setup_apply_file(const char *path, geometry *g, bool *has_field, trk_error *error);

/* The setup of tools/import/trackml.json. Unlike a user's, its rules may select nothing, so it suits a part of TrackML
 * too. */
trk_status setup_apply_trackml(geometry *g, trk_error *error);

/* The parts that a table of layers shares with a setup file */

typedef struct {
    geometry *geometry;
    const json_t *root;
    const char *path; /* NULL for a built-in file */
} setup;

typedef struct {
    double x0;      /* mm */
    double density; /* g/cm3 */
} substance;

#define SILICON ((substance){93.7, 2.329})
#define BERYLLIUM ((substance){352.8, 1.848})

trk_material_bin substance_amount(substance material, double thickness);

/* The one that the owner's "material" names. */
trk_status setup_find_substance(const setup *s, const json_t *owner, substance *found, trk_error *error);

/* "unusual", "field" and "beam". */
trk_status setup_read_surroundings(const setup *s, trk_error *error);

/* The sheets of the owner's list "passive". */
trk_status setup_add_passive(setup *s, const json_t *owner, trk_error *error);

/* Every optional column of a module is a key. */
#define SENSOR_KEY_1(name)
#define SENSOR_KEY_0(name) " " #name
#define SENSOR_KEY(type, name, width, required, ...) SENSOR_KEY_##required(name)
#define SETUP_SENSOR_KEYS "pitch material material_thickness" TRK_MODULE_COLUMNS(SENSOR_KEY)

/* Sets those of SETUP_SENSOR_KEYS that the rule has. */
trk_status setup_update_sensor(const setup *s, const json_t *rule, trk_module *module, trk_error *error);
