#include "dist/stop.h"

#include "dist/ranks.h"

#include <signal.h>
#include <stdatomic.h>

static atomic_bool signalled;
static double time_limit;

static void note_signal(int number)
{
    (void)number;
    signalled = true;
}

void stop_catch_signals(void)
{
    struct sigaction action = {.sa_handler = note_signal, .sa_flags = SA_RESTART};
    sigaction(SIGUSR1, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
    action.sa_flags |= SA_RESETHAND;
    sigaction(SIGINT, &action, NULL);
}

void stop_set_time_limit(double seconds)
{
    time_limit = seconds;
}

bool stop_was_signalled(void)
{
    return signalled;
}

bool stop_is_wanted(void)
{
    return signalled || (time_limit > 0 && ranks_seconds() >= time_limit);
}
