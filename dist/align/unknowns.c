#include "dist/align/unknowns.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static bool is_listed(id_ranges list, uint64_t id)
{
    for (const id_range *range = list.items; range < list.items + list.count; range++)
        if (id >= range->first && id <= range->last)
            return true;
    return false;
}

static trk_status check_listed(const trk_detector *detector, id_ranges list, bool of_layers, trk_error *error)
{
    for (id_range *range = list.items; range < list.items + list.count; range++) {
        bool found = false;
        for (const trk_module *module = detector->modules; module < detector->modules + detector->module_count;
             module++)
            found |= is_listed((id_ranges){range, 1}, of_layers ? module->layer : module->geometry_id);
        if (!found)
            return trk_misuse(error, "--fix-%s: no module has the %s %" PRIu64 "%s", of_layers ? "layers" : "modules",
                              of_layers ? "layer" : "geometry_id", range->first,
                              range->last > range->first ? ", or another of that range" : "");
    }
    return TRK_OK;
}

static void cross(const double a[3], const double b[3], double out[3])
{
    for (int i = 0; i < 3; i++)
        out[i] = a[(i + 1) % 3] * b[(i + 2) % 3] - a[(i + 2) % 3] * b[(i + 1) % 3];
}

/* A rotation may not move the farthest edge by more than a shift may. */
static void set_prior(double prior[TRK_CONSTANTS], unsigned free_ones, double shift, double rotation, double reach)
{
    const double as_shift = fmin(rotation, shift / reach) * TRK_ALIGN_LEVER;
    for (int i = 0; i < TRK_CONSTANTS; i++)
        prior[i] = free_ones >> i & 1 ? 1 / (i < TRK_SHIFTS ? shift * shift : as_shift * as_shift) : 0;
}

static void carry_with_layer(const trk_module *module, const double from_middle[3], matrix6 carried)
{
    for (int i = 0; i < TRK_SHIFTS; i++) {
        const float *own = module->rotation + (size_t)3 * i;
        const double axis[3] = {own[0], own[1], own[2]};
        double swung[3];
        cross(from_middle, axis, swung);
        for (int j = 0; j < TRK_SHIFTS; j++) {
            carried[i][j] = carried[TRK_SHIFTS + i][TRK_SHIFTS + j] = axis[j];
            carried[i][TRK_SHIFTS + j] = swung[j] / TRK_ALIGN_LEVER;
        }
    }
}

typedef struct {
    double sum[3], modules;
    double reach; /* of its free modules, from its middle; 0 if it has none */
    uint32_t fixed_modules;
} layer_extent;

static void set_freedom(const trk_detector *detector, const align_freedom *freedom, const trk_alignment_config *config,
                        align_unknowns *unknowns)
{
    layer_extent layers[TRK_MAX_LAYERS] = {0};
    for (uint32_t m = 0; m < detector->module_count; m++) {
        const uint32_t *label = bsearch(&detector->modules[m].layer, unknowns->labels, unknowns->layer_count,
                                        sizeof *label, trk_compare_words);
        layer_extent *layer = &layers[unknowns->layer_of[m] = (uint32_t)(label - unknowns->labels)];
        layer->modules++;
        for (int i = 0; i < 3; i++)
            layer->sum[i] += detector->modules[m].center[i];
    }
    for (uint32_t m = 0; m < detector->module_count; m++) {
        const trk_module *module = &detector->modules[m];
        layer_extent *layer = &layers[unknowns->layer_of[m]];
        if (is_listed(freedom->fixed_modules, module->geometry_id) || is_listed(freedom->fixed_layers, module->layer)) {
            unknowns->anchored_layers += layer->fixed_modules++ == 0;
            continue;
        }
        double offset[3];
        for (int i = 0; i < 3; i++)
            offset[i] = module->center[i] - layer->sum[i] / layer->modules;
        const double reach = fmaxf(trk_module_half_size(module, 0), trk_module_half_size(module, 1));
        layer->reach =
            fmax(layer->reach, reach + sqrt(offset[0] * offset[0] + offset[1] * offset[1] + offset[2] * offset[2]));
        carry_with_layer(module, offset, unknowns->carried[m]);
        const bool is_its_layer = layer->modules == 1 && freedom->of_layers == ALL_CONSTANTS;
        set_prior(unknowns->prior + (size_t)m * TRK_CONSTANTS, is_its_layer ? 0 : freedom->of_modules,
                  config->module_shift, config->module_rotation, reach);
    }
    for (uint32_t l = 0; l < unknowns->layer_count; l++)
        if (layers[l].reach > 0)
            set_prior(unknowns->prior + ((size_t)detector->module_count + l) * TRK_CONSTANTS, freedom->of_layers,
                      config->layer_shift, config->layer_rotation, layers[l].reach);
}

trk_status unknowns_make(const trk_detector *detector, const align_freedom *freedom, const trk_alignment_config *config,
                         align_unknowns *unknowns, trk_error *error)
{
    *unknowns = (align_unknowns){.module_count = detector->module_count};
    TRK_TRY(check_listed(detector, freedom->fixed_layers, true, error));
    TRK_TRY(check_listed(detector, freedom->fixed_modules, false, error));
    unknowns->layer_count = trk_detector_layers(detector, unknowns->labels);
    unknowns->layer_of = calloc((size_t)detector->module_count + 1, sizeof *unknowns->layer_of);
    unknowns->carried = calloc((size_t)detector->module_count + 1, sizeof *unknowns->carried);
    unknowns->prior = calloc(unknowns_size(unknowns) + 1, sizeof *unknowns->prior);
    unknowns->values = calloc(unknowns_size(unknowns) + 1, sizeof *unknowns->values);
    if (!unknowns->layer_of || !unknowns->carried || !unknowns->prior || !unknowns->values)
        return trk_fail(error, "out of host memory");
    set_freedom(detector, freedom, config, unknowns);
    if (has_free(unknowns->prior, 0, unknowns_size(unknowns)))
        return TRK_OK;
    return trk_misuse(error, "every module is fixed, so there is nothing to align");
}

void unknowns_free(align_unknowns *unknowns)
{
    free(unknowns->layer_of);
    free(unknowns->carried);
    free(unknowns->prior);
    free(unknowns->values);
}

void unknowns_expand(const align_unknowns *unknowns, int width, const double *vectors, double *constants)
{
    const size_t stride = (size_t)TRK_CONSTANTS * width;
    const double *layers = vectors + unknowns->module_count * stride;
    memcpy(constants, vectors, unknowns->module_count * stride * sizeof *constants);
    for (uint32_t m = 0; m < unknowns->module_count; m++)
        add_product(constants + m * stride, unknowns->carried[m], false, layers + unknowns->layer_of[m] * stride,
                    width);
}

/* By Cayley's formula, which gives a true rotation without a sine. Its angle falls short by a twelfth of its cube. */
void unknowns_move(const double constants[TRK_CONSTANTS], trk_module *module)
{
    double half_turn[3] = {0}, size2 = 0;
    for (int j = 0; j < 3; j++) {
        double shift = 0;
        for (int i = 0; i < TRK_SHIFTS; i++) {
            shift += constants[i] * module->rotation[3 * i + j];
            half_turn[j] += constants[TRK_SHIFTS + i] * module->rotation[3 * i + j] / (2 * TRK_ALIGN_LEVER);
        }
        module->center[j] = (float)(module->center[j] + shift);
        size2 += half_turn[j] * half_turn[j];
    }
    for (float *axis = module->rotation; axis < module->rotation + 9; axis += 3) {
        double once[3], twice[3];
        cross(half_turn, (double[3]){axis[0], axis[1], axis[2]}, once);
        cross(half_turn, once, twice);
        for (int j = 0; j < 3; j++)
            axis[j] = (float)(axis[j] + 2 * (once[j] + twice[j]) / (1 + size2));
    }
}
