#include "cr/member.h"

bool rp_member_interpose(rp_member *member, rp_act act)
{
    bool running = member->state == RP_MEMBER_RUNNING;
    if (!running && member->state != RP_MEMBER_QUIESCED) return false;
    if (running) member->act(member, RP_ACT_HOLD);
    member->act(member, act);
    if (running) member->act(member, RP_ACT_LET_GO);
    return true;
}

bool rp_member_obey(rp_member *member, rp_order order)
{
    if (order == RP_ORDER_CONNECT) return rp_member_interpose(member, RP_ACT_CONNECT);
    if (order == RP_ORDER_ATTACH && member->state == RP_MEMBER_JOINED) {
        member->act(member, RP_ACT_ATTACH);
        member->state = RP_MEMBER_RUNNING;
        if (member->finalizing) member->report(member, RP_REPORT_FINALIZING);
        member->act(member, RP_ACT_LET_GO);
    } else if (order == RP_ORDER_QUIESCE && member->state == RP_MEMBER_RUNNING) {
        member->act(member, RP_ACT_HOLD);
        member->act(member, RP_ACT_QUIESCE);
        member->state = RP_MEMBER_QUIESCED;
        member->report(member, RP_REPORT_QUIESCED);
    } else if (order == RP_ORDER_CONTINUE && member->state == RP_MEMBER_QUIESCED) {
        member->act(member, RP_ACT_CONTINUE);
        member->state = RP_MEMBER_RUNNING;
        member->act(member, RP_ACT_LET_GO);
    } else if (order == RP_ORDER_DETACH && (member->state == RP_MEMBER_QUIESCED || member->state == RP_MEMBER_JOINED)) {
        if (member->state == RP_MEMBER_QUIESCED) member->act(member, RP_ACT_DRAIN), member->act(member, RP_ACT_DETACH);
        member->state = RP_MEMBER_JOINED;
        member->report(member, RP_REPORT_DETACHED);
        member->act(member, RP_ACT_REJOIN);
    } else if (order == RP_ORDER_UNPLUG && member->state == RP_MEMBER_QUIESCED) {
        member->act(member, RP_ACT_UNPLUG);
        member->state = RP_MEMBER_JOINED;
        member->report(member, RP_REPORT_UNPLUGGED);
    } else if (order == RP_ORDER_RELEASE && member->state == RP_MEMBER_RUNNING) {
        member->act(member, RP_ACT_HOLD);
        member->act(member, RP_ACT_DETACH);
        member->state = RP_MEMBER_RELEASED;
        member->act(member, RP_ACT_LEAVE);
        member->act(member, RP_ACT_LET_GO);
    } else {
        return false;
    }
    return true;
}

void rp_member_finalize(rp_member *member)
{
    member->finalizing = true;
    member->report(member, RP_REPORT_FINALIZING);
}
