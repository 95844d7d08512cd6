/* A lane is one reliable-connected queue pair, between a rail of ours and one of a peer's. */
#ifndef RP_TRANSPORT_VERBS_LANE_H
#define RP_TRANSPORT_VERBS_LANE_H

#include "transport/verbs/devices.h"

/* What the peer has to know of a lane, beside its port. */
typedef struct {
    uint32_t number, first_packet, reads;
} rp_lane_address;

typedef struct {
    struct ibv_qp *queues; /* NULL while there is none */
    rp_rail *rail;
    void *owner;
    rp_lane_address address;
    int peer_rail;
    uint32_t max_message, speed; /* of the lesser end */
    uint32_t inline_limit;
    uint8_t posted, retired, signalled; /* counts of work requests, which wrap */
    int reads;                          /* under way */
    bool proven;                        /* something has gone through */
    const char *failure;                /* NULL while it works */
    enum { RP_BLAME_RAIL, RP_BLAME_MEMORY, RP_BLAME_THREAD } blame;
} rp_lane;

/* What completions lead to. Both may send, but not reap or destroy. */
typedef struct {
    void (*received)(const void *packet, size_t size);
    void (*failed)(rp_lane *lane);
} rp_lane_ops;

void rp_lanes_open(const rp_lane_ops *ops);

/* The lane must stay where it is until it is destroyed. */
int rp_lane_create(rp_lane *lane, rp_rail *rail, void *owner);

/* A failure is reported as any other. */
void rp_lane_connect(rp_lane *lane, const rp_port *port, rp_lane_address address);

/* Abandons what is under way. Reaps, so that no completion outlives it. */
void rp_lane_destroy(rp_lane *lane);

bool rp_lane_has_room(const rp_lane *lane, size_t size);

/* Both need room. The packet is copied. A failure is reported as any other. */
void rp_lane_send(rp_lane *lane, const void *packet, size_t size);
void rp_lane_read(rp_lane *lane, struct ibv_sge local, uint64_t remote, uint32_t key);

/* Handles some of the device's completions, and returns how many. */
int rp_lanes_reap(rp_device *device);

#endif
