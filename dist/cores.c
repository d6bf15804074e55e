#include "dist/cores.h"

#include <stdio.h>
#include <string.h>
#include <sys/param.h>

static int users_of(int core, const cpu_set_t *masks, int ranks)
{
    int users = 0;
    for (int rank = 0; rank < ranks; rank++)
        users += CPU_ISSET(core, &masks[rank]) != 0;
    return users;
}

int cores_share(const cpu_set_t *masks, int ranks, int rank)
{
    double share = 0;
    for (int core = 0; core < CPU_SETSIZE; core++)
        if (CPU_ISSET(core, &masks[rank]))
            share += 1.0 / users_of(core, masks, ranks);
    return MAX((int)(share + 0.5), 1);
}

int cores_in_use(const cpu_set_t *masks, int ranks)
{
    int used = 0;
    for (int core = 0; core < CPU_SETSIZE; core++)
        used += users_of(core, masks, ranks) > 0;
    return used;
}

void cores_describe(const cpu_set_t *mask, char *text, size_t size)
{
    text[0] = '\0';
    for (int core = 0; core < CPU_SETSIZE; core++) {
        if (!CPU_ISSET(core, mask))
            continue;
        const int first = core;
        while (core + 1 < CPU_SETSIZE && CPU_ISSET(core + 1, mask))
            core++;
        const size_t used = strlen(text);
        if (core > first)
            snprintf(text + used, size - used, "%s%d-%d", used > 0 ? "," : "", first, core);
        else
            snprintf(text + used, size - used, "%s%d", used > 0 ? "," : "", first);
    }
}
