#include "dist/checksums.h"

#include "hdf5io/crc.h"

/* Member by member, since the padding between them is undefined. */
#define ADD_MEMBER(sum, member) ((sum) = crc_add(sum, &(member), sizeof(member)))

uint32_t checksum_of_geometry(const trk_detector *detector)
{
    uint32_t sum = 0;
    for (const trk_module *module = detector->modules; module < detector->modules + detector->module_count; module++) {
        ADD_MEMBER(sum, module->geometry_id);
        ADD_MEMBER(sum, module->center);
        ADD_MEMBER(sum, module->rotation);
        ADD_MEMBER(sum, module->half_u);
        ADD_MEMBER(sum, module->half_v);
        ADD_MEMBER(sum, module->pitch);
        if (module->fan_radius != 0) /* a detector without fans keeps the checksum that its tracks files hold */
            ADD_MEMBER(sum, module->fan_radius);
    }
    return sum;
}

static uint32_t add_field(uint32_t sum, const trk_field *field)
{
    ADD_MEMBER(sum, field->kind);
    ADD_MEMBER(sum, field->value);
    ADD_MEMBER(sum, field->center);
    ADD_MEMBER(sum, field->half_length);
    ADD_MEMBER(sum, field->radius);
    ADD_MEMBER(sum, field->points);
    ADD_MEMBER(sum, field->min);
    ADD_MEMBER(sum, field->max);
    return crc_add(sum, field->map, trk_field_map_size(field) * sizeof *field->map);
}

uint32_t checksum_of_detector(const trk_detector *detector)
{
    uint32_t sum = 0;
    for (const trk_module *module = detector->modules; module < detector->modules + detector->module_count; module++) {
#define X(type, name, width, required, fallback, ...) ADD_MEMBER(sum, module->name);
        TRK_MODULE_COLUMNS(X)
#undef X
    }
    sum = crc_add(sum, detector->dead_cells, detector->dead_cell_count * sizeof *detector->dead_cells);
    sum = crc_add(sum, detector->material, detector->material_count * sizeof *detector->material);
    sum = crc_add(sum, detector->material_bins, detector->material_bin_count * sizeof *detector->material_bins);
    ADD_MEMBER(sum, detector->beam);
    return add_field(sum, &detector->field);
}
