#include "transport/verbs/lane.h"

#include "transport/verbs/deputy.h"
#include "util/clock.h"
#include "util/params.h"

#include <errno.h>
#include <string.h>

enum {
    BATCH = 16,
    SIGNAL_EVERY = 16,
    RETRIES = 6,     /* Soft-RoCE takes 7 to mean for ever */
    RNR_RETRIES = 7, /* for ever: the receiver may be computing */
    RNR_DELAY = 12,  /* 0.64 ms */
    HOP_LIMIT = 64,
    MOST_READS = 16,
};

/* How long a lane that is being destroyed waits for the device to give its work back. */
static const double FLUSH_PATIENCE = 0.2;

/* The ID of a work request holds its kind, and its lane or receive buffer. Above the 48 bits of an address, one for a
 * lane also has the count of requests posted, and its send buffer plus 1. */
typedef enum { RECEIVE, SEND, READ } work_kind;
enum { COUNT_SHIFT = 48, BUFFER_SHIFT = 56, KIND_MASK = (1 << RP_WORK_KIND_BITS) - 1 };

static const rp_lane_ops *ops;

void rp_lanes_open(const rp_lane_ops *given) { ops = given; }

int rp_lane_create(rp_lane *lane, rp_rail *rail, void *owner)
{
    rp_device *device = rail->device;
    struct ibv_qp_init_attr wish = {
        .send_cq = device->completions, .recv_cq = device->completions, .srq = device->receives, .qp_type = IBV_QPT_RC};
    *lane = (rp_lane){.rail = rail, .owner = owner};
    /* No query tells how much a device can send inline. */
    for (uint32_t size = device->inline_limit * 2 + 1; size && !lane->queues;) {
        wish.cap = (struct ibv_qp_cap){.max_send_wr = RP_LANE_DEPTH, .max_send_sge = 1, .max_inline_data = size /= 2};
        if ((lane->queues = ibv_create_qp(device->domain, &wish))) device->inline_limit = size;
    }
    struct ibv_qp_attr state = {
        .qp_state = IBV_QPS_INIT, .port_num = rail->number, .qp_access_flags = IBV_ACCESS_REMOTE_READ};
    if (!lane->queues) return -1;
    /* Numbers of queue pairs come again, so packets of an earlier one must not fit in. */
    lane->address = (rp_lane_address){lane->queues->qp_num, rp_clock_ns(CLOCK_REALTIME) & 0xffffff,
                                      RP_MIN(device->limits.max_qp_rd_atom, MOST_READS)};
    lane->inline_limit = wish.cap.max_inline_data;
    if (!ibv_modify_qp(lane->queues, &state, IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS))
        return 0;
    return rp_lane_destroy(lane), -1;
}

static void fail(rp_lane *lane, const char *failure)
{
    if (lane->failure) return;
    lane->failure = failure;
    ops->failed(lane);
}

void rp_lane_connect(rp_lane *lane, const rp_port *port, rp_lane_address address)
{
    const rp_rail *rail = lane->rail;
    lane->max_message = RP_MIN(rail->port.max_message, port->max_message);
    lane->speed = RP_MIN(rail->port.speed, port->speed);
    struct ibv_qp_attr state = {
        .qp_state = IBV_QPS_RTR,
        .path_mtu = RP_MIN(rail->port.mtu, port->mtu),
        .dest_qp_num = address.number,
        .rq_psn = address.first_packet,
        .sq_psn = lane->address.first_packet,
        .max_dest_rd_atomic = lane->address.reads,
        .max_rd_atomic = RP_MIN(address.reads, (uint32_t)rail->device->limits.max_qp_init_rd_atom),
        .min_rnr_timer = RNR_DELAY,
        .timeout = RP_MIN(rp_params.btl_openib_ib_timeout, 31),
        .retry_cnt = RETRIES,
        .rnr_retry = RNR_RETRIES,
        .ah_attr = {.grh = {.dgid = port->gid,
                            .sgid_index = rail->gid_index,
                            .hop_limit = HOP_LIMIT,
                            .traffic_class = rp_params.btl_openib_traffic_class},
                    .dlid = port->lid,
                    .sl = rp_params.btl_openib_ib_service_level,
                    .is_global = rail->port.needs_grh || port->needs_grh,
                    .port_num = rail->number},
    };
    int error = ibv_modify_qp(lane->queues, &state,
                              IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
                                  IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER);
    state.qp_state = IBV_QPS_RTS;
    if (!error)
        error = ibv_modify_qp(lane->queues, &state,
                              IBV_QP_STATE | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_SQ_PSN |
                                  IBV_QP_MAX_QP_RD_ATOMIC);
    if (error) fail(lane, strerror(error));
}

/* Most short sends ask for no completion. A later one gives back their places in the queue. */
static bool post(rp_lane *lane, struct ibv_send_wr *request, work_kind kind, uint64_t buffer)
{
    struct ibv_send_wr *refused;
    request->wr_id = (uintptr_t)lane | kind | (uint64_t)++lane->posted << COUNT_SHIFT | buffer << BUFFER_SHIFT;
    if (!(request->send_flags & IBV_SEND_INLINE) || !lane->proven ||
        (uint8_t)(lane->posted - lane->signalled) >= SIGNAL_EVERY)
        request->send_flags |= IBV_SEND_SIGNALED, lane->signalled = lane->posted;
    rp_device *device = lane->rail->device;
    int error =
        device->needs_deputy ? rp_deputy_post(lane->queues, request) : ibv_post_send(lane->queues, request, &refused);
    if (error == EACCES && !device->needs_deputy && rp_deputy_exists())
        device->needs_deputy = true, lane->blame = RP_BLAME_THREAD;
    if (error) fail(lane, strerror(error));
    return !error;
}

/* One place is kept for rp_lane_destroy. */
bool rp_lane_has_room(const rp_lane *lane, size_t size)
{
    return !lane->failure && (uint8_t)(lane->posted - lane->retired) < RP_LANE_DEPTH - 1 &&
           (size <= lane->inline_limit || lane->rail->device->busy_buffers < RP_SEND_BUFFERS);
}

void rp_lane_send(rp_lane *lane, const void *packet, size_t size)
{
    rp_device *device = lane->rail->device;
    struct ibv_sge bytes = {(uintptr_t)packet, size, device->buffers->lkey};
    struct ibv_send_wr request = {
        .sg_list = &bytes, .num_sge = 1, .opcode = IBV_WR_SEND, .send_flags = IBV_SEND_INLINE};
    unsigned buffer = 0;
    if (size > lane->inline_limit) {
        while (device->buffer_users[device->next_buffer])
            device->next_buffer = (device->next_buffer + 1) % RP_SEND_BUFFERS;
        device->buffer_users[device->next_buffer] = lane;
        device->busy_buffers++;
        bytes.addr = (uintptr_t)memcpy(rp_device_buffer(device, device->next_buffer), packet, size);
        request.send_flags = 0;
        buffer = device->next_buffer + 1;
    }
    post(lane, &request, SEND, buffer);
}

void rp_lane_read(rp_lane *lane, struct ibv_sge local, uint64_t remote, uint32_t key)
{
    struct ibv_send_wr request = {
        .sg_list = &local, .num_sge = 1, .opcode = IBV_WR_RDMA_READ, .wr.rdma = {remote, key}};
    lane->reads++;
    post(lane, &request, READ, 0);
}

static void free_buffer(rp_device *device, size_t buffer)
{
    device->buffer_users[buffer] = NULL;
    device->busy_buffers--;
}

static void complete(rp_device *device, const struct ibv_wc *done)
{
    work_kind kind = done->wr_id & KIND_MASK;
    if (kind == RECEIVE) {
        size_t buffer = done->wr_id >> RP_WORK_KIND_BITS;
        if (!done->status) ops->received(rp_device_buffer(device, buffer), done->byte_len);
        return rp_device_offer(device, (int)buffer);
    }
    rp_lane *lane = (rp_lane *)(done->wr_id & ((UINT64_C(1) << COUNT_SHIFT) - 1) & ~(uint64_t)KIND_MASK);
    if (done->wr_id >> BUFFER_SHIFT) free_buffer(device, (done->wr_id >> BUFFER_SHIFT) - 1);
    lane->retired = done->wr_id >> COUNT_SHIFT;
    if (done->status == IBV_WC_REM_ACCESS_ERR || done->status == IBV_WC_LOC_PROT_ERR) lane->blame = RP_BLAME_MEMORY;
    if (done->status) return fail(lane, ibv_wc_status_str(done->status));
    lane->reads -= kind == READ;
    lane->proven = true;
}

int rp_lanes_reap(rp_device *device)
{
    struct ibv_wc done[BATCH];
    int count = ibv_poll_cq(device->completions, BATCH, done);
    if (count < 0) rp_die("the RDMA device %s has failed", ibv_get_device_name(device->context->device));
    if (!count && device->emptied_count) rp_device_refill(device); /* while nobody is waiting for us */
    for (int i = 0; i < count; i++) complete(device, &done[i]);
    return count;
}

/* Destroying a queue pair may drop its completions, and with them shared receive buffers. So first it is stopped, and
 * a last request shows when the device has given everything back. */
void rp_lane_destroy(rp_lane *lane)
{
    if (!lane->queues) return;
    rp_device *device = lane->rail->device;
    bool was_connected = lane->max_message;
    if (!lane->failure) lane->failure = "closed";
    if (was_connected && !ibv_modify_qp(lane->queues, &(struct ibv_qp_attr){.qp_state = IBV_QPS_ERR}, IBV_QP_STATE) &&
        post(lane, &(struct ibv_send_wr){.opcode = IBV_WR_SEND}, SEND, 0))
        for (double start = rp_now(); lane->retired != lane->posted && rp_now() - start < FLUSH_PATIENCE;)
            rp_lanes_reap(device);
    ibv_destroy_qp(lane->queues);
    lane->queues = NULL;
    for (int seen = 0, count = was_connected; count && seen <= device->completions->cqe; seen += count)
        count = rp_lanes_reap(device);
    for (int buffer = 0; buffer < RP_SEND_BUFFERS; buffer++)
        if (device->buffer_users[buffer] == lane) free_buffer(device, buffer);
}
