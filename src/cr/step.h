/* The steps that a job takes as a whole. The coordinator names one to all hosts, and goes on when all are ready.
 * Each attempt at a checkpoint or a restart is a round, and what is said in one round means nothing in the next. */
#ifndef RP_CR_STEP_H
#define RP_CR_STEP_H

#include <stdbool.h>
#include <stdint.h>

typedef enum {
    RP_STEP_NONE,

    RP_STEP_QUIESCE,
    RP_STEP_DETACH,
    RP_STEP_FREEZE, /* no thread of any rank runs */
    RP_STEP_SAVE,
    RP_STEP_FLUSH,  /* what was saved is checksummed and on disk */
    RP_STEP_COMMIT, /* the coordinator's own */

    RP_STEP_ARRIVE,    /* each host has seats for the ranks that move to it */
    RP_STEP_CHECK,     /* a restart can work; nothing has been changed */
    RP_STEP_UNDO,      /* what the journal has is taken back */
    RP_STEP_ROLL_BACK, /* and so are the files that ranks had open */
    RP_STEP_RESTORE,

    RP_STEP_UNPLUG, /* the ranks have detached, and stay connected to their hosts */
    RP_STEP_SPAWN,

    RP_STEP_DEPART,  /* each rank is on one host only, the new or the old */
    RP_STEP_REGROUP, /* the coordinator's own: hosts without ranks have left the tree */

    RP_STEP_RESUME, /* undoes whatever holds the ranks, after any step */

    /* For these the hosts report first, when all their ranks are ready, and the step follows. */
    RP_STEP_ATTACH,
    RP_STEP_RELEASE,
    RP_STEP_EXIT,

    RP_STEPS,
} rp_step;

const char *rp_step_name(rp_step step);

#endif
