/* Slurm warns a job's steps, and not its batch script. The ranks on the launcher's own host are in no step, so a job
 * that can be checkpointed has one more, which only listens. */
#ifndef RP_RUNTIME_LAUNCHER_SENTINEL_H
#define RP_RUNTIME_LAUNCHER_SENTINEL_H

/* Starts one if there is need. If it does not start, or ends early, the user is told and the job goes on. */
void rp_sentinel_start(int other_signal, void (*warned)(int number));

void rp_sentinel_dismiss(void);

/* The sentinel itself. It prints a mark as it starts, another for each signal, and ends with its input. */
_Noreturn void rp_sentinel_serve(void);

#endif
