#include "transport/verbs/rdma.h"

#include "transport/verbs/packets.h"
#include "util/counters.h"
#include "util/params.h"

enum { STRIPE_THRESHOLD = 256 << 10, STRIPE_UNIT = 4096 };

typedef struct {
    rp_pin pin;
    rp_item item;
    rp_region *regions[RP_RAILS]; /* by rail */
} exposure;

static rp_list exposures;

static void release(rp_pin *pin)
{
    exposure *ended = (exposure *)pin;
    for (int rail = 0; rail < RP_RAILS; rail++)
        if (ended->regions[rail]) rp_cache_put(&rp_devices.rails[rail].device->cache, ended->regions[rail]);
    rp_list_remove(&exposures, &ended->item);
    free(ended);
}

void rp_rdma_close(void)
{
    while (exposures.first) release(&RP_CONTAINER(exposures.first, exposure, item)->pin);
}

static int lanes_for(const rp_pair *pair, size_t size)
{
    return size < STRIPE_THRESHOLD ? RP_MIN(pair->lane_count, 1) : pair->lane_count;
}

rp_pin *rp_rdma_expose(rp_link *link, const void *memory, size_t size, rp_window *window)
{
    const rp_pair *pair = (rp_pair *)link;
    exposure made = {.pin = {release}};
    for (int i = 0; i < lanes_for(pair, size) && size > RP_VERBS_FRAME_LIMIT; i++) {
        ptrdiff_t rail = pair->lanes[i] - pair->by_rail;
        if (!(made.regions[rail] = rp_device_pin(pair->lanes[i]->rail->device, memory, size, IBV_ACCESS_REMOTE_READ)))
            continue;
        window->keys[rail] = ((struct ibv_mr *)made.regions[rail]->handle)->rkey;
        window->keyed |= 1U << rail;
    }
    if (!window->keyed) return NULL;
    exposure *kept = rp_memdup(&made, sizeof made);
    rp_list_append(&exposures, &kept->item);
    return &kept->pin;
}

/* One lane's part of a read. */
typedef struct {
    rp_lane *lane;
    rp_device *device;
    rp_region *region;
    size_t at, end;
} stripe;

/* Each lane gets a share by its speed. */
static int plan(const rp_pair *pair, void *local, const rp_window *window, size_t size, stripe *stripes)
{
    int count = 0;
    size_t speeds = 0, passed = 0;
    for (int i = 0; i < pair->lane_count && count < lanes_for(pair, size); i++) {
        rp_lane *lane = pair->lanes[i];
        rp_device *device = lane->rail->device;
        rp_region *region =
            window->keyed >> lane->peer_rail & 1 ? rp_device_pin(device, local, size, IBV_ACCESS_LOCAL_WRITE) : NULL;
        if (region) stripes[count++] = (stripe){lane, device, region, 0, size}, speeds += lane->speed;
    }
    for (int i = 1; i < count; i++)
        stripes[i].at = stripes[i - 1].end = size * (passed += stripes[i - 1].lane->speed) / speeds & -STRIPE_UNIT;
    return count;
}

/* Returns whether the stripe has more to post or to wait for. */
static bool advance(stripe *part, char *local, const rp_window *window, uint64_t offset)
{
    rp_lane *lane = part->lane;
    size_t limit =
        RP_MIN((size_t)lane->max_message,
               (size_t)(rp_params.btl_openib_max_rdma_size ? rp_params.btl_openib_max_rdma_size : INT32_MAX));
    for (size_t size; (size = RP_MIN(part->end - part->at, limit)) && rp_lane_has_room(lane, 0); part->at += size) {
        struct ibv_sge into = {(uintptr_t)local + part->at, size, ((struct ibv_mr *)part->region->handle)->lkey};
        rp_lane_read(lane, into, window->address + offset + part->at, window->keys[lane->peer_rail]);
    }
    return part->at < part->end || lane->reads;
}

rp_copied rp_rdma_read(rp_pair *pair, void *local, const rp_window *window, uint64_t offset, size_t size,
                       bool (*poll)(void))
{
    if (!rp_pair_use(pair)) return RP_COPY_LATER;
    stripe stripes[RP_RAILS];
    int count = plan(pair, local, window, size, stripes);
    uint32_t generation = pair->generation;
    pair->reading = true;
    pair->refused = false;
    /* After a failure the poll drops every lane, which stops the other stripes too. */
    for (bool busy = true; busy && pair->generation == generation;) {
        busy = pair->broken;
        for (int i = 0; i < count; i++) busy |= advance(&stripes[i], local, window, offset);
        if (busy) poll();
    }
    pair->reading = false;
    for (int i = 0; i < count; i++) rp_cache_put(&stripes[i].device->cache, stripes[i].region);
    if (!count || pair->refused) return RP_COPY_NEVER;
    if (pair->generation != generation) return RP_COPY_LATER;
    rp_counters.rdma_bytes += size;
    return RP_COPY_DONE;
}
