/* hdf5io/h5/file.h: files, attributes and error text, for both formats. One thread makes all HDF5 calls. Messages name
 * the dataset or attribute; the caller, who knows the file, puts its name in front. */
#pragma once

#include "model/error.h"

#include <hdf5.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The HDF5 type of a C type: H5_TYPE(uint32_t). */
#define H5_TYPE(type) H5_TYPE_OF_##type
#define H5_TYPE_OF_uint8_t H5T_NATIVE_UINT8
#define H5_TYPE_OF_uint16_t H5T_NATIVE_UINT16
#define H5_TYPE_OF_uint32_t H5T_NATIVE_UINT32
#define H5_TYPE_OF_uint64_t H5T_NATIVE_UINT64
#define H5_TYPE_OF_int32_t H5T_NATIVE_INT32
#define H5_TYPE_OF_int64_t H5T_NATIVE_INT64
#define H5_TYPE_OF_float H5T_NATIVE_FLOAT
#define H5_TYPE_OF_double H5T_NATIVE_DOUBLE

/* Stops HDF5 from printing its errors. h5_open calls it; code that calls H5Fcreate itself must do so first. */
void h5_quiet(void);

/* As trk_fail, with HDF5's reason appended, and the cure if one is known. Call it straight after the call that
 * failed: the next one forgets the reason. */
#define h5_fail(error, ...) (trk_error_set(error, __VA_ARGS__), h5_append_reason(error), TRK_FAILED)
void h5_append_reason(trk_error *error);

/* The most bytes that one read or write moves: 1 GiB, or what TRKMPI_MAX_TRANSFER lowers it to. */
size_t h5_max_transfer(void);

/* Opens for reading by this process alone, and tells a missing, a foreign and a truncated file apart. */
trk_status h5_open(const char *path, hid_t *file, trk_error *error);

/* Check or write the root attributes `format` and `format_version`. Reading checks them too. */
trk_status h5_read_format(hid_t file, const char *format, uint64_t newest_version, double *version, trk_error *error);
trk_status h5_check_format(hid_t file, const char *format, uint64_t newest_version, trk_error *error);
trk_status h5_write_format(hid_t file, const char *format, uint64_t version, trk_error *error);

/* Whether every step of `path` exists. */
bool h5_exists(hid_t file, const char *path);

/* Fails if a step of `path` exists but cannot be opened, as a link to a missing file cannot. */
trk_status h5_check_links(hid_t file, const char *path, trk_error *error);

/* Makes the group, and those on the way, unless it exists. */
trk_status h5_ensure_group(hid_t file, const char *path, trk_error *error);

/* `object` is the path of a group or dataset, such as "/". */
bool h5_has_attribute(hid_t file, const char *object, const char *name);

/* Reads a string of fixed or variable length. `*text` comes from malloc. */
trk_status h5_read_text(hid_t file, const char *object, const char *name, char **text, trk_error *error);

/* Reads exactly `count` numbers of any width. */
trk_status h5_read_attribute(hid_t file, const char *object, const char *name, hid_t type, size_t count, void *values,
                             trk_error *error);

/* Both create `object` as a group if it is missing, and replace an attribute that exists. One number is stored as a
 * scalar. In a parallel file every rank calls them with the same values. Text may be up to 64 KB long. */
trk_status h5_write_text(hid_t file, const char *object, const char *name, const char *text, trk_error *error);
trk_status h5_write_attribute(hid_t file, const char *object, const char *name, hid_t type, size_t count,
                              const void *values, trk_error *error);
