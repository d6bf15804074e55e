/* dist/stop.h: SIGUSR1, SIGTERM, SIGINT and the time limit ask a run to save its work and end. */
#pragma once

#include <stdbool.h>

/* A second SIGINT ends the process at once. */
void stop_catch_signals(void);

/* In seconds since the program's start; 0 for none. */
void stop_set_time_limit(double seconds);

bool stop_was_signalled(void);

bool stop_is_wanted(void);
