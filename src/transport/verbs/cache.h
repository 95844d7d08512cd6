/* One device's cache of registered memory. Regions may overlap and nest. It knows nothing of verbs. */
#ifndef RP_TRANSPORT_VERBS_CACHE_H
#define RP_TRANSPORT_VERBS_CACHE_H

#include "util/list.h"

#include <stdbool.h>
#include <stdint.h>

typedef struct {
    rp_item item;         /* while it is unused, or no longer cached */
    uintptr_t start, end; /* whole pages */
    unsigned rights;      /* bits that `pin` understands */
    void *handle;
    int users;
    bool cached; /* otherwise it goes with its last user */
} rp_region;

typedef struct {
    /* Returns NULL on failure, with errno ENOMEM if unpinning something else could help. */
    void *(*pin)(void *device, uintptr_t start, size_t size, unsigned rights);
    void (*unpin)(void *handle);

    /* Whether rp_cache_invalidate will hear of every change to this range from now on. */
    bool (*watch)(uintptr_t start, uintptr_t end);
} rp_cache_ops;

/* The caller sets the first three, and zeroes the rest. */
typedef struct {
    const rp_cache_ops *ops;
    void *device;
    size_t limit;

    size_t pinned;
    rp_region **regions; /* the cached ones, by their starts */
    size_t count;
    rp_list unused, loose; /* the least recently used first; in use and not cached */
} rp_cache;

/* Returns a region that holds the range with at least these rights, or NULL if none can be had. */
rp_region *rp_cache_get(rp_cache *cache, const void *memory, size_t size, unsigned rights);
void rp_cache_put(rp_cache *cache, rp_region *region);

/* The range no longer holds the pages that it held. */
void rp_cache_invalidate(rp_cache *cache, uintptr_t start, uintptr_t end);

/* Unpins everything, in use or not. */
void rp_cache_clear(rp_cache *cache);

#endif
