#pragma once

#include "tools/import/geometry.h"

/* Module 1 of layer 2 in the volumes 8 (pixels) and 9 (strips). */
geometry toy_geometry(void);
