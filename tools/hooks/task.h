/* What the hooks of batch systems have in common. They know a job by a process group or a session, and keep a directory
 * for its checkpoint, in which they leave the path of the snapshots. */
#ifndef RP_TOOLS_HOOKS_TASK_H
#define RP_TOOLS_HOOKS_TASK_H

#include "util/status.h"

#include <sys/types.h>

/* Checkpoints the one job of this user whose launcher, or an ancestor of that, has `id` as its PID, group or session.
 * `then` is as for ompi-checkpoint. Returns the snapshot directory, to be freed. */
char *rp_task_checkpoint(pid_t id, const char *then, rp_why *why);

int rp_task_store_reference(const char *directory, const char *snapshots, rp_why *why);
char *rp_task_load_reference(const char *directory, rp_why *why);

/* The path of ompi-restart, to be freed. */
char *rp_task_restarter(void);

#endif
