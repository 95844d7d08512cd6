/* Drives the memory monitor of the registration cache, and checks its userfaultfd requests. It is linked with the
 * monitor's source and --wrap=ioctl. */
#include "transport/verbs/monitor.h"

#include <assert.h>
#include <linux/userfaultfd.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

enum { SIZE = 1 << 20, FLAGS = MAP_PRIVATE | MAP_ANONYMOUS };

static struct uffdio_range probe;
static int register_count;
static uintptr_t watched_address;
static bool was_reported;

int real_ioctl(int fd, unsigned long request, void *argument) __asm__("__real_ioctl");
int check_ioctl(int fd, unsigned long request, void *argument) __asm__("__wrap_ioctl");

/* The probe is the first range to be registered. */
int check_ioctl(int fd, unsigned long request, void *argument)
{
    const struct uffdio_range *range = argument;
    if (request == UFFDIO_REGISTER && register_count++ == 0) probe = *range;
    if (request == UFFDIO_WRITEPROTECT) assert(range->start == probe.start && range->len == (size_t)getpagesize());
    return real_ioctl(fd, request, argument);
}

static void on_change(uintptr_t start, uintptr_t end)
{
    was_reported |= start <= watched_address && watched_address < end;
}

static void watch_byte(const char *byte)
{
    rp_monitor_collect(on_change);
    watched_address = (uintptr_t)byte;
    was_reported = false;
    uintptr_t page = watched_address & -(uintptr_t)getpagesize();
    assert(rp_monitor_watch(page, page + getpagesize()));
}

static void assert_discard_is_reported(char *page)
{
    watch_byte(page);
    assert(!madvise(page, getpagesize(), MADV_DONTNEED));
    rp_monitor_collect(on_change);
    assert(was_reported);
}

static char *map_memory(char *address, size_t size)
{
    char *memory = mmap(address, size, PROT_READ | PROT_WRITE, FLAGS | (address ? MAP_FIXED : 0), -1, 0);
    assert(memory != MAP_FAILED);
    return memory;
}

int main(void)
{
    rp_monitor_open();
    char *memory = map_memory(NULL, SIZE), *middle = memory + SIZE / 2;
    assert_discard_is_reported(middle);

    /* An enrolled mapping costs no further request, also after a discard. */
    int expected_count = register_count;
    assert_discard_is_reported(memory);
    assert(register_count == expected_count);

    /* New memory at an old address is enrolled anew: after it was replaced, moved away, or lost in a full log. */
    assert_discard_is_reported(map_memory(middle, SIZE / 4));
    watch_byte(memory);
    assert(mremap(memory, SIZE / 4, SIZE / 4, MREMAP_MAYMOVE | MREMAP_FIXED, map_memory(NULL, SIZE)) != MAP_FAILED);
    assert_discard_is_reported(map_memory(memory, SIZE / 4));
    for (int i = 0; i < 1000; i++) assert(!madvise(memory, getpagesize(), MADV_DONTNEED));
    assert_discard_is_reported(map_memory(memory, SIZE));

    /* And after a checkpoint. */
    rp_monitor_close();
    rp_monitor_open();
    assert_discard_is_reported(memory);
    rp_monitor_close();
    puts("done");
    return 0;
}
