#include "hdf5io/h5/copy.h"

#include "hdf5io/h5/copy_dataset.h"
#include "hdf5io/h5/sources.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_DEPTH = 32 };

/* Without `to`, the walk only checks. */
typedef struct {
    hid_t from, to;
    const char *output;
    const char *const *except;
    const char *path; /* of the object in hand; empty for the root */
    int depth;
    bool is_linked_in;                                                 /* that object lies in another file */
    enum { SEEKS_NOTHING, SEEKS_OBJECTS, SEEKS_ATTRIBUTES_TOO } seeks; /* and fails with the path of the first */
    trk_status status;
    trk_error *error;
} walk;

static const char *path_of(const walk *w)
{
    return w->path[0] ? w->path : "/";
}

static bool is_excepted(const walk *w, const char *path)
{
    for (const char *const *each = w->except; each && *each; each++)
        if (strcmp(*each, path) == 0)
            return true;
    return false;
}

static trk_status refuse_references(const char *path, hid_t type, trk_error *error)
{
    if (H5Tdetect_class(type, H5T_REFERENCE) <= 0)
        return TRK_OK;
    return trk_fail(error,
                    "%s has references to objects, such as dimension scales, which would point nowhere in another "
                    "file; remove them",
                    path);
}

static trk_status copy_attribute(hid_t attribute, const char *name, hid_t type, const walk *w)
{
    if (H5Aexists(w->to, name) > 0)
        return TRK_OK;
    const hid_t space = H5Aget_space(attribute);
    void *values = calloc((size_t)H5Sget_simple_extent_npoints(space) + 1, H5Tget_size(type));
    const hid_t copy = H5Acreate2(w->to, name, type, space, H5P_DEFAULT, H5P_DEFAULT);
    const bool done = values && copy >= 0 && H5Aread(attribute, type, values) >= 0 && H5Awrite(copy, type, values) >= 0;
    const trk_status status = done ? TRK_OK : h5_fail(w->error, "cannot copy the attribute %s of %s", name, path_of(w));
    if (values)
        H5Dvlen_reclaim(type, space, H5P_DEFAULT, values);
    free(values);
    H5Aclose(copy);
    H5Sclose(space);
    return status;
}

static herr_t visit_attribute(hid_t object, const char *name, const H5A_info_t *info, void *context)
{
    (void)info;
    walk *w = context;
    if (w->seeks == SEEKS_ATTRIBUTES_TOO) {
        char path[PATH_MAX];
        snprintf(path, sizeof path, "%s/%s", w->path, name);
        w->status = is_excepted(w, path) ? TRK_OK : trk_fail(w->error, "the attribute `%s` of %s", name, path_of(w));
        return w->status != TRK_OK;
    }
    const hid_t attribute = H5Aopen(object, name, H5P_DEFAULT), stored = H5Aget_type(attribute);
    const hid_t type = H5Tcopy(stored); /* the stored one may be an object of its file */
    w->status = w->to > 0 ? copy_attribute(attribute, name, type, w) : refuse_references(path_of(w), type, w->error);
    H5Tclose(type);
    H5Tclose(stored);
    H5Aclose(attribute);
    return w->status != TRK_OK;
}

static trk_status visit_attributes(hid_t object, const walk *w)
{
    walk each = *w;
    each.to = w->to > 0 ? H5Oopen(w->to, path_of(w), H5P_DEFAULT) : 0;
    if (each.to < 0 || H5Aiterate2(object, H5_INDEX_NAME, H5_ITER_NATIVE, NULL, visit_attribute, &each) < 0)
        each.status = h5_fail(w->error, "cannot copy the attributes of %s", path_of(w));
    if (each.to > 0)
        H5Oclose(each.to);
    return each.status;
}

static herr_t stop_at_first(hid_t object, const char *name, const H5A_info_t *info, void *context)
{
    (void)object, (void)name, (void)info, (void)context;
    return 1;
}

trk_status h5_copy_attributes(hid_t from, const char *from_path, hid_t to, const char *to_path, trk_error *error)
{
    const hid_t object = H5Oopen(from, from_path, H5P_DEFAULT);
    trk_status status = object < 0 ? h5_fail(error, "cannot open %s", from_path) : TRK_OK;
    if (status == TRK_OK && H5Aiterate2(object, H5_INDEX_NAME, H5_ITER_NATIVE, NULL, stop_at_first, NULL) != 0 &&
        (status = h5_ensure_group(to, to_path, error)) == TRK_OK)
        status = visit_attributes(object, &(walk){.to = to, .path = to_path, .error = error});
    H5Oclose(object);
    return status;
}

static trk_status refuse_output(const char *path, const char *file, const walk *w)
{
    if (!paths_are_same_file(file, w->output))
        return TRK_OK;
    return trk_misuse(w->error, "%s lies in the output %s; name another output", path, w->output);
}

static trk_status check_dataset(hid_t dataset, const walk *w)
{
    const hid_t type = H5Dget_type(dataset);
    trk_status status = refuse_references(path_of(w), type, w->error);
    H5Tclose(type);
    h5_sources sources = {0};
    if (status == TRK_OK)
        status = trk_error_in(w->path, h5_sources_find(dataset, &sources, w->error), w->error);
    for (size_t i = 0; i < sources.count && status == TRK_OK; i++)
        status = refuse_output(w->path, sources.files[i].path, w);
    h5_sources_free(&sources);
    return status;
}

/* A dataset or a named type. */
static trk_status visit_leaf(hid_t object, const walk *w)
{
    if (w->seeks)
        return trk_fail(w->error, "%s", w->path);
    if (H5Iget_type(object) == H5I_DATASET)
        return w->to == 0 ? check_dataset(object, w) : h5_copy_dataset(object, w->to, w->path, w->error);
    const hid_t type = H5Tcopy(object);
    const bool done = w->to == 0 || H5Tcommit2(w->to, w->path, type, H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT) >= 0;
    const trk_status status = done ? TRK_OK : h5_fail(w->error, "cannot copy %s", w->path);
    H5Tclose(type);
    return status;
}

static herr_t visit_link(hid_t group, const char *name, const H5L_info_t *link, void *context);

static trk_status visit_group(hid_t group, walk *w)
{
    if (w->depth > MOST_DEPTH)
        return trk_fail(w->error, "has groups more than %d deep, or links in a circle: %s", MOST_DEPTH, w->path);
    if (w->to > 0)
        TRK_TRY(h5_ensure_group(w->to, path_of(w), w->error));
    char file[PATH_MAX] = "";
    H5Fget_name(group, file, sizeof file);
    TRK_TRY(refuse_output(w->path, file, w));
    if (H5Literate(group, H5_INDEX_NAME, H5_ITER_INC, NULL, visit_link, w) < 0)
        return h5_fail(w->error, "cannot list %s", path_of(w));
    return w->status;
}

static trk_status visit_object(hid_t group, const char *name, walk *w)
{
    const hid_t object = H5Oopen(group, name, H5P_DEFAULT);
    if (object < 0) {
        TRK_TRY(h5_check_links(w->from, w->path, w->error));
        return trk_fail(w->error, "cannot open %s", w->path);
    }
    trk_status status = H5Iget_type(object) == H5I_GROUP ? visit_group(object, w) : visit_leaf(object, w);
    if (status == TRK_OK)
        status = visit_attributes(object, w);
    H5Oclose(object);
    return status;
}

static trk_status copy_soft_link(hid_t group, const char *name, const walk *w)
{
    char target[PATH_MAX] = "";
    const bool done = H5Lget_val(group, name, target, sizeof target - 1, H5P_DEFAULT) >= 0 &&
                      H5Lcreate_soft(target, w->to, w->path, H5P_DEFAULT, H5P_DEFAULT) >= 0;
    return done ? TRK_OK : h5_fail(w->error, "cannot copy the link %s", w->path);
}

static trk_status follow_link(hid_t group, const char *name, H5L_type_t kind, walk *w)
{
    if (is_excepted(w, w->path))
        return TRK_OK;
    if (kind == H5L_TYPE_SOFT && w->seeks)
        return trk_fail(w->error, "%s", w->path);
    if (kind == H5L_TYPE_SOFT && !w->is_linked_in && (w->to == 0 || !h5_exists(w->to, w->path)))
        return w->to == 0 ? TRK_OK : copy_soft_link(group, name, w);
    w->is_linked_in |= kind == H5L_TYPE_EXTERNAL;
    return visit_object(group, name, w);
}

static herr_t visit_link(hid_t group, const char *name, const H5L_info_t *link, void *context)
{
    walk *outer = context, inner = *outer;
    char *path = NULL;
    if (asprintf(&path, "%s/%s", outer->path, name) < 0) {
        outer->status = trk_fail(outer->error, "out of memory");
        return 1;
    }
    inner.path = path;
    inner.depth++;
    outer->status = follow_link(group, name, link->type, &inner);
    free(path);
    return outer->status != TRK_OK;
}

trk_status h5_check_copyable(hid_t from, const char *output, trk_error *error)
{
    return visit_object(from, "/", &(walk){.from = from, .output = output, .path = "", .error = error});
}

trk_status h5_copy_all(hid_t from, hid_t to, const char *const *except, trk_error *error)
{
    return visit_object(from, "/", &(walk){.from = from, .to = to, .except = except, .path = "", .error = error});
}

bool h5_finds_other(hid_t from, const char *path, const char *const *except, bool attributes, trk_error *found)
{
    walk w = {.from = from, .except = except, .path = path[1] ? path : "", .error = found};
    w.seeks = attributes ? SEEKS_ATTRIBUTES_TOO : SEEKS_OBJECTS;
    return h5_exists(from, path) && visit_object(from, path, &w) != TRK_OK;
}
