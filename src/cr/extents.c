#include "cr/extents.h"

#include "cr/puppet.h"
#include "util/file.h"
#include "util/maps.h"
#include "util/memory.h"
#include "util/process.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/sysinfo.h>

enum {
    WINDOW_PAGES = 1 << 18, /* for one call of mincore, which gives a byte for each */
    PROBED_PAGES = 1 << 10, /* how many holes may be allocated at a time */
    SWAP_IN_ATTEMPTS = 5,
    SWAP_IN_DELAY_US = 20000,
};

typedef struct {
    const rp_holding *mapping;
    const rp_puppet *puppet; /* NULL for our own process */
    int memory;              /* its /proc/PID/mem */
    unsigned char *vector;   /* mincore's result for a window */
    uint64_t vector_address; /* where mincore puts that, in the mapping's process */
} scanner;

void rp_extents_free(rp_extents *extents)
{
    free(extents->items);
    *extents = (rp_extents){0};
}

bool rp_is_all_zeroes(const void *bytes, size_t size)
{
    const char *first = bytes;
    return !size || (!*first && !memcmp(first, first + 1, size - 1));
}

static void append_extent(rp_extents *extents, uint64_t address, uint64_t size)
{
    rp_extent *last = extents->count ? &extents->items[extents->count - 1] : NULL;
    if (last && last->address + last->size == address) last->size += size;
    else RP_APPEND(extents->items, extents->count, (rp_extent){.address = address, .size = size});
}

/* Makes a system call in the mapping's process. Returns 0, or -1 with errno set. */
static int make_call(const scanner *scan, long number, uint64_t address, uint64_t size, uint64_t argument)
{
    if (!scan->puppet) return (int)syscall(number, address, size, argument);
    long result = rp_puppet_call(scan->puppet, number, address, size, argument);
    if (result < 0) errno = (int)-result;
    return result < 0 ? -1 : 0;
}

/* True if in doubt. */
static bool has_swapped_pages(const rp_holding *mapping)
{
    struct sysinfo system;
    if (!sysinfo(&system) && system.freeswap == system.totalswap) return false;
    RP_AUTO char *smaps = rp_proc_read(mapping->pid, "smaps");
    RP_AUTO char *heading = rp_format("%08" PRIx64 "-%08" PRIx64 " ", mapping->start, mapping->end);
    const char *entry = smaps ? strstr(smaps, heading) : NULL;
    const char *line = entry ? strstr(entry, "\nSwap:") : NULL;
    return !line || strtoull(line + strlen("\nSwap:"), NULL, 10);
}

static size_t count_window_pages(const rp_holding *mapping, uint64_t start)
{
    return RP_MIN((mapping->end - start) / RP_PAGE, WINDOW_PAGES);
}

/* Fills scan->vector for the window at `start`. */
static int read_residency(const scanner *scan, uint64_t start)
{
    size_t page_count = count_window_pages(scan->mapping, start);
    if (make_call(scan, SYS_mincore, start, page_count * RP_PAGE, scan->vector_address)) return -1;
    if (!scan->puppet) return 0;
    return rp_process_copy(scan->mapping->pid, false, scan->vector, scan->vector_address, page_count) ? 0 : -1;
}

/* mincore does not tell a page in swap from a hole. MADV_WILLNEED starts to read such pages and leaves holes alone; one
 * that has arrived counts as swapped until it is accessed. */
static int swap_in(const scanner *scan)
{
    const rp_holding *mapping = scan->mapping;
    make_call(scan, SYS_madvise, mapping->start, mapping->end - mapping->start, MADV_WILLNEED);
    usleep(SWAP_IN_DELAY_US);
    for (uint64_t start = mapping->start; start < mapping->end; start += WINDOW_PAGES * RP_PAGE) {
        if (read_residency(scan, start)) return -1;
        for (size_t i = 0; i < count_window_pages(mapping, start); i++)
            if (scan->vector[i] & 1 && pread(scan->memory, &(char){0}, 1, (off_t)(start + i * RP_PAGE)) < 0) return -1;
    }
    return 0;
}

/* For pages that stay in swap: reads each that is not resident, and frees it again if it is zero. One that cannot be
 * read is beyond the end of the file. */
static void probe_window(const scanner *scan, uint64_t start)
{
    RP_AUTO char *page = rp_alloc(RP_PAGE);
    size_t page_count = count_window_pages(scan->mapping, start), zero_count = 0;
    for (size_t i = 0; i <= page_count; i++) {
        uint64_t address = start + i * RP_PAGE;
        bool is_read = i < page_count && !(scan->vector[i] & 1) &&
                       pread(scan->memory, page, RP_PAGE, (off_t)address) == (ssize_t)RP_PAGE;
        bool is_zero = is_read && rp_is_all_zeroes(page, RP_PAGE);
        if (is_read) scan->vector[i] = !is_zero;
        if (zero_count && (!is_zero || zero_count == PROBED_PAGES)) {
            if (scan->mapping->shared)
                make_call(scan, SYS_madvise, address - zero_count * RP_PAGE, zero_count * RP_PAGE, MADV_REMOVE);
            zero_count = 0;
        }
        zero_count += is_zero;
    }
}

static int scan_mapping(const scanner *scan, rp_extents *extents)
{
    const rp_holding *mapping = scan->mapping;
    for (int attempt = 0; attempt < SWAP_IN_ATTEMPTS && has_swapped_pages(mapping); attempt++)
        if (swap_in(scan)) return -1;
    for (uint64_t start = mapping->start; start < mapping->end; start += WINDOW_PAGES * RP_PAGE) {
        size_t page_count = count_window_pages(mapping, start);
        if (read_residency(scan, start)) return -1;
        if (memchr(scan->vector, 0, page_count) && has_swapped_pages(mapping)) probe_window(scan, start);
        for (size_t i = 0; i < page_count; i++)
            if (scan->vector[i] & 1) append_extent(extents, start + i * RP_PAGE, RP_PAGE);
    }
    return 0;
}

static int scan_frozen_process(scanner scan, rp_extents *extents)
{
    rp_puppet puppet;
    if (!rp_puppet_grasp(&puppet, scan.mapping->pid)) return -1;
    scan.puppet = &puppet;
    scan.vector_address = rp_puppet_map_memory(&puppet, WINDOW_PAGES, MAP_PRIVATE);
    int result = scan.vector_address ? scan_mapping(&scan, extents) : -1;
    int saved_errno = errno;
    if (scan.vector_address) rp_puppet_call(&puppet, SYS_munmap, scan.vector_address, WINDOW_PAGES, 0);
    rp_puppet_let_go(&puppet);
    errno = saved_errno;
    return result;
}

int rp_extents_find(const rp_holding *mapping, rp_extents *extents, rp_why *why)
{
    if (!rp_holding_is_shmem(mapping) && !rp_holding_is_on_tmpfs(mapping)) {
        append_extent(extents, mapping->start, mapping->end - mapping->start);
        return 0;
    }
    RP_AUTO char *path = rp_format("/proc/%d/mem", mapping->pid);
    RP_AUTO_FD int memory = open(path, O_RDONLY | O_CLOEXEC);
    RP_AUTO unsigned char *vector = rp_zalloc(WINDOW_PAGES, 1);
    scanner scan = {.mapping = mapping, .memory = memory, .vector = vector, .vector_address = (uintptr_t)vector};
    if (memory < 0 || (mapping->pid == getpid() ? scan_mapping(&scan, extents) : scan_frozen_process(scan, extents)))
        return rp_fail(why, "cannot find the pages of %s that are in use: %m", mapping->path);
    return 0;
}
