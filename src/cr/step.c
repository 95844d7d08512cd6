#include "cr/step.h"

const char *rp_step_name(rp_step step)
{
    static const char *const names[RP_STEPS] = {
        "none",      "quiesce", "detach", "freeze", "save",   "flush",   "commit", "arrive", "check",   "undo",
        "roll-back", "restore", "unplug", "spawn",  "depart", "regroup", "resume", "attach", "release", "exit"};
    return names[step];
}
