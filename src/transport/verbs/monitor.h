/* Hears from the kernel, through userfaultfd, when watched memory is unmapped, moved or discarded. So it also sees what
 * glibc does internally, and patches no code. No page is ever protected, so the program takes no faults. */
#ifndef RP_TRANSPORT_VERBS_MONITOR_H
#define RP_TRANSPORT_VERBS_MONITOR_H

#include <stdbool.h>
#include <stdint.h>

/* Starts a thread, with the caller's signal mask. Where the kernel or a sandbox refuses, nothing can be watched. */
void rp_monitor_open(void);
void rp_monitor_close(void);

/* Only private memory without a file can be watched: the pages of any other can be replaced from outside. Call
 * rp_monitor_collect first: the range may have been unmapped and mapped again. */
bool rp_monitor_watch(uintptr_t start, uintptr_t end);

/* Passes on every change that has begun before this call. */
void rp_monitor_collect(void (*changed)(uintptr_t start, uintptr_t end));

/* Whether that would pass anything on. It makes no system call, and may be late. */
bool rp_monitor_has_news(void);

#endif
