#include "runtime/node/steps.h"

#include "cr/files/writeback.h"
#include "cr/image.h"
#include "cr/obstacles.h"
#include "cr/room.h"
#include "cr/shield.h"
#include "cr/workbench.h"
#include "runtime/loop.h"
#include "runtime/node/accelerators.h"
#include "runtime/node/arrival.h"
#include "runtime/node/binding.h"
#include "runtime/node/members.h"
#include "runtime/node/post.h"
#include "runtime/node/ranks.h"
#include "runtime/node/seating.h"
#include "runtime/node/streams.h"
#include "runtime/node/switchboard.h"
#include "runtime/node/workers.h"
#include "util/fault.h"
#include "util/file.h"
#include "util/memory.h"
#include "util/params.h"
#include "util/process.h"

#include <signal.h>
#include <string.h>
#include <unistd.h>

static rp_json *order; /* the message that named the current step */
static struct event *freeze_timer;
static rp_page_timing timing;
static int64_t bytes_written;
static rp_holdings *holdings; /* by seat, at the last freeze */
static int holdings_count;
static bool are_gpus_suspended; /* in the current freeze step */

static const char *snapshot(void) { return rp_json_text(order, "snapshot"); }

static void conclude(const rp_why *failure)
{
    if (failure) rp_node_fail(failure);
    else rp_roster_worked(&rp_node.roster);
}

static void thaw_all(void)
{
    rp_why why;
    for (rp_rank *rank = rp_node.ranks; rank < rp_node.ranks + rp_node.count; rank++)
        if (rp_thaw(&rank->frozen, &why))
            rp_node_fatal(1, true, "rank %d on %s cannot go on: %s", rank->number, rp_node.host, why.text);
}

static bool holds(const rp_frozen *frozen, pid_t pid)
{
    for (size_t i = 0; i < frozen->process_count; i++)
        if (frozen->processes[i] == pid) return true;
    return false;
}

/* What is in no rank's tree of processes would be in no image. */
static int refuse_strays(rp_why *why)
{
    RP_AUTO pid_t *children = rp_children_of(getpid());
    for (const pid_t *child = children; *child; child++) {
        int seat = 0;
        while (seat < rp_node.count && rp_node.ranks[seat].root != *child) seat++;
        RP_AUTO char *name =
            seat < rp_node.count || rp_process_state(*child) == 'Z' ? NULL : rp_proc_read(*child, "comm");
        if (!name) continue;
        for (seat = 0; seat < rp_node.count && rp_node.ranks[seat].root != getsid(*child);) seat++;
        RP_AUTO char *owner =
            seat < rp_node.count ? rp_format("rank %d", rp_node.ranks[seat].number) : rp_strdup("a rank");
        return rp_fail(why,
                       "on %s, the process \"%.*s\" of %s has outlived the one that started it, and cannot be saved",
                       rp_node.host, (int)strcspn(name, "\n"), name, owner);
    }
    return 0;
}

static int inspect(rp_why *why)
{
    while (holdings_count) rp_holdings_free(&holdings[--holdings_count]);
    holdings = rp_resize(holdings, (rp_node.count + 1) * sizeof *holdings);
    for (int seat = 0; seat < rp_node.count; seat++) {
        const rp_rank *rank = &rp_node.ranks[seat];
        if ((!rank->root && !rank->exited) || (rp_node.roster.seats[seat].in_mpi && !holds(&rank->frozen, rank->inner)))
            return rp_fail(why, "rank %d on %s has lost its MPI process", rank->number, rp_node.host);
        if (rp_holdings_read(rank->number, &rank->frozen, &holdings[holdings_count++], why))
            return rp_fail_with_prefix(why, "rank %d on %s: ", rank->number, rp_node.host);
        if (rp_write_back_open_files(&holdings[seat], why))
            return rp_fail_with_prefix(why, "rank %d on %s: ", rank->number, rp_node.host);
        rp_streams_flush(rank);
    }
    return refuse_strays(why) || rp_obstacles_between(holdings, holdings_count, why) ? -1 : 0;
}

static bool is_to_be_saved(const rp_rank *rank) { return !rp_json_int(order, "moving") || !rp_seating_keeps(rank); }

static bool has_gpu_state_to_save(void)
{
    for (int seat = 0; seat < rp_node.count; seat++)
        if (is_to_be_saved(&rp_node.ranks[seat]) && rp_accelerators_are_used(&holdings[seat])) return true;
    return false;
}

static int prepare_gpu_ranks(rp_why *why)
{
    for (int seat = 0; seat < rp_node.count; seat++) {
        const rp_rank *rank = &rp_node.ranks[seat];
        if (is_to_be_saved(rank) && rp_accelerators_are_used(&holdings[seat]) &&
            rp_accelerators_prepare(rank, &holdings[seat], why))
            return rp_fail_with_prefix(why, "rank %d on %s: ", rank->number, rp_node.host);
    }
    return inspect(why);
}

static void on_gpus_suspended(const rp_why *failure)
{
    are_gpus_suspended = true;
    if (failure) conclude(failure);
    else rp_timer_start(freeze_timer, 0);
}

/* The GPU driver needs the threads of a process to run while it saves its state, so such ranks are frozen twice. */
static void on_frozen(void)
{
    rp_why why;
    bool has_failed = inspect(&why) != 0;
    bool must_suspend = !has_failed && !are_gpus_suspended && has_gpu_state_to_save();
    if (has_failed || (must_suspend && prepare_gpu_ranks(&why))) {
        conclude(&why);
    } else if (must_suspend) {
        thaw_all();
        rp_accelerators_suspend(is_to_be_saved, holdings, on_gpus_suspended);
    } else {
        conclude(NULL);
    }
}

/* A rank that is not in MPI may slip in, or exit, just as it is frozen. Then we let that happen, and try again. */
static void freeze_all(void *unused)
{
    (void)unused;
    rp_why why;
    bool settled = !rp_members_present();
    for (rp_rank *rank = rp_node.ranks; settled && rank < rp_node.ranks + rp_node.count; rank++) {
        if (rank->root && rp_freeze(rank->root, &rank->frozen, &why)) {
            rp_prefix_error(&why, "rank %d on %s: ", rank->number, rp_node.host);
            return conclude(&why);
        }
        settled = !rank->root || holds(&rank->frozen, rank->root);
    }
    if (settled && !rp_members_present()) {
        on_frozen();
        return;
    }
    thaw_all();
    rp_timer_start(freeze_timer, 0.001);
}

static rp_draft draft(void)
{
    return (rp_draft){snapshot(), (int)rp_json_int(order, "sequence"), rp_json_text(order, "base"),
                      rp_json_text(order, "store"), (int)rp_json_int(order, "base_generation")};
}

/* Twins need room for the case that the program changes all its memory at once, and the workers need theirs. */
static rp_page_timing choose_timing(void)
{
    enum { WORKER_MEMORY = 32 << 20 };
    int64_t needed = 0;
    if (!rp_json_int(order, "goes_on")) return RP_PAGES_AT_FLUSH;
    for (int seat = 0; seat < rp_node.count; seat++)
        needed += rp_memory_of_twins(&rp_node.ranks[seat].frozen) + WORKER_MEMORY;
    return rp_params.crs_live && needed < rp_memory_room() / 10 * 9 ? RP_PAGES_FROM_TWINS : RP_PAGES_AT_SAVE;
}

static void tidy(void)
{
    for (int seat = 0; seat < rp_node.count; seat++) rp_work_close(rp_node.ranks[seat].number);
}

static int save(rp_rank *rank, rp_why *why)
{
    rp_draft target = draft();
    rp_image_source source = {rank->number,
                              rank->root,
                              &rank->frozen,
                              {&holdings[rp_seat_of(rank)], holdings, holdings_count},
                              rp_node.host,
                              rp_shield_mask(rp_node.signal),
                              rp_json_int(order, "moving"),
                              timing,
                              .code = rank->code.text,
                              .notes = json_object_new_object()};
    if (!rank->root && !rank->exited) return rp_fail(why, "it has died");
    rp_streams_inodes(rank, source.pipes);
    if (source.pipes[0] && !(source.input = rp_streams_unread(&source.input_size, why))) return -1;
    rp_json_set(source.notes, "status", rank->status);
    rp_json_set(source.notes, "finalized", rank->finalized);
    rp_json_set(source.notes, "mpi_pid", rp_node.roster.seats[rp_seat_of(rank)].in_mpi ? rank->inner : 0);
    if (rp_accelerators_add_record(rank, source.notes, why)) return -1;
    return rp_image_save(&target, &source, why);
}

static bool is_first_to_be_saved(const rp_rank *rank)
{
    const rp_rank *first = rp_node.ranks;
    while (!is_to_be_saved(first)) first++;
    return first == rank;
}

static int flush(rp_rank *rank, rp_why *why)
{
    rp_draft target = draft();
    if (timing == RP_PAGES_FROM_TWINS) { /* if memory runs out after all, the checkpoint fails and not the job */
        rp_write_control("/proc/self/oom_score_adj", "1000");
        rp_binding_accompany(rp_seat_of(rank));
    }
    if (rp_image_flush(&target, rank->number, why)) return -1;
    return is_first_to_be_saved(rank) ? rp_sync_written_file_systems(why) : 0;
}

static void flushed(const rp_why *failure)
{
    rp_draft target = draft();
    bytes_written = 0;
    for (int seat = 0; seat < rp_node.count; seat++)
        bytes_written += rp_image_bytes(&target, rp_node.ranks[seat].number);
    tidy();
    conclude(failure);
    rp_ranks_settle();
}

static void depart(const rp_why *ignored)
{
    (void)ignored;
    tidy();
    rp_seating_settle();
    conclude(NULL);
}

static void on_gpus_resumed(const rp_why *failure)
{
    if (failure) {
        rp_node_fatal(1, true, "%s", failure->text);
        return;
    }
    if (rp_json_int(order, "stop")) rp_ranks_signal(SIGSTOP);
    rp_members_turnstile(true);
    conclude(NULL);
    rp_ranks_settle();
}

static void resume(const rp_why *ignored)
{
    (void)ignored;
    if (!rp_json_int(order, "goes_on")) tidy();
    rp_seating_settle();
    if (rp_node.checkpointable) rp_post_switch(rp_json_text(order, "journal"));
    thaw_all();
    rp_accelerators_resume(on_gpus_resumed);
}

static void arrive(void)
{
    rp_why why;
    bool failed = rp_seating_admit(&why);
    if (failed) rp_prefix_error(&why, "on %s, ", rp_node.host);
    conclude(failed ? &why : NULL);
}

static void on_checked(const rp_why *failure)
{
    if (failure) conclude(failure);
    else rp_accelerators_assign(snapshot(), conclude);
}

static void spawn(const rp_json *world)
{
    rp_why why;
    rp_json_set(rp_node.launch, "size", rp_json_int(world, "size"));
    if (rp_seating_admit(&why)) return rp_node_fatal(1, false, "on %s, %s", rp_node.host, why.text);
    rp_seating_settle();
    rp_ranks_spawn(world);
    conclude(NULL);
}

static void work(rp_roster *roster, rp_step step)
{
    (void)roster;
    rp_why why;
    RP_AUTO char *site = rp_format("node-%s", rp_step_name(step));
    if (rp_fault(site, &why) && step < RP_STEP_DEPART) return conclude(&why);
    switch (step) {
    case RP_STEP_QUIESCE: return rp_members_turnstile(false), conclude(NULL);
    case RP_STEP_FREEZE:
        are_gpus_suspended = false;
        freeze_all(NULL);
        break;
    case RP_STEP_SAVE:
        timing = choose_timing();
        return rp_workers_run(&(rp_batch){is_to_be_saved, .run = save, .done = conclude});
    case RP_STEP_FLUSH: return rp_workers_run(&(rp_batch){is_to_be_saved, .run = flush, .done = flushed});
    case RP_STEP_ARRIVE: return arrive();
    case RP_STEP_SPAWN: return spawn(rp_json_field(order, "spawn"));
    case RP_STEP_CHECK: rp_arrival_work(step, order, on_checked); break;
    case RP_STEP_UNDO:
    case RP_STEP_ROLL_BACK:
    case RP_STEP_RESTORE: return rp_arrival_work(step, order, conclude);
    case RP_STEP_DEPART:
    case RP_STEP_RESUME: return event_del(freeze_timer), rp_workers_wind_down(step == RP_STEP_DEPART ? depart : resume);
    default: return conclude(NULL);
    }
}

static void ready(rp_roster *roster, rp_step step)
{
    rp_json *message = RP_MESSAGE("ready", "step", step);
    rp_json_set(message, "round", roster->round);
    if (step == RP_STEP_FLUSH) rp_json_set(message, "bytes", bytes_written);
    rp_node_send(message);
}

void rp_steps_init(void)
{
    static const rp_roster_ops ops = {rp_members_order, work, ready};
    rp_node.roster = (rp_roster){.ops = &ops, .holding = rp_json_int(rp_node.launch, "restarting")};
    freeze_timer = rp_timer_new(freeze_all, NULL);
}

void rp_steps_take(const rp_mail *mail)
{
    rp_step step = (rp_step)rp_json_int(mail->record, "step");
    if (rp_node.ending) return;
    if (step != RP_STEP_ATTACH && step != RP_STEP_RELEASE) { /* these two may come in the middle of a flush */
        json_object_put(order);
        order = json_object_get(mail->record);
    }
    if (step == RP_STEP_ATTACH) rp_node.epoch = rp_json_int(mail->record, "epoch");
    if (step == RP_STEP_DETACH || step == RP_STEP_UNPLUG || step == RP_STEP_RELEASE) rp_switchboard_detach();
    rp_roster_step(&rp_node.roster, step, (uint32_t)rp_json_int(mail->record, "round"));
    if (step == RP_STEP_ATTACH) rp_switchboard_attach();
}
