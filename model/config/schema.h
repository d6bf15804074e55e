/* model/config/schema.h: the lists of model/config.h and the presets, as tables. An entry without a name ends each. */
#pragma once

#include "model/config/option.h"

typedef struct {
    const char *name;
    size_t offset; /* in trk_config */
    const trk_option *(*options)(void);
} trk_section;

typedef struct {
    const char *name, *json;
} trk_preset;

#define TRK_DEFAULT_PRESET "standard"

extern const trk_section trk_sections[];
extern const trk_preset trk_presets[];
const trk_option *trk_pass_options(void);

/* Where there is none of that name, these return NULL and list those that there are. */
const trk_section *trk_section_find(const char *name, trk_error *error);
const trk_option *trk_option_find(const trk_option *options, const char *name, trk_error *error);
const trk_preset *trk_preset_find(const char *name, trk_error *error);
