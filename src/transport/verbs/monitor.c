#include "transport/verbs/monitor.h"

#include "util/file.h"
#include "util/maps.h"
#include "util/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>

#include <stdatomic.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { LOG_LENGTH = 256, ENROLLED_LENGTH = 256 };

typedef struct {
    uintptr_t start, end;
} range;

typedef struct {
    range memory;
    bool unmapped; /* otherwise the mapping is still there, and still enrolled */
} change;

typedef struct {
    change changes[LOG_LENGTH];
    int count;
} change_log;

/* A thread that changes watched memory waits until we have read the event, perhaps inside malloc. So the reader
 * allocates nothing, and nor does anyone who holds the lock. */
static struct {
    int events, stop;
    pthread_t reader;
    pthread_mutex_t lock; /* held from reading an event until it is in the log */
    change_log log;
    _Atomic bool has_news;
    range probe, unwatchable;
} monitor = {-1, -1, .lock = PTHREAD_MUTEX_INITIALIZER};

/* Ranges that are known to be enrolled. A range that is missing here is enrolled again, which does no harm. The reader
 * does not use this table. */
static struct {
    range ranges[ENROLLED_LENGTH];
    unsigned next_index;
} enrolled;

static void note(uintptr_t start, uintptr_t end, bool unmapped)
{
    if (monitor.log.count == LOG_LENGTH) monitor.log.changes[0] = (change){.memory.end = UINTPTR_MAX, .unmapped = true};
    else monitor.log.changes[monitor.log.count++] = (change){.memory = {start, end}, .unmapped = unmapped};
    monitor.has_news = true;
}

static void *read_events(void *unused)
{
    struct pollfd waits[] = {{monitor.events, POLLIN, 0}, {monitor.stop, POLLIN, 0}};
    while (poll(waits, RP_LENGTH(waits), -1) < 0 || !waits[1].revents) {
        struct uffd_msg event;
        pthread_mutex_lock(&monitor.lock);
        if (read(monitor.events, &event, sizeof event) != sizeof event) event.event = 0;
        if (event.event == UFFD_EVENT_REMAP)
            note(event.arg.remap.from, event.arg.remap.from + event.arg.remap.len, true);
        else if (event.event) note(event.arg.remove.start, event.arg.remove.end, event.event != UFFD_EVENT_REMOVE);
        pthread_mutex_unlock(&monitor.lock);
    }
    rp_close(&monitor.events); /* here, because the end of a thread may itself change watched memory */
    return unused;
}

static bool enroll(range memory)
{
    struct uffdio_register request = {{memory.start, memory.end - memory.start}, UFFDIO_REGISTER_MODE_WP, 0};
    return !ioctl(monitor.events, UFFDIO_REGISTER, &request);
}

/* Lifts a protection that was never set. That fails with EAGAIN from the moment that a change begins until its event
 * has been read. It must never be done to the program's memory: it makes the page table entries read-only, and before
 * Linux 5.19 the next write then copies a pinned page, with no event, so that a registration keeps the old one. */
static bool unprotect_probe(void)
{
    struct uffdio_writeprotect request = {.range = {.start = monitor.probe.start, .len = RP_PAGE},
                                          .mode = UFFDIO_WRITEPROTECT_MODE_DONTWAKE};
    return !ioctl(monitor.events, UFFDIO_WRITEPROTECT, &request);
}

/* The end of a range in `enrolled` that contains `address`, or 0. */
static uintptr_t find_enrolled_end(uintptr_t address)
{
    for (const range *known = enrolled.ranges; known < enrolled.ranges + ENROLLED_LENGTH; known++)
        if (known->start <= address && address < known->end) return known->end;
    return 0;
}

/* Of a range in `enrolled` that `unmapped` splits, the larger part stays. */
static void trim_enrolled(range unmapped)
{
    for (range *known = enrolled.ranges; known < enrolled.ranges + ENROLLED_LENGTH; known++) {
        if (known->end <= unmapped.start || unmapped.end <= known->start) continue;
        range below = {.start = known->start, .end = RP_MAX(unmapped.start, known->start)};
        range above = {.start = RP_MIN(unmapped.end, known->end), .end = known->end};
        *known = below.end - below.start > above.end - above.start ? below : above;
    }
}

/* Gives the bounds of the mapping that contains `address`. Returns false if there is none that can be watched. */
static bool find_watchable_mapping(uintptr_t address, range *bounds)
{
    RP_AUTO_MAPS rp_maps maps = rp_maps_read(getpid());
    const rp_mapping *mapping = rp_maps_find(&maps, address);
    if (!mapping) return false;
    *bounds = (range){.start = mapping->start, .end = mapping->end};
    if (mapping->inode) monitor.unwatchable = *bounds;
    return !mapping->inode && !mapping->shared;
}

/* Enrolls the whole mapping that contains `address`: enrolling a part would split it, and mremap then fails on it.
 * Returns the end of the mapping, or 0 on failure. */
static uintptr_t enroll_mapping(uintptr_t address)
{
    range bounds;
    if (!find_watchable_mapping(address, &bounds) || !enroll(bounds)) return 0;
    /* Another thread may have unmapped a part just before, with no event. What is one mapping now is all enrolled. */
    if (!find_watchable_mapping(address, &bounds)) return 0;
    enrolled.ranges[enrolled.next_index++ % ENROLLED_LENGTH] = bounds;
    return bounds.end;
}

/* Before Linux 5.12, a fork can leave a pinned page with the child. */
static void after_fork_in_parent(void)
{
    pthread_mutex_lock(&monitor.lock);
    if (monitor.events >= 0) note(0, UINTPTR_MAX, false);
    pthread_mutex_unlock(&monitor.lock);
}

static void close_descriptors(void) { rp_close(&monitor.events), rp_close(&monitor.stop); }

__attribute__((constructor)) static void prepare_for_forks(void)
{
    pthread_atfork(NULL, after_fork_in_parent, close_descriptors);
}

void rp_monitor_open(void)
{
    if (!monitor.probe.start) {
        void *page = mmap(NULL, RP_PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        monitor.probe = (range){(uintptr_t)page, (uintptr_t)page + RP_PAGE};
    }
    struct uffdio_api api = {UFFD_API, UFFD_FEATURE_EVENT_UNMAP | UFFD_FEATURE_EVENT_REMOVE | UFFD_FEATURE_EVENT_REMAP,
                             0};

    monitor.events = (int)syscall(SYS_userfaultfd, O_CLOEXEC | O_NONBLOCK | UFFD_USER_MODE_ONLY);
    monitor.stop = eventfd(0, EFD_CLOEXEC);

    if (monitor.stop < 0 || ioctl(monitor.events, UFFDIO_API, &api) || !enroll(monitor.probe) || !unprotect_probe() ||
        pthread_create(&monitor.reader, NULL, read_events, NULL))
        close_descriptors();
}

void rp_monitor_close(void)
{
    if (monitor.stop < 0) return;
    eventfd_write(monitor.stop, 1);
    pthread_join(monitor.reader, NULL);
    close_descriptors();
    monitor.log.count = 0;
    monitor.has_news = false;
    monitor.unwatchable = (range){0};
    trim_enrolled((range){.end = UINTPTR_MAX});
}

bool rp_monitor_watch(uintptr_t start, uintptr_t end)
{
    if (monitor.events < 0 || (start < monitor.unwatchable.end && end > monitor.unwatchable.start)) return false;
    while (start < end) {
        /* A change that is still in the log may have made the table out of date. */
        uintptr_t enrolled_end = rp_monitor_has_news() ? 0 : find_enrolled_end(start);
        start = enrolled_end ? enrolled_end : enroll_mapping(start);
        if (!start) return false;
    }
    return true;
}

bool rp_monitor_has_news(void) { return atomic_load_explicit(&monitor.has_news, memory_order_relaxed); }

void rp_monitor_collect(void (*changed)(uintptr_t start, uintptr_t end))
{
    if (monitor.events < 0) return;
    /* The kernel frees an address before it reports that, so another thread may be using it anew already. */
    while (!unprotect_probe() && errno == EAGAIN) sched_yield();
    change_log taken;
    pthread_mutex_lock(&monitor.lock);
    for (taken.count = 0; taken.count < monitor.log.count; taken.count++)
        taken.changes[taken.count] = monitor.log.changes[taken.count];
    monitor.log.count = 0;
    monitor.has_news = false;
    pthread_mutex_unlock(&monitor.lock);
    for (const change *each = taken.changes; each < taken.changes + taken.count; each++) {
        if (each->unmapped) trim_enrolled(each->memory);
        changed(each->memory.start, each->memory.end);
    }
}
