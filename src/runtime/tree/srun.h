/* Slurm's srun, as a way to start a daemon on nodes of the allocation. */
#ifndef RP_RUNTIME_TREE_SRUN_H
#define RP_RUNTIME_TREE_SRUN_H

#include "util/json.h"

#include <sys/types.h>

/* Starts `reprised ROLE` once on each of the hosts, or on any one node if `hosts` is NULL. All read `input`, and write
 * to `output`. In a job with checkpoints, srun itself is shielded from their signals, at which it would kill the step.
 */
pid_t rp_srun(const rp_json *hosts, const char *role, const rp_json *briefing, int input, int output, rp_why *why);

/* For a daemon: puts back the job's variables that rp_srun has hidden from srun, such as SLURM_MEM_PER_NODE. */
void rp_srun_restore_variables(void);

#endif
