/* Long messages between device buffers on one host, which never pass through host memory.
 *
 * The receiver owns a staging buffer on its device for each sender, and shares it by IPC. It sends DEVICE_FETCH; the
 * sender copies one chunk into the staging buffer and answers DEVICE_DATA; the receiver copies the chunk into place.
 * The program's own allocations are never exported, since that would prevent their checkpoint.
 *
 * A sender writes only while it has room for the answer, so a drain leaves every staging buffer empty. It declines a
 * DEVICE_FETCH of an earlier epoch, or whose buffer it cannot open, with a DEVICE_DATA of size 0. */
#ifndef RP_MPI_DEVICE_TRANSFER_H
#define RP_MPI_DEVICE_TRANSFER_H

#include "mpi/frame.h"

/* Whether the offer of `send` to `link` is to be a DEVICE_OFFER. */
bool rp_device_transfer_is_eligible(const rp_request *send, const rp_link *link);

/* Starts on a DEVICE_OFFER of `send` that `receive` has matched. */
void rp_device_transfer_accept(int peer, rp_request *send, rp_request *receive);

/* Handlers for the two kinds of frame. */
void rp_device_transfer_handle_fetch(int peer, const rp_device_frame *frame);
void rp_device_transfer_handle_data(int peer, const rp_device_frame *frame);

/* Closes the staging buffers of other ranks, which must happen before those free them. They are opened again on demand.
 */
void rp_device_transfer_quiesce(void);

/* Closes those, and frees this rank's own. */
void rp_device_transfer_detach(void);

#endif
