#include "transport/verbs/cache.h"

#include "util/counters.h"
#include "util/maps.h"

#include <errno.h>
#include <string.h>

/* Beyond this many regions the oldest go, which bounds a search and spares the device's tables. */
enum { REGION_LIMIT = 4096 };

/* The number of regions that start at or before the address. */
static size_t position_after(const rp_cache *cache, uintptr_t address)
{
    size_t low = 0;
    for (size_t high = cache->count; low < high;) {
        size_t middle = (low + high) / 2;
        if (cache->regions[middle]->start <= address) low = middle + 1;
        else high = middle;
    }
    return low;
}

static void destroy(rp_cache *cache, rp_region *region)
{
    cache->ops->unpin(region->handle);
    cache->pinned -= region->end - region->start;
    rp_counters.pinned_bytes -= region->end - region->start;
    free(region);
}

static void uncache(rp_cache *cache, size_t position)
{
    rp_region *region = cache->regions[position];
    memmove(&cache->regions[position], &cache->regions[position + 1],
            (--cache->count - position) * sizeof(rp_region *));
    region->cached = false;
    if (region->users) return rp_list_append(&cache->loose, &region->item);
    rp_list_remove(&cache->unused, &region->item);
    destroy(cache, region);
}

static bool evict(rp_cache *cache)
{
    const rp_region *oldest = (rp_region *)cache->unused.first;
    if (!oldest) return false;
    size_t position = position_after(cache, oldest->start) - 1;
    while (cache->regions[position] != oldest) position--;
    uncache(cache, position);
    rp_counters.cache_evictions++;
    return true;
}

static bool covers(const rp_region *outer, const rp_region *inner)
{
    return outer->start <= inner->start && outer->end >= inner->end;
}
static bool serves(const rp_region *outer, const rp_region *inner)
{
    return covers(outer, inner) && !(inner->rights & ~outer->rights);
}

/* Drops the unused regions that this one makes pointless, before it needs their room. */
static void drop_lesser(rp_cache *cache, const rp_region *greater)
{
    for (size_t position = position_after(cache, greater->end - 1);
         position-- && cache->regions[position]->start >= greater->start;)
        if (serves(greater, cache->regions[position]) && !cache->regions[position]->users) uncache(cache, position);
}

static rp_region *create(rp_cache *cache, rp_region wanted)
{
    size_t size = wanted.end - wanted.start;
    if (size > cache->limit) return NULL;
    wanted.cached = cache->ops->watch(wanted.start, wanted.end); /* first, so that no change goes unseen */
    drop_lesser(cache, &wanted);
    while ((cache->pinned + size > cache->limit || cache->count >= REGION_LIMIT) && evict(cache)) continue;
    if (cache->pinned + size > cache->limit) return NULL;
    while (!(wanted.handle = cache->ops->pin(cache->device, wanted.start, size, wanted.rights)))
        if (errno != ENOMEM || !evict(cache)) return NULL;
    wanted.users = 1;
    wanted.cached &= cache->count < REGION_LIMIT;
    rp_region *region = rp_memdup(&wanted, sizeof wanted);
    cache->pinned += size;
    RP_COUNT_LEVEL(pinned_bytes, size);
    if (!region->cached) return rp_list_append(&cache->loose, &region->item), region;
    if (!cache->regions) cache->regions = rp_alloc(REGION_LIMIT * sizeof(rp_region *));
    size_t position = position_after(cache, region->start);
    memmove(&cache->regions[position + 1], &cache->regions[position],
            (cache->count++ - position) * sizeof(rp_region *));
    return cache->regions[position] = region;
}

rp_region *rp_cache_get(rp_cache *cache, const void *memory, size_t size, unsigned rights)
{
    rp_region wanted = {.start = (uintptr_t)memory & -RP_PAGE,
                        ((uintptr_t)memory + size + RP_PAGE - 1) & -RP_PAGE,
                        rights},
              widened = {0};
    for (size_t position = position_after(cache, wanted.start); position--;) {
        rp_region *found = cache->regions[position];
        if (covers(found, &wanted)) widened = (rp_region){.start = found->start, found->end, found->rights | rights};
        if (!serves(found, &wanted)) continue;
        if (!found->users++) rp_list_remove(&cache->unused, &found->item);
        rp_counters.cache_hits++;
        return found;
    }
    rp_counters.cache_misses++;
    /* Widening fails if another part of the region is read-only. */
    rp_region *made = widened.end ? create(cache, widened) : NULL;
    return made ? made : create(cache, wanted);
}

void rp_cache_put(rp_cache *cache, rp_region *region)
{
    if (--region->users) return;
    if (region->cached) return rp_list_append(&cache->unused, &region->item);
    rp_list_remove(&cache->loose, &region->item);
    destroy(cache, region);
}

void rp_cache_invalidate(rp_cache *cache, uintptr_t start, uintptr_t end)
{
    for (size_t position = position_after(cache, end - 1); position--;)
        if (cache->regions[position]->end > start) uncache(cache, position), rp_counters.cache_invalidations++;
}

void rp_cache_clear(rp_cache *cache)
{
    while (cache->count) uncache(cache, cache->count - 1);
    for (rp_region *region; (region = (rp_region *)rp_list_take(&cache->loose));) destroy(cache, region);
    free(cache->regions);
    cache->regions = NULL;
}
