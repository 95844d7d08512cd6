/* What comes in: takes frames from the transports, and pairs messages with receives. */
#ifndef RP_MPI_INBOX_H
#define RP_MPI_INBOX_H

#include "mpi/frame.h"

/* A message that came before its receive. It gets a number only if a matching probe hands it to the program. */
typedef struct {
    rp_object object;
    rp_arrived arrived;
    rp_comm *comm; /* of that probe, with a reference */
    int peer;
    int64_t size;
    rp_envelope frame[]; /* EAGER or an offer, whole */
} rp_message;

rp_deliver rp_inbox_deliver;

/* Takes the ACCESS frames, under the same rules. */
extern rp_deliver *rp_inbox_on_access;

/* Starts a receive, which may complete before this returns. */
void rp_inbox_receive(rp_request *receive);

int rp_inbox_cancel(rp_request *receive);

/* The oldest message that a receive with this key would get, or NULL. With `take`, no other receive can get it. */
rp_message *rp_inbox_probe(rp_key key, bool take);

/* Starts a receive of a message that was taken, and frees the message. */
void rp_inbox_accept(rp_message *message, rp_request *receive);

#endif
