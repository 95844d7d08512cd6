/* Frames over a stream socket. No call waits. A stream holds buffers only while they have bytes in them. */
#ifndef RP_TRANSPORT_STREAM_H
#define RP_TRANSPORT_STREAM_H

#include "transport/transport.h"

enum { RP_STREAM_FRAME_LIMIT = (256 << 10) + 64 };

typedef struct {
    char *bytes;
    size_t start, end;
} rp_stream_buffer;

typedef struct {
    int fd, peer;
    int error; /* once it has broken */
    rp_stream_buffer in, out;
    char *deposit; /* where the next bytes go, if `deposit_left` */
    size_t deposit_left;
} rp_stream;

static inline size_t rp_stream_backlog(const rp_stream *stream) { return stream->out.end - stream->out.start; }

/* Returns room for a frame or a signal at the end of the backlog, which must be shorter than RP_STREAM_FRAME_LIMIT. */
void *rp_stream_append(rp_stream *stream, size_t size, bool is_signal);

/* Writes what the socket takes of the backlog. Returns whether that was anything. */
bool rp_stream_flush(rp_stream *stream);

/* As a link's gather. What the socket does not take becomes the backlog. Refuses while there is one. */
bool rp_stream_send(rp_stream *stream, const rp_parts *parts);

/* Reads once, and passes on the frames and signals that are whole. Returns 1 if it read anything, 0 if not, or -1 at
 * the end, which is a good one unless `error` is set. */
int rp_stream_receive(rp_stream *stream, rp_deliver *deliver, rp_deliver *signalled);

void rp_stream_close(rp_stream *stream);

/* Frees the buffers that are kept for reuse. */
void rp_stream_trim(void);

#endif
