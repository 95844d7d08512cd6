/* A stream of messages between the launcher, daemons and tools. A message is a JSON record with a "type", and
 * perhaps some raw bytes. No snapshot holds either end, so both are simply of one version. */
#ifndef RP_RUNTIME_CHANNEL_H
#define RP_RUNTIME_CHANNEL_H

#include "util/json.h"

#include <stdbool.h>
#include <stddef.h>

#define RP_CHANNEL_RELEASE PACKAGE_VERSION

typedef struct rp_channel rp_channel;

/* Valid until the handler returns. */
typedef struct {
    rp_channel *channel;
    void *context; /* the channel's */
    rp_json *record;
    const void *bytes;
    size_t size;
} rp_mail;

typedef struct {
    const char *type; /* NULL, in the last route, takes all other types */
    void (*handle)(const rp_mail *mail);
} rp_route;

typedef struct {
    const rp_route *routes;
    void (*closed)(void *context);  /* by the other end, or on nonsense; the channel is gone by then */
    void (*drained)(void *context); /* all that was sent has gone out; may be NULL */
} rp_channel_ops;

/* Takes over a connected stream socket. */
rp_channel *rp_channel_open(int fd, const rp_channel_ops *ops, void *context);

/* Drops what has not gone out. Safe from within a handler. */
void rp_channel_close(rp_channel *channel);

/* Waits until all has gone out, or the other end has stopped taking it. */
void rp_channel_flush(rp_channel *channel);

/* Flushes, waits for the other end to close, and closes. Over TCP, closing first could lose our last words. */
void rp_channel_hang_up(rp_channel *channel);

int rp_channel_socket(const rp_channel *channel);
size_t rp_channel_backlog(const rp_channel *channel);

bool rp_mail_is(const rp_mail *mail, const char *type);
void rp_mail_route(const rp_mail *mail, const rp_route *routes);

rp_json *rp_message_new(const char *type);

/* Both take over the reference to the record. */
void rp_channel_send_bytes(rp_channel *channel, rp_json *record, const void *bytes, size_t size);
static inline void rp_channel_send(rp_channel *channel, rp_json *record)
{
    rp_channel_send_bytes(channel, record, NULL, 0);
}

/* A message with one field beside its type. */
#define RP_MESSAGE(type, key, value) rp_message_with(type, key, RP_JSON(value))
rp_json *rp_message_with(const char *type, const char *key, rp_json *value);

#endif
