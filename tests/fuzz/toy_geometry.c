#include "tests/fuzz/toy_geometry.h"

#include <stdlib.h>

geometry toy_geometry(void)
{
    geometry g = {0};
    for (int volume = 8; volume <= 9; volume++) {
        trk_module module = module_placed((double[]){10.0 * volume, 0, 0}, (double[]){0, 1, 0, 0, 0, 1, 1, 0, 0});
        module.half_u[0] = module.half_u[1] = module.half_v = 10;
        module.pitch[0] = 0.1f;
        module.pitch[1] = volume == 8 ? 0.1f : 20;
        trk_error error;
        if (geometry_id_pack(volume, 2, 1, &module.geometry_id, &error) != TRK_OK ||
            geometry_add_module(&g, module, geometry_id_unpack(module.geometry_id), &error) != TRK_OK)
            abort();
    }
    return g;
}
