#include "cr/shared_memory.h"

#include "cr/extents.h"
#include "cr/swaps.h"
#include "util/memory.h"

/* All that a rank does with one object. */
typedef struct {
    const rp_holding *first, *descriptor;
    bool is_written, has_private_mapping;
} object_use;

void rp_shared_runs_free(rp_shared_runs *runs)
{
    free(runs->items);
    *runs = (rp_shared_runs){0};
}

static object_use find_use(const rp_holdings *rank, const rp_holding *held)
{
    object_use use = {.first = held};
    RP_EACH_HOLDING (other, rank) {
        if (!rp_holding_is_same_object(other, held)) continue;
        use.first = RP_MIN(use.first, other);
        if (other->how == RP_HELD_OPEN) use.descriptor = other;
        use.is_written |= other->writes;
        use.has_private_mapping |= other->how == RP_HELD_MAPPED && !other->shared;
    }
    return use;
}

bool rp_shared_memory_covers(const rp_holdings *rank, const rp_holding *held)
{
    if (held->how != RP_HELD_MAPPED || !held->gone || rp_holding_is_segment(held)) return false;
    object_use use = find_use(rank, held);
    if (use.descriptor) return rp_holding_is_shmem(held);
    if (use.has_private_mapping) return false;
    return rp_holding_is_shmem(held) || rp_holding_is_on_tmpfs(held) || (use.is_written && !rp_holding_is_memory(held));
}

static int prepare_mapping(const rp_holdings *rank, const rp_holding *mapping, rp_shared_runs *runs, rp_why *why)
{
    object_use use = find_use(rank, mapping);
    if (use.descriptor) return rp_swaps_provide_descriptor(rank->rank, mapping, use.descriptor, why);

    /* CRIU identifies an object by its inode number alone, which a file on another device may have too. */
    rp_holding shown = *mapping;
    if (!rp_holding_is_shmem(mapping)) {
        shown.inode = (UINT64_C(1) << 48) + (use.first - rank->items);
        if (rp_swaps_remap(rank->rank, &shown, RP_AS_MEMORY, why)) return -1;
    }
    RP_AUTO_EXTENTS rp_extents extents = {0};
    if (rp_swaps_hide_contents(rank->rank, mapping, why) || rp_extents_find(mapping, &extents, why)) return -1;
    for (const rp_extent *extent = extents.items; extent < extents.items + extents.count; extent++)
        RP_APPEND(runs->items, runs->count,
                  (rp_shared_run){.object_id = shown.inode,
                                  .offset = mapping->offset + extent->address - mapping->start,
                                  .size = extent->size,
                                  .pid = mapping->pid,
                                  .address = extent->address});
    return 0;
}

static int compare_runs(const void *first, const void *second)
{
    const rp_shared_run *a = first, *b = second;
    if (a->object_id != b->object_id) return a->object_id < b->object_id ? -1 : 1;
    return (a->offset > b->offset) - (a->offset < b->offset);
}

/* An object may be mapped several times. */
static void remove_overlaps(rp_shared_runs *runs)
{
    if (!runs->count) return;
    qsort(runs->items, runs->count, sizeof *runs->items, compare_runs);
    size_t kept_count = 1;
    for (size_t i = 1; i < runs->count; i++) {
        rp_shared_run run = runs->items[i], last = runs->items[kept_count - 1];
        uint64_t last_end = last.offset + last.size;
        uint64_t overlap = last.object_id == run.object_id && last_end > run.offset ? last_end - run.offset : 0;
        if (overlap >= run.size) continue;
        run.offset += overlap;
        run.address += overlap;
        run.size -= overlap;
        runs->items[kept_count++] = run;
    }
    runs->count = kept_count;
}

int rp_shared_memory_prepare(const rp_holdings *rank, rp_shared_runs *runs, rp_why *why)
{
    RP_EACH_HOLDING (held, rank)
        if (rp_shared_memory_covers(rank, held) && prepare_mapping(rank, held, runs, why)) return -1;
    remove_overlaps(runs);
    return 0;
}
