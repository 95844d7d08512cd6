#include "runtime/launcher/console.h"

#include "runtime/loop.h"
#include "util/file.h"
#include "util/list.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { HIGH_WATER = 4 << 20 };

typedef struct {
    rp_item item;
    int stream;
    size_t size, done;
    char bytes[];
} chunk;

static const rp_console_ops *ops;

static struct {
    rp_list chunks; /* of both streams, in order */
    size_t waiting;
    bool throttled, broken[3], is_file[3];
    struct event *writable[3];
} output;

/* The streams are shared with other processes, so they stay blocking; a write of PIPE_BUF after poll cannot wait. */
static bool write_some(chunk *first)
{
    int stream = first->stream;
    size_t size = first->size - first->done;
    if (output.broken[stream]) return first->done = first->size, true;
    if (!output.is_file[stream] && !poll(&(struct pollfd){stream, POLLOUT, 0}, 1, 0)) return false;
    ssize_t written = write(stream, first->bytes + first->done, output.is_file[stream] ? size : RP_MIN(size, PIPE_BUF));
    if (written >= 0) return first->done += written, true;
    if (errno == EAGAIN || errno == EINTR) return false;
    output.broken[stream] = true;
    return true;
}

static void pump(void *unused)
{
    (void)unused;
    chunk *first;
    int broke = 0, error = 0;
    while ((first = (chunk *)output.chunks.first)) {
        bool was_broken = output.broken[first->stream];
        if (!write_some(first)) break;
        if (output.broken[first->stream] && !was_broken) broke = first->stream, error = errno;
        if (first->done < first->size) continue;
        output.waiting -= first->size;
        free(rp_list_take(&output.chunks));
    }
    for (int stream = 1; stream <= 2; stream++)
        rp_event_enable(output.writable[stream], first && first->stream == stream);
    if (output.throttled ? output.waiting < HIGH_WATER / 2 : output.waiting > HIGH_WATER)
        ops->throttle(output.throttled = !output.throttled);
    if (broke) ops->broken(broke, error);
    if (rp_console_is_idle()) ops->idle();
}

void rp_console_write(int stream, const void *bytes, size_t size)
{
    chunk *added = rp_alloc(sizeof *added + size);
    *added = (chunk){.stream = stream == 1 ? 1 : 2, .size = size};
    memcpy(added->bytes, bytes, size);
    /* A file never waits behind a pipe: its length is noted for rollbacks, and must count all that came before. */
    (output.is_file[added->stream] ? rp_list_prepend : rp_list_append)(&output.chunks, &added->item);
    output.waiting += size;
    pump(NULL);
}

void rp_console_say(const char *format, ...)
{
    char text[2 * sizeof(rp_why)];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    RP_AUTO char *line = rp_format("%s: %s\n", program_invocation_short_name, text);
    rp_console_write(2, line, strlen(line));
}

bool rp_console_is_idle(void) { return !output.chunks.first; }

void rp_console_open(const rp_console_ops *given)
{
    ops = given;
    for (int stream = 1; stream <= 2; stream++) {
        output.is_file[stream] = rp_is_regular(stream);
        output.writable[stream] = rp_watch_new(stream, EV_WRITE, pump, NULL);
    }
}
