/* tools/sim/readout.h: turns an event's hits into the rows of an events file, in the order of the modules. */
#pragma once

#include "model/events.h"
#include "tools/sim/hit.h"
#include "tools/sim/list.h"
#include "tools/sim/random.h"

/* The columns of trk_events. Events are appended one after the other. */
typedef struct {
#define X(name, ...) sim_list name;
    TRK_INPUT_COLUMNS(X)
#undef X
} sim_rows;

/* Cells that several hits share are merged. With `smear`, each hit gives one ready measurement instead. */
trk_status sim_read_out(const trk_detector *detector, const sim_list *hits, bool smear, sim_random *random,
                        sim_rows *rows, trk_error *error);

void sim_rows_free(sim_rows *rows);
