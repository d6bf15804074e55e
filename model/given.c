#include "model/given.h"

#include <inttypes.h>

enum { MOST_COMPARED = 255 }; /* hits of a track: a longer one is not fitted, and may repeat any */

bool trk_given_name_bad_hit(const trk_given_tracks *given, uint32_t event, uint64_t measurements, trk_error *error)
{
    for (uint64_t track = given->offset[event]; given->hit_offset && track < given->offset[event + 1]; track++) {
        const uint32_t *hits = given->hit_measurement + given->hit_offset[track];
        const uint64_t count = given->hit_offset[track + 1] - given->hit_offset[track];
        for (uint64_t k = 0; k < count; k++) {
            bool repeats = false;
            for (uint64_t before = 0; count <= MOST_COMPARED && before < k; before++)
                repeats |= hits[before] == hits[k];
            if (!repeats && hits[k] < measurements)
                continue;
            trk_error_set(error, "the given track %" PRIu64 " names measurement %u%s", track - given->offset[event],
                          hits[k], repeats ? " twice" : ", which this event lacks");
            return true;
        }
    }
    return false;
}
