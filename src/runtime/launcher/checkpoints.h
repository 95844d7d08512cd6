/* The launcher's checkpoints, migrations and restarts, round by round. */
#ifndef RP_RUNTIME_LAUNCHER_CHECKPOINTS_H
#define RP_RUNTIME_LAUNCHER_CHECKPOINTS_H

#include "cr/coordinator.h"
#include "runtime/channel.h"

typedef struct {
    void (*running)(void);                    /* the ranks have been launched, restored or moved */
    void (*paused)(void);                     /* they have been stopped, as --stop asks */
    void (*exited)(void);                     /* they have all exited, and no snapshot is being written */
    void (*retry)(void);                      /* the restart is to be tried again, perhaps with another snapshot */
    void (*end)(int status, const char *why); /* the job is to end now, with no grace */
} rp_checkpoints_ops;

/* Fails if snapshots could not be written, or the one to restart cannot be taken up. */
int rp_checkpoints_open(const rp_checkpoints_ops *ops, rp_why *why);

/* The daemons have their orders. Restores the ranks if this is a restart. */
void rp_checkpoints_launched(void);

/* Asks for a checkpoint. Requests that come during one share the next. */
void rp_checkpoints_request(rp_plan plan);

/* The same for a tool's "checkpoint" or "migrate" message, or a rank's "request" or "petition". */
void rp_checkpoints_serve(const rp_mail *mail);

/* The daemons' "ready" and "failed" messages. */
void rp_checkpoints_ready(const rp_mail *mail);
void rp_checkpoints_failed(const rp_mail *mail);

/* The job is ending: no more steps are taken. */
void rp_checkpoints_halt(void);

/* No daemon is left, but the job is to be launched again. */
void rp_checkpoints_reset(void);

/* What the job is doing, in a word. */
const char *rp_checkpoints_activity(void);

/* No daemon is left: lets go of the snapshot directory, and answers those who still wait. `status` is as for
 * rp_snapshots_close. */
void rp_checkpoints_close(int status);

#endif
