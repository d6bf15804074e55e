/* model/config/load.h: fills a trk_config from presets, JSON and KEY=VALUE settings. Every fault is a TRK_USAGE error
 * that names the key, and leaves the configuration as it was. Equal configurations are equal by memcmp. */
#pragma once

#include "model/config.h"
#include "model/error.h"

#include <stdio.h>

/* What --preset, --config and --set ask for. They apply in that order. */
typedef struct {
    const char *preset; /* NULL for the default, "standard" */
    const char *file;   /* or NULL */
    const char *const *settings;
    int setting_count;
    const char *recorded; /* the JSON of an earlier run, which stands in for the default preset; or NULL */
} trk_config_request;

trk_status trk_config_load(const trk_config_request *request, trk_config *config, trk_error *error);

/* Every option at its default, in one pass. */
trk_config trk_config_default(void);

/* Replaces the whole configuration. NULL names the default preset. */
trk_status trk_config_preset(trk_config *config, const char *name, trk_error *error);

/* These change the options that they name. A list "passes" replaces all the passes. */
trk_status trk_config_apply_json(trk_config *config, const char *json, trk_error *error);
trk_status trk_config_apply_file(trk_config *config, const char *path, trk_error *error);

/* "fit.mass=0.1057", "passes.2.chi2_max=10" (passes count from 0) or "passes.*.chi2_max=10". */
trk_status trk_config_set(trk_config *config, const char *setting, trk_error *error);

/* Every option, as JSON that loads back to the same bits. The caller frees `*json`. */
trk_status trk_config_dump(const trk_config *config, char **json, trk_error *error);

/* The presets' names, and every option with its default, range and meaning, as Markdown. */
void trk_config_write_reference(FILE *out);
