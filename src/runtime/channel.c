#include "runtime/channel.h"

#include "runtime/loop.h"
#include "util/memory.h"

#include <arpa/inet.h>
#include <errno.h>
#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

enum { PART_LIMIT = 256 << 20, FLUSH_PATIENCE_MS = 10000 };

/* In network order. The text ends with a NUL. */
typedef struct {
    uint32_t text, bytes;
} lengths;

struct rp_channel {
    struct bufferevent *stream; /* NULL once closed */
    const rp_channel_ops *ops;
    void *context;
    bool dispatching;
};

static void shut(rp_channel *channel)
{
    if (channel->stream) bufferevent_free(channel->stream);
    channel->stream = NULL;
}

void rp_channel_close(rp_channel *channel)
{
    shut(channel);
    if (!channel->dispatching) free(channel);
}

static void lose(rp_channel *channel)
{
    shut(channel);
    channel->ops->closed(channel->context);
}

bool rp_mail_is(const rp_mail *mail, const char *type) { return !strcmp(rp_json_text(mail->record, "type"), type); }

void rp_mail_route(const rp_mail *mail, const rp_route *routes)
{
    while (routes->type && !rp_mail_is(mail, routes->type)) routes++;
    if (routes->handle) routes->handle(mail);
}

/* Returns false if no whole message is left. */
static bool read_one(rp_channel *channel)
{
    struct evbuffer *input = bufferevent_get_input(channel->stream);
    lengths head;
    if (evbuffer_copyout(input, &head, sizeof head) < (ssize_t)sizeof head) return false;
    size_t text = ntohl(head.text), size = ntohl(head.bytes), whole = sizeof head + text + size;
    if (!text || text > PART_LIMIT || size > PART_LIMIT) return lose(channel), false;
    if (evbuffer_get_length(input) < whole) return false;
    RP_AUTO char *message = rp_alloc(whole);
    evbuffer_remove(input, message, whole);
    message[sizeof head + text - 1] = '\0';
    RP_AUTO_JSON rp_json *record = json_tokener_parse(message + sizeof head);
    if (!json_object_is_type(record, json_type_object)) return lose(channel), false;
    rp_mail_route(&(rp_mail){channel, channel->context, record, message + sizeof head + text, size},
                  channel->ops->routes);
    return true;
}

static void on_readable(struct bufferevent *stream, void *argument)
{
    (void)stream;
    rp_channel *channel = argument;
    channel->dispatching = true;
    while (channel->stream && read_one(channel)) continue;
    channel->dispatching = false;
    if (!channel->stream) free(channel);
}

static void on_drained(struct bufferevent *stream, void *argument)
{
    (void)stream;
    const rp_channel *channel = argument;
    if (channel->ops->drained) channel->ops->drained(channel->context);
}

static void on_trouble(struct bufferevent *stream, short what, void *channel)
{
    /* After a failed write, what the other end said before it left is still to be read. */
    if (what & BEV_EVENT_WRITING) bufferevent_disable(stream, EV_WRITE);
    else lose(channel), free(channel);
}

rp_channel *rp_channel_open(int fd, const rp_channel_ops *ops, void *context)
{
    rp_channel *channel = RP_NEW(rp_channel);
    evutil_make_socket_nonblocking(fd);
    evutil_make_socket_closeonexec(fd);
    *channel = (rp_channel){bufferevent_socket_new(rp_loop(), fd, BEV_OPT_CLOSE_ON_FREE), ops, context, false};
    bufferevent_setcb(channel->stream, on_readable, on_drained, on_trouble, channel);
    bufferevent_enable(channel->stream, EV_READ);
    return channel;
}

void rp_channel_flush(rp_channel *channel)
{
    struct evbuffer *output = bufferevent_get_output(channel->stream);
    struct pollfd socket = {.fd = rp_channel_socket(channel), .events = POLLOUT};
    evbuffer_unfreeze(output, true);
    for (int ready; evbuffer_get_length(output) && (ready = poll(&socket, 1, FLUSH_PATIENCE_MS));)
        if ((ready < 0 || evbuffer_write(output, socket.fd) < 0) && errno != EINTR && errno != EAGAIN) break;
    evbuffer_freeze(output, true);
}

void rp_channel_hang_up(rp_channel *channel)
{
    char unwanted[4096];
    struct pollfd socket = {.fd = rp_channel_socket(channel), .events = POLLIN};
    rp_channel_flush(channel);
    while (poll(&socket, 1, FLUSH_PATIENCE_MS) && read(socket.fd, unwanted, sizeof unwanted) > 0) continue;
    rp_channel_close(channel);
}

int rp_channel_socket(const rp_channel *channel) { return bufferevent_getfd(channel->stream); }

size_t rp_channel_backlog(const rp_channel *channel)
{
    return evbuffer_get_length(bufferevent_get_output(channel->stream));
}

rp_json *rp_message_new(const char *type)
{
    rp_json *record = json_object_new_object();
    rp_json_set(record, "type", type);
    return record;
}

rp_json *rp_message_with(const char *type, const char *key, rp_json *value)
{
    rp_json *record = rp_message_new(type);
    rp_json_set(record, key, value);
    return record;
}

void rp_channel_send_bytes(rp_channel *channel, rp_json *record, const void *bytes, size_t size)
{
    size_t length;
    const char *text = json_object_to_json_string_length(record, JSON_C_TO_STRING_NOSLASHESCAPE, &length);
    lengths head = {htonl(length + 1), htonl(size)};
    bufferevent_write(channel->stream, &head, sizeof head);
    bufferevent_write(channel->stream, text, length + 1);
    if (size) bufferevent_write(channel->stream, bytes, size);
    json_object_put(record);
}
