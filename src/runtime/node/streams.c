#include "runtime/node/streams.h"

#include "runtime/loop.h"
#include "util/file.h"
#include "util/memory.h"

#include <event2/buffer.h>
#include <fcntl.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

enum { CHUNK = 64 << 10, BACKLOG_LIMIT = 1 << 20 };

/* How long the start of a line waits for its end. A prompt has none. */
static const double PATIENCE = 0.05;

typedef struct rp_output {
    int fd, rank, number;
    uint64_t inode;
    struct event *readable, *overdue;
    struct evbuffer *held;
    bool in_line;
} output;

static bool throttled, paused;

static struct {
    int writer, reader; /* we keep the rank's end too, to see what it has not read */
    uint64_t inode;
    struct event *writable;
    struct evbuffer *queue;
    bool ended;
} input = {.writer = -1, .reader = -1};

static void set_paused(bool pause)
{
    for (int i = 0; pause != paused && i < 2 * rp_node.count; i++)
        if (rp_node.ranks[i / 2].outputs) rp_event_enable(rp_node.ranks[i / 2].outputs[i % 2].readable, !pause);
    paused = pause;
}

void rp_streams_reconsider(void) { set_paused(throttled || rp_channel_backlog(rp_node.parent) > BACKLOG_LIMIT); }

void rp_streams_throttle(bool on)
{
    throttled = on;
    rp_streams_reconsider();
}

static void pass_on(output *stream, size_t size)
{
    if (!size) return;
    struct evbuffer *out = evbuffer_new();
    bool tagged = rp_json_int(rp_node.launch, "tag_output");
    for (size_t line; size; size -= line) {
        const char *start = (const char *)evbuffer_pullup(stream->held, (ssize_t)size),
                   *end = tagged ? memchr(start, '\n', size) : NULL;
        line = end ? (size_t)(end + 1 - start) : size;
        if (tagged && !stream->in_line)
            evbuffer_add_printf(out, "[1,%d]<%s>:", stream->rank, stream->number == 1 ? "stdout" : "stderr");
        stream->in_line = !end;
        evbuffer_remove_buffer(stream->held, out, line);
    }
    rp_channel_send_bytes(rp_node.parent, RP_MESSAGE("output", "stream", stream->number), evbuffer_pullup(out, -1),
                          evbuffer_get_length(out));
    evbuffer_free(out);
    rp_streams_reconsider();
}

static void pass_on_all(void *context)
{
    output *stream = context;
    event_del(stream->overdue);
    pass_on(stream, evbuffer_get_length(stream->held));
}

/* Returns the number of bytes read. */
static ssize_t take(output *stream)
{
    char chunk[CHUNK];
    ssize_t size = read(stream->fd, chunk, sizeof chunk);
    if (size < 0) return 0;
    const char *line_end = memrchr(chunk, '\n', size);
    evbuffer_add(stream->held, chunk, size);
    size_t held = evbuffer_get_length(stream->held);
    if (line_end) pass_on(stream, held - (chunk + size - 1 - line_end));
    else if (!size || held >= CHUNK) pass_on_all(stream);
    if (evbuffer_get_length(stream->held) && (line_end || !evtimer_pending(stream->overdue, NULL)))
        rp_timer_start(stream->overdue, PATIENCE);
    if (!size) rp_event_free(&stream->readable), rp_close(&stream->fd);
    return size;
}

static void on_readable(void *stream) { take(stream); }

static void on_overdue(void *stream)
{
    if (paused) rp_timer_start(((output *)stream)->overdue, PATIENCE); /* the rest of the line may be in the pipe */
    else pass_on_all(stream);
}

void rp_streams_flush(const rp_rank *rank)
{
    for (output *stream = rank->outputs; stream && stream < rank->outputs + 2 && stream->held; stream++) {
        int waiting = 0;
        if (stream->fd >= 0) ioctl(stream->fd, FIONREAD, &waiting);
        for (ssize_t got = 1; waiting > 0 && got; waiting -= (int)got) got = take(stream);
        pass_on_all(stream);
    }
}

static void on_writable(void *unused)
{
    (void)unused;
    if (evbuffer_get_length(input.queue)) evbuffer_write(input.queue, input.writer);
    if (evbuffer_get_length(input.queue)) return;
    event_del(input.writable);
    if (input.ended) rp_event_free(&input.writable), rp_close(&input.writer);
    else rp_node_send(rp_message_new("input_taken"));
}

void rp_streams_feed(const void *bytes, size_t size)
{
    if (!input.queue) return; /* rank 0 could not be started */
    if (size) evbuffer_add(input.queue, bytes, size);
    else input.ended = true;
    rp_event_enable(input.writable, true);
}

char *rp_streams_unread(size_t *size, rp_why *why)
{
    int in_pipe = 0, spare[2] = {-1, -1};
    ioctl(input.reader, FIONREAD, &in_pipe);
    *size = in_pipe + evbuffer_get_length(input.queue);
    char *bytes = rp_alloc(*size);
    evbuffer_copyout(input.queue, bytes + in_pipe, *size - in_pipe);
    if (in_pipe && (pipe(spare) || fcntl(spare[1], F_SETPIPE_SZ, fcntl(input.reader, F_GETPIPE_SZ)) < 0 ||
                    tee(input.reader, spare[1], in_pipe, SPLICE_F_NONBLOCK) != in_pipe ||
                    read(spare[0], bytes, in_pipe) != in_pipe)) {
        rp_explain(why, "cannot save its standard input: %m");
        free(bytes);
        bytes = NULL;
    }
    rp_close(&spare[0]), rp_close(&spare[1]);
    return bytes;
}

/* Only our end does not block. */
static int make_pipe(int *ours, int *theirs, bool we_read, uint64_t *inode)
{
    int ends[2];
    struct stat info;
    if (pipe2(ends, O_CLOEXEC) || fstat(ends[0], &info)) return -1;
    *ours = ends[!we_read];
    *theirs = ends[we_read];
    *inode = info.st_ino;
    return evutil_make_socket_nonblocking(*ours);
}

int rp_streams_open(rp_rank *rank, int ends[3], rp_why *why)
{
    ends[0] = ends[1] = ends[2] = -1;
    rank->outputs = rp_zalloc(2, sizeof(output));
    for (int number = 1; number <= 2; number++) {
        output *stream = &rank->outputs[number - 1];
        *stream = (output){.rank = rank->number, .number = number};
        if (make_pipe(&stream->fd, &ends[number], true, &stream->inode)) return rp_fail(why, "cannot make a pipe: %m");
        stream->held = evbuffer_new();
        stream->readable = rp_watch_new(stream->fd, EV_READ, on_readable, stream);
        stream->overdue = rp_timer_new(on_overdue, stream);
        rp_event_enable(stream->readable, !paused);
    }
    if (rank->number) return 0;
    input.queue = evbuffer_new();
    if (make_pipe(&input.writer, &input.reader, false, &input.inode) ||
        (ends[0] = fcntl(input.reader, F_DUPFD_CLOEXEC, 0)) < 0)
        return rp_fail(why, "cannot make a pipe: %m");
    input.writable = rp_watch_new(input.writer, EV_WRITE, on_writable, NULL);
    return 0;
}

void rp_streams_close(rp_rank *rank)
{
    for (output *stream = rank->outputs; stream && stream < rank->outputs + 2 && stream->held; stream++) {
        rp_event_free(&stream->readable), rp_event_free(&stream->overdue), rp_close(&stream->fd);
        evbuffer_free(stream->held);
    }
    free(rank->outputs);
    rank->outputs = NULL;
    if (rank->number || !input.queue) return;
    rp_event_free(&input.writable), rp_close(&input.writer), rp_close(&input.reader);
    evbuffer_free(input.queue);
    input.queue = NULL;
    input.ended = false;
}

void rp_streams_inodes(const rp_rank *rank, uint64_t inodes[3])
{
    inodes[0] = rank->number ? 0 : input.inode;
    for (int i = 0; i < 2; i++) inodes[i + 1] = rank->outputs[i].inode;
}
