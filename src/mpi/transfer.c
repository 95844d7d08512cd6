#include "mpi/transfer.h"

#include "mpi/device.h"
#include "mpi/device_transfer.h"
#include "mpi/outbox.h"
#include "mpi/pack.h"
#include "util/clock.h"

/* Bounds how long a checkpoint waits for a direct copy. */
enum { COPY_PIECE = 2 << 20, PAGE = 4096, PATIENCE = 256 };

/* Small enough for the receiver to unpack one piece while the sender packs the next. */
enum { PACKED_PIECE = 126 << 10 };

typedef struct {
    rp_item item;
    int peer;
    bool sending, is_kept; /* the second: the receiver has chosen to copy all of it */
    rp_request *request, *partner;
    int64_t from, to;
    int64_t copied;   /* directly, and not yet reported */
    rp_window window; /* the partner's */
    int waited;
} transfer;

rp_list rp_transfers;

static void add(transfer range) { rp_list_append(&rp_transfers, rp_memdup(&range, sizeof range)); }

void rp_transfer_count(rp_request *request, int64_t bytes)
{
    if (request->remaining -= bytes) return;
    if (rp_window_is_open(&request->window) && request->pin) request->pin->release(request->pin);
    rp_gauge *gauge = request->trial.start ? rp_fabric_link(request->trial.peer)->gauge : NULL;
    if (gauge)
        rp_gauge_note(gauge, request->status.bytes, request->trial.direct,
                      rp_clock_ns(CLOCK_MONOTONIC) - request->trial.start);
    rp_outbox_offers -= request->offered;
    if (request->overlooked) rp_outbox_attend(request, false);
    rp_request_complete(request);
}

void rp_transfer_request_range(int peer, rp_request *send, rp_request *receive, int64_t from, int64_t to,
                               rp_window window)
{
    rp_fetch_frame frame = {rp_envelope_for(RP_FRAME_FETCH), send, receive, from, to, window};
    rp_outbox_post(peer, &frame, sizeof frame);
}

static bool can_copy(const transfer *range, const rp_link *link)
{
    return rp_data_is_contiguous(range->request->data) && link->copy && range->window.epoch;
}

/* Leaves the bytes from `kept` on to the sender. */
static void hand_over(transfer *range, int64_t kept, bool direct)
{
    rp_transfer_request_range(range->peer, range->partner, range->request, kept, range->to,
                              direct ? rp_fabric_expose(rp_data_start(range->request->data)) : (rp_window){0});
    range->to = kept;
}

/* A sender that is away gets no work. One that waits does half: its own direct copy, or the first of two pipelined
 * ones where that is faster. */
static void share(transfer *range, const rp_link *link)
{
    bool direct = can_copy(range, link) && (size_t)range->to >= link->copy_threshold, is_trial = false;
    if (direct) direct = rp_gauge_prefers_direct(link->gauge, range->to, &is_trial);
    if (is_trial)
        range->request->trial = (__typeof__(range->request->trial)){rp_clock_ns(CLOCK_MONOTONIC), range->peer, direct};
    /* If both are sending, each has a copy to make already. */
    if (direct && rp_outbox_offers) range->is_kept = true;
    else hand_over(range, direct ? range->to / 2 & -PAGE : 0, direct);
}

/* A rank that many send to, and that has copies to make already, does better to let the others write. */
static bool is_only_receiving(void) { return rp_transfers.first && !rp_outbox_offers; }

void rp_transfer_accept(int peer, const rp_offer_frame *offer, rp_request *receive)
{
    int64_t size = receive->remaining = receive->status.bytes;
    receive->window.epoch = 0;
    receive->trial.start = 0;
    receive->offered = false;
    if (size < offer->size || !size) rp_outbox_post_count(peer, RP_FRAME_TAKEN, offer->send, offer->size - size);
    if (!size) return rp_request_complete(receive);
    if (rp_kind_of(&offer->envelope) == RP_FRAME_DEVICE_OFFER && rp_is_device_view(receive->data.type)) {
        rp_device_transfer_accept(peer, offer->send, receive);
        return;
    }

    const rp_link *link = rp_fabric_link(peer);
    transfer range = {.peer = peer, .request = receive, .partner = offer->send, .to = size, .window = offer->window};
    bool is_attended = rp_kind_of(&offer->envelope) == RP_FRAME_ATTENDED_OFFER;
    if (is_attended && link->copy_threshold) share(&range, link);
    else if (!can_copy(&range, link) || (is_attended && link->is_local && is_only_receiving()))
        hand_over(&range, 0, rp_data_is_contiguous(receive->data));
    if (range.to) add(range);
}

void rp_transfer_share(int peer)
{
    const rp_link *link = rp_fabric_link(peer);
    RP_EACH (item, &rp_transfers) {
        transfer *range = (transfer *)item;
        /* One that is empty has been handed over, and its request may be gone. */
        if (range->peer == peer && !range->sending && !range->is_kept && !range->from && range->to &&
            range->to == range->request->status.bytes && link->copy_threshold)
            share(range, link);
    }
}

void rp_transfer_serve(int peer, const rp_fetch_frame *fetch)
{
    fetch->send->unmatched = false;
    add((transfer){.peer = peer,
                   .sending = true,
                   .request = fetch->send,
                   fetch->receive,
                   fetch->from,
                   fetch->to,
                   .window = rp_data_is_contiguous(fetch->send->data) ? fetch->window : (rp_window){0}});
}

void rp_transfer_resume(int peer, const rp_fetch_frame *frame)
{
    add((transfer){
        .peer = peer, .request = frame->receive, frame->send, frame->from, frame->to, .window = frame->window});
}

static rp_copied copy_piece(transfer *range, rp_link *link)
{
    int64_t size = RP_MIN(range->to - range->from, COPY_PIECE);
    if (!link->copy || !rp_window_is_open(&range->window)) return RP_COPY_NEVER;
    rp_copied outcome = link->copy(link, range->sending, rp_data_start(range->request->data) + range->from,
                                   &range->window, range->from, size);
    if (outcome == RP_COPY_NEVER) range->window.epoch = 0;
    if (outcome == RP_COPY_DONE) range->from += size, range->copied += size;
    return outcome;
}

/* A window that has lapsed shows that both buffers are fit for direct copy, so the receiver gets a new one. Returns
 * false if there is no room for that yet. */
static bool renew_window(transfer *range, rp_link *link)
{
    rp_fetch_frame *frame = link->claim(link, sizeof *frame);
    if (!frame) return false;
    *frame =
        (rp_fetch_frame){rp_envelope_for(RP_FRAME_WINDOW),     range->request, range->partner, range->from, range->to,
                         *rp_send_expose(range->request, link)};
    link->post(link);
    range->from = range->to;
    return true;
}

static bool pack_piece(const transfer *range, rp_link *link, int64_t size)
{
    rp_count_frame *frame = link->claim(link, sizeof *frame + size);
    if (!frame) return false;
    *frame = (rp_count_frame){rp_envelope_for(RP_FRAME_DATA), range->partner, range->from};
    rp_pack(range->request->data, range->from, frame + 1, size);
    link->post(link);
    return true;
}

static bool deposit_piece(const transfer *range, rp_link *link, int64_t size)
{
    rp_count_frame written = {rp_envelope_for(RP_FRAME_WRITTEN), range->partner, size};
    return link->gather(link, &(rp_parts){&written, rp_data_start(range->request->data) + range->from, sizeof written,
                                          size, range->window.address + range->from});
}

static bool send_piece(transfer *range, rp_link *link)
{
    if (rp_window_has_lapsed(&range->window)) return renew_window(range, link);
    bool direct = link->gather && rp_window_is_open(&range->window);
    int64_t limit =
        direct ? RP_DEPOSIT_LIMIT : RP_MIN((int64_t)(link->frame_limit - sizeof(rp_count_frame)) & -64, PACKED_PIECE);
    int64_t size = RP_MIN(range->to - range->from, limit);
    if (!(direct ? deposit_piece : pack_piece)(range, link, size)) return false;
    range->from += size;
    rp_transfer_count(range->request, size);
    return true;
}

bool rp_transfer_is_due(void)
{
    transfer *range = (transfer *)rp_transfers.first;
    return range->sending || range->from || range->waited++ > PATIENCE;
}

bool rp_transfer_advance(void)
{
    transfer *range = (transfer *)rp_transfers.first;
    rp_link *link = rp_fabric_link(range->peer);
    rp_copied outcome = range->from < range->to ? copy_piece(range, link) : RP_COPY_DONE;
    if (outcome == RP_COPY_DONE && range->from < range->to) return true;
    if (range->copied) {
        rp_outbox_post_count(range->peer, range->sending ? RP_FRAME_WRITTEN : RP_FRAME_TAKEN, range->partner,
                             range->copied);
        rp_transfer_count(range->request, range->copied);
        range->copied = 0;
    }
    if (range->from < range->to && !range->sending && outcome == RP_COPY_NEVER) {
        /* Where the link has no copy, the sender may still be able to write into place. */
        bool offers_own = range->window.epoch && !link->copy;
        rp_transfer_request_range(range->peer, range->partner, range->request, range->from, range->to,
                                  offers_own ? rp_fabric_expose(rp_data_start(range->request->data)) : range->window);
        range->from = range->to;
    }
    bool moved = range->from == range->to || (outcome != RP_COPY_LATER && send_piece(range, link));
    if (range->from == range->to) free(rp_list_take(&rp_transfers));
    else if (!moved) rp_list_append(&rp_transfers, rp_list_take(&rp_transfers)); /* let other peers have a turn */
    return moved;
}
