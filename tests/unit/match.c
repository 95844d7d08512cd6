/* The matcher against the standard's rule, done by linear search. */
#include "unit.h"

#include "mpi/match.h"

enum { OPERATIONS = 6000 };

static rp_posted receives[OPERATIONS];
static rp_arrived messages[OPERATIONS];
static rp_key keys[OPERATIONS];
static enum { GONE, POSTED, ARRIVED } states[OPERATIONS];

static bool accepts(rp_key receive, rp_key message)
{
    if (receive.source == RP_ANY_SOURCE) receive.source = message.source;
    if (receive.tag == RP_ANY_TAG) receive.tag = message.tag;
    return receive.context == message.context && receive.source == message.source && receive.tag == message.tag;
}

static int oldest_partner(int of, bool is_receive)
{
    for (int i = 0; i < of; i++)
        if (is_receive ? states[i] == ARRIVED && accepts(keys[of], keys[i])
                       : states[i] == POSTED && accepts(keys[i], keys[of]))
            return i;
    return -1;
}

PROPERTY(each_takes_its_oldest_partner, 30)
{
    static rp_matcher matcher; /* which lasts as long as its process, here too */
    int variety = 1 + draw(20), wild = 2 + draw(20), bias = 0;
    for (int i = 0; i < OPERATIONS; i++) {
        if (i % 300 == 0) bias = draw(11);
        bool is_receive = draw(10) < bias;
        keys[i] = (rp_key){draw(2), is_receive && !draw(wild) ? RP_ANY_SOURCE : draw(variety),
                           is_receive && !draw(wild) ? RP_ANY_TAG : draw(variety)};
        int expected = oldest_partner(i, is_receive), cancelled = draw(i + 1);
        if (is_receive) {
            rp_arrived *found = rp_match_find_arrived(&matcher, receives[i].entry.key = keys[i]);
            REQUIRE(found == (expected < 0 ? NULL : &messages[expected]));
            found ? rp_match_remove_arrived(&matcher, found) : rp_match_post(&matcher, &receives[i]);
        } else {
            rp_posted *found = rp_match_take_posted(&matcher, messages[i].entries[0].key = keys[i]);
            REQUIRE(found == (expected < 0 ? NULL : &receives[expected]));
            if (!found) rp_match_arrive(&matcher, &messages[i]);
        }
        if (expected < 0) states[i] = is_receive ? POSTED : ARRIVED;
        else states[expected] = GONE;
        if (states[cancelled] == POSTED) rp_match_unpost(&matcher, &receives[cancelled]), states[cancelled] = GONE;
    }
}
