/* The batch job that the launcher is part of, if there is one. */
#ifndef RP_RUNTIME_LAUNCHER_BATCH_H
#define RP_RUNTIME_LAUNCHER_BATCH_H

/* Finds out how many seconds the job has left, and calls `learned` if it can, now or from the event loop. */
void rp_batch_ask_time_left(void (*learned)(double seconds));

/* Puts the job back in its queue, unless it has been cancelled, and says what came of that. If the job is now
 * ending, this does not return while its script could run another command. */
void rp_batch_requeue(void);

/* For a run that has not finished. If Slurm is cancelling or requeueing it, this does not return while its
 * script could run another command. */
void rp_batch_wait_if_ending(void);

#endif
