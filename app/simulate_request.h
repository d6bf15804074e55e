/* app/simulate_request.h: what the command line of `trkmpi simulate` asks for. */
#pragma once

#include "model/error.h"
#include "tools/sim/options.h"

typedef struct {
    const char *detector; /* a built-in one's name, a table of layers, or an events file */
    const char *output;
    uint64_t events;
    sim_options options;
    double dead_modules, field_scale;
    bool moves_beam, resizes_beam, tilts_beam;
    double beam_position[3], beam_sigma[3], beam_slope[2];
    bool force;
} simulate_request;

trk_status simulate_request_parse(int argc, char **argv, simulate_request *request, trk_error *error);
