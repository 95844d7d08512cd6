#include "runtime/node/workers.h"

#include "runtime/node/binding.h"
#include "util/memory.h"
#include "util/process.h"

#include <signal.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum { LEAST_WORKERS = 4, MOST_WORKERS = 32 };

typedef struct {
    pid_t pid;
    rp_rank *rank;
    rp_why why;
} worker;

static struct {
    rp_batch batch;
    worker *workers; /* shared with them */
    int next_seat, running;
    bool failed;
    rp_why failure;
} pool;

static void fail(const worker *failed)
{
    if (pool.failed) return;
    pool.failed = true;
    pool.failure = failed->why;
    rp_prefix_error(&pool.failure, "rank %d on %s: ", failed->rank->number, rp_node.host);
}

static void start(worker *slot, rp_rank *rank)
{
    *slot = (worker){.rank = rank};
    if (pool.batch.before && pool.batch.before(rank, &slot->why)) return fail(slot);
    sigset_t all, before;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &before);
    pid_t pid = fork();
    if (!pid) {
        setsid(); /* the scheduler shares processors out by session */
        umask(077);
        _exit(pool.batch.run(rank, &slot->why) ? 1 : 0);
    }
    sigprocmask(SIG_SETMASK, &before, NULL);
    if (pid < 0) rp_explain(&slot->why, "cannot start a process: %m"), fail(slot);
    else slot->pid = pid, pool.running++;
    if (pool.batch.after) pool.batch.after(rank);
}

static void advance(void)
{
    int limit = RP_MIN(RP_MAX(rp_binding_cores(), LEAST_WORKERS), MOST_WORKERS);
    for (worker *slot = pool.workers; slot < pool.workers + limit; slot++) {
        for (; !slot->pid && !pool.failed && pool.next_seat < rp_node.count; pool.next_seat++)
            if (pool.batch.concerns(&rp_node.ranks[pool.next_seat])) start(slot, &rp_node.ranks[pool.next_seat]);
    }
    if (!pool.running) pool.batch.done(pool.failed ? &pool.failure : NULL);
}

void rp_workers_run(const rp_batch *batch)
{
    if (!pool.workers)
        pool.workers =
            mmap(NULL, MOST_WORKERS * sizeof(worker), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (pool.workers == MAP_FAILED) rp_die("out of memory");
    pool.batch = *batch;
    pool.next_seat = 0;
    pool.failed = false;
    advance();
}

void rp_workers_wind_down(void (*then)(const rp_why *failure))
{
    pool.next_seat = rp_node.count;
    pool.batch.done = then;
    if (!pool.running) then(NULL);
}

void rp_workers_reaped(pid_t pid, int wait_status)
{
    for (worker *slot = pool.workers; pool.running && slot < pool.workers + MOST_WORKERS; slot++) {
        if (slot->pid != pid) continue;
        RP_AUTO char *end = rp_describe_end(wait_status);
        if (wait_status && !*slot->why.text) rp_explain(&slot->why, "the process working on it %s", end);
        if (wait_status) fail(slot);
        slot->pid = 0;
        pool.running--;
        return advance();
    }
}
