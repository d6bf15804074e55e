#pragma once

#include <stddef.h>
#include <stdint.h>

/* The path of a file in memory that holds `data` until the next call. */
char *scratch_file(const uint8_t *data, size_t size);
