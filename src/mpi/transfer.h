/* Moves the bytes of long messages once they are matched, a bounded piece at a time. See frame.h. */
#ifndef RP_MPI_TRANSFER_H
#define RP_MPI_TRANSFER_H

#include "mpi/frame.h"

/* The ranges that this rank has to copy or send. */
extern rp_list rp_transfers;

/* Starts on an offer that `receive` has matched. Its status has the number of bytes that fit. */
void rp_transfer_accept(int peer, const rp_offer_frame *offer, rp_request *receive);

/* Sends a FETCH for the bytes from offset `from` to before `to`. `window` is the receiver's, or all zeroes. */
void rp_transfer_request_range(int peer, rp_request *send, rp_request *receive, int64_t from, int64_t to,
                               rp_window window);

/* An ATTENDING frame has come. */
void rp_transfer_share(int peer);

void rp_transfer_serve(int peer, const rp_fetch_frame *fetch);

/* A WINDOW frame has come. */
void rp_transfer_resume(int peer, const rp_fetch_frame *frame);

/* Counts bytes of a request as moved, and completes it with the last. */
void rp_transfer_count(rp_request *request, int64_t bytes);

/* Whether to move a piece though frames are coming in. A copy that has not begun gives way to those for a while, since
 * they may say that its sender will help. */
bool rp_transfer_is_due(void);

/* Moves one piece. Returns whether it could. */
bool rp_transfer_advance(void);

#endif
