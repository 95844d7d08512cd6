/* The real coordinator, tallies, rosters and members, in a simulated tree of hosts. Links keep their order, and a seed
 * decides everything else: which link delivers next, when ranks act, and which step fails where. */
#include "unit.h"

#include "cr/coordinator.h"
#include "cr/roster.h"
#include "cr/tally.h"
#include "util/list.h"

#include <stdio.h>

/* Something that is on its way, or that is yet to happen. */
typedef struct {
    rp_item item;
    void (*happen)(void *subject, int what, uint32_t round);
    void *subject;
    int what;
    uint32_t round;
} event;

typedef struct host host;

typedef struct {
    rp_member member;
    host *host;
    rp_list orders, reports, own;
    bool held, attached, quiesced, waiting, finalizing, exited;
} rank;

/* A point of the tree. The launcher is one without ranks. */
struct host {
    rp_roster roster;
    rp_tally tally;
    host *parent, **children;
    int child_count, exits;
    rp_list down, up, own;
    rank *ranks;
    bool frozen, turnstile_shut;
    int work; /* counts the pieces begun, so that one that was replaced can tell */
    long messages;
};

static struct {
    rp_coordinator coordinator;
    host root, *hosts;
    int host_count, size, radix;
    rp_list **busy; /* the links that have events */
    int busy_count;
    int posting, frozen, saved, flushed, restored, released; /* ranks or hosts */
    int fault_odds, commits, steps;
    bool over, may_finalize, round_has_fault;
} job;

static void send(rp_list *link, void (*happen)(void *, int, uint32_t), void *subject, int what, uint32_t round)
{
    if (!link->first) job.busy[job.busy_count++] = link;
    rp_list_append(link, rp_memdup(&(event){.happen = happen, subject, what, round}, sizeof(event)));
}

static bool advance(void)
{
    if (!job.busy_count) return false;
    int chosen = draw(job.busy_count);
    RP_AUTO event *next = (event *)rp_list_take(job.busy[chosen]);
    if (!job.busy[chosen]->first) job.busy[chosen] = job.busy[--job.busy_count];
    next->happen(next->subject, next->what, next->round);
    return true;
}

/* Ranks */

enum { HANG_UP = -1 };

static int seat_of(const rank *one) { return (int)(one - one->host->ranks); }

static void on_dialled(void *subject, int what, uint32_t round)
{
    (void)what, (void)round;
    REQUIRE(!((host *)subject)->roster.detaching);
    rp_roster_dialled(&((host *)subject)->roster);
}

static void on_report(void *subject, int report, uint32_t round)
{
    rank *from = subject;
    rp_roster *roster = &from->host->roster;
    REQUIRE(report == HANG_UP ? rp_roster_hang_up(roster, seat_of(from))
                              : rp_roster_report(roster, seat_of(from), report));
    if (report == RP_REPORT_DIAL) send(&from->own, on_dialled, from->host, 0, round);
}

static void report(rp_member *member, rp_report kind) { send(&((rank *)member)->reports, on_report, member, kind, 0); }

static void join(void *subject, int what, uint32_t round)
{
    (void)what, (void)round;
    rank *one = subject;
    if (!(one->waiting = one->host->turnstile_shut)) report(&one->member, RP_REPORT_JOIN);
}

/* What the program does, whenever it gets into the library. */
static void run_program(void *subject, int what, uint32_t round)
{
    (void)what, (void)round;
    rank *one = subject;
    if (one->held || one->host->frozen || one->exited) return;
    if (one->member.state == RP_MEMBER_RELEASED) {
        one->exited = true;
        if (++one->host->exits == one->host->roster.count) rp_roster_exit(&one->host->roster);
    } else if (job.may_finalize && !one->finalizing) {
        one->finalizing = true;
        rp_member_finalize(&one->member);
    } else if (!one->finalizing && !draw(4)) {
        report(&one->member, RP_REPORT_DIAL);
    }
}

static void act(rp_member *member, rp_act what)
{
    rank *one = (rank *)member;
    REQUIRE(one->held == (what != RP_ACT_HOLD) && (!one->host->frozen || what == RP_ACT_LEAVE));
    if (what == RP_ACT_HOLD || what == RP_ACT_LET_GO) one->held = what == RP_ACT_HOLD;
    if (what == RP_ACT_LET_GO) send(&one->own, run_program, one, 0, 0);
    if (what == RP_ACT_ATTACH) REQUIRE(!one->attached), one->attached = true, one->quiesced = false, job.posting++;
    if (what == RP_ACT_QUIESCE) REQUIRE(!one->quiesced), one->quiesced = true, job.posting--;
    if (what == RP_ACT_CONTINUE) REQUIRE(one->quiesced), one->quiesced = false, job.posting++;
    if (what == RP_ACT_DRAIN) REQUIRE(!job.posting); /* or a frame could still come after it */
    if (what == RP_ACT_DETACH) REQUIRE(one->attached), one->attached = false, job.posting -= !one->quiesced;
    if (what == RP_ACT_REJOIN || what == RP_ACT_LEAVE) send(&one->reports, on_report, one, HANG_UP, 0);
    if (what == RP_ACT_REJOIN) send(&one->reports, join, one, 0, 0);
    job.released += what == RP_ACT_LEAVE;
}

static void on_order(void *subject, int order, uint32_t round)
{
    (void)round;
    REQUIRE(rp_member_obey(subject, order));
}

/* Hosts */

enum { FAILED = -1 };

static void on_ready(void *subject, int step, uint32_t round)
{
    host *point = subject;
    point->messages++;
    if (step != FAILED && !rp_tally_count(&point->tally, step, round)) return;
    if (point->parent) send(&point->up, on_ready, point->parent, step, round);
    else if (step == FAILED) rp_coordinator_fail(&job.coordinator, round);
    else rp_coordinator_ready(&job.coordinator, step, round);
}

static void order(rp_roster *roster, int seat, rp_order what)
{
    rank *one = &((host *)roster)->ranks[seat];
    send(&one->orders, on_order, one, what, 0);
}

static void ready(rp_roster *roster, rp_step step)
{
    send(&((host *)roster)->own, on_ready, roster, step, roster->round);
}

static bool anyone_present(const host *here)
{
    for (int seat = 0; seat < here->roster.count; seat++)
        if (here->ranks[seat].reports.first || here->roster.seats[seat].state != RP_SEAT_AWAY) return true;
    return false;
}

static void finish_work(void *subject, int step, uint32_t work)
{
    host *here = subject;
    if ((int)work != here->work) return;
    if (step < RP_STEP_DEPART && job.fault_odds && !draw(job.fault_odds)) {
        job.round_has_fault = true;
        return send(&here->own, on_ready, here, FAILED, here->roster.round);
    }
    if (step == RP_STEP_FREEZE && anyone_present(here)) return send(&here->own, finish_work, here, step, work);
    if (step == RP_STEP_SAVE) REQUIRE(job.coordinator.failed || (job.frozen == job.host_count && !job.posting));
    if (step == RP_STEP_DEPART) REQUIRE(job.coordinator.failed || job.restored == job.host_count);
    if (step == RP_STEP_QUIESCE || step == RP_STEP_RESUME) here->turnstile_shut = step == RP_STEP_QUIESCE;
    if (step == RP_STEP_FREEZE || step == RP_STEP_RESUME) {
        job.frozen += (step == RP_STEP_FREEZE) - here->frozen;
        here->frozen = step == RP_STEP_FREEZE;
    }
    job.saved += step == RP_STEP_SAVE;
    job.flushed += step == RP_STEP_FLUSH;
    job.restored += step == RP_STEP_RESTORE;
    for (rank *one = here->ranks; step == RP_STEP_RESUME && one < here->ranks + here->roster.count; one++) {
        if (one->waiting) join(one, 0, 0);
        else send(&one->own, run_program, one, 0, 0);
    }
    rp_roster_worked(&here->roster);
}

static void work(rp_roster *roster, rp_step step)
{
    host *here = (host *)roster;
    if (step == RP_STEP_QUIESCE) here->turnstile_shut = true;
    send(&here->own, finish_work, here, step, ++here->work);
}

static void on_step(void *subject, int step, uint32_t round)
{
    host *point = subject;
    rp_tally_enter(&point->tally, round);
    point->messages += point->child_count;
    for (int i = 0; i < point->child_count; i++)
        send(&point->children[i]->down, on_step, point->children[i], step, round);
    if (point->parent) rp_roster_step(&point->roster, step, round);
}

/* The launcher */

static void regrouped(void *subject, int step, uint32_t round) { rp_coordinator_ready(subject, step, round); }

static void broadcast(rp_coordinator *coordinator, rp_step step)
{
    job.steps++;
    if (step == RP_STEP_REGROUP) send(&job.root.own, regrouped, coordinator, step, coordinator->round);
    else on_step(&job.root, step, coordinator->round);
}

static bool commit(rp_coordinator *coordinator)
{
    REQUIRE(!coordinator->failed && job.saved == job.host_count && job.flushed == job.host_count);
    job.round_has_fault = job.fault_odds && !draw(5);
    job.commits += !job.round_has_fault;
    return !job.round_has_fault;
}

static void finished(rp_coordinator *coordinator, bool succeeded)
{
    REQUIRE(succeeded != job.round_has_fault);
    REQUIRE(job.frozen == (succeeded && coordinator->plan == RP_PLAN_TERM ? job.host_count : 0));
}

static void exited(rp_coordinator *coordinator)
{
    (void)coordinator;
    REQUIRE(job.released == job.size);
    job.over = true;
}

/* Returns the number of levels below. */
static int plant(host *point, host *first, int count)
{
    int depth = 0;
    point->children = rp_zalloc(job.radix, sizeof(host *));
    for (int start; (start = rp_tree_split(count, job.radix, point->child_count)) < count;) {
        host *child = point->children[point->child_count++] = first + start;
        int run = rp_tree_split(count, job.radix, point->child_count) - start;
        child->parent = point;
        int below = plant(child, child + 1, run - 1);
        REQUIRE(below == rp_tree_depth(run, job.radix));
        depth = RP_MAX(depth, below + 1);
    }
    point->tally.children = point->child_count + (point != &job.root);
    return depth;
}

static int launch(int host_count, int ranks_each, int radix)
{
    static const rp_coordinator_ops coordinator_ops = {broadcast, commit, finished, exited};
    static const rp_roster_ops roster_ops = {order, work, ready};
    for (host *here = job.hosts; here < job.hosts + job.host_count; here++)
        free(here->children), free(here->roster.seats), free(here->ranks);
    free(job.root.children), free(job.hosts), free(job.busy);
    job = (__typeof__(job)){{.ops = &coordinator_ops},
                            .hosts = rp_zalloc(host_count, sizeof(host)),
                            host_count,
                            host_count * ranks_each,
                            radix};
    job.busy = rp_zalloc(3L * (job.size + host_count + 1), sizeof(rp_list *));
    for (host *here = job.hosts; here < job.hosts + host_count; here++) {
        here->roster.ops = &roster_ops;
        rp_roster_seat(&here->roster, rp_zalloc(ranks_each, sizeof(rp_seat)), ranks_each);
        here->ranks = rp_zalloc(ranks_each, sizeof(rank));
        for (rank *one = here->ranks; one < here->ranks + ranks_each; one++) {
            *one = (rank){{.act = act, .report = report}, here, .held = true};
            send(&one->reports, join, one, 0, 0);
        }
    }
    return plant(&job.root, job.hosts, host_count);
}

static void take_round(rp_plan plan)
{
    job.saved = job.flushed = job.restored = 0;
    job.round_has_fault = false;
    rp_coordinator_begin(&job.coordinator, plan);
    while (job.coordinator.step) REQUIRE(advance());
}

static void let_finalize(void)
{
    job.may_finalize = true;
    for (host *here = job.hosts; here < job.hosts + job.host_count; here++)
        for (rank *one = here->ranks; one < here->ranks + here->roster.count; one++)
            send(&one->own, run_program, one, 0, 0);
}

/* A restart finds every rank as a --term left it, and has new daemons. */
static void restart(void)
{
    int odds = job.fault_odds;
    job.fault_odds = 0;
    take_round(RP_PLAN_RESTART);
    job.fault_odds = odds;
}

PROPERTY(any_round_at_any_moment_with_a_fault_at_any_step, 400)
{
    launch(1 + draw(12), 1 + draw(4), 1 + draw(4));
    job.fault_odds = draw(2) ? 8 * job.host_count : 0;
    for (int round = 0, finalize_at = draw(30); round < 25 && !job.over; round++) {
        if (round == finalize_at) let_finalize();
        for (int events = draw(draw(2) ? 10 : 40 * job.size); events-- && advance();) continue;
        rp_plan plan = (rp_plan[]){RP_PLAN_CONTINUE, RP_PLAN_PAUSE, RP_PLAN_TERM, RP_PLAN_MIGRATE}[draw(4)];
        take_round(plan);
        if (plan == RP_PLAN_TERM && !job.coordinator.failed) restart();
    }
    let_finalize();
    while (advance()) continue;
    ck_assert(job.over);
}

EXAMPLE(the_work_of_a_checkpoint_depends_on_the_fan_out_and_not_on_the_size)
{
    enum { RADIX = 32, RANKS_EACH = 8 };
    long first = 0;
    for (int hosts = 125; hosts <= 12500; hosts *= 10) {
        int depth = launch(hosts, RANKS_EACH, RADIX);
        while (advance()) continue;
        job.root.messages = job.steps = 0;
        for (host *here = job.hosts; here < job.hosts + hosts; here++) here->messages = 0;
        take_round(RP_PLAN_CONTINUE);
        while (advance()) continue;
        long busiest = 0;
        for (const host *here = job.hosts; here < job.hosts + hosts; here++) busiest = RP_MAX(busiest, here->messages);
        printf("%6d ranks: %d levels; %ld messages at the launcher, at most %ld at a relay\n", job.size, depth,
               job.root.messages, busiest);
        first = first ? first : job.root.messages;
        ck_assert(job.commits == 1 && job.posting == job.size && depth <= 3);
        ck_assert(job.root.messages == first && first <= 2L * RADIX * job.steps &&
                  busiest <= (2L * RADIX + 1) * job.steps);
    }
    job.fault_odds = 4 * job.host_count;
    for (int round = 0; round < 4; round++) take_round(round % 2 ? RP_PLAN_MIGRATE : RP_PLAN_CONTINUE);
    let_finalize();
    while (advance()) continue;
    ck_assert(job.over && job.size == 100000);
}
