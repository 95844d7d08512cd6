/* The progress engine. Between any two of its passes the library is at a safe point for a checkpoint. */
#ifndef RP_MPI_PROGRESS_H
#define RP_MPI_PROGRESS_H

#include "util/list.h"

#include <stdbool.h>

/* Work that an event has made ready, and that must run outside the transports. It may leave the gate. */
typedef struct rp_task {
    rp_item item;
    void (*run)(struct rp_task *task);
} rp_task;

void rp_progress_defer(rp_task *task);

/* The same for work that stays inside the gate, and so can also be done on the program's behalf. */
void rp_progress_defer_own(rp_task *task);

/* Counts a reason for which progress must be made even while the program computes, or the end of one. */
void rp_progress_demand(int change);

/* Makes some, from the service thread. Returns whether there was any. */
bool rp_progress_assist(void);

/* Whether a rank with nothing to do gives up its processor at once. */
void rp_progress_set_polite(bool polite);

/* A bounded number of passes, for a call that does not wait. Returns whether anything happened. */
bool rp_progress_test(void);

/* One turn of a waiting loop: makes a pass, idles if it was empty, and lets a checkpoint or another thread in. */
void rp_progress_turn(void);

/* One turn of a wait for something outside MPI, which needs no processor. `*nap` starts as 0. */
void rp_progress_doze(long *nap);

void rp_progress_until(const bool *done);

#endif
