#include "transport/verbs/pair.h"

#include "transport/tcp.h"
#include "util/clock.h"
#include "util/counters.h"

#include <string.h>

/* How soon a rail that has failed for a pair is tried again, at first and at last. */
static const double FIRST_RETRY = 1, LAST_RETRY = 64;

typedef struct {
    rp_packet_head head;
    rp_port ports[RP_RAILS]; /* those without a lane are down */
    rp_lane_address lanes[RP_RAILS];
    uint64_t crowded;
} offer;

struct rp_pairs rp_pairs;

static struct {
    rp_list by_recency; /* the pairs that have lanes, least recently used first */
    int count;
    bool making_room;  /* the room is spoken for, whatever the completions on the way lead to */
    double review_at;  /* 0 while nothing is amiss */
    unsigned reported; /* rails whose failure the user has been told of */
} lanes;

static void *claim_signal(rp_pair *pair, rp_signal_kind kind, uint32_t number, size_t size)
{
    rp_packet_head *head = memset(rp_tcp_claim_signal(pair->rank, size), 0, size);
    *head = (rp_packet_head){kind, rp_pairs.site.rank, number, pair->reported = pair->received};
    pair->unreported_bytes = 0;
    return head;
}

void rp_pair_signal(rp_pair *pair, rp_signal_kind kind, uint32_t number)
{
    claim_signal(pair, kind, number, sizeof(rp_packet_head));
    rp_tcp_post_signal(pair->rank);
}

static void review_soon(void)
{
    if (!lanes.review_at) lanes.review_at = rp_now() + FIRST_RETRY;
}

static void count_lanes(rp_pair *pair, bool has)
{
    if (has == pair->has_lanes) return;
    (pair->has_lanes = has) ? rp_list_append(&lanes.by_recency, &pair->recency)
                            : rp_list_remove(&lanes.by_recency, &pair->recency);
    lanes.count += has ? 1 : -1;
    RP_COUNT_LEVEL(open_pairs, has ? 1 : -1);
}

static void drop_lanes(rp_pair *pair)
{
    pair->state = RP_PAIR_CLOSING; /* so that nothing is sent from the completions that this brings in */
    pair->unsent = NULL;
    pair->lane_count = 0;
    for (int rail = 0; rail < RP_RAILS; rail++) rp_lane_destroy(&pair->by_rail[rail]);
    pair->broken = pair->heard = false;
    count_lanes(pair, false);
}

/* Only a pair that has got something done may be closed, or a tight cap could keep all from doing anything. */
static bool make_room(void)
{
    rp_pair *victim = NULL;
    if (lanes.count < rp_devices.pair_limit) return true;
    RP_EACH (item, &lanes.by_recency) {
        rp_pair *each = RP_CONTAINER(item, rp_pair, recency);
        bool eligible = each->state == RP_PAIR_OPEN && !each->unsent && !each->reading &&
                        (each->heard || each->lanes[0]->proven || rp_now() - each->opened_at > FIRST_RETRY);
        if (eligible && !victim) victim = each;
    }
    if (!victim) return false;
    lanes.making_room = true;
    drop_lanes(victim);
    lanes.making_room = false;
    rp_pair_signal(victim, RP_SIGNAL_CLOSE, ++victim->generation);
    return true;
}

static void report_loss(const rp_pair *pair, int rail, const char *cause)
{
    rp_counters.rail_failures++;
    if (!(lanes.reported >> rail & 1))
        rp_say("rank %d cannot reach rank %d through %s (%s), and goes on without it for now", rp_pairs.site.rank,
               pair->rank, rp_devices.rails[rail].name, cause);
    lanes.reported |= 1U << rail;
}

static void open_generation(rp_pair *pair, uint32_t generation, bool has_room)
{
    unsigned up = (1U << rp_devices.rail_count) - 1;
    for (int rail = 0; rail < rp_devices.rail_count; rail++) {
        if (rp_devices.rails[rail].port.up) continue;
        up &= ~(1U << rail);
        review_soon();
        /* A survey can find the port down before its lane has failed. */
        if ((pair->offered & ~pair->shunned) >> rail & 1) report_loss(pair, rail, "the port is down");
    }
    pair->offered = up & ~pair->shunned;
    bool any = false;
    for (int rail = 0; rail < RP_RAILS && has_room; rail++)
        if (pair->offered >> rail & 1) any |= !rp_lane_create(&pair->by_rail[rail], &rp_devices.rails[rail], pair);
    count_lanes(pair, any);
    rp_counters.pair_openings++;
    pair->state = RP_PAIR_OPENING;
    offer *ours = claim_signal(pair, RP_SIGNAL_OPEN, pair->generation = generation, sizeof *ours);
    ours->crowded = pair->crowded = pair->offered && !any;
    for (int rail = 0; rail < RP_RAILS; rail++)
        if (pair->by_rail[rail].queues)
            ours->ports[rail] = pair->ports[rail] = rp_devices.rails[rail].port,
            ours->lanes[rail] = pair->by_rail[rail].address;
        else pair->ports[rail].up = false;
    rp_tcp_post_signal(pair->rank);
}

static void postpone_retry(rp_pair *pair)
{
    pair->patience = RP_MIN(RP_MAX(2 * pair->patience, FIRST_RETRY), LAST_RETRY);
    pair->retry_at = rp_now() + pair->patience;
    review_soon();
}

void rp_pair_lane_failed(rp_lane *lane)
{
    rp_pair *pair = lane->owner;
    pair->broken = true;
    rp_pair_remind(pair);
    pair->refused |= lane->blame == RP_BLAME_MEMORY;
    if (lane->blame != RP_BLAME_RAIL) return;
    int rail = (int)(lane - pair->by_rail);
    if (lane->proven) pair->patience = 0;
    pair->shunned |= 1U << rail;
    postpone_retry(pair);
    report_loss(pair, rail, lane->failure);
}

static void join_lanes(rp_pair *pair, const offer *theirs)
{
    rp_port_match matches[RP_RAILS];
    bool we_lead = rp_pairs.site.rank < pair->rank;
    int count = rp_ports_match(we_lead ? pair->ports : theirs->ports, we_lead ? theirs->ports : pair->ports, matches);
    for (int i = 0; i < count; i++) {
        rp_lane *lane = pair->lanes[pair->lane_count++] =
            &pair->by_rail[we_lead ? matches[i].first : matches[i].second];
        lane->peer_rail = we_lead ? matches[i].second : matches[i].first;
        rp_lane_connect(lane, &theirs->ports[lane->peer_rail], theirs->lanes[lane->peer_rail]);
    }
    for (rp_lane *lane = pair->by_rail; lane < pair->by_rail + RP_RAILS; lane++)
        if (!lane->max_message) rp_lane_destroy(lane); /* it found no partner */
    count_lanes(pair, count);
    if ((pair->crowded |= theirs->crowded)) postpone_retry(pair);
    pair->state = RP_PAIR_CONNECTED;
    if (!pair->broken) rp_pair_signal(pair, RP_SIGNAL_READY, pair->generation);
}

/* Either side may start a generation. If both start the same one, each takes the other's word as its answer, and an
 * OPEN beats a CLOSE. */
void rp_pair_hear(rp_pair *pair, const rp_packet_head *signal)
{
    int32_t ahead = (int32_t)(signal->number - pair->generation);
    if (ahead < 0) return;
    if (signal->kind == RP_SIGNAL_OPEN) {
        if (ahead || pair->state != RP_PAIR_OPENING) {
            drop_lanes(pair);
            if (pair->generation) rp_devices_survey();
            open_generation(pair, signal->number, make_room()); /* one who answers never waits for room */
        }
        join_lanes(pair, (const offer *)signal);
    } else if (signal->kind == RP_SIGNAL_READY && pair->state == RP_PAIR_CONNECTED) {
        pair->state = RP_PAIR_OPEN;
        pair->unsent = pair->unconfirmed.first;
        pair->opened_at = rp_now();
        pair->wanted = false;
    } else if (signal->kind == RP_SIGNAL_CLOSE && (ahead || pair->state == RP_PAIR_CLOSING)) {
        if (ahead) drop_lanes(pair), rp_pair_signal(pair, RP_SIGNAL_CLOSE, pair->generation = signal->number);
        pair->state = RP_PAIR_CLOSED;
    }
    rp_pair_remind(pair);
}

bool rp_pair_use(rp_pair *pair)
{
    if (rp_likely(pair->state == RP_PAIR_OPEN && !pair->broken)) {
        if (pair->has_lanes && pair->recency.next)
            rp_list_remove(&lanes.by_recency, &pair->recency), rp_list_append(&lanes.by_recency, &pair->recency);

        return true;
    }
    pair->wanted = true;
    rp_pair_remind(pair);
    if (pair->state == RP_PAIR_CLOSED && rp_tcp_reaches(pair->rank) && lanes.count < rp_devices.pair_limit &&
        !lanes.making_room)
        open_generation(pair, pair->generation + 1, true);
    return false;
}

bool rp_pair_tend(rp_pair *pair)
{
    if (pair->broken) {
        drop_lanes(pair);
        rp_devices_survey();
        open_generation(pair, pair->generation + 1, make_room());
    }
    if (pair->state != RP_PAIR_CLOSED || (!pair->wanted && !pair->unconfirmed.first)) return true;
    if (!rp_tcp_reaches(pair->rank) || !make_room()) return false;
    if (pair->state == RP_PAIR_CLOSED) open_generation(pair, pair->generation + 1, true);
    return true;
}

void rp_pairs_review(void)
{
    if (rp_likely(!lanes.review_at) || rp_now() < lanes.review_at) return;
    unsigned up = rp_devices_survey(), shunned = 0;
    bool amiss = up != (1U << rp_devices.rail_count) - 1;
    for (rp_pair **each = rp_pairs.all; each < rp_pairs.all + rp_pairs.count; each++) {
        rp_pair *pair = *each;
        bool due = rp_now() >= pair->retry_at;
        if (due) pair->shunned = 0;
        shunned |= pair->shunned;
        if (pair->state != RP_PAIR_OPEN) continue;
        amiss |= pair->crowded;
        if ((up & ~pair->shunned) != pair->offered || (due && pair->crowded)) pair->broken = true, rp_pair_remind(pair);
    }
    lanes.review_at = amiss || shunned ? rp_now() + FIRST_RETRY : 0;
}

void rp_pair_give_up(rp_pair *pair)
{
    drop_lanes(pair);
    pair->state = RP_PAIR_PLAIN;
}

void rp_pairs_drop_lanes(void)
{
    for (int i = 0; i < rp_pairs.count; i++) rp_pairs.all[i]->state = RP_PAIR_CLOSING;
    for (int i = 0; i < rp_pairs.count; i++) drop_lanes(rp_pairs.all[i]);
    lanes = (__typeof__(lanes)){0};
}
