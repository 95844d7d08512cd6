/* Makes the TCP connections between this host's ranks and any others, and hands them to the ranks.
 *
 * A pair gets one connection, even if both ranks ask at once. The rank that is called has it before the caller does,
 * and a host is not quiesced while it is making one. So by the time of a drain, both ends know of every connection. */
#ifndef RP_RUNTIME_NODE_SWITCHBOARD_H
#define RP_RUNTIME_NODE_SWITCHBOARD_H

#include "runtime/node/node.h"

/* Starts taking calls, if it has not yet, and sends the launcher our card. */
int rp_switchboard_open(rp_why *why);

/* The ranks have been told to attach. Calls of this epoch are put through from now on. */
void rp_switchboard_attach(void);

/* They are about to be told to let go of their transports. */
void rp_switchboard_detach(void);

/* A rank's DIAL and LOST reports. */
void rp_switchboard_dial(int from, int to);
void rp_switchboard_lost(int from, int to);

#endif
