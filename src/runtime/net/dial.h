/* Connects to the daemon that a card describes. Its addresses are tried in turn, without waiting long for any, and
 * the first at which that very daemon greets us is used. */
#ifndef RP_RUNTIME_NET_DIAL_H
#define RP_RUNTIME_NET_DIAL_H

#include "runtime/net/handshake.h"
#include "util/json.h"

/* Gets the socket, or -1 and the reason. That is NULL if the daemon declined the call. */
typedef void rp_dialled(void *context, int fd, const char *failure);

/* `done` is called once, from the loop. The card learns which addresses do not answer. */
void rp_dial(rp_json *card, rp_purpose purpose, rp_dialled *done, void *context);

#endif
