/* The gate between the program and the library's state. Whoever is inside owns that state.
 *
 * It is lopsided. A program that calls MPI from one thread at a time passes with a plain store and load, and the
 * service thread, which closes the gate for a checkpoint, pays for both with a membarrier. Under
 * MPI_THREAD_MULTIPLE everyone takes a lock, which a running thread may take again ahead of sleeping ones for a while.
 */
#ifndef RP_RUNTIME_GATE_H
#define RP_RUNTIME_GATE_H

#include "util/status.h"

#include <stdatomic.h>
#include <stdbool.h>

/* Only for the inline functions below. */
extern struct rp_gate {
    _Atomic bool inside;
    _Atomic bool guarded; /* closed, or locking */
    bool locking;
    _Atomic int locked;
    _Atomic unsigned waiters;
} rp_gate;

/* Once, from outside the gate, before there is a service thread. */
void rp_gate_setup(bool many_threads);

void rp_gate_queue(void);
void rp_gate_unlock(void);
void rp_gate_yield(void);

RP_INLINE void rp_gate_enter(void)
{
    atomic_store_explicit(&rp_gate.inside, true, memory_order_relaxed);
    atomic_signal_fence(memory_order_seq_cst);
    if (rp_unlikely(atomic_load_explicit(&rp_gate.guarded, memory_order_acquire))) rp_gate_queue();
}

RP_INLINE void rp_gate_leave(void)
{
    atomic_store_explicit(&rp_gate.inside, false, memory_order_release);
    if (rp_unlikely(rp_gate.locking)) rp_gate_unlock();
}

/* From inside: whether someone is waiting to come in. */
RP_INLINE bool rp_gate_is_wanted(void)
{
    return rp_unlikely(atomic_load_explicit(&rp_gate.guarded, memory_order_relaxed)) &&
           (!rp_gate.locking || rp_gate.waiters);
}

/* From the service thread: whether the program is in the library just now. */
static inline bool rp_gate_is_occupied(void) { return rp_gate.locking ? rp_gate.locked : rp_gate.inside; }

RP_INLINE void rp_gate_step_aside(void)
{
    if (rp_gate_is_wanted()) rp_gate_yield();
}

/* Waits until the program is outside or has stepped aside, and keeps it out. Another thread may reopen. */
void rp_gate_close(void);
void rp_gate_open(void);

/* While the thread that has closed the gate runs code of the program's: entering would hang, and is made fatal. */
void rp_gate_forbid(bool on);

#endif
