#include "runtime/launcher/input.h"

#include "runtime/launcher/console.h"
#include "runtime/loop.h"
#include "util/file.h"
#include "util/maps.h"
#include "util/memory.h"

#include <errno.h>
#include <event2/buffer.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

enum { INPUT_PIECE = 64 << 10 };

/* How often a job in the background looks whether it may read the terminal. */
static const double FOREGROUND_POLL = 0.25;

static struct {
    rp_input_taker *take;
    struct event *readable, *retry;
    bool wanted, held, ended;
    int64_t consumed;
    struct evbuffer *recent, *again; /* of a stream that cannot seek: consumed since the mark, and to be read anew */
} input;

static bool has_input_again(void) { return input.again && evbuffer_get_length(input.again); }

static void watch_input(void *unused)
{
    (void)unused;
    rp_event_enable(input.readable, input.wanted && !input.held);
    if (input.wanted && !input.held && has_input_again()) event_active(input.readable, EV_READ, 0);
}

static void on_readable(void *unused)
{
    pid_t foreground = tcgetpgrp(STDIN_FILENO);
    if (foreground > 0 && foreground != getpgrp())
        return event_del(input.readable), rp_timer_start(input.retry, FOREGROUND_POLL);
    char piece[INPUT_PIECE];
    ssize_t size = has_input_again() ? evbuffer_remove(input.again, piece, sizeof piece)
                   : input.ended     ? 0
                                     : read(STDIN_FILENO, piece, sizeof piece);
    if (size < 0 && (errno == EAGAIN || errno == EINTR)) return;
    size = RP_MAX(size, 0);
    if (input.recent) evbuffer_add(input.recent, piece, size);
    input.consumed += size;
    input.ended = !size;
    input.wanted = false;
    watch_input(unused);
    input.take(piece, size);
}

void rp_input_want(void)
{
    input.wanted = true;
    watch_input(NULL);
}

void rp_input_hold(bool held)
{
    input.held = held;
    watch_input(NULL);
}

rp_json *rp_input_mark(void)
{
    rp_json *mark = json_object_new_object();
    char path[PATH_MAX + 16] = "";
    off_t offset = lseek(STDIN_FILENO, 0, SEEK_CUR);
    struct stat info;
    bool is_file = !fstat(STDIN_FILENO, &info) && S_ISREG(info.st_mode);
    rp_json_set(mark, "ended", input.ended || (is_file && offset >= info.st_size));
    rp_json_set(mark, "consumed", input.consumed);
    rp_json_set(mark, "typed", isatty(STDIN_FILENO));
    if (is_file && readlink("/proc/self/fd/0", path, sizeof path - 1) > 0 && !rp_path_is_deleted(path)) {
        rp_json_set(mark, "path", path);
        rp_json_set(mark, "offset", offset);
    }
    return mark;
}

int rp_input_seek(const rp_json *mark, rp_why *why)
{
    input.ended = rp_json_int(mark, "ended");
    input.consumed = rp_json_int(mark, "consumed");
    const char *path = input.ended ? "/dev/null" : rp_json_text(mark, "path");
    if (!*path && input.consumed && !rp_json_int(mark, "typed"))
        rp_console_say("the job had taken %jd bytes from its standard input, and reads the rest from this one",
                       (intmax_t)input.consumed);
    if (!*path) return 0;
    int fd = open(path, O_RDONLY);
    if (fd < 0 || lseek(fd, rp_json_int(mark, "offset"), SEEK_SET) < 0)
        return rp_fail(why, "it reads its standard input from %s: %m", path);
    dup2(fd, STDIN_FILENO);
    close(fd);
    return 0;
}

void rp_input_keep(void)
{
    if (!rp_is_regular(STDIN_FILENO)) input.recent = evbuffer_new(), input.again = evbuffer_new();
}

void rp_input_commit(const rp_json *mark)
{
    if (input.recent)
        evbuffer_drain(input.recent,
                       evbuffer_get_length(input.recent) - (input.consumed - rp_json_int(mark, "consumed")));
}

int rp_input_rewind(const rp_json *mark, rp_why *why)
{
    int64_t distance = input.consumed - rp_json_int(mark, "consumed");
    input.wanted = false;
    rp_input_hold(false);
    if (*rp_json_text(mark, "path")) return rp_input_seek(mark, why);
    if (distance &&
        (input.recent ? (int64_t)evbuffer_get_length(input.recent) < distance : !rp_is_regular(STDIN_FILENO)))
        return rp_fail(why, "the job's standard input cannot be read again from that point; restart it with --seq");
    if (input.recent) evbuffer_prepend_buffer(input.again, input.recent);
    else lseek(STDIN_FILENO, -distance, SEEK_CUR);
    input.consumed -= distance;
    input.ended = rp_json_int(mark, "ended");
    return 0;
}

void rp_input_open(rp_input_taker *take)
{
    input.take = take;
    input.readable = rp_watch_new(STDIN_FILENO, EV_READ, on_readable, NULL);
    input.retry = rp_timer_new(watch_input, NULL);
}
