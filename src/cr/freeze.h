/* Holds a tree of processes still in a way that they cannot notice, and that outlasts a dump and a restore.
 *
 * Each thread is seized for a moment. Its registers and signal mask are noted, and it is left asleep in a system call
 * with every signal blocked. No signal is sent, so no parent hears of it, and a stray SIGCONT wakes nothing. CRIU
 * then finds threads that it cannot interrupt, and restores them still asleep, so no rank runs before all do. */
#ifndef RP_CR_FREEZE_H
#define RP_CR_FREEZE_H

#include "cr/registers.h"
#include "util/json.h"

typedef struct {
    pid_t id;
    uint64_t signal_mask;
    rp_registers registers;
} rp_frozen_thread;

/* All zeroes is an empty one. */
typedef struct {
    rp_frozen_thread *threads;
    size_t thread_count;
    pid_t *processes; /* the living ones, parents first */
    size_t process_count;
} rp_frozen;

/* Whether the kernel runs `thread` for an io_uring. Such a thread has no user context, and is not frozen. */
bool rp_thread_is_io_worker(pid_t thread);

/* On failure, `frozen` has the threads that need thawing. A root that has exited gives an empty set. */
int rp_freeze(pid_t root, rp_frozen *frozen, rp_why *why);

/* Lets every thread go on from where it was, and empties the set. */
int rp_thaw(rp_frozen *frozen, rp_why *why);

#define RP_AUTO_FROZEN __attribute__((cleanup(rp_frozen_clear)))
void rp_frozen_clear(rp_frozen *frozen);

rp_json *rp_frozen_to_json(const rp_frozen *frozen);
int rp_frozen_from_json(const rp_json *threads, rp_frozen *frozen, rp_why *why);

#endif
