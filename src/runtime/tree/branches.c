#include "runtime/tree/branches.h"

#include "cr/step.h"
#include "cr/tally.h"
#include "runtime/directory.h"
#include "runtime/loop.h"
#include "runtime/net/dial.h"
#include "runtime/tree/agents.h"
#include "util/file.h"
#include "util/install.h"
#include "util/list.h"
#include "util/params.h"
#include "util/process.h"

#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

enum { END_PATIENCE = 10 };

typedef struct {
    rp_item item;
    intptr_t serial; /* names it to callbacks that may outlive it */
    int id;
    rp_json *hosts; /* its own first */
    rp_channel *channel;
    pid_t node; /* 0 for a relay */
    bool unsettled, set_aside;
    int quiet_ticks;
} branch;

static struct {
    const rp_branches_ops *ops;
    rp_json *briefing;
    rp_list branches;
    intptr_t serials;
    rp_tally tally;
    int64_t bytes; /* the sum of those in the "ready" messages so far */
    enum { STEADY, GROWING, ADOPTING, PRUNING, ENDING, GONE } phase;
    bool throttled, heard_of_exit;
    struct event *tick, *overdue;
} tree;

#define EACH_BRANCH(name)                                                                                              \
    RP_EACH (name##_item, &tree.branches)                                                                              \
        for (branch * (name) = (branch *)name##_item; name; (name) = NULL)

static rp_json *host_of(const branch *below) { return rp_json_at(below->hosts, 0); }

static branch *by_serial(const void *serial)
{
    EACH_BRANCH (each)
        if (each->serial == (intptr_t)serial) return each;
    return NULL;
}

static void tell(const branch *below, rp_json *record)
{
    if (below && below->channel) rp_channel_send(below->channel, record);
    else json_object_put(record);
}

static void report(rp_json *record)
{
    tree.ops->up(&(rp_mail){.record = record});
    json_object_put(record);
}

static void count_children(void)
{
    tree.tally.children = 0;
    EACH_BRANCH (each) tree.tally.children += !each->set_aside;
}

static void settle(void)
{
    if (tree.phase == ENDING && !tree.branches.first) {
        tree.phase = GONE;
        event_del(tree.overdue);
        return tree.ops->gone();
    }
    if (tree.phase == STEADY || tree.phase >= ENDING) return;
    EACH_BRANCH (each)
        if (each->set_aside ? tree.phase == PRUNING : each->unsettled) return;
    if (tree.phase != GROWING) count_children(); /* new branches count from the next step on */
    tree.phase = STEADY;
    report(rp_message_new("settled"));
}

static void cut(branch *below)
{
    rp_list_remove(&tree.branches, &below->item);
    if (below->channel) rp_channel_close(below->channel);
    json_object_put(below->hosts);
    free(below);
}

/* A relay that cannot reach its parent has ended its ranks within one timeout, and each level below it may take
 * another. One that fell silent has had its own already. */
static void lose(branch *below, bool silent, const char *format, const char *detail)
{
    RP_AUTO char *text = rp_format(format, rp_json_text(host_of(below), "name"), detail);
    rp_json *message = RP_MESSAGE("lost", "host", below->id);
    int timeouts = rp_json_field(host_of(below), "relay") && !below->node
                       ? rp_tree_depth((int)rp_json_length(below->hosts), (int)rp_params.routed_radix) + !silent
                       : 0;
    rp_json_set(message, "text", text);
    rp_json_set(message, "silent", silent);
    rp_json_set(message, "wait_ms", (int64_t)(1000 * timeouts * rp_params.errmgr_host_timeout));
    bool wanted = !below->set_aside;
    cut(below);
    wanted ? report(message) : (void)json_object_put(message);
    settle();
}

static void on_closed(void *context)
{
    branch *below = context;
    below->channel = NULL;
    if (!below->node) return lose(below, false, "the connection to the job's daemon on %s%s", " has broken");
    int status = rp_wait(below->node);
    RP_AUTO char *end = rp_describe_end(status);
    if (status || (tree.phase != ENDING && !below->set_aside))
        return lose(below, false, "the job's daemon on %s %s", end);
    cut(below);
    settle();
}

static branch *find_silent(void)
{
    EACH_BRANCH (each)
        if (each->quiet_ticks > RP_TICKS_PER_TIMEOUT) return each;
    return NULL;
}

/* Ticks are counted, and not seconds, so that nobody is blamed for the time that we did not run ourselves. */
static void on_tick(void *unused)
{
    (void)unused;
    RP_AUTO char *time = rp_format("%g s (errmgr_host_timeout)", rp_params.errmgr_host_timeout);
    rp_timer_start(tree.tick, rp_params.errmgr_host_timeout / RP_TICKS_PER_TIMEOUT);
    EACH_BRANCH (each) each->quiet_ticks += each->channel && !each->node;
    for (branch *silent; (silent = find_silent());) {
        setsockopt(rp_channel_socket(silent->channel), SOL_SOCKET, SO_LINGER, &(struct linger){1, 0},
                   sizeof(struct linger));
        lose(silent, true, "the host %s has been silent for %s", time);
    }
}

static void ask_parent(int rank) { report(RP_MESSAGE("where", "rank", rank)); }
static void give_place(void *serial, rp_json *place) { tell(by_serial(serial), json_object_get(place)); }

static void on_message(const rp_mail *mail)
{
    branch *below = mail->context;
    rp_json *record = mail->record;
    below->quiet_ticks = 0;
    if (below->node) rp_json_set(record, "host", below->id);
    if (rp_mail_is(mail, "bye")) return cut(below), settle();
    if (rp_mail_is(mail, "beat") || below->set_aside) return;
    if (rp_mail_is(mail, "settled")) return below->unsettled = false, settle();
    if (below->node && rp_mail_is(mail, "hello")) return below->unsettled = false, tree.ops->up(mail), settle();
    if (rp_mail_is(mail, "where"))
        return rp_directory_find((int)rp_json_int(record, "rank"), ask_parent, give_place, (void *)below->serial);
    if (rp_mail_is(mail, "ready")) {
        tree.bytes += rp_json_int(record, "bytes");
        if (!rp_tally_count(&tree.tally, rp_json_int(record, "step"), rp_json_int(record, "round"))) return;
        if (rp_json_field(record, "bytes")) rp_json_set(record, "bytes", tree.bytes);
    }
    if (rp_mail_is(mail, "exited") && !rp_json_int(record, "status")) { /* only the first is news */
        if (tree.heard_of_exit) return;
        tree.heard_of_exit = true;
    }
    tree.ops->up(mail);
}

static void open_channel(branch *below, int fd)
{
    static const rp_route routes[] = {{NULL, on_message}};
    static const rp_channel_ops ops = {routes, on_closed, NULL};
    below->channel = rp_channel_open(fd, &ops, below);
    tell(below, RP_MESSAGE("throttle", "on", tree.throttled));
}

static void start_node(branch *below)
{
    bool sandboxed = rp_json_int(tree.briefing, "checkpointable");
    RP_AUTO char *program = rp_format("%s/reprised", rp_install_path(RP_BINDIR));
    RP_AUTO char *group = rp_format("%u", (unsigned)rp_json_int(tree.briefing, "group"));
    char *argv[] = {program, "--group", group, "--sandboxed-node", NULL};
    if (!sandboxed) argv[1] = "--node", argv[2] = NULL;
    rp_why why;
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends)) rp_die("cannot make a socket: %m");
    /* A sandbox takes its ranks with it. Any other node must live to end them. */
    below->node = rp_spawn(&(rp_spawn_spec){argv, .fd_count = 3, .fds = {ends[1], -1, STDERR_FILENO},
                                            .prepare = sandboxed ? rp_die_with_parent : NULL},
                           &why);
    if (below->node < 0) rp_die("%s", why.text);
    close(ends[1]);
    open_channel(below, ends[0]);
    rp_json *greeting = RP_MESSAGE("brief", "briefing", json_object_get(tree.briefing));
    rp_json_set(greeting, "name", rp_json_text(host_of(below), "name"));
    tell(below, greeting);
}

static void pass_on_adoption(const branch *below)
{
    tell(below, RP_MESSAGE("adopt", "hosts", json_object_get(below->hosts)));
}

static void on_dialled(void *serial, int fd, const char *failure)
{
    branch *below = by_serial(serial);
    if (!below) return rp_close(&fd);
    if (fd < 0)
        return lose(below, false, "cannot reach the job's daemon on %s: %s; see oob_tcp_if_include",
                    failure ? failure : "it declines");
    open_channel(below, fd);
    pass_on_adoption(below);
}

static void on_started(void *serial, const rp_json *culprit, const char *failure)
{
    branch *below = by_serial(serial);
    if (below && culprit) lose(below, false, "cannot start the job's daemon on %s: %s", failure);
    else if (below) rp_dial(rp_json_field(host_of(below), "relay"), (rp_purpose){0}, on_dialled, serial);
}

/* Takes over the reference to `hosts`. */
static void keep_branch(rp_json *hosts)
{
    const rp_json *head = rp_json_at(hosts, 0);
    bool local = rp_json_int(head, "local");
    EACH_BRANCH (each) {
        if (each->id != rp_json_int(head, "id")) continue;
        json_object_put(each->hosts);
        each->hosts = hosts;
        each->set_aside = false;
        if (!local) each->unsettled = true, pass_on_adoption(each);
        return;
    }
    branch *made = RP_NEW(branch);
    *made = (branch){.serial = ++tree.serials, (int)rp_json_int(head, "id"), hosts, .unsettled = true};
    rp_list_append(&tree.branches, &made->item);
    if (local) return start_node(made);
    if (rp_json_field(head, "relay")) return on_started((void *)made->serial, NULL, NULL);
    RP_AUTO_JSON rp_json *alone = rp_json_slice(hosts, 0, 1);
    rp_agents_start(alone, false, tree.briefing, on_started, (void *)made->serial);
}

static void adopt(const rp_json *order)
{
    RP_AUTO_JSON rp_json *remote = json_object_new_array();
    const rp_json *hosts = rp_json_field(order, "hosts");
    tree.phase = rp_json_int(order, "growing") ? GROWING : ADOPTING;
    EACH_BRANCH (each) each->set_aside |= tree.phase == ADOPTING;
    RP_JSON_EACH (host, hosts) {
        if (rp_json_int(host, "local")) keep_branch(rp_json_slice(hosts, host_at, host_at + 1));
        else rp_json_push(remote, json_object_get(host));
    }
    int count = (int)rp_json_length(remote), radix = (int)rp_params.routed_radix;
    for (int child = 0; rp_tree_split(count, radix, child) < count; child++)
        keep_branch(rp_json_slice(remote, rp_tree_split(count, radix, child), rp_tree_split(count, radix, child + 1)));
}

static void on_overdue(void *unused)
{
    (void)unused;
    EACH_BRANCH (each)
        if (each->node && (each->set_aside || tree.phase == ENDING)) kill(each->node, SIGKILL);
}

static void end(bool all, rp_json *order)
{
    tree.phase = all ? ENDING : PRUNING;
    EACH_BRANCH (each) {
        bool ended = all || each->set_aside;
        if (ended && !each->channel) cut(each);
        else if (ended && !all) tell(each, RP_MESSAGE("end", "dismissed", true));
        else if (ended || !each->node) each->unsettled = true, tell(each, json_object_get(order));
    }
    rp_timer_start(tree.overdue, (double)rp_json_int(order, "grace") + END_PATIENCE);
}

/* The branch of that host, or else the last relay before it. */
static const branch *towards(int id)
{
    const branch *best = NULL;
    EACH_BRANCH (each)
        if (!each->set_aside && (each->node ? each->id == id : each->id <= id) && (!best || each->id > best->id))
            best = each;
    return best;
}

static void note_step(const rp_json *record)
{
    rp_step step = rp_json_int(record, "step");
    if (step == RP_STEP_FLUSH) tree.bytes = 0;
    rp_tally_enter(&tree.tally, rp_json_int(record, "round"));
    if (step == RP_STEP_ATTACH) rp_directory_forget();
    else if (step != RP_STEP_RELEASE) count_children();
}

void rp_branches_send(rp_json *given, const void *bytes, size_t size)
{
    RP_AUTO_JSON rp_json *record = given;
    const rp_mail *mail = &(rp_mail){.record = record};
    if (rp_mail_is(mail, "throttle")) tree.throttled = rp_json_int(record, "on");
    if (tree.phase == GONE) return;
    if (rp_mail_is(mail, "end")) return end(true, record), settle();
    if (rp_mail_is(mail, "prune") && tree.phase != ENDING) return end(false, record), settle();
    if (rp_mail_is(mail, "adopt") && tree.phase != ENDING) return adopt(record), settle();
    if (rp_mail_is(mail, "place")) return rp_directory_learn(record);
    if (rp_mail_is(mail, "step")) note_step(record);
    const branch *only = rp_json_field(record, "to") ? towards((int)rp_json_int(record, "to")) : NULL;
    EACH_BRANCH (each)
        if (each->channel && (rp_json_field(record, "to") ? each == only : !each->set_aside))
            rp_channel_send_bytes(each->channel, json_object_get(record), bytes, size);
}

void rp_branches_open(const rp_branches_ops *ops, rp_json *briefing)
{
    if (!tree.tick) tree.tick = rp_timer_new(on_tick, NULL), tree.overdue = rp_timer_new(on_overdue, NULL);
    json_object_put(tree.briefing);
    tree.ops = ops;
    tree.briefing = json_object_get(briefing);
    tree.tally = (rp_tally){0};
    tree.phase = STEADY;
    tree.heard_of_exit = false;
    on_tick(NULL);
}

int rp_briefing_accept(const rp_json *briefing, rp_why *why)
{
    RP_AUTO char *settings = rp_strdup(rp_json_text(briefing, "settings"));
    if (strcmp(rp_json_text(briefing, "version"), RP_CHANNEL_RELEASE) != 0)
        return rp_fail(why, "it is release " RP_CHANNEL_RELEASE " of Reprise, and mpirun is %s",
                       rp_json_text(briefing, "version"));
    rp_handshake_set_secret(rp_json_text(briefing, "secret"));
    if (rp_json_int(briefing, "checkpointable"))
        rp_spawn_shun(SIGTERM), rp_spawn_shun((int)rp_json_int(briefing, "signal"));
    return rp_params_parse(settings, "the launcher", RP_FROM_COMMAND_LINE, why);
}
