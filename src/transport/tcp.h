/* What the TCP transport does for another that rides on it: it carries signals, in order, between the two ends of that
 * one. A rank that has no rider says so to each peer with an empty signal, and ignores those that it gets. */
#ifndef RP_TRANSPORT_TCP_H
#define RP_TRANSPORT_TCP_H

#include "transport/transport.h"

/* Before attach, and for that attachment. The rider then decides when this transport is polled. */
void rp_tcp_carry(rp_deliver *signalled);

/* A descriptor that is readable while something has come. */
int rp_tcp_poller(void);

/* Whether there is a connection. Asks for one if not. */
bool rp_tcp_reaches(int rank);

/* As a link's claim and post, on a connection. There is always room for a few short signals; for more, ask. */
bool rp_tcp_has_room(int rank);
void *rp_tcp_claim_signal(int rank, size_t size);
void rp_tcp_post_signal(int rank);

#endif
