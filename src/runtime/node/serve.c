#include "runtime/node/serve.h"

#include "cr/claim.h"
#include "cr/criu.h"
#include "cr/files/stale_clients.h"
#include "cr/limits.h"
#include "cr/mounts.h"
#include "cr/sandbox.h"
#include "cr/store.h"
#include "runtime/directory.h"
#include "runtime/loop.h"
#include "runtime/node/binding.h"
#include "runtime/node/members.h"
#include "runtime/node/post.h"
#include "runtime/node/ranks.h"
#include "runtime/node/seating.h"
#include "runtime/node/steps.h"
#include "runtime/node/streams.h"
#include "runtime/node/switchboard.h"
#include "runtime/node/workers.h"
#include "runtime/tree/branches.h"
#include "util/memory.h"
#include "util/process.h"
#include "util/retry.h"

#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static rp_why handicap; /* what has gone wrong before the launcher could be told */

static void withdraw(const rp_why *why)
{
    RP_AUTO char *text = rp_format("on %s, %s", rp_node.host, why->text);
    rp_node.ending = true;
    rp_node_send(RP_MESSAGE("unfit", "text", text));
}

/* What a signal means for the job is the launcher's to decide. */
static void on_signal(int number) { rp_node_send(RP_MESSAGE("signalled", "number", number)); }

static void on_brief(const rp_mail *mail)
{
    rp_node.signal = (int)rp_json_int(rp_json_field(mail->record, "briefing"), "signal");
    rp_on_signal(rp_node.signal, on_signal);
    snprintf(rp_node.host, sizeof rp_node.host, "%s", rp_json_text(mail->record, "name"));
    if (*handicap.text || rp_briefing_accept(rp_json_field(mail->record, "briefing"), &handicap) ||
        rp_binding_open(&handicap))
        return withdraw(&handicap);
    rp_json *hello = RP_MESSAGE("hello", "cores", rp_binding_cores());
    rp_json_set(hello, "threads", rp_binding_threads());
    rp_node_send(hello);
}

/* A job that starts over has had its files rolled back by the launcher, which may be on another host. */
static int check_store(const char *store, rp_why *why)
{
    int has_mark = rp_claim_has_mark(store, rp_json_text(rp_node.launch, "store_mark"), why);
    if (has_mark < 0) return -1;
    if (!has_mark)
        return rp_fail(
            why, "%s is not the directory that mpirun sees; give --checkpoint-dir a place that all hosts share", store);
    RP_AUTO char *exchange = rp_store_get_exchange_path(store);
    return rp_revalidate_changed_directories(exchange, why);
}

static int prepare(rp_why *why)
{
    const char *store = rp_json_text(rp_node.launch, "store");
    RP_JSON_EACH (setting, rp_json_field(rp_node.launch, "environment"))
        putenv((char *)json_object_get_string(setting));
    umask(rp_json_int(rp_node.launch, "umask"));
    for (int retry_count = 0; *store && check_store(store, why);)
        if (!rp_wait_for_retry(why->code == RP_ERROR_IO, &retry_count)) return -1;
    const char *home = rp_json_text(rp_node.launch, "home");
    if (rp_binding_aim(why) || (*home && rp_mounts_alias(rp_json_text(rp_node.launch, "home_now"), home, why)))
        return -1;
    if (rp_node.checkpointable && rp_post_open(rp_json_text(rp_node.launch, "journal"), why)) return -1;
    if (rp_node.checkpointable && rp_criu_choose(why))
        return rp_fail(why, "checkpoints cannot be taken: %s", why->text);
    return rp_members_listen(rp_switchboard_dial, rp_switchboard_lost, why) ? -1 : rp_seating_admit(why);
}

static void on_launch(const rp_mail *mail)
{
    rp_why why;
    rp_node.launch = json_object_get(mail->record);
    rp_steps_init();
    if (prepare(&why)) return withdraw(&why);
    if (rp_json_int(mail->record, "guest")) rp_node_send(rp_message_new("prepared"));
    if (rp_json_int(mail->record, "restarting")) return;
    if (rp_node.checkpointable) rp_members_turnstile(true);
    rp_seating_settle();
    rp_ranks_start();
}

static void on_step(const rp_mail *mail)
{
    if (rp_node.launch) rp_steps_take(mail);
}

static void on_place(const rp_mail *mail) { rp_directory_learn(mail->record); }
static void on_input(const rp_mail *mail) { rp_streams_feed(mail->bytes, mail->size); }
static void on_throttle(const rp_mail *mail) { rp_streams_throttle(rp_json_int(mail->record, "on")); }
static void on_gone(const rp_mail *mail) { rp_members_note_exit((int)rp_json_int(mail->record, "rank")); }
static void on_signal_order(const rp_mail *mail) { rp_ranks_signal((int)rp_json_int(mail->record, "number")); }
static void on_end(const rp_mail *mail) { rp_ranks_end((double)rp_json_int(mail->record, "grace")); }

static void on_orphaned(void *unused)
{
    (void)unused;
    rp_kill_descendants(NULL);
    _exit(1);
}

static void on_drained(void *unused)
{
    (void)unused;
    rp_streams_reconsider();
}

static void on_child(int number)
{
    (void)number;
    int status;
    for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG | __WALL)) > 0;) {
        if (WIFSTOPPED(status)) { /* a thread that stopped after a freeze had given up on it */
            ptrace(PTRACE_DETACH, pid, NULL, status >> 16 ? 0L : (long)WSTOPSIG(status));
            continue;
        }
        rp_workers_reaped(pid, status);
        rp_ranks_reaped(pid, status);
    }
    if (rp_node.launch) rp_ranks_settle();
}

void rp_node_serve(int fd, bool checkpointable, gid_t group)
{
    static const rp_route routes[] = {{"brief", on_brief},
                                      {"seats", rp_seating_note},
                                      {"place", on_place},
                                      {"census", rp_ranks_census},
                                      {"launch", on_launch},
                                      {"step", on_step},
                                      {"input", on_input},
                                      {"throttle", on_throttle},
                                      {"signal", on_signal_order},
                                      {"gone", on_gone},
                                      {"end", on_end},
                                      {"answer", rp_members_answer},
                                      {"reply", rp_members_reply},
                                      {NULL, NULL}};
    static const rp_channel_ops ops = {routes, on_orphaned, on_drained};
    rp_why why;
    if (checkpointable && rp_sandbox_enter(fd, group, &why))
        rp_explain(&handicap, "checkpoints cannot be taken: %s", why.text);
    rp_node.checkpointable = checkpointable;

    rp_node.parent = rp_channel_open(fd, &ops, NULL);
    rp_limits_init();
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    signal(SIGXFSZ, SIG_IGN);
    rp_on_signal(SIGCHLD, on_child);
    rp_on_signal(SIGTERM, on_signal);
    event_base_dispatch(rp_loop());
    _exit(1);
}
