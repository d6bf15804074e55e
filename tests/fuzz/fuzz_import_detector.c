/* Any text, as any file that describes a detector, is refused or gives one that can be checked without harm. */
#include "tests/fuzz/scratch_file.h"
#include "tests/fuzz/toy_geometry.h"
#include "tools/import/acts.h"
#include "tools/import/field_map.h"
#include "tools/import/setup.h"
#include "tools/import/trackml.h"

#include <string.h>

static trk_status read_detray(const char *path, geometry *g, trk_error *error)
{
    return detray_read_detector(path, &path, 1, g, error);
}

static trk_status read_field_map(const char *path, geometry *g, trk_error *error)
{
    return field_map_read(path, 1, 1, &g->detector.field, error);
}

static trk_status read_setup(const char *path, geometry *g, trk_error *error)
{
    bool has_field;
    return setup_apply_file(path, g, &has_field, error);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    /* A setup may name a map's file, which must not be left to chance. Keys match in any case, and may be escaped. */
    for (size_t i = 0; i + 4 <= size; i++)
        if (strncasecmp((const char *)data + i, "file", 4) == 0 || memcmp(data + i, "\\u", 2) == 0)
            return 0;
    trk_status (*const readers[])(const char *, geometry *, trk_error *) = {
        trackml_read_detector, acts_read_detector, read_detray, acts_read_digitization, read_field_map, read_setup};
    const char *path = scratch_file(data, size);
    for (size_t i = 0; i < sizeof readers / sizeof *readers; i++) {
        geometry g = toy_geometry();
        trk_error error;
        if (readers[i](path, &g, &error) == TRK_OK) {
            acts_assume_pitches(&g);
            trk_detector_check(&g.detector, &error);
        }
        geometry_free(&g);
    }
    return 0;
}
