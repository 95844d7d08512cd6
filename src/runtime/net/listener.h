/* A daemon's one listening TCP socket. A caller that cannot prove that it belongs to the job is dropped in silence. */
#ifndef RP_RUNTIME_NET_LISTENER_H
#define RP_RUNTIME_NET_LISTENER_H

#include "runtime/net/handshake.h"
#include "util/json.h"

typedef struct rp_caller rp_caller;

/* Returns the card, for the interfaces chosen as in rp_card_new. `ringing` gets each caller that has given its proof,
 * and must answer it, now or later. */
rp_json *rp_listen(const char *include, const char *exclude, void (*ringing)(rp_caller *, rp_purpose), rp_why *why);

/* Gives the verdict and frees the caller. Returns the socket, or -1 if it was declined or has hung up. */
int rp_answer(rp_caller *caller, bool accept);

#endif
