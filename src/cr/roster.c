#include "cr/roster.h"

void rp_roster_seat(rp_roster *roster, rp_seat *seats, int count)
{
    roster->seats = seats;
    roster->count = count;
    for (int state = 0; state < RP_SEAT_STATES; state++) roster->in_state[state] = 0;
    for (int seat = 0; seat < count; seat++) roster->in_state[seats[seat].state]++;
    roster->all_exited = false;
}

static void move(rp_roster *roster, int seat, rp_seat_state state)
{
    rp_seat *moved = &roster->seats[seat];
    roster->in_state[moved->state]--;
    roster->in_state[moved->state = state]++;
    if (state == RP_SEAT_LEAVING || state == RP_SEAT_JOINED)
        roster->finalizing -= moved->finalizing, moved->finalizing = false;
}

static void order_all(rp_roster *roster, rp_seat_state from, rp_order order, rp_seat_state to)
{
    for (int seat = 0; seat < roster->count; seat++) {
        if (roster->seats[seat].state != from) continue;
        move(roster, seat, to);
        roster->unanswered += order == RP_ORDER_QUIESCE;
        if (order == RP_ORDER_RELEASE) roster->seats[seat].in_mpi = false;
        roster->ops->order(roster, seat, order);
    }
}

static void announce(rp_roster *roster, rp_step step, bool due)
{
    if (!due || roster->announced[step]) return;
    roster->announced[step] = true;
    roster->ops->ready(roster, step);
}

static void settle(rp_roster *roster)
{
    rp_step step = roster->step;
    bool ranks_ready = step == RP_STEP_QUIESCE  ? !roster->unanswered && !roster->dialling
                       : step == RP_STEP_DETACH ? roster->in_state[RP_SEAT_AWAY] == roster->count
                       : step == RP_STEP_UNPLUG ? !roster->in_state[RP_SEAT_DETACHING]
                                                : true;
    if (step && ranks_ready && !roster->working) {
        roster->step = RP_STEP_NONE;
        if (step == RP_STEP_RESUME) roster->holding = false;
        roster->ops->ready(roster, step);
    }
    if (roster->holding) return;
    announce(roster, RP_STEP_ATTACH, roster->in_state[RP_SEAT_JOINED] == roster->count);
    announce(roster, RP_STEP_RELEASE,
             roster->in_state[RP_SEAT_RUNNING] == roster->count && roster->finalizing == roster->count);
    announce(roster, RP_STEP_EXIT, roster->all_exited);
}

void rp_roster_step(rp_roster *roster, rp_step step, uint32_t round)
{
    if (round != roster->round) {
        for (int each = 0; each < RP_STEPS; each++) roster->announced[each] = false;
        roster->round = round;
        roster->holding = true;
    }
    switch (step) {
    case RP_STEP_ATTACH: order_all(roster, RP_SEAT_JOINED, RP_ORDER_ATTACH, RP_SEAT_RUNNING); break;
    case RP_STEP_RELEASE: order_all(roster, RP_SEAT_RUNNING, RP_ORDER_RELEASE, RP_SEAT_LEAVING); break;
    case RP_STEP_QUIESCE: order_all(roster, RP_SEAT_RUNNING, RP_ORDER_QUIESCE, RP_SEAT_QUIESCED); break;
    case RP_STEP_DETACH:
        roster->detaching = true;
        order_all(roster, RP_SEAT_QUIESCED, RP_ORDER_DETACH, RP_SEAT_DETACHING);
        order_all(roster, RP_SEAT_JOINED, RP_ORDER_DETACH, RP_SEAT_DETACHING);
        break;
    case RP_STEP_UNPLUG: order_all(roster, RP_SEAT_QUIESCED, RP_ORDER_UNPLUG, RP_SEAT_DETACHING); break;
    case RP_STEP_RESUME:
        roster->detaching = false;
        order_all(roster, RP_SEAT_QUIESCED, RP_ORDER_CONTINUE, RP_SEAT_RUNNING);
        break;
    default: break;
    }
    if (step == RP_STEP_ATTACH || step == RP_STEP_RELEASE) {
        roster->announced[step] = false; /* a script may run one MPI program after another */
        return;
    }
    roster->step = step;
    roster->working = true;
    roster->ops->work(roster, step);
}

void rp_roster_worked(rp_roster *roster)
{
    roster->working = false;
    settle(roster);
}

void rp_roster_dialled(rp_roster *roster)
{
    roster->dialling--;
    settle(roster);
}

bool rp_roster_report(rp_roster *roster, int seat, rp_report report)
{
    rp_seat *from = &roster->seats[seat];
    if (report == RP_REPORT_JOIN && from->state == RP_SEAT_AWAY) {
        from->in_mpi = true;
        move(roster, seat, roster->detaching ? RP_SEAT_DETACHING : RP_SEAT_JOINED);
        if (roster->detaching) roster->ops->order(roster, seat, RP_ORDER_DETACH);
    } else if (report == RP_REPORT_QUIESCED && roster->unanswered) {
        roster->unanswered--;
    } else if (report == RP_REPORT_DETACHED && from->state == RP_SEAT_DETACHING) {
        move(roster, seat, RP_SEAT_LEAVING);
    } else if (report == RP_REPORT_UNPLUGGED && from->state == RP_SEAT_DETACHING) {
        move(roster, seat, RP_SEAT_JOINED);
    } else if (report == RP_REPORT_DIAL) {
        roster->dialling++;
    } else if (report == RP_REPORT_FINALIZING && !from->finalizing) {
        from->finalizing = true;
        roster->finalizing++;
    } else {
        return false;
    }
    settle(roster);
    return true;
}

bool rp_roster_hang_up(rp_roster *roster, int seat)
{
    if (roster->seats[seat].state != RP_SEAT_LEAVING) return false;
    move(roster, seat, RP_SEAT_AWAY);
    settle(roster);
    return true;
}

void rp_roster_exit(rp_roster *roster)
{
    roster->all_exited = true;
    settle(roster);
}
