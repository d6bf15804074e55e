/* dist/checksums.h: tell detectors apart. Tracks files record them, so they must not change between versions. */
#pragma once

#include "model/detector.h"

/* Of the modules' ids, places and shapes. */
uint32_t checksum_of_geometry(const trk_detector *detector);
uint32_t checksum_of_detector(const trk_detector *detector);
