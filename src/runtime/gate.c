#include "runtime/gate.h"

#include "util/clock.h"
#include "util/cpu.h"
#include "util/memory.h"

#include <errno.h>
#include <linux/futex.h>
#include <linux/membarrier.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { SPINS_BEFORE_SLEEP = 64, ENTRIES_PER_YIELD = 256, FIRST_NAP_NS = 200000, LAST_NAP_NS = 500000000 };

struct rp_gate rp_gate;

static _Atomic unsigned entries;
static _Atomic bool closing; /* the service thread goes first */
static __thread bool is_forbidden;

static long membarrier(int command) { return syscall(SYS_membarrier, command, 0, 0); }

void rp_gate_setup(bool many_threads)
{
    /* Registering is quick only while the process has one thread. Where it is forbidden, the lock does the job. */
    rp_gate.guarded = rp_gate.locking = many_threads || membarrier(MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED);
}

static inline bool try_key(void) { return !atomic_exchange_explicit(&rp_gate.locked, true, memory_order_acquire); }

static void take_key(void)
{
    if (rp_likely(try_key())) return;
    int saved = errno;
    rp_gate.waiters++;
    for (int spins = 0; spins < SPINS_BEFORE_SLEEP && rp_gate.locked; spins++) rp_cpu_relax();
    for (long nap = FIRST_NAP_NS; !try_key(); nap = RP_MIN(2 * nap, LAST_NAP_NS))
        syscall(SYS_futex, &rp_gate.locked, FUTEX_WAIT_PRIVATE, true, &(struct timespec){.tv_nsec = nap});
    rp_gate.waiters--;
    errno = saved;
}

/* A fence here would wait for the message that was just sent. Without one, a thread that is just falling asleep can
 * be missed, so its first nap is short. */
void rp_gate_unlock(void)
{
    atomic_store_explicit(&rp_gate.locked, false, memory_order_release);
    if (atomic_load_explicit(&rp_gate.waiters, memory_order_relaxed))
        syscall(SYS_futex, &rp_gate.locked, FUTEX_WAKE_PRIVATE, 1);
}

/* From outside: until another thread has been in. */
static void let_others_in(unsigned seen)
{
    while (entries == seen && rp_gate.waiters) sched_yield();
}

static void lock(void)
{
    unsigned seen = entries;
    if (seen % ENTRIES_PER_YIELD == 0) let_others_in(seen);
    for (int saved = closing ? errno : 0; closing; errno = saved) usleep(10);
    take_key();
    atomic_store_explicit(&entries, entries + 1, memory_order_relaxed);
}

void rp_gate_yield(void)
{
    unsigned seen = entries;
    rp_gate_leave();
    if (rp_gate.locking) let_others_in(seen);
    rp_gate_enter();
}

void rp_gate_queue(void)
{
    if (is_forbidden) rp_die("a callback of a checkpoint has called MPI, which it must not");
    rp_gate.inside = false;
    lock();
    if (rp_gate.locking) return;
    rp_gate.inside = true;
    rp_gate_unlock();
}

void rp_gate_forbid(bool on) { is_forbidden = on; }

void rp_gate_close(void)
{
    closing = true;
    take_key();
    entries++;
    closing = false;
    if (rp_gate.locking) return;
    rp_gate.guarded = true;
    /* A restart may have lost the registration. */
    if (membarrier(MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED) || membarrier(MEMBARRIER_CMD_PRIVATE_EXPEDITED))
        rp_die("the system call membarrier is not allowed on this host: %m");
    while (rp_gate.inside) usleep(10);
}

void rp_gate_open(void)
{
    rp_gate.guarded = rp_gate.locking;
    rp_gate_unlock();
}
