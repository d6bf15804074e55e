/* app/storage_options.h: the options that say how a tracks file is laid on the disk, for the commands that write
 * one. */
#pragma once

#include "app/options.h"
#include "hdf5io/tracks/writer.h"

typedef struct {
    tracks_storage storage;
    bool independent_metadata;
    option_repeats hints;
} storage_request;

#define STORAGE_DEFAULTS             \
    {                                \
        .storage.alignment = 1 << 20 \
    }

/* Rows for a command's table of options. */
/* clang-format off */
#define STORAGE_OPTIONS(request)                                                                                      \
    {"compress", NULL, "write the output with shuffle and gzip", .flag = &(request).storage.compress},                \
    {"chunk", "SIZE", "of the output's chunks (from the output's size, up to 16M)",                                   \
     .bytes = &(request).storage.chunk_bytes, .min = 1, .max = 1 << 30},                                              \
    {"align", "SIZE", "start large chunks at multiples of this, such as the stripe size (1M)",                        \
     .bytes = &(request).storage.alignment, .min = 1, .max = 1 << 30},                                                \
    {"hint", "KEY=VALUE", "an MPI-IO hint, such as striping_factor=16", .repeats = &(request).hints},                 \
    {"independent-metadata", NULL, "let each rank read and write HDF5's metadata on its own",                         \
     .flag = &(request).independent_metadata}
/* clang-format on */

/* The result points into the request. */
trk_status storage_from_request(const storage_request *request, tracks_storage *storage, trk_error *error);
