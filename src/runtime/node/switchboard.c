#include "runtime/node/switchboard.h"

#include "runtime/directory.h"
#include "runtime/loop.h"
#include "runtime/net/dial.h"
#include "runtime/net/listener.h"
#include "runtime/node/members.h"
#include "util/file.h"
#include "util/list.h"
#include "util/params.h"

enum { DIALS_AT_ONCE = 64 };

/* A connection usually breaks because a rank or a host has failed, and that makes the better message. */
static const double BLAME_DELAY = 2;

typedef enum { APART, DIALLING, CONNECTED } pair_state;

typedef struct {
    rp_item item;
    rp_purpose purpose;
    rp_json *place;    /* of a call that we make */
    rp_caller *caller; /* of one that we get */
    char *failure;
} call;

static struct {
    rp_json *card, *pairs; /* `pairs` is NULL while the ranks are detached */
    rp_list early, queued;
    int dialling;
} board;

static pair_state state_of(int ours, int theirs)
{
    RP_AUTO char *key = rp_format("%d %d", ours, theirs);
    return rp_json_int(board.pairs, key);
}

static void set_state(int ours, int theirs, pair_state state)
{
    RP_AUTO char *key = rp_format("%d %d", ours, theirs);
    rp_json_set(board.pairs, key, state);
}

static bool is_current(rp_purpose purpose) { return board.pairs && purpose.epoch == rp_node.epoch; }

static void put_through(int ours, int theirs, int fd)
{
    set_state(ours, theirs, CONNECTED);
    rp_members_hand_over(rp_node_rank(ours), theirs, fd);
}

/* If both ranks are dialling, the lower one's call stands. */
static void on_ringing(rp_caller *caller, rp_purpose purpose)
{
    if (purpose.epoch > rp_node.epoch)
        return rp_list_append(&board.early, rp_memdup(&(call){.purpose = purpose, .caller = caller}, sizeof(call)));
    pair_state state = state_of(purpose.to, purpose.from);
    bool wanted = state == APART || (state == DIALLING && purpose.from < purpose.to);
    int fd = rp_answer(caller, wanted && is_current(purpose) && rp_node_rank(purpose.to));
    if (fd >= 0) put_through(purpose.to, purpose.from, fd);
}

int rp_switchboard_open(rp_why *why)
{
    if (board.card) return 0;
    board.card = rp_listen(rp_params.btl_tcp_if_include, rp_params.btl_tcp_if_exclude, on_ringing, why);
    if (!board.card) return rp_fail(why, "%s; see btl_tcp_if_include and btl_tcp_if_exclude", why->text);
    rp_node_send(RP_MESSAGE("card", "card", json_object_get(board.card)));
    return 0;
}

void rp_switchboard_attach(void)
{
    rp_list early = board.early;
    board.early = (rp_list){0};

    json_object_put(board.pairs);
    board.pairs = json_object_new_object();
    rp_directory_forget();
    for (call *each; (each = (call *)rp_list_take(&early)); free(each)) on_ringing(each->caller, each->purpose);
}

void rp_switchboard_detach(void) { board.pairs = (json_object_put(board.pairs), NULL); }

static void discard(call *ended)
{
    json_object_put(ended->place);
    free(ended->failure);
    free(ended);
}

static void blame(void *context)
{
    call *failed = context;
    if (is_current(failed->purpose) || rp_node.roster.in_state[RP_SEAT_DETACHING])
        rp_node_fatal(1, true, "rank %d on %s %s", failed->purpose.from, rp_node.host, failed->failure);
    discard(failed);
}

static void dial_queued(void);

static void on_dialled(void *context, int fd, const char *failure)
{
    call *made = context;
    board.dialling--;
    if (fd >= 0 && is_current(made->purpose)) put_through(made->purpose.from, made->purpose.to, fd);
    else rp_close(&fd);
    if (failure && is_current(made->purpose)) {
        made->failure = rp_format("cannot connect to rank %d on %s: %s; see btl_tcp_if_include", made->purpose.to,
                                  rp_json_text(made->place, "name"), failure);
        rp_after(BLAME_DELAY, blame, made);
    } else {
        discard(made);
        rp_roster_dialled(&rp_node.roster);
    }
    dial_queued();
}

static void dial_queued(void)
{
    for (call *next; board.dialling < DIALS_AT_ONCE && (next = (call *)rp_list_take(&board.queued)); board.dialling++)
        rp_dial(rp_json_field(next->place, "card"), next->purpose, on_dialled, next);
}

static void on_located(void *context, rp_json *place)
{
    ((call *)context)->place = json_object_get(place);
    rp_list_append(&board.queued, context);
    dial_queued();
}

static void ask_parent(int rank) { rp_node_send(RP_MESSAGE("where", "rank", rank)); }

void rp_switchboard_dial(int from, int to)
{
    rp_why why;
    if (!board.pairs || state_of(from, to) != APART) return rp_roster_dialled(&rp_node.roster);
    if (rp_switchboard_open(&why)) return rp_node_fatal(1, false, "on %s, %s", rp_node.host, why.text);
    set_state(from, to, DIALLING);
    call *made = rp_memdup(&(call){.purpose = {from, to, rp_node.epoch}}, sizeof *made);
    if (!rp_node_rank(to)) return rp_directory_find(to, ask_parent, on_located, made);
    RP_AUTO_JSON rp_json *here = RP_MESSAGE("place", "card", json_object_get(board.card));
    rp_json_set(here, "name", (char *)rp_node.host);
    on_located(made, here);
}

/* Ranks that finalize close their connections, on each host as the word reaches it. */
void rp_switchboard_lost(int from, int to)
{
    bool finalizing = rp_node.roster.seats[rp_seat_of(rp_node_rank(from))].finalizing;
    call *broken = rp_memdup(&(call){.purpose = {from, to, rp_node.epoch}}, sizeof *broken);
    broken->failure = rp_format("has lost its connection to rank %d", to);
    if (!board.pairs && !rp_node.roster.in_state[RP_SEAT_DETACHING]) return discard(broken);
    rp_after(finalizing ? rp_params.errmgr_host_timeout : BLAME_DELAY, blame, broken);
}
