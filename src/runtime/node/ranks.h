/* The ranks as processes: their start, signals and end. */
#ifndef RP_RUNTIME_NODE_RANKS_H
#define RP_RUNTIME_NODE_RANKS_H

#include "runtime/node/node.h"

/* Starts every rank. A failure ends the job. */
void rp_ranks_start(void);

/* Starts those of a spawn, which has "first", "size", "programs" and the parent's "rank". */
void rp_ranks_spawn(const rp_json *spawn);

/* Answers the launcher's "census" message. */
void rp_ranks_census(const rp_mail *mail);

/* Takes note of a child's end, if it was a rank. */
void rp_ranks_reaped(pid_t pid, int wait_status);

/* A rank has ended in good order, now or before the snapshot that is being restored. */
void rp_ranks_retire(rp_rank *rank, int status);

/* Goes on with an end that was waiting for processes to exit. */
void rp_ranks_settle(void);

/* To each rank's process group. */
void rp_ranks_signal(int number);

/* Ends all that we started, gently for `grace` seconds, passes on the last output, and exits. */
void rp_ranks_end(double grace);

#endif
