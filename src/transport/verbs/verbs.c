/* The transport over InfiniBand and RoCE. It rides on the TCP transport, whose connections carry its signals.
 *
 * While those carry no frames, only the runtime's service thread looks at them, so that waiting for a frame takes no
 * system call, and so that a rank answers a new peer even while it computes. */
#include "transport/fabric.h"
#include "transport/tcp.h"
#include "transport/verbs/packets.h"
#include "transport/verbs/rdma.h"
#include "util/file.h"
#include "util/params.h"

#include <sched.h>
#include <sys/epoll.h>

enum { POLLS_PER_REVIEW = 256, POLLS_PER_LOOK_AT_TCP = 64 };

static struct {
    int alarms; /* an epoll set for the service thread */
    bool tcp_is_busy, drained;
    unsigned polls;
} verbs;

static void expect_frames_over_tcp(void)
{
    if (verbs.tcp_is_busy) return;
    verbs.tcp_is_busy = true;
    epoll_ctl(verbs.alarms, EPOLL_CTL_DEL, rp_tcp_poller(), NULL);
    rp_fabric_poll_also(rp_tcp_transport.poll);
}

static bool do_chores(void)
{
    rp_list due = rp_pairs.chores;
    bool any_done = false;
    rp_pairs.chores = (rp_list){0};
    for (rp_item *item; (item = rp_list_take(&due));) {
        rp_pair *pair = RP_CONTAINER(item, rp_pair, chore);
        pair->has_chore = false;
        if (pair->state == RP_PAIR_OPEN && !pair->lane_count) expect_frames_over_tcp();
        if (!rp_pair_tend(pair) || !rp_packets_catch_up(pair)) rp_pair_remind(pair);
        else any_done |= pair->state == RP_PAIR_OPEN;
    }
    return any_done;
}

static bool poll_devices(void)
{
    int count = 0;
    for (int i = 0; i < rp_devices.device_count; i++) count += rp_lanes_reap(&rp_devices.devices[i]);
    if (++verbs.polls % POLLS_PER_REVIEW == 0) rp_pairs_review(), rp_devices_tidy();
    return (rp_unlikely(rp_pairs.chores.first) && do_chores()) || count;
}

/* For waits that keep the service thread out. */
static bool poll_everything(void)
{
    bool happened = poll_devices(), looks = verbs.polls % POLLS_PER_LOOK_AT_TCP == 0;
    if (looks) happened |= rp_tcp_transport.poll();
    if (!happened && (looks || rp_pairs.site.crowded)) sched_yield(); /* a device in software needs this processor */
    return happened;
}

static rp_copied copy(rp_link *link, bool writing, void *local, const rp_window *window, uint64_t offset, size_t size)
{
    return writing ? RP_COPY_NEVER : rp_rdma_read((rp_pair *)link, local, window, offset, size, poll_everything);
}

static rp_pair *find(int rank)
{
    if (rp_pairs.by_rank[rank]) return rp_pairs.by_rank[rank];
    rp_pair *pair = rp_pairs.by_rank[rank] = RP_NEW(rp_pair);
    pair->link = (rp_link){rp_packets_claim, rp_packets_post, copy, RP_VERBS_FRAME_LIMIT, .expose = rp_rdma_expose};
    pair->rank = rank;
    RP_APPEND(rp_pairs.all, rp_pairs.count, pair);
    return pair;
}

static rp_link *connect_to(int rank)
{
    return find(rank)->state == RP_PAIR_PLAIN ? rp_tcp_transport.connect(rank) : &find(rank)->link;
}

static void leave_to_tcp(rp_pair *pair)
{
    if (!rp_fabric_allows(&rp_tcp_transport))
        rp_die("rank %d cannot reach rank %d, which has no usable RDMA device; add tcp to btl", rp_pairs.site.rank,
               pair->rank);
    rp_pair_give_up(pair);
    rp_fabric_relink(pair->rank);
    expect_frames_over_tcp();
}

static void on_signal(int rank, const void *bytes, size_t size)
{
    rp_pair *pair = find(rank);
    const rp_packet_head *head = bytes;
    if (verbs.drained) return;
    if (!size) return leave_to_tcp(pair);
    if (head->kind == RP_SIGNAL_PACKET) return rp_packets_receive(bytes, size);
    rp_packets_confirm(pair, head->received);
    if (head->kind == RP_SIGNAL_END) pair->end = head->number, pair->end_known = true;
    else if (head->kind == RP_SIGNAL_DONE) pair->done_heard = true;
    else rp_pair_hear(pair, head);
}

static void adopt(int rank, int fd)
{
    find(rank)->has_socket = true;
    rp_tcp_transport.adopt(rank, fd);
}

static void catch_up(void)
{
    for (rp_device *device = rp_devices.devices; device < rp_devices.devices + rp_devices.device_count; device++) {
        struct ibv_cq *queue;
        void *unused;
        if (ibv_get_cq_event(device->alarms, &queue, &unused)) continue;
        ibv_ack_cq_events(queue, 1);
        ibv_req_notify_cq(queue, true);
        for (int seen = 0, count = 1; count && seen <= queue->cqe; seen += count) count = rp_lanes_reap(device);
    }
    rp_tcp_transport.poll();
    poll_devices();
}

/* Each side says how many frames it has sent, and then that it has all of the other's. Until both have, lanes may still
 * fail and be replaced. */
static bool finish(rp_pair *pair)
{
    if (!pair->has_socket || pair->state == RP_PAIR_PLAIN) return true;
    if (pair->end_known && pair->received == pair->end && !pair->done_sent)
        pair->done_sent = true, rp_pair_signal(pair, RP_SIGNAL_DONE, 0);
    return pair->done_sent && pair->done_heard;
}

static void drain(void)
{
    for (rp_pair **each = rp_pairs.all; each < rp_pairs.all + rp_pairs.count; each++) {
        (*each)->wanted = false;
        if ((*each)->has_socket && (*each)->state != RP_PAIR_PLAIN) rp_pair_signal(*each, RP_SIGNAL_END, (*each)->sent);
    }
    for (bool finished = false; !finished;) {
        if (!(poll_devices() | rp_tcp_transport.poll())) sched_yield();
        finished = true;
        for (int i = 0; i < rp_pairs.count; i++) finished &= finish(rp_pairs.all[i]);
    }
    verbs.drained = true;
}

static void detach(void)
{
    rp_pairs.site.watch(-1);
    rp_close(&verbs.alarms);
    rp_pairs_drop_lanes();
    rp_rdma_close();
    rp_devices_close();
    for (int i = 0; i < rp_pairs.count; i++)
        rp_packets_confirm(rp_pairs.all[i], rp_pairs.all[i]->sent), free(rp_pairs.all[i]);
    free(rp_pairs.all);
    free(rp_pairs.by_rank);
    rp_pairs = (struct rp_pairs){0};
}

/* Without a device, that is an error only if nothing else may be used, and worth a word only if one was expected. */
static int do_without(const rp_site *site, rp_why *why)
{
    bool expected = *why->text || (*rp_params.btl && *rp_params.btl != '^');
    rp_explain(why, "verbs cannot be used: %s",
               *why->text ? why->text
                          : "this host has no RDMA device; see ibv_devinfo, and whether its driver is loaded");
    if (!rp_fabric_allows(&rp_tcp_transport)) return rp_fail(why, "%s; or add tcp to btl", why->text);
    if (expected && site->rank == site->local_ranks[0]) rp_say("rank %d uses TCP, because %s", site->rank, why->text);
    return 0;
}

static int attach(const rp_site *site, rp_why *why)
{
    static const rp_lane_ops ops = {rp_packets_receive, rp_pair_lane_failed};
    if (rp_devices_open(site, why)) return do_without(site, why);
    rp_lanes_open(&ops);
    rp_pairs = (struct rp_pairs){*site, .by_rank = rp_zalloc(site->size, sizeof(rp_pair *))};
    verbs = (__typeof__(verbs)){.alarms = epoll_create1(EPOLL_CLOEXEC)};
    struct epoll_event readable = {.events = EPOLLIN};
    rp_tcp_carry(on_signal);
    int failed = epoll_ctl(verbs.alarms, EPOLL_CTL_ADD, rp_tcp_poller(), &readable);
    for (int i = 0; i < rp_devices.device_count; i++)
        failed |= epoll_ctl(verbs.alarms, EPOLL_CTL_ADD, rp_devices.devices[i].alarms->fd, &readable);
    site->watch(verbs.alarms);
    return failed ? rp_fail(why, "cannot watch the RDMA devices: %m") : 1;
}

static void describe(void (*show)(const char *text))
{
    struct ibv_device **list = ibv_get_device_list(NULL);
    for (struct ibv_device **each = list; each && *each; each++) {
        struct ibv_context *context = ibv_open_device(*each);
        struct ibv_device_attr limits = {0};
        if (context) ibv_query_device(context, &limits);
        for (int number = 1, gid_index = 0; number <= RP_MAX(limits.phys_port_cnt, 1); number++) {
            rp_port port = {0};
            if (context) rp_port_query(context, number, &port, &gid_index);
            RP_AUTO char *state = !port.up
                                      ? rp_strdup(context ? "down" : "cannot be opened")
                                      : rp_format("%s, %d Gbit/s, MTU %d, GID index %d",
                                                  port.link_layer == IBV_LINK_LAYER_ETHERNET ? "RoCE" : "InfiniBand",
                                                  port.speed, 128 << port.mtu, gid_index);
            RP_AUTO char *text = rp_format("%s:%d (%s)", ibv_get_device_name(*each), number, state);
            show(text);
        }
        if (context) ibv_close_device(context);
    }
    if (list) ibv_free_device_list(list);
}

const rp_transport rp_verbs_transport = {
    .names = "verbs,openib",
    .help = "InfiniBand and RoCE, between any ranks",
    .carrier = &rp_tcp_transport,
    .describe = describe,
    .attach = attach,
    .connect = connect_to,
    .poll = poll_devices,
    .adopt = adopt,
    .catch_up = catch_up,
    .drain = drain,
    .detach = detach,
};
