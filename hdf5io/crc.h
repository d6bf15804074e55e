/* hdf5io/crc.h: the CRC-32 by which inputs, detectors and jobs are told apart. */
#pragma once

#include <stdint.h>
#include <zlib.h>

/* Goes on from `sum`, which starts at 0. Given a NULL array, even an empty one, zlib would start again. */
static inline uint32_t crc_add(uint32_t sum, const void *data, size_t bytes)
{
    return bytes > 0 ? (uint32_t)crc32_z(sum, data, bytes) : sum;
}
