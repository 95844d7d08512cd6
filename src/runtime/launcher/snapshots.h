/* The snapshot directory of this launcher's job: its name, its lock, and what a manifest says of the job. */
#ifndef RP_RUNTIME_LAUNCHER_SNAPSHOTS_H
#define RP_RUNTIME_LAUNCHER_SNAPSHOTS_H

#include "util/json.h"

#include <stdbool.h>

/* Turns rp_job.origin into a path, and finds the snapshot that a restart would try first. */
int rp_snapshots_find(rp_why *why);

/* Makes sure that snapshots can be written. For a restart, which --resume may turn out to be, also finds the snapshot
 * and fills in rp_job from it. `lost` is called if another launcher takes the directory over. */
int rp_snapshots_open(void (*lost)(const char *why), rp_why *why);

/* After that: the exit status if --resume has found its run finished, or else -1. */
int rp_snapshots_finished_with(void);

/* The number that the job's processes have for the user's group. */
int64_t rp_snapshots_group(void);

/* Before each attempt at a restart. */
int rp_snapshots_prepare_restart(rp_why *why);

/* Records that the job goes on from the snapshot that is being restarted. */
int rp_snapshots_follow_origin(rp_why *why);

/* After a restart has succeeded. */
void rp_snapshots_complete_restart(void);

/* Makes rp_job a restart of the last snapshot that this job took or came from, if there is one. */
int rp_snapshots_go_back(rp_why *why);

/* After a restart has failed for this reason: if the snapshot is corrupt, marks it. If it was not asked for by number,
 * also tells the user and makes rp_job a restart of the one before it. Returns false if that cannot be done, and
 * `failure` then has the last cause. */
bool rp_snapshots_fall_back(rp_why *failure);

/* Adds to a step's message what the hosts need to know of the directory, and of the snapshots before this round. */
void rp_snapshots_describe(rp_json *message);

/* As rp_claim_mark. */
int rp_snapshots_mark(const char *mark, rp_why *why);

/* Returns the number of a new draft. */
int rp_snapshots_begin(rp_why *why);

/* Completes the manifest, commits the draft, and drops the snapshots that are no longer to be kept. */
int rp_snapshots_commit(int sequence, rp_json *manifest, rp_why *why);

/* Lets go of the directory, and removes it if it was made for nothing. `status` is that of a job that has run to its
 * end, or else -1. `is_at_snapshot` says that the job has not run since the last snapshot. */
void rp_snapshots_close(int status, bool is_at_snapshot);

#endif
