/* The frames that ranks exchange. All ranks of a job run the same library, so this layout has no version.
 *
 * A short message is one EAGER frame. A long or synchronous one is an OFFER, which waits at the receiver like any
 * message. Once it is matched, the receiver takes bytes from the sender's window and says TAKEN, or says FETCH for
 * them; the sender answers a FETCH with DATA, or writes into the receiver's window and says WRITTEN. Each side is
 * done when it has counted every byte, so a transfer survives any change of transport. */
#ifndef RP_MPI_FRAME_H
#define RP_MPI_FRAME_H

#include "accelerator/accelerator.h"
#include "mpi/request.h"
#include "transport/fabric.h"

typedef enum {
    RP_FRAME_EAGER,
    RP_FRAME_OFFER,
    RP_FRAME_ATTENDED_OFFER, /* its sender is waiting for it, and will share the copying */
    RP_FRAME_ATTENDING,      /* by now, that holds for all its offers so far */
    RP_FRAME_FETCH,
    RP_FRAME_WINDOW, /* a FETCH is sent back, with a window in place of one that has lapsed */
    RP_FRAME_DATA,
    RP_FRAME_WRITTEN,
    RP_FRAME_TAKEN,
    RP_FRAME_CREDIT,
    RP_FRAME_RECALL, /* an offer, unless it has been matched */
    RP_FRAME_RECALLED,
    RP_FRAME_ACCESS,       /* to a window; see rma/protocol.h */
    RP_FRAME_DEVICE_OFFER, /* an OFFER of device memory on this host; see device_transfer.h */
    RP_FRAME_DEVICE_FETCH,
    RP_FRAME_DEVICE_DATA,
} rp_frame_kind;

/* The start of every frame. An EAGER frame's bytes follow it. */
typedef struct {
    uint64_t context;
    int32_t tag;
    uint32_t label; /* the source, and above it the kind. Bit fields would make the sender read the shared line. */
} rp_envelope;

/* Requests are named by their addresses, which a restart preserves. */
typedef struct {
    rp_envelope envelope;
    rp_request *send;
    int64_t size;
    rp_window window;
} rp_offer_frame; /* also RECALL */

typedef struct {
    rp_envelope envelope;
    rp_request *send, *receive;
    int64_t from, to;
    rp_window window;
} rp_fetch_frame; /* also WINDOW */

/* DATA has the offset of the bytes that follow; the other kinds have a number of bytes. */
typedef struct {
    rp_envelope envelope;
    rp_request *request;
    int64_t amount;
} rp_count_frame;

/* DEVICE_FETCH asks for `size` bytes from `offset`. DEVICE_DATA has only the size that was copied, and `epoch`. */
typedef struct {
    rp_envelope envelope;
    rp_request *send;
    int64_t offset, size;
    uint32_t epoch; /* in which `handle` is valid */
    rp_ipc_handle handle;
} rp_device_frame;

static inline rp_envelope rp_envelope_of(rp_frame_kind kind, rp_key key)
{
    return (rp_envelope){key.context, key.tag, kind << RP_RANK_BITS | key.source};
}

static inline rp_envelope rp_envelope_for(rp_frame_kind kind) { return rp_envelope_of(kind, (rp_key){0}); }
static inline rp_frame_kind rp_kind_of(const rp_envelope *envelope) { return envelope->label >> RP_RANK_BITS; }
static inline int rp_source_of(const rp_envelope *envelope) { return (int)(envelope->label % (1U << RP_RANK_BITS)); }

static inline rp_key rp_key_of(const rp_envelope *envelope)
{
    return (rp_key){envelope->context, rp_source_of(envelope), envelope->tag};
}

#endif
