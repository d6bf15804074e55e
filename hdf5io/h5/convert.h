/* hdf5io/h5/convert.h: turns stored numbers into those that a reader wants, with no HDF5 call. HDF5 itself turns a
 * negative channel into 0 and 2.5 into 2 without a word. */
#pragma once

#include "hdf5io/h5/file.h"

typedef enum { H5_NATURAL, H5_INTEGER, H5_REAL } h5_number_kind;

typedef struct {
    h5_number_kind kind;
    size_t size;
    bool swapped; /* its byte order is not this machine's */
} h5_number;

/* False unless the type is an integer of 1, 2, 4 or 8 whole bytes, a float or a double. */
bool h5_number_of(hid_t type, h5_number *number);

typedef struct {
    h5_number from, to; /* to an integer, a float, or the same number; in this machine's byte order */
    bool saturate;      /* as in h5_dataset */
} h5_conversion;

bool h5_conversion_is_copy(const h5_conversion *conversion);

/* `plane_bytes` is 0, or for shuffled values the distance from each of a value's bytes to its next. Returns how many
 * values come before the first that does not fit. */
size_t h5_convert(const h5_conversion *conversion, const void *from, size_t plane_bytes, size_t count, void *to);

/* The failure for such a value. */
trk_status h5_refuse_row(const h5_conversion *conversion, uint64_t row, trk_error *error);
