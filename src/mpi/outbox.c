#include "mpi/outbox.h"

#include "mpi/device.h"
#include "mpi/device_transfer.h"
#include "mpi/pack.h"
#include "util/cpu.h"
#include "util/params.h"

enum {
    MESSAGE_OVERHEAD = 320, /* about what a receiver needs to hold an empty message */
    LEAST_SHARE = 32 << 10,
    LARGEST_BATCH = 1 << 20,
    POLLS_FOR_CREDIT = 4096,
    GATHER_THRESHOLD = 4096,
    WHOLE_LINES_THRESHOLD = 512,
};

typedef struct {
    rp_item item;
    rp_list parcels;
    int64_t spent;      /* our EAGER bytes that the peer may still hold */
    int64_t overlooked; /* how many of our sends to it are that */
    int64_t owed;       /* its EAGER bytes that we have let go of and not yet reported */
} peer_state;

/* A send, or else a finished frame. */
typedef struct {
    rp_item item;
    rp_request *send;
    size_t size;
    char frame[];
} parcel;

rp_list rp_outbox_backlog;
int64_t rp_outbox_offers;

static peer_state *peers; /* by world rank; pages that are never touched cost nothing */
static int64_t share, batch;

void rp_outbox_resize(int job_size)
{
    static int count;
    if (job_size <= count) return;
    RP_AUTO peer_state *old = peers;
    peers = rp_zalloc(job_size, sizeof *peers);
    rp_outbox_backlog = (rp_list){0};
    for (int peer = 0; peer < count; peer++)
        if ((peers[peer] = old[peer]).parcels.first) rp_list_append(&rp_outbox_backlog, &peers[peer].item);
    count = job_size;
    share = RP_MAX(rp_params.pml_unexpected_limit / job_size, LEAST_SHARE);
    batch = RP_MIN(share / 4, LARGEST_BATCH);
}

bool rp_outbox_is_blocked(int peer) { return peers[peer].parcels.first; }

static inline bool has_credit(int peer, int64_t size) { return peers[peer].spent + size + MESSAGE_OVERHEAD <= share; }

static inline bool is_short(const rp_link *link, int64_t size)
{
    return sizeof(rp_envelope) + size <= link->frame_limit;
}

/* Returns where the message's bytes go, or NULL. The caller posts the frame. */
static inline void *claim_eager(rp_link *link, int peer, rp_envelope envelope, int64_t size)
{
    rp_envelope *frame = link->claim(link, sizeof *frame + size);
    if (rp_unlikely(!frame)) return NULL;
    *frame = envelope;
    peers[peer].spent += size + MESSAGE_OVERHEAD;
    return frame + 1;
}

static inline bool is_for_gathering(const rp_link *link, int64_t size)
{
    return size > GATHER_THRESHOLD && link->gather;
}

static bool gather_eager(rp_link *link, int peer, rp_envelope envelope, const char *bytes, int64_t size)
{
    if (!link->gather(link, &(rp_parts){&envelope, bytes, sizeof envelope, size, 0})) return false;
    peers[peer].spent += size + MESSAGE_OVERHEAD;
    return true;
}

static bool put_frame(int peer, const void *frame, size_t size)
{
    rp_link *link = rp_fabric_link(peer);
    void *room = link->claim(link, size);
    if (room) memcpy(room, frame, size), link->post(link);
    return room;
}

/* Chooses the protocol at the last moment, for whichever link there is by then. A sender that is out of credit
 * makes an offer, so it waits for the receiver without holding up the messages behind it. */
static bool put_send(rp_request *send)
{
    rp_link *link = rp_fabric_link(send->peer);
    rp_key key = send->posted.entry.key;
    int64_t size = send->remaining;
    if (!send->synchronous && is_short(link, size) && has_credit(send->peer, size)) {
        rp_envelope envelope = rp_envelope_of(RP_FRAME_EAGER, key);
        if (is_for_gathering(link, size) && rp_data_is_contiguous(send->data)) {
            if (!gather_eager(link, send->peer, envelope, rp_data_start(send->data), size)) return false;
        } else {
            void *room = claim_eager(link, send->peer, envelope, size);
            if (!room) return false;
            rp_pack(send->data, 0, room, size);
            link->post(link);
        }
        rp_request_complete(send);
        return true;
    }
    rp_offer_frame *offer = link->claim(link, sizeof *offer);
    if (!offer) return false;
    rp_frame_kind kind = send->attentive ? RP_FRAME_ATTENDED_OFFER : RP_FRAME_OFFER;
    if (rp_is_device_view(send->data.type) && rp_device_transfer_is_eligible(send, link)) kind = RP_FRAME_DEVICE_OFFER;
    *offer = (rp_offer_frame){rp_envelope_of(kind, key), send, size, *rp_send_expose(send, link)};
    link->post(link);
    peers[send->peer].overlooked += send->overlooked = !send->attentive && link->copy_threshold;
    rp_outbox_offers += send->offered = true;
    return send->unmatched = true;
}

const rp_window *rp_send_expose(rp_request *send, rp_link *link)
{
    if (rp_window_is_open(&send->window) || !rp_data_is_contiguous(send->data)) return &send->window;
    send->window = rp_fabric_expose(rp_data_start(send->data));
    send->pin =
        link->expose ? link->expose(link, rp_data_start(send->data), rp_data_size(send->data), &send->window) : NULL;
    if (link->expose && !send->pin) send->window.epoch = 0;
    return &send->window;
}

static void hold(int peer, rp_request *send, const void *frame, size_t size)
{
    parcel *held = rp_alloc(sizeof *held + size);
    *held = (parcel){.send = send, .size = size};
    rp_copy_bytes(held->frame, frame, size);
    if (!peers[peer].parcels.first) rp_list_append(&rp_outbox_backlog, &peers[peer].item);
    rp_list_append(&peers[peer].parcels, &held->item);
}

static void discard(peer_state *state, parcel *held)
{
    rp_list_remove(&state->parcels, &held->item);
    if (!state->parcels.first) rp_list_remove(&rp_outbox_backlog, &state->item);
    free(held);
}

bool rp_outbox_try(int peer, rp_envelope envelope, const char *bytes, int64_t size)
{
    rp_link *link = rp_fabric_link(peer);
    if (rp_unlikely(!is_short(link, size) || !has_credit(peer, size) || peers[peer].parcels.first)) return false;
    if (rp_unlikely(is_for_gathering(link, size))) return gather_eager(link, peer, envelope, bytes, size);
    void *room = claim_eager(link, peer, envelope, size);
    if (rp_unlikely(!room)) return false;
    if (size >= WHOLE_LINES_THRESHOLD) rp_cpu_copy_away(room, bytes, size);
    else rp_copy_bytes(room, bytes, size);
    link->post(link);
    return true;
}

void rp_outbox_send(rp_request *send)
{
    send->remaining = rp_data_size(send->data);
    send->unmatched = false;
    send->window.epoch = 0;
    send->trial.start = 0;
    /* A rank that only sends has not looked at the credit that came back. */
    for (int i = 0; i < POLLS_FOR_CREDIT && is_short(rp_fabric_link(send->peer), send->remaining); i++)
        if (has_credit(send->peer, send->remaining) || !rp_fabric_poll(true)) break;
    if (peers[send->peer].parcels.first || !put_send(send)) hold(send->peer, send, NULL, 0);
}

void rp_outbox_attend(rp_request *send, bool waiting)
{
    send->overlooked = false;
    if (!--peers[send->peer].overlooked && waiting) rp_outbox_post_count(send->peer, RP_FRAME_ATTENDING, NULL, 0);
}

int rp_outbox_cancel(rp_request *send)
{
    if (send->done) return RP_SUCCESS;
    if (send->unmatched) {
        rp_offer_frame recall = {.envelope = rp_envelope_of(RP_FRAME_RECALL, send->posted.entry.key), .send = send};
        send->unmatched = false;
        return rp_outbox_post(send->peer, &recall, sizeof recall), RP_SUCCESS;
    }
    RP_EACH (item, &peers[send->peer].parcels) {
        if (((parcel *)item)->send != send) continue;
        discard(&peers[send->peer], (parcel *)item);
        send->status.cancelled = true;
        rp_request_complete(send);
        break;
    }
    return RP_SUCCESS;
}

void rp_outbox_post(int peer, const void *frame, size_t size)
{
    if (peers[peer].parcels.first || !put_frame(peer, frame, size)) hold(peer, NULL, frame, size);
}

void rp_outbox_post_count(int peer, rp_frame_kind kind, rp_request *request, int64_t amount)
{
    rp_count_frame frame = {rp_envelope_for(kind), request, amount};
    rp_outbox_post(peer, &frame, sizeof frame);
}

bool rp_outbox_flush(void)
{
    bool happened = false;
    RP_EACH (entry, &rp_outbox_backlog) {
        peer_state *state = (peer_state *)entry;
        RP_EACH (item, &state->parcels) {
            parcel *held = (parcel *)item;
            if (!(held->send ? put_send(held->send) : put_frame((int)(state - peers), held->frame, held->size))) break;
            discard(state, held);
            happened = true;
        }
    }
    return happened;
}

void rp_credit_earn(int peer, int64_t size)
{
    if (rp_likely((peers[peer].owed += size + MESSAGE_OVERHEAD) < batch)) return;
    rp_outbox_post_count(peer, RP_FRAME_CREDIT, NULL, peers[peer].owed);
    peers[peer].owed = 0;
}

void rp_credit_return(int peer, int64_t amount) { peers[peer].spent -= amount; }
