/* What goes out to each peer, in order: sends, and the protocol's own frames. Whatever finds no room in the
 * transport waits here, which is also how a quiesced rank holds its replies. Flow control is here too. */
#ifndef RP_MPI_OUTBOX_H
#define RP_MPI_OUTBOX_H

#include "mpi/frame.h"

/* The peers that have something waiting. */
extern rp_list rp_outbox_backlog;

/* How many long sends are under way. */
extern int64_t rp_outbox_offers;

/* Makes room for the ranks that the job has now. */
void rp_outbox_resize(int job_size);

/* Whether anything is waiting to go to that peer. */
bool rp_outbox_is_blocked(int peer);

/* Sends the whole message now if it is short and nothing is in its way. The buffer is then free again. */
bool rp_outbox_try(int peer, rp_envelope envelope, const char *bytes, int64_t size);

/* Starts a send, which may complete before this returns. May poll, so it is not for use while delivering. */
void rp_outbox_send(rp_request *send);

/* Opens a long send's window for this attachment, if it can have one. */
const rp_window *rp_send_expose(rp_request *send, rp_link *link);

/* The program has begun to wait for a send, or that has ended without. See rp_request's `overlooked`. */
void rp_outbox_attend(rp_request *send, bool waiting);

int rp_outbox_cancel(rp_request *send);

/* Sends a copy of a frame, now or later. */
void rp_outbox_post(int peer, const void *frame, size_t size);
void rp_outbox_post_count(int peer, rp_frame_kind kind, rp_request *request, int64_t amount);

/* Sends what there is room for. Returns whether there was any. */
bool rp_outbox_flush(void);

/* The receiver no longer holds an EAGER message of `size` bytes from this peer. */
void rp_credit_earn(int peer, int64_t size);

/* A CREDIT frame has come. */
void rp_credit_return(int peer, int64_t amount);

#endif
