#include "runtime/launcher/hosts.h"

#include "runtime/launcher/console.h"
#include "runtime/launcher/job.h"
#include "runtime/launcher/orders.h"
#include "runtime/launcher/placement.h"
#include "runtime/net/handshake.h"
#include "runtime/tree/agents.h"
#include "runtime/tree/branches.h"
#include "util/clock.h"
#include "util/memory.h"
#include "util/process.h"

#include <sys/prctl.h>
#include <unistd.h>

static struct {
    const rp_hosts_ops *ops;
    rp_json *briefing;
    rp_host_set crew; /* by id - 1; NULL for one that has left */
    pid_t *inherited; /* children from before our exec, which are not ours to end */
    bool launched, ending;
    bool grown; /* since the tree was last laid out */
    double safe_from;

    rp_json *newcomers;    /* records of the hosts that are being started */
    void (*settled)(void); /* what follows the change of the tree that is under way */
    rp_hosts_done *done;
    int first_guest, unprepared; /* hosts from this id on are being readied for a migration */
    char *failure;
} hosts;

void rp_hosts_broadcast(rp_json *record) { rp_branches_send(record, NULL, 0); }

static void send_to(const rp_host *host, rp_json *record, const void *bytes, size_t size)
{
    rp_json_set(record, "to", host->id);
    rp_branches_send(record, bytes, size);
}

void rp_hosts_send(int rank, rp_json *record, const void *bytes, size_t size)
{
    send_to(rp_placement_host_of(rank), record, bytes, size);
}

void rp_hosts_assign_all(void)
{
    RP_EACH_HOST (host, &hosts.crew) send_to(host, rp_orders_seats(host), NULL, 0);
}

static rp_host *by_id(int64_t id) { return id > 0 && id <= hosts.crew.count ? hosts.crew.hosts[id - 1] : NULL; }
static rp_host *sender_of(const rp_mail *mail) { return by_id(rp_json_int(mail->record, "host")); }

static void discharge(rp_host *host)
{
    hosts.crew.hosts[host->id - 1] = NULL;
    host->id = 0;
    host->relay = (json_object_put(host->relay), NULL);
    host->card = (json_object_put(host->card), NULL);
}

static rp_json *record_of(const rp_host *host)
{
    rp_json *record = json_object_new_object();
    rp_json_set(record, "id", host->id);
    rp_json_set(record, "name", host->listed.name);
    if (host->local) rp_json_set(record, "local", true);
    if (host->listed.user) rp_json_set(record, "user", host->listed.user);
    if (host->listed.port) rp_json_set(record, "port", host->listed.port);
    if (host->relay) rp_json_set(record, "relay", json_object_get(host->relay));
    return record;
}

static void conclude(void)
{
    RP_AUTO char *failure = hosts.failure;
    hosts.failure = NULL;
    hosts.first_guest = 0;
    hosts.done(failure);
}

static void prune(void)
{
    hosts.settled = conclude;
    rp_hosts_broadcast(rp_message_new("prune"));
}

void rp_hosts_regroup(rp_hosts_done *done)
{
    rp_json *kept = json_object_new_array();
    bool changed = hosts.grown;
    hosts.grown = false;
    RP_EACH_HOST (host, &hosts.crew) {
        if (host->count) rp_json_push(kept, record_of(host));
        else discharge(host), changed = true;
    }
    hosts.done = done;
    if (!changed) return json_object_put(kept), conclude();
    hosts.settled = prune;
    rp_hosts_broadcast(RP_MESSAGE("adopt", "hosts", kept));
}

static void trouble(rp_host *host, bool out, const char *why)
{
    if (hosts.ending || !hosts.first_guest || host->id < hosts.first_guest) return hosts.ops->lost(host, out, why);
    hosts.failure = rp_strdup(why);
    hosts.newcomers = (json_object_put(hosts.newcomers), NULL);
    hosts.unprepared = 0;
    rp_hosts_regroup(hosts.done);
}

/* srun starts all relays at once, but only one on each node, so annexes take further rounds. */
static void bring_in(void *newcomers, const rp_json *culprit, const char *failure)
{
    if (newcomers != hosts.newcomers || hosts.ending) return;
    if (culprit) {
        rp_host *blamed = by_id(rp_json_int(culprit, "id"));
        RP_EACH_HOST (host, &hosts.crew) /* one node that is down makes srun refuse them all */
            if (host->suspect && !host->local) blamed = host;
        RP_AUTO char *text = rp_format("cannot start the job's daemon on %s: %s", blamed->listed.name, failure);
        return trouble(blamed, true, text);
    }
    RP_AUTO_JSON rp_json *batch = json_object_new_array(), *names = json_object_new_object();
    RP_JSON_EACH (record, rp_agents_use_srun() ? hosts.newcomers : NULL) {
        const char *name = rp_json_text(record, "name");
        if (rp_json_int(record, "local") || rp_json_field(record, "relay") || rp_json_int(names, name)) continue;
        rp_json_set(names, name, true);
        rp_json_push(batch, json_object_get(record));
    }
    if (rp_json_length(batch)) return rp_agents_start(batch, true, hosts.briefing, bring_in, newcomers);
    rp_json *order = RP_MESSAGE("adopt", "hosts", json_object_get(hosts.newcomers));
    hosts.grown = rp_json_int(rp_json_at(hosts.newcomers, 0), "id") > 1;
    rp_json_set(order, "growing", hosts.grown);
    rp_hosts_broadcast(order);
}

/* Starts daemons on those of the hosts that have none. */
static void grow(const rp_host_set *set, void (*then)(void))
{
    json_object_put(hosts.newcomers);
    hosts.newcomers = json_object_new_array();
    RP_EACH_HOST (host, set) {
        if (host->id) continue;
        rp_host_set_add(&hosts.crew, host);
        host->id = hosts.crew.count;
        rp_json_push(hosts.newcomers, record_of(host));
    }
    if (!rp_json_length(hosts.newcomers)) return then();
    hosts.settled = then;
    bring_in(hosts.newcomers, NULL, NULL);
}

static bool is_spread(void)
{
    RP_EACH_HOST (host, &hosts.crew)
        if (!host->local) return true;
    return false;
}

static void prepare_guests(void)
{
    rp_why why;
    RP_AUTO_JSON rp_json *order = rp_orders_launch(true, is_spread(), &why);
    if (!order) return hosts.failure = rp_strdup(why.text), rp_hosts_regroup(hosts.done);
    for (int id = hosts.first_guest; id <= hosts.crew.count; id++, hosts.unprepared++)
        send_to(by_id(id), json_object_get(order), NULL, 0);
    if (!hosts.unprepared) conclude();
}

static void on_prepared(const rp_mail *mail)
{
    if (sender_of(mail) && hosts.unprepared && !--hosts.unprepared) conclude();
}

void rp_hosts_extend(const rp_host_set *more, rp_hosts_done *done)
{
    hosts.done = done;
    hosts.first_guest = hosts.crew.count + 1;
    grow(more, prepare_guests);
}

static void launch(const char *unused)
{
    (void)unused;
    rp_why why;
    rp_json *order = rp_orders_launch(false, is_spread(), &why);
    if (!order) return hosts.ops->lost(NULL, false, why.text);
    RP_EACH_HOST (host, &hosts.crew) {
        RP_AUTO char *ranks = rp_ranks_text(host->ranks, host->count);
        if (rp_job.display_map)
            rp_console_say("host %s, slots %d: ranks %s", host->listed.name, rp_host_slots(host), ranks);
    }
    rp_hosts_assign_all();
    rp_hosts_broadcast(order);
    hosts.launched = true;
    hosts.ops->launched();
}

static void drop_the_idle(void) { rp_hosts_regroup(launch); }

static void place(void)
{
    rp_why why;
    RP_AUTO_HOST_SET rp_host_set busy = {0};
    if (rp_placement_make(&why)) return hosts.ops->lost(NULL, false, why.text);
    RP_EACH_HOST (host, &rp_pool.all)
        if (host->count) rp_host_set_add(&busy, host);
    grow(&busy, drop_the_idle);
}

static void on_settled(const rp_mail *mail)
{
    (void)mail;
    if (!hosts.ending) hosts.settled();
}

static void on_hello(const rp_mail *mail)
{
    rp_host *host = sender_of(mail);
    if (!host) return;
    host->suspect = false;
    host->cores = (int)rp_json_int(mail->record, "cores");
    host->threads = (int)rp_json_int(mail->record, "threads");
    host->relay = json_object_get(rp_json_field(mail->record, "relay"));
}

static void on_card(const rp_mail *mail)
{
    rp_host *host = sender_of(mail);
    if (host) host->card = json_object_get(rp_json_field(mail->record, "card"));
}

static void on_where(const rp_mail *mail)
{
    const rp_host *host = rp_placement_host_of((int)rp_json_int(mail->record, "rank"));
    rp_json *place = RP_MESSAGE("place", "ranks", rp_json_from_ints(host->ranks, host->count));
    rp_json_set(place, "name", host->listed.name);
    rp_json_set(place, "card", json_object_get(host->card));
    rp_hosts_broadcast(place);
}

static void on_lost(const rp_mail *mail)
{
    rp_host *host = sender_of(mail);
    hosts.safe_from = RP_MAX(hosts.safe_from, rp_now() + (double)rp_json_int(mail->record, "wait_ms") / 1000);
    if (!host) return;
    RP_AUTO char *ranks = rp_ranks_text(host->ranks, host->count);
    RP_AUTO char *text = rp_format("%s%s%s", rp_json_text(mail->record, "text"),
                                   host->count > 1 ? "; it had ranks "
                                   : host->count   ? "; it had rank "
                                                   : "",
                                   ranks);
    host->suspect = true;
    trouble(host, !hosts.launched || rp_json_int(mail->record, "silent"), text);
}

static void on_unfit(const rp_mail *mail)
{
    if (sender_of(mail)) trouble(sender_of(mail), true, rp_json_text(mail->record, "text"));
}

static void on_other(const rp_mail *mail) { rp_mail_route(mail, hosts.ops->routes); }

static void on_mail(const rp_mail *mail)
{
    static const rp_route routes[] = {{"settled", on_settled}, {"hello", on_hello},       {"card", on_card},
                                      {"where", on_where},     {"prepared", on_prepared}, {"lost", on_lost},
                                      {"unfit", on_unfit},     {NULL, on_other}};
    rp_mail_route(mail, routes);
}

static void clear_away(void)
{
    rp_kill_descendants(hosts.inherited);
    RP_EACH_HOST (host, &hosts.crew) discharge(host);
    RP_EACH_HOST (host, &rp_pool.all) host->count = 0;
    hosts.ops->gone(RP_MAX(hosts.safe_from - rp_now(), 0));
}

static void on_branches_gone(void) { rp_agents_dismiss(clear_away); }

void rp_hosts_start(const rp_hosts_ops *ops)
{
    static const rp_branches_ops branches = {on_mail, on_branches_gone};
    if (!hosts.inherited) hosts.inherited = rp_children_of(getpid());
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    json_object_put(hosts.briefing), json_object_put(hosts.newcomers), free(hosts.crew.hosts), free(hosts.failure);
    hosts = (__typeof__(hosts)){ops, rp_orders_briefing(), .inherited = hosts.inherited};
    rp_handshake_set_secret(rp_json_text(hosts.briefing, "secret"));
    rp_branches_open(&branches, hosts.briefing);
    RP_AUTO_HOST_SET rp_host_set needed = {0};
    rp_placement_foresee(&needed);
    grow(&needed, place);
}

void rp_hosts_end(int grace)
{
    hosts.ending = true;
    rp_hosts_broadcast(RP_MESSAGE("end", "grace", grace));
}
