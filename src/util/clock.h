/* Clocks as plain numbers. */
#ifndef RP_UTIL_CLOCK_H
#define RP_UTIL_CLOCK_H

#include <stdint.h>
#include <time.h>

#define RP_SECOND INT64_C(1000000000)

static inline int64_t rp_timespec_ns(struct timespec time) { return time.tv_sec * RP_SECOND + time.tv_nsec; }
static inline struct timespec rp_timespec_of(int64_t ns) { return (struct timespec){ns / RP_SECOND, ns % RP_SECOND}; }

static inline int64_t rp_clock_ns(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return rp_timespec_ns(now);
}

/* Seconds on the monotonic clock. */
static inline double rp_now(void) { return (double)rp_clock_ns(CLOCK_MONOTONIC) / RP_SECOND; }

#endif
