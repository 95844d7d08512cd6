#include "mpi/progress.h"

#include "mpi/outbox.h"
#include "mpi/transfer.h"
#include "runtime/client.h"
#include "runtime/gate.h"
#include "util/clock.h"
#include "util/cpu.h"

#include <sched.h>
#include <unistd.h>

enum {
    PASSES_PER_TEST = 64,
    PASSES_PER_PIECE = 4, /* a pass that moves a piece of a long message counts for more */
    PATIENCE = 2048,      /* empty passes before a rank wonders whether its partner needs this processor */
    WAITS_PER_NAP = 32,
    SHORTEST_NAP_US = 100,
    LONGEST_NAP_US = 20000,
    COSTLY_PASS = 8,           /* what one with a system call counts for */
    TURNS_PER_COSTLY_PASS = 8, /* so that waiting for another host does not delay what comes from this one */
};

static rp_list tasks, own_tasks;
static unsigned empty_passes;
static bool is_polite;

void rp_progress_defer(rp_task *task) { rp_list_append(&tasks, &task->item); }

void rp_progress_set_polite(bool polite) { is_polite = polite; }

void rp_progress_defer_own(rp_task *task) { rp_list_append(&own_tasks, &task->item); }

void rp_progress_demand(int change)
{
    static int reasons;
    rp_client_assist((reasons += change) > 0);
}

static inline bool run_first(rp_list *list)
{
    rp_task *task = (rp_task *)rp_list_take(list);
    if (task) task->run(task);
    return task;
}

RP_INLINE bool own_pass(bool thorough)
{
    bool happened = rp_fabric_poll(thorough);
    if (rp_outbox_backlog.first) happened |= rp_outbox_flush();
    if (rp_transfers.first && (!happened || rp_transfer_is_due())) happened |= rp_transfer_advance();
    return run_first(&own_tasks) || happened;
}

bool rp_progress_assist(void)
{
    int passes = 0;
    while (passes < PASSES_PER_TEST && own_pass(true)) passes += rp_transfers.first ? PASSES_PER_PIECE : 1;
    if (passes) empty_passes = 0; /* a program that was napping must not take its next wait for the same one */
    return passes;
}

RP_INLINE bool pass(bool thorough)
{
    bool happened = own_pass(thorough);
    happened |= run_first(&tasks);
    if (happened) empty_passes = 0;
    return happened;
}

/* A crowd that only yields starves the daemons, which may be what it is waiting for. So a long wait turns into naps,
 * each too short a part of it to matter. */
__attribute__((noinline)) static void give_way(void)
{
    static int64_t since;
    int64_t now = rp_clock_ns(CLOCK_MONOTONIC);
    if (!empty_passes) since = now, empty_passes = 1;
    int64_t nap_us = RP_MIN((now - since) / 1000 / WAITS_PER_NAP, LONGEST_NAP_US);
    if (nap_us < SHORTEST_NAP_US) return (void)sched_yield();
    rp_gate_leave();
    usleep(nap_us);
    rp_gate_enter();
}

static inline void idle(bool costly)
{
    if (is_polite) return give_way();
    empty_passes += costly ? COSTLY_PASS : 1;
    if (empty_passes >= PATIENCE) empty_passes = 0, sched_yield();
    else if (!costly) rp_cpu_relax();
}

bool rp_progress_test(void)
{
    int passes = 0;
    while (passes < PASSES_PER_TEST && !rp_gate_is_wanted() && pass(true))
        passes += rp_transfers.first ? PASSES_PER_PIECE : 1;
    if (!passes && !pass(true) && is_polite) sched_yield();
    return passes;
}

RP_INLINE void turn(void)
{
    static unsigned turns;
    bool costly = rp_fabric.costly_poll && (is_polite || !rp_fabric.polls[0] || ++turns % TURNS_PER_COSTLY_PASS == 0);
    if (!pass(costly)) idle(costly);
    rp_gate_step_aside();
}

void rp_progress_turn(void) { turn(); }

void rp_progress_doze(long *nap)
{
    rp_gate_leave();
    if (*nap) usleep(*nap);
    rp_gate_enter();
    *nap = rp_progress_test() ? 0 : RP_MIN(*nap + 5, 1000);
}

void rp_progress_until(const bool *done)
{
    while (!*done) turn();
}
