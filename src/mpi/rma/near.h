/* Parts of windows that other ranks of the host reach by loads and stores. Such a part lies in a System V segment,
 * behind its guard. Its owner keeps that attached, so a snapshot saves it with that rank.
 * The others attach it when they need to, and let go with the transports, so ranks can still move apart. */
#ifndef RP_MPI_RMA_NEAR_H
#define RP_MPI_RMA_NEAR_H

#include "mpi/rma/window.h"
#include "transport/fabric.h"

/* Gives this rank's part a segment with `size` bytes beside the guard, and returns those. NULL if it is to have none.
 */
char *rp_near_open(rp_win *window, int64_t size);
void rp_near_close(rp_win *window);

void rp_near_look(rp_win *window, int rank);

/* The partner, with its guard and memory up to date. Those hold until the gate is next left. */
RP_INLINE rp_partner *rp_near(rp_win *window, int rank)
{
    if (rp_unlikely(window->partners[rank].looked_at != rp_fabric.epoch)) rp_near_look(window, rank);
    return &window->partners[rank];
}

/* Before a snapshot. */
void rp_near_let_go(void);

static inline bool rp_guard_try_lock(rp_guard *guard, bool exclusive)
{
    for (int readers = exclusive ? 0 : guard->readers; exclusive ? !readers : readers >= 0;)
        if (atomic_compare_exchange_weak(&guard->readers, &readers, exclusive ? -1 : readers + 1)) return true;
    return false;
}

static inline void rp_guard_unlock(rp_guard *guard) { guard->readers += guard->readers < 0 ? 1 : -1; }

#endif
