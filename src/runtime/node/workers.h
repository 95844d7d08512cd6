/* Runs a slow task for each rank that it concerns, several at a time and each in a process of its own, so that the
 * daemon stays awake. One batch runs at a time. */
#ifndef RP_RUNTIME_NODE_WORKERS_H
#define RP_RUNTIME_NODE_WORKERS_H

#include "runtime/node/node.h"

typedef struct {
    bool (*concerns)(const rp_rank *rank);
    int (*before)(rp_rank *rank, rp_why *why); /* in the daemon, just before the worker starts; may be NULL */
    int (*run)(rp_rank *rank, rp_why *why);    /* in the worker */
    void (*after)(rp_rank *rank);              /* in the daemon, just after it has started; may be NULL */

    /* When no worker is left. `failure` is NULL if all succeeded; after one has failed, no more start. */
    void (*done)(const rp_why *failure);
} rp_batch;

void rp_workers_run(const rp_batch *batch);

/* Starts no more, and calls `then` in place of the batch's `done`: at once if none is running. Those that are
 * running finish, because a CRIU that is killed can harm the rank that it holds. */
void rp_workers_wind_down(void (*then)(const rp_why *failure));

/* Takes note of a child's end, if it was a worker. */
void rp_workers_reaped(pid_t pid, int wait_status);

#endif
