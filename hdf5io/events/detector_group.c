#include "hdf5io/events/detector_group.h"

#include "hdf5io/h5/read.h"
#include "hdf5io/h5/records.h"
#include "hdf5io/h5/write.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define DETECTOR "/detector"
#define FIELD "/detector/field"
#define FIELD_MAP FIELD "/map"
#define BEAM "/detector/beam"
#define MATERIAL "/detector/material"
#define BIN_OFFSET MATERIAL "/bin_offset"
#define PHI_BINS MATERIAL "/phi_bins"
#define PHI_BINS_MARK "trkmpi" /* an attribute, without which a dataset of that name is the user's own */

_Static_assert(sizeof(trk_shape) == sizeof(uint32_t), "the file holds a shape as uint32");

static record_layout module_layout(void)
{
#define X(type, name, width, required, fallback, ...) RECORD_MEMBER(trk_module, type, name, width, required),
    return (record_layout){"/detector/modules", sizeof(trk_module), {TRK_MODULE_COLUMNS(X)}};
#undef X
}

static record_layout dead_cell_layout(void)
{
    return (record_layout){"/detector/dead_cells",
                           sizeof(trk_dead_cell),
                           {RECORD_MEMBER(trk_dead_cell, uint32_t, module, 1, true),
                            RECORD_MEMBER(trk_dead_cell, uint16_t, channel0, 1, true),
                            RECORD_MEMBER(trk_dead_cell, uint16_t, channel1, 1, true)}};
}

static record_layout surface_layout(void)
{
    return (record_layout){MATERIAL,
                           sizeof(trk_material_surface),
                           {RECORD_MEMBER(trk_material_surface, uint32_t, shape, 1, true),
                            RECORD_MEMBER(trk_material_surface, float, position, 1, true),
                            RECORD_MEMBER(trk_material_surface, float, min, 1, true),
                            RECORD_MEMBER(trk_material_surface, float, max, 1, true)}};
}

static record_layout bin_layout(void)
{
    return (record_layout){MATERIAL,
                           sizeof(trk_material_bin),
                           {RECORD_MEMBER(trk_material_bin, float, x_over_x0, 1, true),
                            RECORD_MEMBER(trk_material_bin, float, areal_density, 1, false)}};
}

static const char *const field_kind_names[] = {"constant", "solenoid", "rz_map", "xyz_map"};

const char *field_kind_name(trk_field_kind kind)
{
    return field_kind_names[kind];
}

trk_status field_kind_parse(const char *name, trk_field_kind *kind, trk_error *error)
{
    for (*kind = TRK_FIELD_CONSTANT; *kind <= TRK_FIELD_XYZ_MAP; ++*kind)
        if (strcasecmp(name, field_kind_names[*kind]) == 0)
            return TRK_OK;
    return trk_fail(error, "the field's kind is \"%.40s\", but must be constant, solenoid, rz_map or xyz_map", name);
}

/* The attributes of /detector/field that a kind of field has. */
typedef struct {
    struct {
        const char *name; /* NULL ends the list */
        double *values;
        size_t count;
        bool optional;
    } list[5];
    int map_axes;
} field_attributes;

static field_attributes attributes_of(trk_field *field)
{
    switch (field->kind) {
    case TRK_FIELD_SOLENOID:
        return (field_attributes){.list = {{"strength", &field->value[2], 1, false},
                                           {"half_length", &field->half_length, 1, false},
                                           {"radius", &field->radius, 1, false},
                                           {"center", field->center, 3, true}}};
    case TRK_FIELD_RZ_MAP:
        return (field_attributes){
            {{"min", field->min, 2, false}, {"max", field->max, 2, false}, {"center", field->center, 3, true}}, 2};
    case TRK_FIELD_XYZ_MAP:
        return (field_attributes){{{"min", field->min, 3, false}, {"max", field->max, 3, false}}, 3};
    default:
        return (field_attributes){.list = {{"value", field->value, 3, false}}};
    }
}

static trk_status read_map_values(const h5_dataset *map, int axes, trk_field *field, trk_error *error)
{
    hsize_t shape[H5S_MAX_RANK];
    const hid_t space = H5Dget_space(map->id);
    const int dimensions = H5Sget_simple_extent_dims(space, shape, NULL);
    H5Sclose(space);
    if (dimensions != axes + 1 || shape[axes] != (hsize_t)axes)
        return trk_fail(error, FIELD_MAP " should have the shape %s", axes == 2 ? "(r, z, 2)" : "(x, y, z, 3)");
    const double points = (double)map->rows * (double)map->width / axes;
    if (points < 1 || points > TRK_MAX_FIELD_POINTS)
        return trk_fail(error, FIELD_MAP " has %.0f points; the limit is %d", points, TRK_MAX_FIELD_POINTS);
    for (int axis = 0; axis < 3; axis++)
        field->points[axis] = axis < axes ? (uint32_t)shape[axis] : 1;
    field->map = malloc(map->rows * map->width * sizeof *field->map);
    if (!field->map)
        return trk_fail(error, "out of memory for " FIELD_MAP);
    return h5_dataset_read(map, H5T_NATIVE_FLOAT, 0, map->rows, field->map, error);
}

static trk_status read_field(hid_t file, trk_field *field, trk_error *error)
{
    if (!h5_exists(file, FIELD))
        return trk_fail(error, "the group " FIELD " is missing");
    char *kind;
    TRK_TRY(h5_read_text(file, FIELD, "kind", &kind, error));
    trk_status status = field_kind_parse(kind, &field->kind, error);
    free(kind);
    TRK_TRY(status);

    const field_attributes attributes = attributes_of(field);
    for (int i = 0; attributes.list[i].name; i++)
        if (!attributes.list[i].optional || h5_has_attribute(file, FIELD, attributes.list[i].name))
            TRK_TRY(h5_read_attribute(file, FIELD, attributes.list[i].name, H5T_NATIVE_DOUBLE, attributes.list[i].count,
                                      attributes.list[i].values, error));
    if (attributes.map_axes == 0)
        return TRK_OK;
    h5_dataset map;
    TRK_TRY(h5_dataset_open(file, FIELD_MAP, H5_ANY_ROWS, 0, &map, error));
    status = read_map_values(&map, attributes.map_axes, field, error);
    h5_dataset_close(&map);
    return status;
}

/* Reads a whole table into a new array, whose records start as `initial` or, if that is NULL, as zeros. */
static trk_status read_table(hid_t file, record_layout layout, uint64_t limit, const void *initial, void **records,
                             uint32_t *count, trk_error *error)
{
    uint64_t rows;
    TRK_TRY(records_count(file, &layout, limit, &rows, error));
    *count = (uint32_t)rows;
    *records = calloc(rows + 1, layout.size);
    if (!*records)
        return trk_fail(error, "out of memory for %s", layout.group);
    for (size_t i = 0; initial && i < rows; i++)
        memcpy((char *)*records + i * layout.size, initial, layout.size);
    return records_read_all(file, &layout, rows, *records, error);
}

static trk_status read_phi_bins(hid_t file, trk_detector *detector, trk_error *error)
{
    uint32_t counts[TRK_MAX_MATERIAL_SURFACES];
    TRK_TRY(h5_read_all(file, PHI_BINS, H5T_NATIVE_UINT32, detector->material_count, 1, counts, error));
    for (uint32_t i = 0; i < detector->material_count; i++) {
        if (counts[i] == 0)
            return trk_fail(error, PHI_BINS " is 0 in row %u, but must be 1 or more", i);
        detector->material[i].phi_bins = counts[i] > 1 ? counts[i] : 0; /* as without the dataset, for checksums */
    }
    return TRK_OK;
}

static trk_status read_material(hid_t file, trk_detector *detector, trk_error *error)
{
    TRK_TRY(read_table(file, surface_layout(), TRK_MAX_MATERIAL_SURFACES, NULL, (void **)&detector->material,
                       &detector->material_count, error));
    TRK_TRY(read_table(file, bin_layout(), TRK_MAX_MATERIAL_BINS, NULL, (void **)&detector->material_bins,
                       &detector->material_bin_count, error));
    const uint32_t count = detector->material_count;
    uint64_t offset[TRK_MAX_MATERIAL_SURFACES + 1];
    for (uint32_t i = 0; i <= count; i++)
        offset[i] = i;
    if (detector->material_bin_count != count || h5_exists(file, BIN_OFFSET))
        TRK_TRY(h5_read_offsets(file, BIN_OFFSET, "surface", count, detector->material_bin_count, offset, error));
    for (uint32_t i = 0; i < count; i++) {
        detector->material[i].first_bin = (uint32_t)offset[i];
        detector->material[i].bins = (uint32_t)(offset[i + 1] - offset[i]);
    }
    return h5_has_attribute(file, PHI_BINS, PHI_BINS_MARK) ? read_phi_bins(file, detector, error) : TRK_OK;
}

static trk_status read_parts(hid_t file, trk_detector *detector, trk_error *error)
{
    const trk_module initial = trk_module_default();
    TRK_TRY(h5_check_links(file, BEAM, error));
    TRK_TRY(h5_check_links(file, FIELD, error));
    TRK_TRY(read_table(file, module_layout(), TRK_MAX_MODULES, &initial, (void **)&detector->modules,
                       &detector->module_count, error));
    if (h5_exists(file, dead_cell_layout().group))
        TRK_TRY(read_table(file, dead_cell_layout(), TRK_MAX_DEAD_CELLS, NULL, (void **)&detector->dead_cells,
                           &detector->dead_cell_count, error));
    if (h5_exists(file, MATERIAL))
        TRK_TRY(read_material(file, detector, error));
    if (h5_has_attribute(file, BEAM, "position"))
        TRK_TRY(h5_read_attribute(file, BEAM, "position", H5T_NATIVE_FLOAT, 3, detector->beam.position, error));
    if (h5_has_attribute(file, BEAM, "sigma"))
        TRK_TRY(h5_read_attribute(file, BEAM, "sigma", H5T_NATIVE_FLOAT, 3, detector->beam.sigma, error));
    if (h5_has_attribute(file, BEAM, "slope"))
        TRK_TRY(h5_read_attribute(file, BEAM, "slope", H5T_NATIVE_FLOAT, 2, detector->beam.slope, error));
    double unusual = 0;
    if (h5_has_attribute(file, DETECTOR, "unusual"))
        TRK_TRY(h5_read_attribute(file, DETECTOR, "unusual", H5T_NATIVE_DOUBLE, 1, &unusual, error));
    detector->unusual = unusual != 0;
    return read_field(file, &detector->field, error);
}

trk_status detector_group_read(hid_t file, trk_detector *detector, trk_error *error)
{
    *detector = (trk_detector){.beam = TRK_DEFAULT_BEAM_SPOT};
    if (read_parts(file, detector, error) == TRK_OK && trk_detector_check(detector, error) == TRK_OK)
        return TRK_OK;
    trk_detector_free(detector);
    return TRK_FAILED;
}

static bool is_column(const char *path)
{
    const record_layout layouts[] = {module_layout(), dead_cell_layout(), surface_layout(), bin_layout()};
    for (const record_layout *layout = layouts; layout < layouts + sizeof layouts / sizeof *layouts; layout++) {
        for (const record_member *member = layout->members; member->name; member++) {
            char known[RECORD_PATH_SIZE];
            record_path(layout, member, known);
            if (strcmp(path, known) == 0)
                return true;
        }
    }
    return strcmp(path, BIN_OFFSET) == 0 || strcmp(path, PHI_BINS) == 0;
}

static bool is_group(const char *path)
{
    return strcmp(path, module_layout().group) == 0 || strcmp(path, dead_cell_layout().group) == 0 ||
           strcmp(path, MATERIAL) == 0 || strcmp(path, FIELD) == 0 || strcmp(path, BEAM) == 0;
}

/* Those of another kind of field are what a change of `kind` leaves behind. */
static bool is_attribute(const char *group, const char *name)
{
    if (strcmp(group, BEAM) == 0)
        return strcmp(name, "position") == 0 || strcmp(name, "sigma") == 0 || strcmp(name, "slope") == 0;
    for (trk_field field = {0}; strcmp(group, FIELD) == 0 && field.kind <= TRK_FIELD_XYZ_MAP; field.kind++) {
        const field_attributes attributes = attributes_of(&field);
        for (int i = 0; attributes.list[i].name; i++)
            if (strcmp(name, attributes.list[i].name) == 0)
                return true;
    }
    return strcmp(group, DETECTOR) == 0 && strcmp(name, "unusual") == 0;
}

static bool is_text(hid_t file, const char *group, const char *name)
{
    const hid_t attribute = H5Aopen_by_name(file, group, name, H5P_DEFAULT, H5P_DEFAULT), type = H5Aget_type(attribute);
    const bool text = H5Tget_class(type) == H5T_STRING;
    H5Tclose(type);
    H5Aclose(attribute);
    return text;
}

static trk_status check_group_read(hid_t file, const char *group, bool has_map, trk_error *error)
{
#define UNREAD "is not read, so a default may stand in for it; correct its name and place, or move it out of " DETECTOR
    char name[RECORD_PATH_SIZE], path[2 * RECORD_PATH_SIZE];
    for (hsize_t i = 0;
         H5Aget_name_by_idx(file, group, H5_INDEX_NAME, H5_ITER_INC, i, name, sizeof name, H5P_DEFAULT) > 0; i++)
        if (!is_attribute(group, name) && !is_text(file, group, name))
            return trk_fail(error, "the attribute `%s` of %s " UNREAD, name, group);
    for (hsize_t i = 0;
         H5Lget_name_by_idx(file, group, H5_INDEX_NAME, H5_ITER_INC, i, name, sizeof name, H5P_DEFAULT) > 0; i++) {
        snprintf(path, sizeof path, "%.*s/%s", RECORD_PATH_SIZE - 1, group, name);
        if (is_group(path))
            TRK_TRY(check_group_read(file, path, has_map, error));
        else if (is_attribute(group, name))
            return trk_fail(error, "%s is not read: it must be an attribute of %s, not a dataset", path, group);
        else if (strcmp(path, PHI_BINS) == 0 && !h5_has_attribute(file, PHI_BINS, PHI_BINS_MARK))
            return trk_fail(error,
                            "%s is not read without an attribute `" PHI_BINS_MARK "`; give it one, of any value, "
                            "or move it out of " DETECTOR,
                            path);
        else if (!is_column(path) && !(has_map && strcmp(path, FIELD_MAP) == 0))
            return trk_fail(error, "%s " UNREAD, path);
    }
    return TRK_OK;
#undef UNREAD
}

trk_status detector_group_check_all_read(hid_t file, const trk_detector *detector, trk_error *error)
{
    return check_group_read(file, DETECTOR, detector->field.map != NULL, error);
}

uint64_t detector_group_bytes(const trk_detector *detector)
{
    uint64_t bytes = detector->module_count * sizeof(trk_module) + detector->dead_cell_count * sizeof(trk_dead_cell);
    for (uint32_t i = 0; i < detector->material_count; i++)
        bytes +=
            sizeof(trk_material_surface) + sizeof(uint64_t) + detector->material[i].bins * sizeof(trk_material_bin);
    return bytes + trk_field_map_size(&detector->field) * sizeof *detector->field.map;
}

static trk_status write_attributes(hid_t file, const trk_detector *detector, trk_error *error)
{
    trk_field field = detector->field;
    const trk_beam_spot *beam = &detector->beam;
    if (detector->unusual)
        TRK_TRY(h5_write_attribute(file, DETECTOR, "unusual", H5T_NATIVE_UINT8, 1, &(uint8_t){1}, error));
    TRK_TRY(h5_write_text(file, FIELD, "kind", field_kind_name(field.kind), error));
    const field_attributes attributes = attributes_of(&field);
    for (int i = 0; attributes.list[i].name; i++)
        TRK_TRY(h5_write_attribute(file, FIELD, attributes.list[i].name, H5T_NATIVE_DOUBLE, attributes.list[i].count,
                                   attributes.list[i].values, error));
    TRK_TRY(h5_write_attribute(file, BEAM, "position", H5T_NATIVE_FLOAT, 3, beam->position, error));
    TRK_TRY(h5_write_attribute(file, BEAM, "slope", H5T_NATIVE_FLOAT, 2, beam->slope, error));
    return h5_write_attribute(file, BEAM, "sigma", H5T_NATIVE_FLOAT, 3, beam->sigma, error);
}

static trk_status write_map(MPI_Comm ranks, hid_t file, trk_field field, trk_error *error)
{
    const int axes = attributes_of(&field).map_axes;
    if (axes == 0)
        return TRK_OK;
    hsize_t shape[4] = {field.points[0], field.points[1], field.points[2]};
    shape[axes] = (hsize_t)axes;
    return h5_write_all(ranks, file, FIELD_MAP, H5T_NATIVE_FLOAT, axes + 1, shape, field.map, error);
}

static trk_status write_phi_bins(MPI_Comm ranks, hid_t file, const trk_detector *detector, trk_error *error)
{
    const hsize_t rows = detector->material_count;
    uint32_t counts[TRK_MAX_MATERIAL_SURFACES];
    bool varies = false;
    for (uint32_t i = 0; i < rows; i++) {
        counts[i] = detector->material[i].phi_bins > 1 ? detector->material[i].phi_bins : 1;
        varies |= counts[i] > 1;
    }
    if (!varies)
        return TRK_OK;
    TRK_TRY(h5_agree(ranks, h5_write_all(ranks, file, PHI_BINS, H5T_NATIVE_UINT32, 1, &rows, counts, error), error));
    return h5_agree(ranks, h5_write_text(file, PHI_BINS, PHI_BINS_MARK, "equal bins from -pi", error), error);
}

/* In memory, surfaces may share bins or hold them in any order; in the file each has its own, in order. */
static trk_status write_material(MPI_Comm ranks, hid_t file, const trk_detector *detector, trk_error *error)
{
    const uint32_t count = detector->material_count;
    uint64_t offset[TRK_MAX_MATERIAL_SURFACES + 1] = {0};
    for (uint32_t i = 0; i < count; i++)
        offset[i + 1] = offset[i] + detector->material[i].bins;
    const hsize_t offsets = count + 1;
    const record_layout surfaces = surface_layout(), amounts = bin_layout();
    TRK_TRY(records_write(ranks, file, &surfaces, detector->material, count, error));
    TRK_TRY(
        h5_agree(ranks, h5_write_all(ranks, file, BIN_OFFSET, H5T_NATIVE_UINT64, 1, &offsets, offset, error), error));
    TRK_TRY(write_phi_bins(ranks, file, detector, error));

    trk_material_bin *bins = calloc(offset[count] + 1, sizeof *bins);
    trk_status status = h5_agree(ranks, bins ? TRK_OK : trk_fail(error, "out of memory"), error);
    for (uint32_t i = 0; bins && i < count; i++)
        memcpy(&bins[offset[i]], &detector->material_bins[detector->material[i].first_bin],
               detector->material[i].bins * sizeof *bins);
    if (status == TRK_OK)
        status = records_write(ranks, file, &amounts, bins, offset[count], error);
    free(bins);
    return status;
}

trk_status detector_group_write(MPI_Comm ranks, hid_t file, const trk_detector *detector, trk_error *error)
{
    TRK_TRY(h5_agree(ranks, trk_detector_check(detector, error), error));
    const record_layout modules = module_layout(), dead_cells = dead_cell_layout();
    TRK_TRY(records_write(ranks, file, &modules, detector->modules, detector->module_count, error));
    if (detector->dead_cell_count > 0)
        TRK_TRY(records_write(ranks, file, &dead_cells, detector->dead_cells, detector->dead_cell_count, error));
    if (detector->material_count > 0)
        TRK_TRY(write_material(ranks, file, detector, error));
    TRK_TRY(h5_agree(ranks, write_attributes(file, detector, error), error));
    return h5_agree(ranks, write_map(ranks, file, detector->field, error), error);
}
