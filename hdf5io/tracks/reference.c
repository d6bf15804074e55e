#include "hdf5io/tracks/reference.h"

#include "hdf5io/h5/write.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

enum { PLANE_VALUES = 12 };

trk_status tracks_write_reference(hid_t file, const trk_reference *reference, trk_error *error)
{
    if (!reference->is_plane)
        return h5_write_format(file, TRACKS_FORMAT, TRACKS_PERIGEE_VERSION, error);
    float plane[PLANE_VALUES];
    memcpy(plane, reference->origin, sizeof reference->origin);
    memcpy(plane + 3, reference->axes, sizeof reference->axes);
    TRK_TRY(h5_write_format(file, TRACKS_FORMAT, TRACKS_PLANE_VERSION, error));
    return h5_write_attribute(file, "/", "reference_plane", H5T_NATIVE_FLOAT, PLANE_VALUES, plane, error);
}

static bool is_plane(const trk_reference *reference)
{
    bool good = true;
    for (size_t i = 0; i < 3; i++)
        for (size_t j = 0; j < 3; j++) {
            const float *a = &reference->axes[3 * i], *b = &reference->axes[3 * j];
            const float cosine = a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
            good = good && isfinite(reference->origin[j]) && fabsf(cosine - (float)(i == j)) < 1e-4F;
        }
    return good;
}

trk_status tracks_read_reference(hid_t file, trk_reference *reference, trk_error *error)
{
    double version;
    *reference = (trk_reference){0};
    TRK_TRY(h5_read_format(file, TRACKS_FORMAT, TRACKS_PLANE_VERSION, &version, error));
    if (version < TRACKS_PLANE_VERSION) /* an attribute of that name is then the user's own */
        return TRK_OK;
    float plane[PLANE_VALUES];
    TRK_TRY(h5_read_attribute(file, "/", "reference_plane", H5T_NATIVE_FLOAT, PLANE_VALUES, plane, error));
    reference->is_plane = true;
    memcpy(reference->origin, plane, sizeof reference->origin);
    memcpy(reference->axes, plane + 3, sizeof reference->axes);
    if (!is_plane(reference))
        return trk_fail(error, "the attribute `reference_plane` is not a point and three perpendicular unit vectors");
    return TRK_OK;
}

bool tracks_same_reference(const trk_reference *a, const trk_reference *b)
{
    bool same = a->is_plane == b->is_plane;
    for (int k = 0; k < 9 && a->is_plane; k++)
        same = same && a->origin[k % 3] == b->origin[k % 3] && a->axes[k] == b->axes[k];
    return same;
}

reference_words tracks_word_reference(const trk_reference *reference)
{
    reference_words words = {"at the perigee"};
    const float *at = reference->origin, *u = reference->axes, *v = u + 3;
    if (reference->is_plane)
        snprintf(
            words.text, sizeof words.text,
            "on the plane through (%.7g, %.7g, %.7g) with u along (%.4g, %.4g, %.4g) and v along (%.4g, %.4g, %.4g)",
            at[0], at[1], at[2], u[0], u[1], u[2], v[0], v[1], v[2]);
    return words;
}
