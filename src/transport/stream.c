/* A stream is a row of records, each a multiple of 8 bytes long:
 *
 *     a frame or a signal: header, bytes, padding
 *     a deposit:           header, address, padding, bytes    which go straight to that address in the receiver */
#include "transport/stream.h"

#include "util/counters.h"
#include "util/file.h"
#include "util/memory.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    CAPACITY = RP_DEPOSIT_LIMIT + RP_STREAM_FRAME_LIMIT + 256, /* pages that are never touched cost nothing */
    SPARES = 4,
    READ_AHEAD = 80 << 10,
    READ_AFTER_DEPOSIT = 256, /* another is likely, and what is read ahead of it has to be copied */
};

typedef struct {
    uint32_t size;
    uint16_t is_deposit, is_signal;
} header;

static char *spares[SPARES];
static int spare_count;

static size_t padding(size_t size) { return -size & 7; }

/* Not through libc, whose wrappers are cancellation points, and slower for it once a process has two threads. */
static ssize_t transfer(long call, rp_stream *stream, struct iovec *parts, size_t count)
{
    struct msghdr message = {.msg_iov = parts, .msg_iovlen = count};
    int flags = MSG_DONTWAIT | MSG_NOSIGNAL;
    ssize_t moved = count > 1 ? syscall(call, stream->fd, &message, flags)
                              : syscall(call == SYS_sendmsg ? SYS_sendto : SYS_recvfrom, stream->fd, parts->iov_base,
                                        parts->iov_len, flags, NULL, NULL);
    if (moved < 0 && errno != EAGAIN && errno != EINTR) stream->error = errno;
    if (moved > 0 && call == SYS_sendmsg) rp_counters.tcp_bytes += moved;
    return moved;
}

static void make_room(rp_stream_buffer *buffer, size_t size)
{
    if (!buffer->bytes) buffer->bytes = spare_count ? spares[--spare_count] : rp_alloc(CAPACITY);
    if (buffer->end + size <= CAPACITY) return;
    size_t shift = buffer->start & ~(size_t)7;
    memmove(buffer->bytes, buffer->bytes + shift, buffer->end - shift);
    buffer->start -= shift;
    buffer->end -= shift;
}

static void release(rp_stream_buffer *buffer)
{
    if (buffer->bytes && spare_count < SPARES) spares[spare_count++] = buffer->bytes;
    else free(buffer->bytes);
    *buffer = (rp_stream_buffer){0};
}

void *rp_stream_append(rp_stream *stream, size_t size, bool is_signal)
{
    size_t whole = sizeof(header) + size + padding(size);
    make_room(&stream->out, whole);
    header *record = (header *)(stream->out.bytes + stream->out.end);
    stream->out.end += whole;
    memset((char *)record + whole - 8, 0, 8);
    *record = (header){size, false, is_signal};
    return record + 1;
}

bool rp_stream_flush(rp_stream *stream)
{
    rp_stream_buffer *out = &stream->out;
    ssize_t written = transfer(SYS_sendmsg, stream, &(struct iovec){out->bytes + out->start, out->end - out->start}, 1);
    if (written > 0 && (out->start += written) == out->end) release(out);
    return written > 0;
}

bool rp_stream_send(rp_stream *stream, const rp_parts *parts)
{
    if (rp_stream_backlog(stream)) rp_stream_flush(stream);
    if (rp_stream_backlog(stream)) return false;
    static const uint64_t zeroes;
    size_t size = parts->head_size + (parts->remote ? 0 : parts->body_size);
    struct {
        header header;
        uint64_t address, padding;
    } deposit = {{parts->body_size, true, false}, parts->remote, 0};
    struct iovec opening = {&deposit, offsetof(__typeof__(deposit), padding) + padding(parts->body_size)},
                 frame = {&(header){.size = size}, sizeof(header)}, head = {(void *)parts->head, parts->head_size},
                 body = {(void *)parts->body, parts->body_size}, end = {(void *)&zeroes, padding(size)};
    struct iovec *pieces =
        parts->remote ? (struct iovec[]){opening, body, frame, head, end} : (struct iovec[]){frame, head, body, end};
    size_t count = parts->remote ? 5 : 4;
    ssize_t written = transfer(SYS_sendmsg, stream, pieces, count);
    size_t skip = RP_MAX(written, 0);
    stream->out.start = stream->out.end = skip % 8; /* so that the next record is aligned */
    for (struct iovec *piece = pieces; piece < pieces + count; skip -= RP_MIN(skip, piece->iov_len), piece++) {
        if (skip >= piece->iov_len) continue;
        make_room(&stream->out, piece->iov_len - skip);
        memcpy(stream->out.bytes + stream->out.end, (char *)piece->iov_base + skip, piece->iov_len - skip);
        stream->out.end += piece->iov_len - skip;
    }
    return true;
}

/* The length of the record at the start of the buffer, without a deposit's bytes; or of a header, if that is not whole.
 */
static size_t next_length(const rp_stream_buffer *in)
{
    const header *record = (const header *)(in->bytes + in->start);
    if (in->end - in->start < sizeof *record) return sizeof *record;
    return sizeof *record + padding(record->size) + (record->is_deposit ? sizeof(uint64_t) : record->size);
}

static void take_records(rp_stream *stream, rp_deliver *deliver, rp_deliver *signalled)
{
    rp_stream_buffer *in = &stream->in;
    for (size_t length; (length = next_length(in)) <= in->end - in->start;) {
        const header *record = (const header *)(in->bytes + in->start);
        in->start += length;
        if (!record->is_deposit) {
            (record->is_signal ? signalled : deliver)(stream->peer, record + 1, record->size);
            continue;
        }
        size_t here = RP_MIN(record->size, in->end - in->start);
        stream->deposit = mempcpy(*(char *const *)(record + 1), in->bytes + in->start, here);
        stream->deposit_left = record->size - here;
        in->start += here;
    }
}

int rp_stream_receive(rp_stream *stream, rp_deliver *deliver, rp_deliver *signalled)
{
    rp_stream_buffer *in = &stream->in;
    size_t wanted = stream->deposit_left ? READ_AFTER_DEPOSIT : READ_AHEAD;
    if (in->bytes && next_length(in) > sizeof(header)) wanted = RP_MAX(wanted, next_length(in) - (in->end - in->start));
    if (wanted > RP_STREAM_FRAME_LIMIT + sizeof(header)) return stream->error = EPROTO, -1;
    make_room(in, wanted);
    struct iovec parts[] = {{stream->deposit, stream->deposit_left}, {in->bytes + in->end, wanted}};
    ssize_t got = transfer(SYS_recvmsg, stream, parts + !stream->deposit_left, stream->deposit_left ? 2 : 1);
    if (got > 0) {
        size_t deposited = RP_MIN((size_t)got, stream->deposit_left);
        if (deposited) stream->deposit += deposited;
        stream->deposit_left -= deposited;
        in->end += got - deposited;
        take_records(stream, deliver, signalled);
    }
    if (in->start == in->end) release(in);
    if (!got && (in->bytes || stream->deposit_left)) stream->error = ECONNRESET;
    return got > 0 ? 1 : !got || stream->error ? -1 : 0;
}

void rp_stream_close(rp_stream *stream)
{
    rp_close(&stream->fd);
    release(&stream->in);
    release(&stream->out);
}

void rp_stream_trim(void)
{
    while (spare_count) free(spares[--spare_count]);
}
