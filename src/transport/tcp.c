/* The transport between any two ranks, over one TCP connection for each pair.
 *
 * The runtime makes a connection when either rank first wants it, and hands it to both. So no rank listens, or holds
 * an address or the job's secret. */
#include "transport/tcp.h"

#include "transport/fabric.h"
#include "transport/stream.h"
#include "util/clock.h"
#include "util/file.h"
#include "util/list.h"
#include "util/params.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <pthread.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    FEW = 3, /* up to this many connections, reading each is quicker than asking epoll */
    EVENTS = 64,

    /* Frames that follow each other this closely are a burst, which after the first two goes out in one write. */
    BURST_GAP_NS = 2000,
    BURST_START = 2,
    BURST_BYTES = 64 << 10,
};

typedef struct {
    rp_link link;
    rp_stream stream;
    rp_item item; /* while it has a backlog */
    bool dialled, waiting, ended, shut;
    int burst;
    int64_t last_post;
} peer;

static struct {
    rp_site site;
    peer **by_rank; /* pages that are never touched cost nothing */
    peer **peers;
    int count, connected;
    int poller; /* in use if there is a rider, or more than a few connections */
    rp_deliver *rider;
    peer *few[FEW];
    rp_list backlogs;
    struct rlimit files;
} tcp = {.poller = -1};

static peer *peer_of(rp_link *link) { return RP_CONTAINER(link, peer, link); }

static void note_backlog(peer *to)
{
    bool waiting = rp_stream_backlog(&to->stream) && !to->stream.error, any = tcp.backlogs.first;
    if (waiting == to->waiting) return;
    (to->waiting = waiting) ? rp_list_append(&tcp.backlogs, &to->item) : rp_list_remove(&tcp.backlogs, &to->item);
    if (any != (tcp.backlogs.first != NULL)) tcp.site.remind(!any);
}

static bool flush_peer(peer *to)
{
    bool moved = rp_stream_flush(&to->stream);
    note_backlog(to);
    return moved;
}

static bool is_connected(peer *to)
{
    if (to->stream.fd < 0 && !to->dialled) tcp.site.dial(to->stream.peer), to->dialled = true;
    return to->stream.fd >= 0;
}

static void *claim(rp_link *link, size_t size)
{
    peer *to = peer_of(link);
    return is_connected(to) && rp_stream_backlog(&to->stream) < BURST_BYTES ? rp_stream_append(&to->stream, size, false)
                                                                            : NULL;
}

static void post(rp_link *link)
{
    peer *to = peer_of(link);
    int64_t now = rp_clock_ns(CLOCK_MONOTONIC);
    to->burst = now - to->last_post < BURST_GAP_NS ? to->burst + 1 : 0;
    bool held = to->burst >= BURST_START && rp_stream_backlog(&to->stream) < BURST_BYTES;
    if (held && to->waiting) return (void)(to->last_post = now);
    held ? note_backlog(to) : (void)flush_peer(to);
    to->last_post = rp_clock_ns(CLOCK_MONOTONIC);
}

static bool gather(rp_link *link, const rp_parts *parts)
{
    peer *to = peer_of(link);
    bool sent = is_connected(to) && rp_stream_send(&to->stream, parts);
    note_backlog(to);
    return sent;
}

static peer *find(int rank)
{
    if (tcp.by_rank[rank]) return tcp.by_rank[rank];
    peer *made = tcp.by_rank[rank] = RP_NEW(peer);
    made->link = (rp_link){claim, post, .frame_limit = RP_STREAM_FRAME_LIMIT, .gather = gather};
    made->stream = (rp_stream){.fd = -1, .peer = rank};
    RP_APPEND(tcp.peers, tcp.count, made);
    return made;
}

static rp_link *connect_to(int rank) { return &find(rank)->link; }

static void watch(peer *from)
{
    if (!from->ended && epoll_ctl(tcp.poller, EPOLL_CTL_ADD, from->stream.fd, &(struct epoll_event){EPOLLIN, {from}}))
        rp_die("rank %d cannot watch its connections: %m; raise ulimit -n", tcp.site.rank);
}

void rp_tcp_carry(rp_deliver *signalled) { tcp.rider = signalled; }
bool rp_tcp_reaches(int rank) { return is_connected(find(rank)); }
bool rp_tcp_has_room(int rank) { return rp_stream_backlog(&find(rank)->stream) < BURST_BYTES; }
void *rp_tcp_claim_signal(int rank, size_t size) { return rp_stream_append(&find(rank)->stream, size, true); }
void rp_tcp_post_signal(int rank) { flush_peer(find(rank)); }

int rp_tcp_poller(void)
{
    if (tcp.poller >= 0) return tcp.poller;
    tcp.poller = epoll_create1(EPOLL_CLOEXEC);
    for (int i = 0; i < tcp.connected; i++) watch(tcp.few[i]);
    return tcp.poller;
}

static void tune(int fd)
{
    char usual[16] = "";
    const char *chosen = rp_params.btl_tcp_congestion_control;
    setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &(int){1}, sizeof(int));
    getsockopt(fd, IPPROTO_TCP, TCP_CONGESTION, usual, &(socklen_t){sizeof usual - 1});
    if (!*chosen && !strncmp(usual, "bbr", 3)) setsockopt(fd, IPPROTO_TCP, TCP_CONGESTION, "reno", 4);
    if (*chosen && setsockopt(fd, IPPROTO_TCP, TCP_CONGESTION, chosen, strlen(chosen)))
        rp_die("rank %d cannot use btl_tcp_congestion_control = %s: %m; see net.ipv4.tcp_allowed_congestion_control",
               tcp.site.rank, chosen);
}

static void adopt(int rank, int fd)
{
    peer *from = find(rank);
    tune(from->stream.fd = fd);
    if (tcp.connected < FEW && !tcp.rider) tcp.few[tcp.connected++] = from;
    else rp_tcp_poller(), watch(from);
    if (tcp.rider) return;
    rp_fabric_poll_also(rp_tcp_transport.poll);
    rp_tcp_claim_signal(rank, 0);
    rp_tcp_post_signal(rank);
}

static void ignore(int rank, const void *signal, size_t size) { (void)rank, (void)signal, (void)size; }

/* A connection ends in good order in a drain, or when its other rank finalizes or dies, which the runtime knows of. */
static bool receive(peer *from)
{
    if (from->ended) return false;
    from->burst = -1;
    int result = rp_stream_receive(&from->stream, tcp.site.deliver, tcp.rider ? tcp.rider : ignore);
    if (result >= 0) return result;
    from->ended = true;
    if (tcp.poller >= 0) epoll_ctl(tcp.poller, EPOLL_CTL_DEL, from->stream.fd, NULL);

    if (from->stream.error) tcp.site.lost(from->stream.peer);
    return true;
}

static bool flush_all(void)
{
    bool moved = false;
    RP_EACH (item, &tcp.backlogs) moved |= flush_peer(RP_CONTAINER(item, peer, item));
    return moved;
}

static bool poll_all(void)
{
    int saved = errno; /* the program's */
    bool happened = flush_all();
    struct epoll_event events[EVENTS];
    if (tcp.poller < 0)
        for (int i = 0; i < tcp.connected; i++) happened |= receive(tcp.few[i]);
    else
        for (int i = 0, count = epoll_wait(tcp.poller, events, EVENTS, 0); i < count; i++)
            happened |= receive(events[i].data.ptr);
    errno = saved;
    return happened;
}

static void catch_up(void) { flush_all(); }

/* Each side ends its direction after its last byte, and reads to the other's end. If a connection has broken, frames
 * may be lost, so this waits for the runtime to end the job. */
static void drain(void)
{
    RP_AUTO struct pollfd *waits = rp_zalloc(tcp.count + 1, sizeof *waits);

    for (bool busy = true; busy;) {
        while (poll_all()) continue;
        int count = 0;
        busy = false;
        for (peer **each = tcp.peers; each < tcp.peers + tcp.count; each++) {
            peer *other = *each;
            if (other->stream.fd < 0) continue;
            if (!other->shut && !rp_stream_backlog(&other->stream))
                shutdown(other->stream.fd, SHUT_WR), other->shut = true;
            short events = (short)((other->ended ? 0 : POLLIN) | (other->waiting ? POLLOUT : 0));
            if (events) waits[count++] = (struct pollfd){other->stream.fd, events, 0};
            if (other->ended && other->stream.error) tcp.site.lost(other->stream.peer);
            busy |= events || other->stream.error;
        }
        if (busy) poll(waits, count, -1);
    }
}

/* Also for a child of the rank, whose copies would keep the connections open and could not be dumped. */
static void close_all(void)
{
    for (int i = 0; i < tcp.count; i++) rp_stream_close(&tcp.peers[i]->stream);
    rp_close(&tcp.poller);
}

static void detach(void)
{
    struct rlimit now;
    close_all();
    for (int i = 0; i < tcp.count; i++) free(tcp.peers[i]);
    free(tcp.peers);
    free(tcp.by_rank);
    rp_stream_trim();
    if (tcp.backlogs.first) tcp.site.remind(false);
    if (tcp.files.rlim_cur && !getrlimit(RLIMIT_NOFILE, &now))
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){tcp.files.rlim_cur, now.rlim_max});
    tcp = (__typeof__(tcp)){.poller = -1};
}

__attribute__((constructor)) static void prepare_for_forks(void) { pthread_atfork(NULL, NULL, close_all); }

static int attach(const rp_site *site, rp_why *why)
{
    struct rlimit files;
    (void)why;

    tcp.site = *site;
    tcp.by_rank = rp_zalloc(site->size, sizeof(peer *));
    /* Programs that use select() need the usual limit, so it is raised only for a job that could reach it. */
    if (!getrlimit(RLIMIT_NOFILE, &files) && (rlim_t)site->size > files.rlim_cur / 2) {
        tcp.files = files;
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){RP_MIN(files.rlim_cur + site->size, files.rlim_max), files.rlim_max});
    }
    return 1;
}

const rp_transport rp_tcp_transport = {
    .names = "tcp",
    .help = "TCP over IPv4 or IPv6, between any ranks",
    .attach = attach,
    .connect = connect_to,
    .poll = poll_all,
    .adopt = adopt,
    .catch_up = catch_up,
    .drain = drain,
    .detach = detach,
};
