/* What lies below one point of the tree of daemons: the nodes on this host, and the relays of other hosts with all
 * that lies below them. The launcher is the root, and each relay is such a point too.
 *
 * These messages going down are acted on at each point:
 *   adopt  {hosts, growing}  makes a tree of the hosts, starting daemons where needed. Ids ascend. Unless growing,
 *                            branches that are not named are set aside, and a relay that gets a new parent leaves
 *                            the old one. No output or announcement may be on its way meanwhile.
 *   prune                    ends what was set aside.
 *   end    {grace}           ends everything.
 * Any other goes to the host whose id is in its field "to", or else to all.
 *
 * Going up, "ready" is passed on when all branches have said it, and "settled" when an adopt or a prune is complete.
 * Messages from a node get its id in the field "host". A daemon that fails is reported by
 *   lost   {host, text, silent, wait_ms}   `wait_ms` is how long its ranks, or those below it, may go on running. */
#ifndef RP_RUNTIME_TREE_BRANCHES_H
#define RP_RUNTIME_TREE_BRANCHES_H

#include "runtime/channel.h"

/* A relay speaks at least once in each tick, and errmgr_host_timeout is this many of them. */
enum { RP_TICKS_PER_TIMEOUT = 15 };

typedef struct {
    void (*up)(const rp_mail *mail);
    void (*gone)(void); /* after "end", no branch is left */
} rp_branches_ops;

/* The briefing has what every daemon must know from its start: version, secret, settings, checkpointable, fenced,
 * signal and group. */
void rp_branches_open(const rp_branches_ops *ops, rp_json *briefing);

/* Takes over the reference to the record. */
void rp_branches_send(rp_json *record, const void *bytes, size_t size);

/* Applies a briefing in a daemon. */
int rp_briefing_accept(const rp_json *briefing, rp_why *why);

#endif
