/* The one event loop of a launcher, daemon or tool. */
#ifndef RP_RUNTIME_LOOP_H
#define RP_RUNTIME_LOOP_H

#include <event2/event.h>
#include <stdbool.h>

/* Made on first use. With `any_file`, which must come first, it can also watch regular files and /dev/null. */
struct event_base *rp_loop(void);
void rp_loop_open(bool any_file);

typedef void rp_action(void *context);

/* Each returns an event that is not yet pending, to be freed with rp_event_free. */
struct event *rp_timer_new(rp_action *action, void *context);
struct event *rp_watch_new(int fd, short what, rp_action *action, void *context);

/* Both take NULL. */
void rp_event_free(struct event **event);
void rp_event_enable(struct event *event, bool enabled);

void rp_timer_start(struct event *timer, double seconds);

/* Runs the action once, later. */
void rp_after(double seconds, rp_action *action, void *context);

/* Calls the handler from the loop, for as long as the process lives. 0 is no signal, and the first handler stays. */
void rp_on_signal(int number, void (*handler)(int number));

#endif
