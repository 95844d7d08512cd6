#include "runtime/tree/relay.h"

#include "runtime/loop.h"
#include "runtime/net/listener.h"
#include "runtime/tree/agents.h"
#include "runtime/tree/branches.h"
#include "runtime/tree/lease.h"
#include "runtime/tree/srun.h"
#include "util/memory.h"
#include "util/params.h"
#include "util/process.h"

#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <unistd.h>

enum { BACKLOG_LIMIT = 4 << 20, ADOPTION_TIMEOUTS = 40 };

static struct {
    rp_json *briefing, *card;
    rp_channel *parent;
    struct event *abandoned;
    int early_signal; /* one that came before the parent called */
    bool parent_is_full, we_are_full, dismissed;
} relay;

/* Whatever runs below us must not run on without the job. */
static void perish(void)
{
    rp_kill_descendants(NULL);
    _exit(1);
}

static void on_orphaned(void *unused)
{
    (void)unused;
    perish();
}

static void throttle(void)
{
    rp_branches_send(RP_MESSAGE("throttle", "on", relay.parent_is_full || relay.we_are_full), NULL, 0);
}

static void on_drained(void *unused)
{
    (void)unused;
    if (relay.we_are_full) relay.we_are_full = false, throttle();
}

static void pass_up(const rp_mail *mail)
{
    if (rp_mail_is(mail, "hello") && !rp_json_field(mail->record, "relay"))
        rp_json_set(mail->record, "relay", json_object_get(relay.card));
    rp_channel_send_bytes(relay.parent, json_object_get(mail->record), mail->bytes, mail->size);
    if (!relay.we_are_full && rp_channel_backlog(relay.parent) > BACKLOG_LIMIT) relay.we_are_full = true, throttle();
}

static void take_leave(void)
{
    rp_channel_send(relay.parent, rp_message_new("bye"));
    rp_channel_hang_up(relay.parent);
}

/* Relays that we started may have new parents and live on, if it is only this host that the job is leaving. */
static void on_gone(void)
{
    if (!relay.dismissed) rp_kill_descendants(NULL);
    take_leave();
    _exit(0);
}

static void pass_down(const rp_mail *mail)
{
    if (rp_mail_is(mail, "throttle")) return relay.parent_is_full = rp_json_int(mail->record, "on"), throttle();
    if (rp_mail_is(mail, "end")) relay.dismissed = rp_json_int(mail->record, "dismissed");
    if (rp_mail_is(mail, "adopt")) rp_json_set(rp_json_at(rp_json_field(mail->record, "hosts"), 0), "local", true);
    rp_branches_send(json_object_get(mail->record), mail->bytes, mail->size);
}

static void on_ringing(rp_caller *caller, rp_purpose unused)
{
    static const rp_route routes[] = {{NULL, pass_down}};
    static const rp_channel_ops ops = {routes, on_orphaned, on_drained};
    (void)unused;
    int fd = rp_answer(caller, true);
    if (fd < 0) return;
    if (relay.parent) take_leave();
    rp_event_free(&relay.abandoned);
    relay.parent = rp_channel_open(fd, &ops, NULL);
    rp_lease_start(relay.parent, rp_json_int(relay.briefing, "fenced"), perish);
    if (relay.early_signal) raise(relay.early_signal), relay.early_signal = 0;
}

static void on_unadopted(void *unused)
{
    if (!relay.parent) on_orphaned(unused);
}

/* What a signal means for the job is the launcher's to decide. */
static void on_signal(int number)
{
    if (number == SIGTSTP) rp_lease_suspend();
    if (number != SIGTERM && number != rp_json_int(relay.briefing, "signal")) return;
    if (relay.parent) rp_channel_send(relay.parent, RP_MESSAGE("signalled", "number", number));
    else if (rp_json_int(relay.briefing, "checkpointable")) relay.early_signal = number;
    else perish();
}

static rp_json *open_for_calls(rp_why *why)
{
    RP_AUTO char *line = NULL;
    if (getline(&line, &(size_t){0}, stdin) < 0 || !(relay.briefing = json_tokener_parse(line)))
        return rp_explain(why, "the agent did not pass on its standard input"), NULL;
    if (rp_briefing_accept(relay.briefing, why)) return NULL;
    rp_on_signal((int)rp_json_int(relay.briefing, "signal"), on_signal);
    return rp_listen(rp_params.oob_tcp_if_include, rp_params.oob_tcp_if_exclude, on_ringing, why);
}

void rp_relay_serve(void)
{
    static const rp_branches_ops ops = {pass_up, on_gone};
    const int signals[] = {SIGTERM, SIGTSTP, SIGHUP, SIGINT, SIGUSR1, SIGUSR2};
    rp_why why;
    prctl(PR_SET_PDEATHSIG, 0); /* where the agent has turned into us */
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    rp_srun_restore_variables();
    rp_loop_open(true);
    for (size_t i = 0; i < RP_LENGTH(signals); i++) rp_on_signal(signals[i], on_signal);
    signal(SIGCHLD, SIG_DFL);
    rp_json *answer = json_object_new_object();
    rp_json_set(answer, "node", getenv("SLURMD_NODENAME"));
    if ((relay.card = open_for_calls(&why))) rp_json_set(answer, "card", json_object_get(relay.card));
    else rp_json_set(answer, "error", (char *)why.text);
    if (dprintf(STDOUT_FILENO, RP_RELAY_MARK "%s\n", json_object_to_json_string(answer)) < 0 || !relay.card) _exit(1);
    rp_branches_open(&ops, relay.briefing);
    rp_event_enable(relay.abandoned = rp_watch_new(STDIN_FILENO, EV_READ, on_unadopted, NULL), true);
    rp_after(ADOPTION_TIMEOUTS * rp_params.errmgr_host_timeout, on_unadopted, NULL);
    event_base_dispatch(rp_loop());
    _exit(1);
}
