/* The registration cache against a model: each page has a version, which changes when its memory does, and a
 * registration remembers the versions that it pinned. */
#include "unit.h"

#include "transport/verbs/cache.h"
#include "transport/verbs/monitor.h"
#include "transport/verbs/rail.h"
#include "util/counters.h"

#include <errno.h>
#include <malloc.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { PAGE = 4096, PAGES = 64, READ = 1, WRITE = 2, HELD = 8, FIRST_READ_ONLY = 50, UNWATCHABLE = 60 };

typedef struct {
    rp_item item;
    size_t first, count;
    unsigned rights;
    int versions[PAGES];
    int users;
    bool watched;
} registration;

static struct {
    int versions[PAGES];
    rp_list live;
    size_t pinned, kernel_limit;
    long pins;
} model;

static bool is_current(const registration *each, size_t first, size_t count)
{
    return !memcmp(each->versions + first, model.versions + first, count * sizeof(int));
}

static void *pin(void *device, uintptr_t start, size_t size, unsigned rights)
{
    (void)device;
    registration made = {.first = start / PAGE - 1, size / PAGE, rights};
    if (rights & WRITE && made.first + made.count > FIRST_READ_ONLY) return errno = EFAULT, NULL;
    if (model.pinned + size > model.kernel_limit) return errno = ENOMEM, NULL;
    memcpy(made.versions, model.versions, sizeof made.versions);
    made.watched = made.first + made.count <= UNWATCHABLE;
    model.pinned += size;
    model.pins++;
    rp_list_append(&model.live, rp_memdup(&made, sizeof made));
    return model.live.last;
}

static void unpin(void *handle)
{
    registration *ended = handle;
    REQUIRE(!ended->users);
    model.pinned -= ended->count * PAGE;
    rp_list_remove(&model.live, &ended->item);
    free(ended);
}

static bool watch(uintptr_t start, uintptr_t end) { return (void)start, end / PAGE - 1 <= UNWATCHABLE; }

static const rp_cache_ops ops = {pin, unpin, watch};

static char *page(size_t number) { return (char *)((number + 1) * PAGE); }

static bool would_serve(const registration *each, size_t first, size_t count, unsigned rights)
{
    return each->first <= first && each->first + each->count >= first + count && !(rights & ~each->rights);
}

static rp_region *get(rp_cache *cache, size_t first, size_t count, unsigned rights)
{
    bool hit = false;
    size_t in_use = 0;
    RP_EACH (item, &model.live) {
        const registration *each = (registration *)item;
        hit |= each->watched && would_serve(each, first, count, rights) && is_current(each, each->first, each->count);
        in_use += each->users ? each->count * PAGE : 0;
    }
    long pins = model.pins;
    size_t skew = draw(PAGE);
    rp_region *region = rp_cache_get(cache, page(first) + skew, count * PAGE - skew - draw((int)(PAGE - skew)), rights);
    bool possible = !(rights & WRITE && first + count > FIRST_READ_ONLY) &&
                    in_use + count * PAGE <= RP_MIN(cache->limit, model.kernel_limit);
    REQUIRE(!region == !(hit || possible) && model.pins == pins + (region && !hit));
    if (!region) return NULL;
    registration *given = region->handle;
    REQUIRE(would_serve(given, first, count, rights) && is_current(given, first, count));
    given->users++;
    return region;
}

static void put(rp_cache *cache, rp_region **region)
{
    if (!*region) return;
    ((registration *)(*region)->handle)->users--;
    rp_cache_put(cache, *region);
    *region = NULL;
}

PROPERTY(it_serves_all_it_can_and_nothing_stale, 40)
{
    rp_cache cache = {.ops = &ops, .limit = (size_t)(8 + draw(150)) * PAGE};
    rp_region *held[HELD] = {0};
    model.kernel_limit = (size_t)(8 + draw(150)) * PAGE;
    for (int i = 0; i < 5000; i++) {
        int most = draw(4) ? 4 : 30;
        size_t first = draw(PAGES), count = 1 + draw(RP_MIN(PAGES - (int)first, most));
        int which = draw(HELD);
        put(&cache, &held[which]);
        if (draw(8)) {
            held[which] = get(&cache, first, count, draw(2) ? READ : WRITE);
        } else {
            for (size_t each = first; each < first + count; each++) model.versions[each]++;
            if (first < UNWATCHABLE)
                rp_cache_invalidate(&cache, (uintptr_t)page(first), (uintptr_t)page(first + count));
        }
        REQUIRE(cache.pinned == model.pinned && cache.pinned <= cache.limit &&
                rp_counters.pinned_bytes == model.pinned);
    }
    for (int i = 0; i < HELD; i++) put(&cache, &held[i]);
    rp_cache_clear(&cache);
    ck_assert(!model.live.first);
}

static void use(rp_cache *cache, size_t first, size_t count, unsigned rights)
{
    put(cache, &(rp_region *){get(cache, first, count, rights)});
}

EXAMPLE(the_least_recently_used_goes_first)
{
    static rp_cache cache = {.ops = &ops, .limit = 3L * PAGE};
    model.kernel_limit = SIZE_MAX;
    for (const int *each = (int[]){0, 1, 2, 0, 3, 0, 2, 3, -1}; *each >= 0; each++) use(&cache, *each, 1, READ);
    ck_assert(model.pins == 4 && rp_counters.cache_evictions == 1);
}

EXAMPLE(a_receive_widens_a_region_and_100_peers_share_it)
{
    static rp_cache cache = {.ops = &ops, .limit = 100L * PAGE};
    model.kernel_limit = SIZE_MAX;
    use(&cache, 0, 10, READ);
    ck_assert(((registration *)model.live.first)->rights == READ);
    use(&cache, 2, 1, WRITE);
    for (int peer = 0; peer < 100; peer++) get(&cache, 0, 10, peer % 2 ? READ : WRITE);
    ck_assert(model.pins == 2 && model.pinned == 10L * PAGE && ((registration *)model.live.first)->users == 100);
}

/* The real monitor */

static uintptr_t suspect;
static bool was_reported;

static void on_change(uintptr_t start, uintptr_t end) { was_reported |= start <= suspect && suspect < end; }

static void watch_page(const char *inside)
{
    suspect = (uintptr_t)inside & -PAGE;
    REQUIRE(rp_monitor_watch(suspect, suspect + PAGE));
    rp_monitor_collect(on_change);
    was_reported = false;
}

static bool has_changed(void) { return rp_monitor_collect(on_change), was_reported; }

EXAMPLE(the_monitor_sees_every_way_of_losing_a_page)
{
    enum { SIZE = 1 << 20, FLAGS = MAP_PRIVATE | MAP_ANONYMOUS };
    rp_monitor_open();
    for (int way = 0; way < 6; way++) {
        char *memory = mmap(NULL, SIZE, PROT_READ | PROT_WRITE, FLAGS, -1, 0), *middle = memory + SIZE / 2;
        watch_page(middle);
        memset(memory, 1, SIZE);
        ck_assert(!has_changed());
        if (way == 0) munmap(middle, PAGE);
        if (way == 1) madvise(middle, PAGE, MADV_DONTNEED);
        if (way == 2) madvise(middle, PAGE, MADV_FREE);
        if (way == 3) ck_assert(mmap(middle, PAGE, PROT_READ, FLAGS | MAP_FIXED, -1, 0) == middle);
        if (way == 4) ck_assert(mremap(memory, SIZE, PAGE, 0) == memory);
        if (way == 5)
            ck_assert(mremap(memory, SIZE, SIZE, MREMAP_MAYMOVE | MREMAP_FIXED, mmap(NULL, SIZE, 0, FLAGS, -1, 0)) !=
                      MAP_FAILED);
        ck_assert_msg(has_changed(), "way %d", way);
    }
#ifndef __SANITIZE_ADDRESS__                              /* which has an allocator of its own */
    for (int threshold = 0; threshold < 2; threshold++) { /* glibc's own munmap, and its brk */
        mallopt(M_MMAP_THRESHOLD, threshold ? 16 * SIZE : PAGE);
        char *block = rp_alloc(8L * SIZE);
        watch_page(block + 7L * SIZE);
        free(block);
        ck_assert(has_changed());
    }
#endif
    uintptr_t shared = (uintptr_t)mmap(NULL, SIZE, PROT_READ, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    ck_assert(!rp_monitor_watch(shared, shared + PAGE));
    rp_monitor_close();
}

/* Rails */

static rp_port roce(int plane, int host)
{
    return (rp_port){
        .gid.raw = {[10] = 255, 255, 10, 0, plane, host}, .link_layer = IBV_LINK_LAYER_ETHERNET, .up = true};
}

static rp_port infiniband(int subnet)
{
    return (rp_port){.gid.raw = {254, subnet}, .link_layer = IBV_LINK_LAYER_INFINIBAND, .up = true};
}

EXAMPLE(ports_are_matched_within_their_networks)
{
    rp_port_match found[RP_RAILS];
    const rp_port first[RP_RAILS] = {roce(1, 1), infiniband(7), roce(2, 1), infiniband(8)};
    const rp_port second[RP_RAILS] = {infiniband(8), roce(2, 9), {.up = false}, roce(1, 9)};
    ck_assert_int_eq(rp_ports_match(first, second, found), 3);
    ck_assert(!memcmp(found, (rp_port_match[]){{0, 3}, {2, 1}, {3, 0}}, 3 * sizeof *found));
}
