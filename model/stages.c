#include "model/stages.h"

const char *trk_stage_name(trk_stage stage)
{
    static const char *const names[] = {
#define X(name) #name,
        TRK_STAGES(X)
#undef X
    };
    return names[stage];
}

trk_stage trk_finder_stage(trk_finder finder, trk_finder_role role)
{
    return (trk_stage)(TRK_STAGE_seeding + finder * TRK_FINDER_ROLES + role);
}

static int depth_of(trk_stage stage)
{
    const int place = (int)stage - TRK_STAGE_seeding;
    const bool is_finder = place >= 0 && place < TRK_FINDER_COUNT * TRK_FINDER_ROLES;
    return is_finder ? TRK_STAGE_seeding + place % TRK_FINDER_ROLES : (int)stage;
}

bool trk_stage_is_reached(trk_stage stage, trk_stage last)
{
    return depth_of(stage) <= depth_of(last);
}
