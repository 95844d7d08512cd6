/* This rank and one other. Their frames are numbered, and kept until the other side has counted them.
 *
 * The two agree on their lanes over their TCP connection, for one generation at a time. Whatever changes, be it a rail
 * that dies or returns or a cap that is reached, they drop all lanes and start a new generation, which goes on from the
 * frames that each has counted. Frames take the first lane, or the TCP connection if there is none. */
#ifndef RP_TRANSPORT_VERBS_PAIR_H
#define RP_TRANSPORT_VERBS_PAIR_H

#include "transport/verbs/lane.h"

typedef enum {
    RP_PAIR_CLOSED,
    RP_PAIR_OPENING,   /* we have offered our lanes */
    RP_PAIR_CONNECTED, /* and joined them to the peer's */
    RP_PAIR_OPEN,      /* and so has the peer */
    RP_PAIR_CLOSING,
    RP_PAIR_PLAIN, /* the peer has no verbs, so this is left to the TCP transport */
} rp_pair_state;

typedef struct {
    rp_link link;
    int rank;

    /* In pair.c. */
    rp_pair_state state;
    uint32_t generation;
    rp_lane by_rail[RP_RAILS], *lanes[RP_RAILS];
    int lane_count;
    rp_port ports[RP_RAILS]; /* as we offered them */
    bool has_socket, wanted, broken;
    bool reading, refused;     /* RDMA is under way; a device has refused its memory */
    bool crowded;              /* one side had no room for lanes in this generation */
    unsigned offered, shunned; /* bits of our rails */
    double opened_at, retry_at, patience;
    rp_item chore, recency;
    bool has_chore, has_lanes;

    /* In packets.c. */
    rp_list unconfirmed;
    rp_item *unsent; /* the first of those that this generation has not carried */
    uint32_t sent, confirmed, received, reported;
    size_t unreported_bytes;
    bool heard; /* in this generation */

    /* For a drain. */
    bool end_known, done_sent, done_heard;
    uint32_t end;
} rp_pair;

typedef enum {
    RP_SIGNAL_PACKET,
    RP_SIGNAL_OPEN,
    RP_SIGNAL_READY,
    RP_SIGNAL_CLOSE,
    RP_SIGNAL_END,
    RP_SIGNAL_DONE
} rp_signal_kind;

/* The start of every packet, and of every signal on the TCP connection. */
typedef struct {
    uint32_t kind, source;
    uint32_t number;   /* of a packet's frame; of a generation; or of all frames at an END */
    uint32_t received; /* how many of the other side's frames have come */
} rp_packet_head;

extern struct rp_pairs {
    rp_site site;
    rp_pair **by_rank; /* pages that are never touched cost nothing */
    rp_pair **all;
    int count;
    rp_list chores;
} rp_pairs;

/* The pair has something to do at the next poll. */
static inline void rp_pair_remind(rp_pair *pair)
{
    if (!pair->has_chore) rp_list_append(&rp_pairs.chores, &pair->chore);
    pair->has_chore = true;
}

/* Returns whether the pair is open, and sets about opening it if not. It never reaps. */
bool rp_pair_use(rp_pair *pair);

/* Opens or mends the pair as far as it can now. Returns false while more is to be done. */
bool rp_pair_tend(rp_pair *pair);

/* An OPEN, READY or CLOSE has come. */
void rp_pair_hear(rp_pair *pair, const rp_packet_head *signal);

void rp_pair_lane_failed(rp_lane *lane);

/* Takes back rails that have returned. It is cheap, unless it is time to look. */
void rp_pairs_review(void);

/* The peer has no verbs. */
void rp_pair_give_up(rp_pair *pair);

/* At detach, without a word to the peers. */
void rp_pairs_drop_lanes(void);

/* Sends a signal that is only a head. */
void rp_pair_signal(rp_pair *pair, rp_signal_kind kind, uint32_t number);

#endif
