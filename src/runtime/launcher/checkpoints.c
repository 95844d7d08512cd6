#include "runtime/launcher/checkpoints.h"

#include "cr/store.h"
#include "runtime/launcher/console.h"
#include "runtime/launcher/history.h"
#include "runtime/launcher/hosts.h"
#include "runtime/launcher/input.h"
#include "runtime/launcher/job.h"
#include "runtime/launcher/migration.h"
#include "runtime/launcher/petitions.h"
#include "runtime/launcher/requests.h"
#include "runtime/launcher/snapshots.h"
#include "runtime/launcher/timing.h"
#include "runtime/loop.h"
#include "util/clock.h"
#include "util/memory.h"
#include "util/params.h"
#include "util/retry.h"

/* A failure that is to pass is tried again after this long for each attempt so far. mpi/extension.c counts on it. */
static const double DELAY_PER_ATTEMPT = 0.01, LONGEST_DELAY = 1;

static struct {
    const rp_checkpoints_ops *ops;
    rp_coordinator coordinator;
    bool launched, halted, all_exited;
    uint32_t epoch; /* how often the ranks have attached, in all their lives */
    int sequence;   /* of the snapshot being written, or -1 */
    char *snapshot; /* the directory that this round writes or reads */
    char *keep;     /* where its rollback puts what it takes */
    rp_json *manifest;
    rp_why failure;
    double began, resumed; /* of this round */
    int attempts;          /* that have met a passing obstacle */
    int io_retry_count;    /* of the current checkpoint or restart */
    double first_attempt;
    bool said_waiting;
    int64_t bytes;
    rp_json *report;
    struct event *patience, *retry, *relaunch;
} state = {.sequence = -1};

/* Without a failure, it is about the snapshot that has been committed. */
static rp_json *outcome(const char *failure)
{
    if (failure) return RP_MESSAGE("failed", "text", failure);
    rp_json *message = RP_MESSAGE("done", "sequence", state.sequence);
    rp_json_set(message, "reference", rp_job.reference);
    rp_json_set(message, "directory", rp_job.store);
    rp_json_set(message, "report", json_object_get(state.report));
    return message;
}

static void drop_draft(void)
{
    if (state.sequence >= 0) rp_store_abandon(rp_job.store, state.sequence);
    state.manifest = (json_object_put(state.manifest), NULL);
    state.sequence = -1;
}

static void on_regrouped(const char *unused)
{
    (void)unused;
    rp_coordinator_ready(&state.coordinator, RP_STEP_REGROUP, state.coordinator.round);
}

static void broadcast(rp_coordinator *coordinator, rp_step step)
{
    if (step == RP_STEP_REGROUP) return rp_hosts_regroup(on_regrouped);
    if (step == RP_STEP_FREEZE && coordinator->plan == RP_PLAN_MIGRATE) rp_migration_assign();
    if (step == RP_STEP_DEPART && coordinator->failed) rp_migration_take_back();
    rp_json *message = RP_MESSAGE("step", "step", step);
    rp_json_set(message, "epoch", state.epoch += step == RP_STEP_ATTACH);
    rp_json_set(message, "moving", coordinator->plan == RP_PLAN_MIGRATE);
    rp_json_set(message, "round", coordinator->round);
    rp_json_set(message, "snapshot", state.snapshot);
    if (step == RP_STEP_SAVE && coordinator->plan != RP_PLAN_MIGRATE)
        rp_json_set(state.manifest, "generation", rp_history_advance());
    if (step == RP_STEP_SAVE) rp_json_set(state.manifest, "names", rp_petitions_names());
    if (step == RP_STEP_SPAWN) rp_spawns_describe(message);
    if (step == RP_STEP_FLUSH && coordinator->plan == RP_PLAN_CONTINUE) state.resumed = rp_now();
    rp_json_set(message, "sequence", state.sequence);
    rp_snapshots_describe(message);
    rp_json_set(message, "goes_on", coordinator->plan == RP_PLAN_CONTINUE && !coordinator->failed);
    rp_json_set(message, "keep", state.keep);
    rp_json_set(message, "stop", coordinator->plan == RP_PLAN_PAUSE && !coordinator->failed);
    rp_hosts_broadcast(message);
    if (step >= RP_STEP_SAVE && step <= RP_STEP_RESUME) event_del(state.patience);
    if (step == RP_STEP_RESUME) rp_input_hold(false);
    if (step < RP_STEP_RESUME) rp_requests_tell(RP_MESSAGE("progress", "step", step));
}

static bool commit(rp_coordinator *coordinator)
{
    double cost = rp_now() - state.began;
    rp_timing_measured(cost);
    json_object_put(state.report);
    state.report = json_object_new_object();
    rp_json_set(state.report, "pause_ms",
                (int64_t)(1000 * (coordinator->plan == RP_PLAN_CONTINUE ? state.resumed - state.began : cost)));
    rp_json_set(state.report, "durable_ms", (int64_t)(1000 * cost));
    rp_json_set(state.report, "bytes", state.bytes);
    rp_json_set(state.manifest, "report", json_object_get(state.report));
    rp_json_set(state.manifest, "epoch", state.epoch);
    rp_json_set(state.manifest, "automatic", rp_requests_wish().automatic);
    if (rp_snapshots_commit(state.sequence, state.manifest, &state.failure)) return false;
    rp_input_commit(rp_json_field(state.manifest, "input"));
    return true;
}

static void begin_next(void);

static void on_relaunch(void *unused)
{
    (void)unused;
    state.ops->retry();
}

/* An I/O error says nothing about the snapshot, so the same one is tried again. */
static void handle_failed_restart(void)
{
    rp_prefix_error(&state.failure, "cannot restart %s: ", state.snapshot);
    if (rp_snapshots_fall_back(&state.failure)) {
        state.ops->retry();
    } else if (state.failure.code == RP_ERROR_IO && state.io_retry_count < RP_IO_RETRY_LIMIT) {
        rp_console_say("%s; trying again", state.failure.text);
        state.halted = true;
        rp_timer_start(state.relaunch, rp_get_retry_delay(state.io_retry_count++));
    } else {
        state.ops->end(1, state.failure.text);
    }
}

static void finish_restart(bool succeeded)
{
    rp_history_report(state.keep);
    if (succeeded) {
        state.io_retry_count = 0;
        rp_snapshots_complete_restart();
        state.ops->running();
    } else {
        handle_failed_restart();
    }
}

static void finish_checkpoint(rp_plan plan, bool succeeded)
{
    if (succeeded && plan == RP_PLAN_TERM) { /* the answers wait until the job is gone, and can be restarted */
        RP_AUTO char *text =
            rp_format("stopped at snapshot %d; go on with: ompi-restart %s", state.sequence, rp_job.reference);
        state.manifest = (json_object_put(state.manifest), NULL);
        return state.ops->end(RP_STOPPED_AT_SNAPSHOT, text);
    }
    if (!succeeded) drop_draft();
    if (!succeeded && rp_requests_wish().unheard)
        rp_console_say("a checkpoint failed, and the job goes on: %s", state.failure.text);
    if (succeeded && plan == RP_PLAN_PAUSE) state.ops->paused();
    rp_explain(&state.failure, "the checkpoint failed, and the job goes on: %s", state.failure.text);
    rp_requests_answer(outcome(succeeded ? NULL : state.failure.text));
    state.manifest = (json_object_put(state.manifest), NULL);
    state.sequence = -1;
}

static void finish_migration(bool succeeded)
{
    drop_draft();
    rp_explain(&state.failure, "nothing was moved, and the job goes on: %s", state.failure.text);
    if (!succeeded) return rp_requests_answer(outcome(state.failure.text));
    rp_requests_answer(RP_MESSAGE("done", "moves", rp_migration_finish()));
    state.ops->running();
}

/* The seconds after which a checkpoint that has failed is tried again, or a negative number if it is not. A program may
 * hold checkpoints off for as long as it likes. Other short-lived states get snapc_full_max_wait_time to end. */
static double choose_retry_delay(void)
{
    if (state.all_exited) return -1;
    if (state.failure.code == RP_ERROR_IO)
        return state.io_retry_count < RP_IO_RETRY_LIMIT ? rp_get_retry_delay(state.io_retry_count++) : -1;
    if (!state.attempts) state.first_attempt = state.began, state.said_waiting = false;
    bool overdue =
        rp_params.snapc_full_max_wait_time > 0 && rp_now() - state.first_attempt > rp_params.snapc_full_max_wait_time;
    if (state.failure.code != RP_ERROR_HELD && (overdue || state.failure.code != RP_ERROR_RETRY)) return -1;
    if (overdue && !state.said_waiting) rp_console_say("a checkpoint is waiting: %s", state.failure.text);
    state.said_waiting = overdue;
    state.attempts++;
    return RP_MIN(state.attempts * DELAY_PER_ATTEMPT, LONGEST_DELAY);
}

static bool try_again(void)
{
    double delay = choose_retry_delay();
    if (delay < 0) return false;
    drop_draft();
    rp_requests_put_back(false);
    rp_timer_start(state.retry, delay);
    return true;
}

static void finished(rp_coordinator *coordinator, bool succeeded)
{
    if (coordinator->plan == RP_PLAN_SPAWN) return rp_spawns_finish(), begin_next();
    if (!succeeded && coordinator->plan != RP_PLAN_RESTART && try_again()) return rp_timing_run();
    state.attempts = 0;
    if (coordinator->plan != RP_PLAN_RESTART) state.io_retry_count = 0;
    if (coordinator->plan == RP_PLAN_RESTART) finish_restart(succeeded);
    else if (coordinator->plan == RP_PLAN_MIGRATE) finish_migration(succeeded);
    else finish_checkpoint(coordinator->plan, succeeded);
    if (state.halted) return;
    if (state.all_exited) return state.ops->exited();
    rp_timing_run();
    begin_next();
}

static void exited(rp_coordinator *coordinator)
{
    state.all_exited = true;
    if (!coordinator->step) state.ops->exited();
}

static void begin_round(const char *failure)
{
    if (state.halted) return;
    if (failure) return rp_explain(&state.failure, "%s", failure), finished(&state.coordinator, false);
    state.began = rp_now();
    rp_input_hold(true);
    rp_json_set(state.manifest, "input", rp_input_mark());
    if (rp_params.snapc_full_max_wait_time > 0) rp_timer_start(state.patience, rp_params.snapc_full_max_wait_time);
    rp_coordinator_begin(&state.coordinator, state.coordinator.plan);
}

static void begin_next(void)
{
    if (!state.launched || state.halted || state.coordinator.step || rp_requests_are_served()) return;
    if (rp_spawns_take()) return rp_coordinator_begin(&state.coordinator, RP_PLAN_SPAWN);
    if (!rp_requests_take()) return;
    rp_wish wish = rp_requests_wish();
    state.coordinator.plan = wish.plan;
    rp_timing_pause();
    event_del(state.retry);
    if ((state.sequence = rp_snapshots_begin(&state.failure)) < 0) return finished(&state.coordinator, false);
    free(state.snapshot);
    state.snapshot = rp_store_path(rp_job.store, state.sequence, true);
    state.manifest = json_object_new_object();
    wish.migration ? rp_migration_prepare(wish.migration, begin_round) : begin_round(NULL);
}

static void on_retry(void *unused) { (void)unused, begin_next(); }

void rp_checkpoints_request(rp_plan plan) { rp_requests_add_own(plan), begin_next(); }

void rp_checkpoints_serve(const rp_mail *mail)
{
    if (rp_mail_is(mail, "petition")) rp_petitions_serve(mail);
    else if (rp_mail_is(mail, "request")) rp_requests_add_rank(mail);
    else rp_requests_add_tool(mail);
    begin_next();
}

static void fail(uint32_t round, rp_error_code code, const char *text)
{
    if (state.halted || !state.coordinator.step || state.coordinator.failed || round != state.coordinator.round) return;
    rp_set_error(&state.failure, code, "%s", text);
    rp_coordinator_fail(&state.coordinator, round);
}

static void on_impatience(void *unused)
{
    (void)unused;
    RP_AUTO char *text =
        rp_format("the ranks did not all stand still within %g s (snapc_full_max_wait_time); one may be "
                  "stopped, or held by a debugger",
                  rp_params.snapc_full_max_wait_time);
    fail(state.coordinator.round, RP_ERROR_OTHER, text);
}

void rp_checkpoints_failed(const rp_mail *mail)
{
    fail(rp_json_int(mail->record, "round"), rp_json_int(mail->record, "code"), rp_json_text(mail->record, "text"));
}

void rp_checkpoints_ready(const rp_mail *mail)
{
    int64_t step = rp_json_int(mail->record, "step");
    if (state.halted || step <= RP_STEP_NONE || step >= RP_STEPS) return;
    if (step == RP_STEP_FLUSH) state.bytes = rp_json_int(mail->record, "bytes");
    /* The files are about to change, so from here on this snapshot's line of history is the one that ran last. */
    if (step == RP_STEP_CHECK && state.coordinator.plan == RP_PLAN_RESTART &&
        (rp_snapshots_follow_origin(&state.failure) || rp_history_undo_output(state.keep, &state.failure)))
        return (void)rp_coordinator_fail(&state.coordinator, state.coordinator.round);
    rp_coordinator_ready(&state.coordinator, (rp_step)step, rp_json_int(mail->record, "round"));
}

static void on_lost(const char *why) { state.ops->end(1, why); }

int rp_checkpoints_open(const rp_checkpoints_ops *ops, rp_why *why)
{
    static const rp_coordinator_ops coordinator_ops = {broadcast, commit, finished, exited};
    state.ops = ops;
    state.coordinator = (rp_coordinator){.ops = &coordinator_ops};
    state.patience = rp_timer_new(on_impatience, NULL);
    state.retry = rp_timer_new(on_retry, NULL);
    state.relaunch = rp_timer_new(on_relaunch, NULL);
    double start = rp_now();
    if (rp_job.checkpointable && rp_snapshots_open(on_lost, why)) return -1;
    rp_petitions_rewind();
    rp_timing_open(rp_checkpoints_request, start);
    if (rp_job.manifest && rp_input_seek(rp_json_field(rp_job.manifest, "input"), why))
        return rp_fail(why, "cannot restart %s: %s", rp_job.origin, why->text);
    if (rp_json_int(rp_job.options, "recover")) rp_input_keep();
    return 0;
}

void rp_checkpoints_launched(void)
{
    state.launched = true;
    if (!rp_job.manifest) return state.ops->running(), rp_timing_run(), begin_next();
    free(state.snapshot), free(state.keep);
    state.snapshot = rp_store_path(rp_job.origin, rp_job.sequence, false);
    state.keep = rp_store_keep_path(rp_job.store);
    state.epoch = rp_json_int(rp_job.manifest, "epoch");
    if (rp_snapshots_prepare_restart(&state.failure)) handle_failed_restart();
    else rp_coordinator_begin(&state.coordinator, RP_PLAN_RESTART);
}

void rp_checkpoints_halt(void) { state.halted = true; }

void rp_checkpoints_reset(void)
{
    drop_draft();
    rp_petitions_rewind();
    rp_requests_put_back(true);
    rp_requests_answer(outcome("a failure cut it short, and the job is recovering"));
    event_del(state.patience), event_del(state.retry);
    event_del(state.relaunch);
    rp_timing_pause();
    state.coordinator = (rp_coordinator){.ops = state.coordinator.ops};
    state.launched = state.halted = state.all_exited = false;
}

const char *rp_checkpoints_activity(void)
{
    if (!state.launched || state.halted) return state.halted ? "ending" : "starting";
    if (!state.coordinator.step && !rp_requests_are_served()) return "running";
    rp_plan plan = state.coordinator.plan;
    if (plan == RP_PLAN_SPAWN) return "spawning";
    return plan == RP_PLAN_RESTART ? "restarting" : plan == RP_PLAN_MIGRATE ? "migrating" : "checkpointing";
}

void rp_checkpoints_close(int status)
{
    bool committed = state.sequence >= 0 && !state.manifest;
    if (state.manifest) rp_store_abandon(rp_job.store, state.sequence);
    rp_snapshots_close(status, committed && state.coordinator.plan == RP_PLAN_TERM);
    rp_requests_answer(outcome(committed ? NULL : "the job ended before the request was carried out"));
    rp_requests_close(outcome(committed ? NULL : "the job ended before the checkpoint began"));
}
