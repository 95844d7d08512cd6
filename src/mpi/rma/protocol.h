/* What an origin sends to a target. Each target carries out one origin's orders in their order, inside MPI or on its
 * service thread, so accumulates are atomic and ordered. All of it is frames and messages, and so outlasts any restart.
 *
 * An order is one ACCESS frame. Its body is the description of the target's datatype, and then the origin's data. A
 * body that does not fit the frame is a message of the window's communicator with the order's tag. A reply has
 * the next tag, since two ranks may be each other's origin.
 */
#ifndef RP_MPI_RMA_PROTOCOL_H
#define RP_MPI_RMA_PROTOCOL_H

#include "mpi/frame.h"
#include "mpi/rma/window.h"

/* The tags that are no order's. */
enum { RP_TAG_POSTED, RP_TAG_COMPLETED, RP_FIRST_ORDER_TAG };

typedef enum {
    RP_ORDER_UPDATE, /* applies the operation; a put is MPI_REPLACE, and a get MPI_NO_OP */
    RP_ORDER_SWAP,   /* the data is the new value, and then the one to compare with */
    RP_ORDER_LOCK_SHARED,
    RP_ORDER_LOCK_EXCLUSIVE,
    RP_ORDER_FLUSH, /* this and the next reply with the first error since the last of them */
    RP_ORDER_UNLOCK,
    RP_ORDER_RETRY,      /* the lock has been given up directly; this one jumps the queue */
    RP_ORDER_FENCE,      /* holds up the origin's later orders until the target has all such */
    RP_ORDER_BUSY_FENCE, /* the same, from an origin that has sent orders to anyone in this epoch */
} rp_access_kind;

typedef enum {
    RP_BODY_INLINE,
    RP_BODY_APART,
    RP_BODY_DIRECT, /* the description is inline, and the data of a put goes from memory to memory */
} rp_body_place;

typedef struct {
    rp_envelope envelope; /* its source is the origin's rank in the window, and its tag the order's */
    rp_win *window;
    uint8_t kind, place;
    bool replies, atomic;

    int32_t operation;
    int64_t offset, count; /* in bytes from the part's base; of the datatype */
    int64_t body_size;
    int64_t body[];
} rp_order_frame;

enum { RP_INLINE_BODY = RP_FRAME_FLOOR - sizeof(rp_order_frame) };

static inline int rp_reply_tag(const rp_order_frame *frame) { return frame->envelope.tag + 1; }

/* Starts a message that calls `then` and is gone when it is done. */
void rp_rma_message(rp_win *window, bool sending, rp_data data, int peer, int tag, void (*then)(rp_request *),
                    void *owner);

#endif
