/* A rank's counters. Only the thread that is inside the library touches them. */
#ifndef RP_UTIL_COUNTERS_H
#define RP_UTIL_COUNTERS_H

#include <stdint.h>

extern struct rp_counters {
#define RP_COUNTER(name) uint64_t name;
#include "util/counters.def"
#undef RP_COUNTER
} rp_counters;

/* Adds to a counter that can also go down, and keeps its highest value. */
#define RP_COUNT_LEVEL(name, change)                                                                                   \
    ((rp_counters.name += (change)) > rp_counters.most_##name ? (void)(rp_counters.most_##name = rp_counters.name)     \
                                                              : (void)0)

/* Writes them all on one line of standard error. */
void rp_counters_show(int rank);

#endif
