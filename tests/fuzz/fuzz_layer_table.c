/* Any text, as a table of layers, is refused or gives a detector that can be checked without harm. */
#include "tests/fuzz/scratch_file.h"
#include "tools/import/json_file.h"
#include "tools/sim/geometry/table.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const char *path = scratch_file(data, size);
    json_t *table;
    sim_builder builder = {0};
    trk_error error;
    /* A map's file must not be left to chance. */
    if (json_file_load(path, &table, &error) == TRK_OK && !json_member(json_member(table, "field"), "file") &&
        sim_describe_table(&builder, table, path, &error) == TRK_OK)
        trk_detector_check(&builder.geometry.detector, &error);
    sim_builder_free(&builder);
    json_decref(table);
    return 0;
}
