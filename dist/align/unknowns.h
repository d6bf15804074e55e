/* dist/align/unknowns.h: what an alignment may move. A module's constants are its layer's part and its own, and each
 * part has a prior about the input's geometry. Vectors have the modules' own parts and then the layers', with
 * rotations times TRK_ALIGN_LEVER. */
#pragma once

#include "dist/align/dense.h"
#include "model/config.h"
#include "model/detector.h"

/* Both ends are in it. */
typedef struct {
    uint64_t first, last;
} id_range;

typedef struct {
    id_range *items;
    int count;
} id_ranges;

enum { ALL_CONSTANTS = (1 << TRK_CONSTANTS) - 1 };

/* The user's choice. */
typedef struct {
    unsigned of_modules, of_layers;        /* a bit for each constant that is free */
    id_ranges fixed_modules, fixed_layers; /* by geometry_id, and by label */
} align_freedom;

/* Zeroed, it is empty. */
typedef struct {
    uint32_t module_count, layer_count;
    uint32_t anchored_layers; /* those with a module that the user has fixed */
    uint32_t labels[TRK_MAX_LAYERS];
    uint32_t *layer_of; /* by module */
    matrix6 *carried;   /* by module: the derivatives of its constants by its layer's */
    double *prior;      /* a vector of inverse variances; 0 for what the user has fixed */
    double *values;     /* a vector */
} align_unknowns;

static inline size_t unknowns_size(const align_unknowns *unknowns)
{
    return ((size_t)unknowns->module_count + unknowns->layer_count) * TRK_CONSTANTS;
}

/* The place in a vector where the layers' part begins. */
static inline size_t unknowns_first_layer(const align_unknowns *unknowns)
{
    return (size_t)unknowns->module_count * TRK_CONSTANTS;
}

static inline bool has_free(const double *prior, size_t first, size_t end)
{
    while (first < end && prior[first] == 0)
        first++;
    return first < end;
}

/* Fails if the choice names what the detector lacks, or leaves nothing free. The caller frees them in any case. */
trk_status unknowns_make(const trk_detector *detector, const align_freedom *freedom, const trk_alignment_config *config,
                         align_unknowns *unknowns, trk_error *error);
void unknowns_free(align_unknowns *unknowns);

/* The whole constants of each module, for so many vectors. */
void unknowns_expand(const align_unknowns *unknowns, int width, const double *vectors, double *constants);

/* Moves a module from where the input has it. */
void unknowns_move(const double constants[TRK_CONSTANTS], trk_module *module);
