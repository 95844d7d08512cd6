/* The launcher's side of the checkpoint protocol, as a state machine without I/O. Its work for each step is one
 * message to and from each of its children in the tree of hosts. */
#ifndef RP_CR_COORDINATOR_H
#define RP_CR_COORDINATOR_H

#include "cr/step.h"

typedef enum {
    RP_PLAN_CONTINUE, /* the ranks go on while the snapshot is flushed */
    RP_PLAN_PAUSE,    /* they go on when it is committed */
    RP_PLAN_TERM,     /* they are left frozen, to be killed */
    RP_PLAN_RESTART,
    RP_PLAN_MIGRATE, /* a rank leaves its old host only when it has been restored on the new one */
    RP_PLAN_SPAWN,   /* the job grows; this cannot be given up */
} rp_plan;

typedef struct rp_coordinator rp_coordinator;

typedef struct {
    /* Names a step of the current round to every child. */
    void (*broadcast)(rp_coordinator *coordinator, rp_step step);

    /* Makes the snapshot count, or returns false. */
    bool (*commit)(rp_coordinator *coordinator);

    /* The round is over. After a checkpoint that failed, the job is running and no host is still writing. */
    void (*finished)(rp_coordinator *coordinator, bool succeeded);

    /* Every rank has exited. */
    void (*exited)(rp_coordinator *coordinator);
} rp_coordinator_ops;

struct rp_coordinator {
    const rp_coordinator_ops *ops;
    uint32_t round;
    const rp_step *step; /* within the plan, or NULL between rounds */
    rp_plan plan;
    bool failed;
};

/* Starts the next round. None may be under way. */
void rp_coordinator_begin(rp_coordinator *coordinator, rp_plan plan);

/* All hosts are ready with a step. */
void rp_coordinator_ready(rp_coordinator *coordinator, rp_step step, uint32_t round);

/* Gives up a round. Returns false if that round is over, already failing, or past the point where it can. */
bool rp_coordinator_fail(rp_coordinator *coordinator, uint32_t round);

#endif
