#include "runtime/net/listener.h"

#include "runtime/loop.h"
#include "runtime/net/card.h"
#include "util/file.h"
#include "util/list.h"
#include "util/params.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <string.h>
#include <unistd.h>

/* Past this many unproven callers, the oldest is dropped. If it was one of ours, it calls again. */
enum { STRANGER_LIMIT = 256 };

struct rp_caller {
    rp_item item;
    int fd;
    struct event *readable, *overdue;
    rp_handshake handshake;
    size_t have;
};

static struct {
    int fd;
    char identity[RP_TOKEN_SIZE];
    void (*ringing)(rp_caller *, rp_purpose);
    rp_list strangers;
    int stranger_count;
} listener;

static void stop_waiting(rp_caller *caller)
{
    rp_list_remove(&listener.strangers, &caller->item);
    listener.stranger_count--;
    rp_event_free(&caller->readable);
    rp_event_free(&caller->overdue);
}

static void drop(void *context)
{
    rp_caller *caller = context;
    stop_waiting(caller);
    close(caller->fd);
    free(caller);
}

static void on_request(void *context)
{
    rp_caller *caller = context;
    rp_handshake *handshake = &caller->handshake;
    int whole = rp_handshake_read(caller->fd, &handshake->request, sizeof handshake->request, &caller->have);
    if (!whole) return;
    if (whole < 0 || !rp_handshake_verify(handshake, handshake->request.signature)) return drop(caller);
    stop_waiting(caller);
    listener.ringing(caller, handshake->request.purpose);
}

static void on_call(void *unused)
{
    (void)unused;
    int fd = accept4(listener.fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (listener.strangers.first && (fd < 0 ? errno == EMFILE : listener.stranger_count == STRANGER_LIMIT))
        drop(listener.strangers.first);
    if (fd < 0) return;
    rp_caller *caller = RP_NEW(rp_caller);
    caller->fd = fd;
    caller->readable = rp_watch_new(fd, EV_READ, on_request, caller);
    caller->overdue = rp_timer_new(drop, caller);
    rp_event_enable(caller->readable, true);
    rp_timer_start(caller->overdue, rp_handshake_patience());
    rp_list_append(&listener.strangers, &caller->item);
    listener.stranger_count++;
    memcpy(caller->handshake.greeting.identity, listener.identity, sizeof listener.identity);
    randombytes_buf(caller->handshake.greeting.nonce, sizeof caller->handshake.greeting.nonce);
    if (!rp_handshake_write(fd, &caller->handshake.greeting, sizeof caller->handshake.greeting)) drop(caller);
}

int rp_answer(rp_caller *caller, bool accept)
{
    int fd = caller->fd;
    caller->handshake.verdict.accepted = accept;
    rp_handshake_sign(&caller->handshake, caller->handshake.verdict.signature);
    if (!rp_handshake_write(fd, &caller->handshake.verdict, sizeof caller->handshake.verdict) || !accept) rp_close(&fd);
    free(caller);
    return fd;
}

/* Returns the port. One IPv6 socket takes both kinds of call, on a kernel that has IPv6. */
static int open_socket(int port)
{
    rp_address address = {.v6 = {AF_INET6, htons(port)}};
    int type = SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, fd = socket(AF_INET6, type, 0);
    if (fd < 0) fd = socket(address.any.sa_family = AF_INET, type, 0);
    setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &(int){0}, sizeof(int));
    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    if (fd < 0 || bind(fd, &address.any, sizeof address) || listen(fd, SOMAXCONN) ||
        getsockname(fd, &address.any, &(socklen_t){sizeof address}))
        return rp_close(&fd), -1;
    listener.fd = fd;
    return ntohs(address.v6.sin6_port);
}

rp_json *rp_listen(const char *include, const char *exclude, void (*ringing)(rp_caller *, rp_purpose), rp_why *why)
{
    int64_t first = rp_params.btl_tcp_port_min, end = first ? first + rp_params.btl_tcp_port_range : 1;
    int port = -1;
    errno = EINVAL;
    for (int64_t each = first; each < end && each <= UINT16_MAX && port < 0; each++) port = open_socket((int)each);
    if (port < 0) {
        rp_explain(why, "cannot listen on a TCP port: %m%s",
                   first ? "; see btl_tcp_port_min and btl_tcp_port_range" : "");
        return NULL;
    }
    rp_token_new(listener.identity);
    listener.ringing = ringing;
    rp_event_enable(rp_watch_new(listener.fd, EV_READ, on_call, NULL), true);
    return rp_card_new(listener.identity, port, include, exclude, why);
}
