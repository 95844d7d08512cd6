#include "mpi/rma/epoch.h"

#include "mpi/coll/collective.h"
#include "mpi/completion.h"
#include "mpi/pt2pt.h"
#include "mpi/rma/access.h"
#include "mpi/rma/near.h"
#include "mpi/rma/protocol.h"
#include "mpi/rma/target.h"

enum { FEW_RANKS = 8, TRIES_FOR_LOCK = 256, FLUSHES_PER_PASS = 8 };

static int out_of_order(const char *what) { return rp_error(RP_ERR_RMA_SYNC, "the window %s", what); }

static int check_assertion(int assertion, int allowed)
{
    return assertion & ~allowed ? rp_error(RP_ERR_ASSERT, "this call does not take that assertion") : RP_SUCCESS;
}

static int check_closed(const rp_win *window)
{
    if (window->locked_all || window->started) return out_of_order("has an access epoch already");
    return window->fenced && window->touched_count ? out_of_order("has accesses that no fence has completed")
                                                   : RP_SUCCESS;
}

void rp_epoch_touch(rp_win *window, int rank, bool changes)
{
    rp_partner *partner = &window->partners[rank];
    partner->dirty |= changes;
    if (!partner->touched) window->touched[window->touched_count++] = rank;
    partner->touched = true;
}

static inline bool is_quiet(const rp_partner *partner) { return !partner->dirty && !partner->pending; }

static inline void publish_stores(rp_win *window)
{
    if (window->has_stored) atomic_thread_fence(memory_order_seq_cst);
    window->has_stored = false;
}

/* Completes what is under way with these ranks: locally, or at those ranks too. */
static int settle(rp_win *window, const int *ranks, int count, bool remotely, bool unlocking)
{
    int few[8] = {0}, error = RP_SUCCESS;
    RP_AUTO int *many = count > (int)RP_LENGTH(few) ? rp_zalloc(count, sizeof *many) : NULL;
    int *errors = many ? many : few;
    for (int i = 0; i < count && remotely; i++) {
        rp_partner *partner = &window->partners[ranks[i]];
        bool releases = unlocking && partner->lock > RP_LOCKED_UNCHECKED;
        if (releases && is_quiet(partner) && rp_near(window, ranks[i])->guard) {
            rp_guard_unlock(partner->guard);
            if (partner->guard->contended) { /* the flush sees that this has arrived before the window can be freed */
                rp_access_order(window, ranks[i], RP_ORDER_RETRY, NULL);
                rp_access_order(window, ranks[i], RP_ORDER_FLUSH, &errors[i]);
            }
        } else if (releases || partner->dirty) {
            rp_access_order(window, ranks[i], releases ? RP_ORDER_UNLOCK : RP_ORDER_FLUSH, &errors[i]);
        }
        partner->dirty = false;
        if (unlocking) partner->lock = RP_UNLOCKED;
    }
    for (int i = 0; i < count; i++) {
        while (window->partners[ranks[i]].pending) rp_progress_turn();
        if (errors[i])
            error = rp_error(errors[i], "an access has reached memory that rank %d has not attached", ranks[i]);
    }
    publish_stores(window);
    return error;
}

/* Those that have been touched, from a copy, since other threads may touch more. */
static int settle_all(rp_win *window, bool remotely, bool unlocking)
{
    int count = window->touched_count;
    RP_AUTO int *ranks = count ? rp_memdup(window->touched, count * sizeof *ranks) : NULL;
    return settle(window, ranks, count, remotely, unlocking);
}

static void forget_touched(rp_win *window)
{
    for (int i = 0; i < window->touched_count; i++) window->partners[window->touched[i]].touched = false;
    window->touched_count = 0;
}

/* Those who wait in the target's queue go first. */
static bool lock_directly(rp_win *window, int rank, bool exclusive)
{
    for (int tries = 0; tries < TRIES_FOR_LOCK; tries++, rp_progress_turn()) {
        rp_guard *guard = rp_near(window, rank)->guard;
        if (!guard || guard->contended) break;
        if (rp_guard_try_lock(guard, exclusive)) return true;
    }
    return false;
}

static void acquire(rp_win *window, int rank, rp_lock lock)
{
    int ignored;
    window->partners[rank].lock = lock;
    if (lock == RP_LOCKED_UNCHECKED) return;
    window->partners[rank].acquiring = true;
    if (!lock_directly(window, rank, lock == RP_LOCKED_EXCLUSIVE)) {
        rp_access_order(window, rank, lock == RP_LOCKED_SHARED ? RP_ORDER_LOCK_SHARED : RP_ORDER_LOCK_EXCLUSIVE,
                        &ignored);
        settle(window, &rank, 1, false, false);
    }
    window->partners[rank].acquiring = false;
}

/* MPI_Win_lock_all takes each lock when it is first needed. */
int rp_epoch_enter(rp_win *window, int rank)
{
    rp_partner *partner = &window->partners[rank];
    if (window->locked_all && !partner->lock) {
        rp_epoch_touch(window, rank, false);
        acquire(window, rank, window->checks_all ? RP_LOCKED_SHARED : RP_LOCKED_UNCHECKED);
    }
    while (partner->acquiring) rp_progress_turn(); /* in another thread */
    if (rp_likely(partner->lock || partner->started || window->fenced)) return RP_SUCCESS;
    return rp_error(RP_ERR_RMA_SYNC, "no fence, MPI_Win_start or lock has opened an epoch for rank %d", rank);
}

void rp_epoch_catch_up(rp_win *window, int rank)
{
    window->partners[rank].dirty = true;
    settle(window, &rank, 1, true, false);
    window->partners[rank].behind = false;
}

/* Orders keep their order, so each rank need only tell the others where its epoch ends, and none waits for an answer.
 */
static void fence_by_orders(rp_win *window)
{
    int size = window->comm->size, own = window->comm->rank, due = size - is_quiet(&window->partners[own]);
    bool busy = window->touched_count;
    for (int rank = 0; rank < size; rank++)
        if (rank != own || due == size)
            rp_access_order(window, rank, busy ? RP_ORDER_BUSY_FENCE : RP_ORDER_FENCE, NULL);
    for (int rank = 0; rank < size; rank++)
        while (window->partners[rank].pending) rp_progress_turn();
    while (window->fences < due) rp_progress_turn();
    for (int rank = 0; rank < size; rank++) {
        window->partners[rank].dirty = false;
        window->partners[rank].behind = rank != own && (busy || window->heard_of_orders);
    }
    rp_target_pass_fence(window);
}

int rp_win_fence(int assertion, rp_win *window)
{
    RP_TRY(check_assertion(assertion,
                           RP_MODE_NOSTORE | RP_MODE_NOPUT | RP_MODE_NOPRECEDE | RP_MODE_NOSUCCEED | RP_MODE_NOCHECK));
    if (window->locks || window->locked_all || window->started || window->exposure)
        return out_of_order("has another kind of epoch open");
    bool by_orders = window->comm->size <= FEW_RANKS && !window->shared && window->flavor != RP_WIN_FLAVOR_DYNAMIC;
    int error = by_orders ? (fence_by_orders(window), RP_SUCCESS) : settle_all(window, true, false);
    forget_touched(window);
    window->fenced = !(assertion & RP_MODE_NOSUCCEED);
    if (!by_orders) RP_TRY(rp_barrier(window->comm, RP_FORM_BLOCKING));
    return error;
}

static int ranks_of(const rp_win *window, const rp_group *group, int **ranks)
{
    *ranks = rp_zalloc(group->size, sizeof **ranks);
    for (int i = 0; i < group->size; i++)
        if (((*ranks)[i] = rp_group_rank_of(window->comm->group, rp_group_member(group, i))) == RP_UNDEFINED)
            return rp_error(RP_ERR_GROUP, "member %d of the group is not in the window", i);
    return RP_SUCCESS;
}

static void signal_to(rp_win *window, int rank, int tag)
{
    rp_rma_message(window, true, RP_BYTES(NULL, 0), rank, tag, rp_request_delete, NULL);
}

int rp_win_post(rp_group *group, int assertion, rp_win *window)
{
    RP_AUTO int *ranks = NULL;
    RP_TRY(check_assertion(assertion, RP_MODE_NOCHECK | RP_MODE_NOSTORE | RP_MODE_NOPUT));
    if (window->exposure) return out_of_order("has been posted already");
    RP_TRY(ranks_of(window, group, &ranks));
    window->exposure = rp_zalloc(window->exposure_count = group->size, sizeof(rp_request *));
    atomic_thread_fence(memory_order_seq_cst);
    for (int i = 0; i < group->size; i++) {
        rp_receive(RP_BYTES(NULL, 0), ranks[i], RP_TAG_COMPLETED, window->comm, NULL,
                   (rp_form){RP_NONBLOCKING, &window->exposure[i]});
        if (!(assertion & RP_MODE_NOCHECK)) signal_to(window, ranks[i], RP_TAG_POSTED);
    }
    return RP_SUCCESS;
}

int rp_win_start(rp_group *group, int assertion, rp_win *window)
{
    RP_TRY(check_assertion(assertion, RP_MODE_NOCHECK));
    RP_TRY(window->locks ? out_of_order("is locked") : check_closed(window));
    int *ranks, error = ranks_of(window, group, &ranks);
    if (error) return free(ranks), error;
    window->targets = ranks, window->target_count = group->size;
    window->started = true, window->fenced = false;
    for (int i = 0; i < group->size; i++) {
        if (!(assertion & RP_MODE_NOCHECK))
            rp_receive(RP_BYTES(NULL, 0), ranks[i], RP_TAG_POSTED, window->comm, NULL, RP_FORM_BLOCKING);
        window->partners[ranks[i]].started = true;
    }
    return RP_SUCCESS;
}

int rp_win_complete(rp_win *window)
{
    if (!window->started) return out_of_order("has no epoch from MPI_Win_start");
    int error = settle_all(window, true, false);
    forget_touched(window);
    RP_AUTO int *ranks = window->targets;
    for (int i = 0; i < window->target_count; i++) {
        window->partners[ranks[i]].started = false;
        rp_send(RP_BYTES(NULL, 0), ranks[i], RP_TAG_COMPLETED, window->comm, RP_STANDARD, RP_FORM_BLOCKING);
    }
    window->started = false;
    return error;
}

int rp_win_wait(rp_win *window, int *flag)
{
    if (!window->exposure) return out_of_order("has not been posted");
    RP_TRY(rp_complete_all(flag ? RP_TEST : RP_WAIT, window->exposure_count, window->exposure, flag, NULL));
    if (!flag || *flag) free(window->exposure), window->exposure = NULL;
    return RP_SUCCESS;
}

static int check_rank(const rp_win *window, int rank)
{
    return rp_comm_check_rank(window->comm, rank, RP_ERR_RANK, "rank");
}

int rp_win_lock(int type, int rank, int assertion, rp_win *window)
{
    if (type != RP_LOCK_SHARED && type != RP_LOCK_EXCLUSIVE)
        return rp_error(RP_ERR_LOCKTYPE, "the lock is neither shared nor exclusive");
    RP_TRY(check_assertion(assertion, RP_MODE_NOCHECK));
    if (rank == RP_PROC_NULL) return RP_SUCCESS;
    RP_TRY(check_rank(window, rank));
    RP_TRY(window->partners[rank].lock ? out_of_order("has that rank locked already") : check_closed(window));
    window->locks++;
    window->fenced = false;
    acquire(window, rank,
            assertion                ? RP_LOCKED_UNCHECKED
            : type == RP_LOCK_SHARED ? RP_LOCKED_SHARED
                                     : RP_LOCKED_EXCLUSIVE);
    return RP_SUCCESS;
}

int rp_win_unlock(int rank, rp_win *window)
{
    if (rank == RP_PROC_NULL) return RP_SUCCESS;
    RP_TRY(check_rank(window, rank));
    if (window->locked_all || !window->partners[rank].lock) return out_of_order("does not have that rank locked");
    int error = settle(window, &rank, 1, true, true);
    if (!--window->locks) forget_touched(window);
    return error;
}

/* What the program can reach by itself is locked at once. */
int rp_win_lock_all(int assertion, rp_win *window)
{
    RP_TRY(check_assertion(assertion, RP_MODE_NOCHECK));
    RP_TRY(window->locks ? out_of_order("is locked") : check_closed(window));
    window->locked_all = true, window->checks_all = !assertion, window->fenced = false;
    for (int rank = 0; window->shared && rank < window->comm->size; rank++) rp_epoch_enter(window, rank);
    return rp_epoch_enter(window, window->comm->rank);
}

int rp_win_unlock_all(rp_win *window)
{
    if (!window->locked_all) return out_of_order("has no epoch from MPI_Win_lock_all");
    int error = settle_all(window, true, true);
    forget_touched(window);
    window->locked_all = false;
    return error;
}

/* Programs poll their own memory with these, so they make progress even when there is nothing to wait for. */
int rp_win_flush(int rank, bool remotely, rp_win *window)
{
    if (rank == RP_PROC_NULL) return RP_SUCCESS;
    RP_TRY(check_rank(window, rank));
    if (!window->locked_all && !window->partners[rank].lock) return out_of_order("does not have that rank locked");
    static unsigned idle_flushes;
    if (!is_quiet(&window->partners[rank])) return settle(window, &rank, 1, remotely, false);
    if (++idle_flushes % FLUSHES_PER_PASS == 0) rp_progress_test();
    if (remotely) publish_stores(window);
    return RP_SUCCESS;
}

int rp_win_flush_all(bool remotely, rp_win *window)
{
    if (!window->locked_all && !window->locks) return out_of_order("is not locked");
    rp_progress_test();
    return settle_all(window, remotely, false);
}

int rp_win_sync(void)
{
    atomic_thread_fence(memory_order_seq_cst);
    rp_progress_test();
    return RP_SUCCESS;
}
