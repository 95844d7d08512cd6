#include "mpi/inbox.h"

#include "mpi/device_transfer.h"
#include "mpi/outbox.h"
#include "mpi/pack.h"
#include "mpi/transfer.h"

static rp_matcher matcher;

rp_deliver *rp_inbox_on_access;

RP_INLINE void pair(int peer, const rp_envelope *frame, int64_t size, rp_request *receive)
{
    int64_t fits = RP_MIN(size, rp_data_size(receive->data));
    receive->unmatched = false;
    rp_status_set(&receive->status, rp_source_of(frame), frame->tag, fits);
    if (rp_unlikely(fits < size)) receive->status.error = RP_ERR_TRUNCATE;
    if (rp_kind_of(frame) != RP_FRAME_EAGER) return rp_transfer_accept(peer, (const rp_offer_frame *)frame, receive);
    rp_unpack(receive->data, 0, frame + 1, fits);
    rp_credit_earn(peer, size);
    rp_request_complete(receive);
}

__attribute__((noinline)) static void keep(int peer, const rp_envelope *frame, size_t frame_size, int64_t size)
{
    rp_message *message = rp_alloc(sizeof *message + frame_size);
    message->arrived.entries[0].key = rp_key_of(frame);
    message->peer = peer;
    message->size = size;
    memcpy(message->frame, frame, frame_size);
    rp_match_arrive(&matcher, &message->arrived);
}

RP_INLINE void arrive(int peer, const rp_envelope *frame, size_t frame_size, int64_t size)
{
    rp_posted *posted = rp_match_take_posted(&matcher, rp_key_of(frame));
    if (rp_likely(posted)) pair(peer, frame, size, RP_CONTAINER(posted, rp_request, posted));
    else keep(peer, frame, frame_size, size);
}

static void recall(int peer, const rp_offer_frame *wanted)
{
    for (rp_item *item = matcher.arrivals.last; item; item = item->previous) {
        rp_message *message = RP_CONTAINER(item, rp_message, arrived);
        if (message->peer != peer || rp_kind_of(message->frame) == RP_FRAME_EAGER ||
            ((rp_offer_frame *)message->frame)->send != wanted->send)
            continue;
        rp_match_remove_arrived(&matcher, &message->arrived);
        free(message);
        return rp_outbox_post_count(peer, RP_FRAME_RECALLED, wanted->send, 0);
    }
}

__attribute__((noinline)) static void deliver_other(int source, const void *frame, size_t size)
{
    const rp_envelope *envelope = frame;
    const rp_count_frame *counted = frame;
    switch (rp_kind_of(envelope)) {
    case RP_FRAME_OFFER:
    case RP_FRAME_DEVICE_OFFER:
    case RP_FRAME_ATTENDED_OFFER: return arrive(source, frame, size, ((const rp_offer_frame *)frame)->size);
    case RP_FRAME_ATTENDING: return rp_transfer_share(source);
    case RP_FRAME_FETCH: return rp_transfer_serve(source, frame);
    case RP_FRAME_WINDOW: return rp_transfer_resume(source, frame);
    case RP_FRAME_DATA:
        rp_unpack(counted->request->data, counted->amount, counted + 1, (int64_t)(size - sizeof *counted));
        return rp_transfer_count(counted->request, (int64_t)(size - sizeof *counted));
    case RP_FRAME_WRITTEN:
    case RP_FRAME_TAKEN: return rp_transfer_count(counted->request, counted->amount);
    case RP_FRAME_CREDIT: return rp_credit_return(source, counted->amount);
    case RP_FRAME_ACCESS: return rp_inbox_on_access(source, frame, size);
    case RP_FRAME_DEVICE_FETCH: rp_device_transfer_handle_fetch(source, frame); break;
    case RP_FRAME_DEVICE_DATA: rp_device_transfer_handle_data(source, frame); break;
    case RP_FRAME_RECALL: return recall(source, frame);
    case RP_FRAME_RECALLED:
        counted->request->status.cancelled = true;
        return rp_transfer_count(counted->request, counted->request->remaining);
    default: rp_die("rank %d sent a frame of unknown kind %d", source, rp_kind_of(envelope));
    }
}

void rp_inbox_deliver(int source, const void *frame, size_t size)
{
    if (rp_likely(rp_kind_of(frame) == RP_FRAME_EAGER))
        arrive(source, frame, size, (int64_t)(size - sizeof(rp_envelope)));
    else deliver_other(source, frame, size);
}

rp_message *rp_inbox_probe(rp_key key, bool take)
{
    rp_arrived *found = matcher.arrivals.first ? rp_match_find_arrived(&matcher, key) : NULL;
    if (found && take) rp_match_remove_arrived(&matcher, found);
    return found ? RP_CONTAINER(found, rp_message, arrived) : NULL;
}

void rp_inbox_accept(rp_message *message, rp_request *receive)
{
    pair(message->peer, message->frame, message->size, receive);
    free(message);
}

void rp_inbox_receive(rp_request *receive)
{
    rp_message *message = rp_inbox_probe(receive->posted.entry.key, true);
    if (message) return rp_inbox_accept(message, receive);
    receive->unmatched = true;
    rp_match_post(&matcher, &receive->posted);
}

int rp_inbox_cancel(rp_request *receive)
{
    if (receive->done || !receive->unmatched) return RP_SUCCESS;
    rp_match_unpost(&matcher, &receive->posted);
    receive->unmatched = false;
    receive->status = RP_STATUS_EMPTY;
    receive->status.cancelled = true;
    rp_request_complete(receive);
    return RP_SUCCESS;
}
