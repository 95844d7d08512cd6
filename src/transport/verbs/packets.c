#include "transport/verbs/packets.h"

#include "transport/tcp.h"
#include "util/counters.h"

#include <string.h>

enum {
    CREDITS = 32,
    /* When no frame goes the other way, the count is sent by itself after this much. */
    REPORT_FRAMES = CREDITS / 2,
    REPORT_BYTES = 64 << 10,
};

typedef struct {
    rp_item item;
    size_t size;
    rp_packet_head head;
    char frame[];
} packet;

static bool has_room(const rp_pair *pair, size_t size)
{
    return pair->lane_count ? rp_lane_has_room(pair->lanes[0], size) : rp_tcp_has_room(pair->rank);
}

static void transmit(rp_pair *pair, rp_packet_head *head, size_t size)
{
    head->received = pair->reported = pair->received;
    pair->unreported_bytes = 0;
    if (rp_likely(pair->lane_count)) return rp_counters.verbs_bytes += size, rp_lane_send(pair->lanes[0], head, size);
    memcpy(rp_tcp_claim_signal(pair->rank, size), head, size);
    rp_tcp_post_signal(pair->rank);
}

void *rp_packets_claim(rp_link *link, size_t size)
{
    rp_pair *pair = (rp_pair *)link;
    size += sizeof(rp_packet_head);
    if (!rp_pair_use(pair) || pair->unsent || pair->sent - pair->confirmed >= CREDITS || !has_room(pair, size))
        return NULL;
    packet *made = rp_alloc(offsetof(packet, head) + size);
    made->size = size;
    made->head = (rp_packet_head){RP_SIGNAL_PACKET, rp_pairs.site.rank, pair->sent++, 0};
    rp_list_append(&pair->unconfirmed, &made->item);
    return made->frame;
}

void rp_packets_post(rp_link *link)
{
    rp_pair *pair = (rp_pair *)link;
    packet *last = (packet *)pair->unconfirmed.last;
    transmit(pair, &last->head, last->size);
}

void rp_packets_confirm(rp_pair *pair, uint32_t received)
{
    for (; (int32_t)(received - pair->confirmed) > 0; pair->confirmed++) {
        rp_item *oldest = rp_list_take(&pair->unconfirmed);
        if (pair->unsent == oldest) pair->unsent = pair->unconfirmed.first;
        free(oldest);
    }
}

static bool owes_report(const rp_pair *pair)
{
    return pair->received - pair->reported >= REPORT_FRAMES || pair->unreported_bytes >= REPORT_BYTES;
}

void rp_packets_receive(const void *bytes, size_t size)
{
    const rp_packet_head *head = bytes;
    rp_pair *pair = rp_pairs.by_rank[head->source];
    rp_packets_confirm(pair, head->received);
    if (size == sizeof *head || head->number != pair->received) return;
    pair->received++;
    pair->unreported_bytes += size;
    pair->heard = true;
    if (owes_report(pair)) rp_pair_remind(pair);
    rp_pairs.site.deliver(pair->rank, head + 1, size - sizeof *head);
}

bool rp_packets_catch_up(rp_pair *pair)
{
    if (pair->state != RP_PAIR_OPEN) return true;
    for (packet *next; (next = (packet *)pair->unsent); pair->unsent = next->item.next) {
        if (!has_room(pair, next->size)) return false;
        transmit(pair, &next->head, next->size);
    }
    rp_packet_head report = {RP_SIGNAL_PACKET, rp_pairs.site.rank, 0, 0};
    if (owes_report(pair) && has_room(pair, sizeof report)) transmit(pair, &report, sizeof report);
    return !owes_report(pair);
}
