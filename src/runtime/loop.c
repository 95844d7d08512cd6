#include "runtime/loop.h"

#include "util/memory.h"

#include <signal.h>

typedef struct {
    rp_action *action;
    void *context;
} closure;

static struct event_base *base;

void rp_loop_open(bool any_file)
{
    struct event_config *config = event_config_new();
    event_config_set_flag(config,
                          EVENT_BASE_FLAG_IGNORE_ENV | EVENT_BASE_FLAG_NO_CACHE_TIME | EVENT_BASE_FLAG_PRECISE_TIMER);
    if (any_file) event_config_require_features(config, EV_FEATURE_FDS);
    base = event_base_new_with_config(config);
    event_config_free(config);
    if (!base) rp_die("cannot make an event loop: %m");
    signal(SIGPIPE, SIG_IGN);
}

struct event_base *rp_loop(void)
{
    if (!base) rp_loop_open(false);
    return base;
}

static void call(evutil_socket_t fd, short what, void *argument)
{
    (void)fd, (void)what;
    const closure *stored = argument;
    stored->action(stored->context);
}

static void call_once(evutil_socket_t fd, short what, void *argument)
{
    call(fd, what, argument);
    free(argument);
}

static closure *enclose(rp_action *action, void *context)
{
    return rp_memdup(&(closure){action, context}, sizeof(closure));
}

struct event *rp_timer_new(rp_action *action, void *context)
{
    return evtimer_new(rp_loop(), call, enclose(action, context));
}

struct event *rp_watch_new(int fd, short what, rp_action *action, void *context)
{
    return event_new(rp_loop(), fd, (short)(what | EV_PERSIST), call, enclose(action, context));
}

void rp_event_free(struct event **event)
{
    if (!*event) return;
    free(event_get_callback_arg(*event));
    event_free(*event);
    *event = NULL;
}

void rp_event_enable(struct event *event, bool enabled)
{
    if (event) enabled ? event_add(event, NULL) : event_del(event);
}

static struct timeval interval(double seconds)
{
    seconds = RP_MIN(seconds, INT32_MAX);
    return (struct timeval){(time_t)seconds, (suseconds_t)((seconds - (double)(time_t)seconds) * 1e6)};
}

void rp_timer_start(struct event *timer, double seconds)
{
    struct timeval delay = interval(seconds);
    evtimer_add(timer, &delay);
}

void rp_after(double seconds, rp_action *action, void *context)
{
    struct timeval delay = interval(seconds);
    event_base_once(rp_loop(), -1, EV_TIMEOUT, call_once, enclose(action, context), &delay);
}

static void call_handler(evutil_socket_t number, short what, void *handler)
{
    (void)what;
    ((void (*)(int))handler)(number);
}

void rp_on_signal(int number, void (*handler)(int number))
{
    static sigset_t caught;
    if (!number || sigismember(&caught, number)) return;
    sigaddset(&caught, number);
    sigset_t one;
    sigemptyset(&one);
    sigaddset(&one, number);
    evsignal_add(evsignal_new(rp_loop(), number, call_handler, (void *)handler), NULL);
    sigprocmask(SIG_UNBLOCK, &one, NULL);
}
