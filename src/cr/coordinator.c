#include "cr/coordinator.h"

#include <stddef.h>

#define TO_THE_CUT RP_STEP_QUIESCE, RP_STEP_DETACH, RP_STEP_FREEZE, RP_STEP_SAVE

/* Each ends with RP_STEP_NONE. */
static const rp_step plans[][14] = {
    [RP_PLAN_CONTINUE] = {TO_THE_CUT, RP_STEP_RESUME, RP_STEP_FLUSH, RP_STEP_COMMIT},
    [RP_PLAN_PAUSE] = {TO_THE_CUT, RP_STEP_FLUSH, RP_STEP_COMMIT, RP_STEP_RESUME},
    [RP_PLAN_TERM] = {TO_THE_CUT, RP_STEP_FLUSH, RP_STEP_COMMIT},
    [RP_PLAN_RESTART] = {RP_STEP_CHECK, RP_STEP_UNDO, RP_STEP_ROLL_BACK, RP_STEP_RESTORE, RP_STEP_RESUME},
    [RP_PLAN_MIGRATE] = {TO_THE_CUT, RP_STEP_FLUSH, RP_STEP_ARRIVE, RP_STEP_CHECK, RP_STEP_ROLL_BACK, RP_STEP_RESTORE,
                         RP_STEP_DEPART, RP_STEP_REGROUP, RP_STEP_RESUME},
    [RP_PLAN_SPAWN] = {RP_STEP_QUIESCE, RP_STEP_UNPLUG, RP_STEP_SPAWN, RP_STEP_RESUME},
};
static const rp_step retreat[] = {RP_STEP_RESUME, RP_STEP_NONE};
static const rp_step way_back[] = {RP_STEP_DEPART, RP_STEP_REGROUP, RP_STEP_RESUME, RP_STEP_NONE};

static void take(rp_coordinator *coordinator, const rp_step *step)
{
    if (*step == RP_STEP_COMMIT) {
        coordinator->failed = !coordinator->ops->commit(coordinator);
        step = coordinator->failed ? retreat : step + 1;
    }
    coordinator->step = *step ? step : NULL;
    if (*step) coordinator->ops->broadcast(coordinator, *step);
    else coordinator->ops->finished(coordinator, !coordinator->failed);
}

void rp_coordinator_begin(rp_coordinator *coordinator, rp_plan plan)
{
    coordinator->round++;
    coordinator->plan = plan;
    coordinator->failed = false;
    take(coordinator, plans[plan]);
}

void rp_coordinator_ready(rp_coordinator *coordinator, rp_step step, uint32_t round)
{
    if (round != coordinator->round) return;
    if (step == RP_STEP_EXIT) coordinator->ops->exited(coordinator);
    else if (step == RP_STEP_ATTACH || step == RP_STEP_RELEASE) coordinator->ops->broadcast(coordinator, step);
    else if (coordinator->step && step == *coordinator->step) take(coordinator, coordinator->step + 1);
}

bool rp_coordinator_fail(rp_coordinator *coordinator, uint32_t round)
{
    if (!coordinator->step || round != coordinator->round || coordinator->failed) return false;
    if (coordinator->plan == RP_PLAN_MIGRATE && *coordinator->step >= RP_STEP_DEPART) return false;
    if (coordinator->plan == RP_PLAN_SPAWN) return false;
    coordinator->failed = true;
    if (coordinator->plan == RP_PLAN_RESTART) take(coordinator, retreat + 1); /* half a job must never run */
    else if (coordinator->plan == RP_PLAN_MIGRATE) take(coordinator, way_back);
    else if (*coordinator->step == RP_STEP_RESUME) coordinator->step = retreat;
    else take(coordinator, retreat);
    return true;
}
