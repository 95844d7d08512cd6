/* A window's side of the protocol: carries out what origins send. */
#ifndef RP_MPI_RMA_TARGET_H
#define RP_MPI_RMA_TARGET_H

#include "mpi/rma/window.h"

void rp_target_listen(void);

/* Carries out an update or a swap, as one step for all who have the guard. The old value goes to `old` unless that is
 * NULL. */
void rp_target_update(rp_guard *guard, int kind, int operation, const char *operand, rp_data memory,
                      const rp_data *old);

/* Lets the origins that are held up at a fence go on. */
void rp_target_pass_fence(rp_win *window);

/* Whether any order has yet to be finished, or its reply to be taken. */
bool rp_target_is_busy(const rp_win *window);

#endif
