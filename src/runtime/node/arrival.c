#include "runtime/node/arrival.h"

#include "cr/image.h"
#include "cr/pids.h"
#include "cr/sandbox.h"
#include "cr/sysv.h"
#include "cr/workbench.h"
#include "runtime/node/belongings.h"
#include "runtime/node/ranks.h"
#include "runtime/node/streams.h"
#include "runtime/node/workers.h"
#include "util/file.h"
#include "util/memory.h"

#include <signal.h>
#include <stdio.h>

static const rp_json *order;
static void (*conclude)(const rp_why *failure);
static int restore_ends[3];
static rp_pid_list rank_ids;   /* of all ranks that are here or are to be restored */
static pid_t first_helper_pid; /* for the workers that restore, CRIU and its children */

static const char *snapshot(void) { return rp_json_text(order, "snapshot"); }
static bool is_vacant(const rp_rank *rank) { return rank->vacant; }

static int check(rp_rank *rank, rp_why *why) { return rp_belongings_check(order, rank, why); }
static int undo(rp_rank *rank, rp_why *why) { return (void)rank, rp_belongings_undo(order, why); }
static int provide(rp_rank *rank, rp_why *why) { return (void)rank, rp_belongings_provide(order, why); }
static int roll_back(rp_rank *rank, rp_why *why) { return rp_belongings_roll_back(order, rank, why); }
static int restore(rp_rank *rank, rp_why *why) { return rp_image_restore(snapshot(), rank->number, restore_ends, why); }
static int fill_memory(rp_rank *rank, rp_why *why) { return rp_image_fill_memory(snapshot(), rank->number, why); }

static void on_provided(const rp_why *failure)
{
    failure ? conclude(failure) : rp_workers_run(&(rp_batch){is_vacant, .run = roll_back, .done = conclude});
}

/* Enters the threads' IDs under the rank, unless one of them is there already. Returns whose that is, or -1. */
static int take_ids(rp_json *owners, const rp_frozen *threads, int rank)
{
    for (int entering = 0; entering < 2; entering++) {
        for (size_t i = 0; i < threads->thread_count; i++) {
            RP_AUTO char *id = rp_format("%d", threads->threads[i].id);
            if (rp_json_field(owners, id)) return (int)rp_json_int(owners, id);
            if (entering) rp_json_set(owners, id, rank);
        }
    }
    return -1;
}

/* Ranks from different hosts may have the same PID, or System V objects with the same ID or key. A restart then tries
 * again with those set apart. */
static int refuse_clashes(rp_why *why)
{
    RP_AUTO_JSON rp_json *owners = json_object_new_object(), *clashing = json_object_new_array();
    for (rp_rank *rank = rp_node.ranks; rank < rp_node.ranks + rp_node.count; rank++)
        take_ids(owners, &rank->frozen, rank->number);
    for (rp_rank *rank = rp_node.ranks; rank < rp_node.ranks + rp_node.count; rank++) {
        if (!rank->vacant) continue;
        rp_frozen threads = {0};
        RP_AUTO_JSON rp_json *record = rp_image_load(snapshot(), rank->number, why);
        if (!record || rp_frozen_from_json(rp_json_field(record, "threads"), &threads, why)) return -1;
        int other = take_ids(owners, &threads, rank->number);
        rp_frozen_clear(&threads);
        if (other < 0 && rp_sysv_claim(rp_json_field(record, "sysv"), owners)) continue;
        rp_json_push(clashing, rank->number);
        rp_explain(why, "rank %d has a System V ID or key that is taken on %s", rank->number, rp_node.host);
        if (other < 0) continue;
        rp_explain(why, "ranks %d and %d have a process ID in common, so they cannot meet on %s", other, rank->number,
                   rp_node.host);
    }
    if (!rp_json_length(clashing)) return 0;
    if (!rp_json_int(order, "moving")) rp_node_send(RP_MESSAGE("clash", "ranks", json_object_get(clashing)));
    return -1;
}

static int list_ids(const rp_rank *rank, rp_why *why)
{
    for (size_t i = 0; i < rank->frozen.thread_count; i++)
        RP_APPEND(rank_ids.ids, rank_ids.count, rank->frozen.threads[i].id);
    if (!rank->vacant) return 0;
    RP_AUTO char *work = rp_work_path(rank->number, "");
    RP_AUTO_JSON rp_json *record = rp_image_load(snapshot(), rank->number, why);
    if (!record) return -1;
    return rp_json_int(record, "pid") ? rp_pids_read_image(work, &rank_ids, why) : 0;
}

static void on_checked(const rp_why *failure)
{
    rp_why why;
    free(rank_ids.ids);
    rank_ids = (rp_pid_list){0};
    for (const rp_rank *rank = rp_node.ranks; rank < rp_node.ranks + rp_node.count && !failure; rank++) {
        if (!list_ids(rank, &why)) continue;
        rp_prefix_error(&why, "rank %d on %s: ", rank->number, rp_node.host);
        failure = &why;
    }
    first_helper_pid = rp_pids_find_largest_gap(&rank_ids);
    conclude(failure);
}

static int before_restore(rp_rank *rank, rp_why *why)
{
    return rp_streams_open(rank, restore_ends, why) || rp_sandbox_next_pid(first_helper_pid, why) ? -1 : 0;
}

static void after_restore(rp_rank *rank)
{
    (void)rank;
    for (int i = 0; i < 3; i++) rp_close(&restore_ends[i]);
}

static int adopt(rp_rank *rank, rp_why *why)
{
    RP_AUTO_JSON rp_json *record = rp_image_load(snapshot(), rank->number, why);
    if (!record || rp_frozen_from_json(rp_json_field(record, "threads"), &rank->frozen, why)) return -1;
    rank->root = (pid_t)rp_json_int(record, "pid");
    rank->inner = (pid_t)rp_json_int(record, "mpi_pid");
    rank->provenance = rp_json_int(order, "moving") ? RP_MOVED : RP_RESTARTED;
    rp_sysv_settle(rp_json_field(record, "sysv"));
    rank->finalized = rp_json_int(record, "finalized");
    rp_node.roster.seats[rp_seat_of(rank)].in_mpi = rank->inner;
    snprintf(rank->code.text, sizeof rank->code.text, "%s", rp_json_text(record, "code"));
    if (!rank->root) return rp_ranks_retire(rank, (int)rp_json_int(record, "status")), 0;
    if (kill(rank->root, 0)) return rp_fail(why, "rank %d on %s died as it was restored", rank->number, rp_node.host);
    size_t size = 0;
    RP_AUTO char *input = rp_image_input(rank->number, &size, why);
    if (size) rp_streams_feed(input, size);
    return input ? 0 : -1;
}

static void adopt_all(const rp_why *failure)
{
    rp_why why;
    for (rp_rank *rank = rp_node.ranks; rank < rp_node.ranks + rp_node.count && !failure; rank++)
        if (rank->vacant && adopt(rank, &why)) failure = &why;
    conclude(failure);
}

/* Now that every rank has its IDs, any others may be used. */
static void on_restored(const rp_why *failure)
{
    rp_why why;
    rp_pid_share share = {
        .seed = rp_pids_draw_seed(), .job_size = (int)rp_json_int(rp_node.launch, "size"), .rank_count = rp_node.count};
    if (rp_pids_choose_range(&share, &rank_ids, &why) && !failure) failure = &why;
    if (failure) conclude(failure);
    else rp_workers_run(&(rp_batch){.concerns = is_vacant, .run = fill_memory, .done = adopt_all});
}

void rp_arrival_work(rp_step step, const rp_json *given, void (*done)(const rp_why *failure))
{
    rp_why why;
    order = given;
    conclude = done;
    if (step == RP_STEP_RESTORE)
        return rp_workers_run(&(rp_batch){is_vacant, before_restore, restore, after_restore, on_restored});
    if (step == RP_STEP_CHECK && refuse_clashes(&why)) return done(&why);
    if (step == RP_STEP_CHECK) return rp_workers_run(&(rp_batch){is_vacant, .run = check, .done = on_checked});
    if (step == RP_STEP_UNDO) return rp_workers_run(&(rp_batch){rp_belongings_is_first, .run = undo, .done = done});
    rp_workers_run(&(rp_batch){rp_belongings_is_first, .run = provide, .done = on_provided});
}
