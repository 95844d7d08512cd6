/* Learns which of two ways moves long messages faster over one link. That depends on the kernel, on how far apart the
 * two cores are, and on whether the program has just written the data. All zeroes knows nothing yet. */
#ifndef RP_TRANSPORT_GAUGE_H
#define RP_TRANSPORT_GAUGE_H

#include "util/memory.h"

#include <stdbool.h>
#include <stdint.h>

enum { RP_GAUGE_CLASSES = 10, RP_GAUGE_FIRST_BIT = 15, RP_GAUGE_TRIAL = 3, RP_GAUGE_PERIOD = 512 };

/* A direct copy of less than this counts double. It leaves lines of both buffers in the other core's cache, and a
 * program that uses its data pays for that after the clock has stopped. */
enum { RP_GAUGE_CACHED = 128 << 10 };

/* For each power of two of sizes. */
typedef struct {
    struct rp_gauge_class {
        float costs[2]; /* the lowest time for a byte in the last trial of frames, and of direct copies */
        unsigned count;
    } classes[RP_GAUGE_CLASSES];
} rp_gauge;

static inline struct rp_gauge_class *rp_gauge_class(rp_gauge *gauge, int64_t size)
{
    int bit = 63 - __builtin_clzll(size) - RP_GAUGE_FIRST_BIT;
    return &gauge->classes[RP_MAX(0, RP_MIN(bit, RP_GAUGE_CLASSES - 1))];
}

/* Each period begins with a few messages each way in a row, because a change of way leaves the caches cold. */
static inline bool rp_gauge_prefers_direct(rp_gauge *gauge, int64_t size, bool *is_trial)
{
    struct rp_gauge_class *its = rp_gauge_class(gauge, size);
    unsigned turn = its->count++ % RP_GAUGE_PERIOD;
    if (!turn) its->costs[0] = its->costs[1] = 0;
    return (*is_trial = turn < 2 * RP_GAUGE_TRIAL) ? turn >= RP_GAUGE_TRIAL : its->costs[1] < its->costs[0];
}

static inline void rp_gauge_note(rp_gauge *gauge, int64_t size, bool direct, int64_t nanoseconds)
{
    float *lowest = &rp_gauge_class(gauge, size)->costs[direct], cost = (float)nanoseconds / (float)size;
    if (direct && size < RP_GAUGE_CACHED) cost *= 2;
    if (!*lowest || cost < *lowest) *lowest = cost;
}

#endif
