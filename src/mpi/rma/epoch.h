/* The synchronization of windows: fences, groups that post and start, and locks. */
#ifndef RP_MPI_RMA_EPOCH_H
#define RP_MPI_RMA_EPOCH_H

#include "mpi/rma/window.h"

/* Before an access: fails unless an epoch allows it. */
int rp_epoch_enter(rp_win *window, int rank);

/* An order has been sent. One that `changes` the target is complete only when a flush has come back. */
void rp_epoch_touch(rp_win *window, int rank, bool changes);

/* Waits until a rank that is behind has finished the last fence. */
void rp_epoch_catch_up(rp_win *window, int rank);

int rp_win_fence(int assertion, rp_win *window);

int rp_win_post(rp_group *group, int assertion, rp_win *window);
int rp_win_start(rp_group *group, int assertion, rp_win *window);
int rp_win_complete(rp_win *window);

/* Only tests, if there is a `flag`. */
int rp_win_wait(rp_win *window, int *flag);

int rp_win_lock(int type, int rank, int assertion, rp_win *window);
int rp_win_unlock(int rank, rp_win *window);
int rp_win_lock_all(int assertion, rp_win *window);
int rp_win_unlock_all(rp_win *window);

int rp_win_flush(int rank, bool remotely, rp_win *window);
int rp_win_flush_all(bool remotely, rp_win *window);

int rp_win_sync(void);

#endif
