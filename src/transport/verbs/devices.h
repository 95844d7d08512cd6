/* This rank's open RDMA devices, and what all its pairs share on each: a completion queue, a shared receive queue,
 * buffers for the wire, and a registration cache. */
#ifndef RP_TRANSPORT_VERBS_DEVICES_H
#define RP_TRANSPORT_VERBS_DEVICES_H

#include "transport/verbs/cache.h"
#include "transport/verbs/rail.h"

enum {
    RP_PACKET_LIMIT = (12 << 10) + 64,
    RP_SEND_BUFFERS = 64,
    RP_RECEIVE_BATCH = 8,
    RP_LANE_DEPTH = 64, /* work requests of one queue pair */
};

typedef struct {
    struct ibv_context *context;
    struct ibv_device_attr limits;
    struct ibv_pd *domain;
    struct ibv_comp_channel *alarms; /* readable after a completion with an error */
    struct ibv_cq *completions;
    struct ibv_srq *receives;
    struct ibv_mr *buffers; /* for sending, and then for receiving */
    int receive_count;
    int emptied[RP_RECEIVE_BATCH], emptied_count; /* receive buffers that the device has yet to get back */
    uint32_t inline_limit;
    bool needs_deputy;
    void *buffer_users[RP_SEND_BUFFERS]; /* the lane that each is on, or NULL */
    unsigned next_buffer, busy_buffers;
    rp_cache cache;
} rp_device;

typedef struct {
    rp_device *device;
    int number, gid_index;
    rp_port port;
    char *name;
} rp_rail;

extern struct rp_devices {
    rp_device devices[RP_RAILS];
    rp_rail rails[RP_RAILS]; /* the nearest first */
    int device_count, rail_count;
    int pair_limit;
} rp_devices;

/* Fails, with the remedy, unless some rail is up. `why` is empty if that is because the host has no device at all. */
int rp_devices_open(const rp_site *site, rp_why *why);

/* No queue pair may be left. */
void rp_devices_close(void);

/* Asks every port for its state again. Returns a bit for each rail that is up. */
unsigned rp_devices_survey(void);

/* As rp_cache_get, after taking in the changes to the program's memory. The region's handle is an ibv_mr. */
rp_region *rp_device_pin(rp_device *device, const void *memory, size_t size, unsigned rights);

/* Lets go of regions whose memory has been freed. */
void rp_devices_tidy(void);

static inline char *rp_device_buffer(const rp_device *device, size_t index)
{
    return (char *)device->buffers->addr + index * RP_PACKET_LIMIT;
}

/* Gives a receive buffer to the device, with the next batch or refill. Its index, shifted by this, is the ID of its
 * completion. If that fails, so has the device, and its lanes will find out. */
enum { RP_WORK_KIND_BITS = 2 };
void rp_device_offer(rp_device *device, int index);
void rp_device_refill(rp_device *device);

#endif
