/* libc's buffered streams. */
#include "preload/wrap.h"

#include "preload/changes.h"
#include "util/maps.h"

#include <errno.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/uio.h>
#include <unistd.h>

/* Streams write through an inner function that no preloaded symbol replaces. But they find it in tables that glibc
 * exports. */
static ssize_t (*stream_write)(FILE *stream, const void *bytes, ssize_t size);

static ssize_t write_stream(FILE *stream, const void *bytes, ssize_t size)
{
    RP_GUARD;
    rp_before_write(&guard, stream->_fileno, RP_AT_POSITION, size);
    return stream_write(stream, bytes, size);
}

static void divert(void **table)
{
    enum { SLOTS = 21 };
    void *ours = write_stream;
    for (void **slot = table; table && slot < table + SLOTS; slot++) {
        struct iovec from = {&ours, sizeof ours}, to = {slot, sizeof ours};
        void *page = (void *)((uintptr_t)slot & -RP_PAGE);
        if (*slot != stream_write || process_vm_writev(getpid(), &from, 1, &to, 1, 0) > 0) continue;
        if (!mprotect(page, RP_PAGE, PROT_READ | PROT_WRITE)) *slot = ours, mprotect(page, RP_PAGE, PROT_READ);
    }
}

__attribute__((constructor)) static void divert_streams(void)
{
    int saved = errno;
    if (!(stream_write = dlsym(RTLD_NEXT, "_IO_file_write"))) return;
    divert(dlsym(RTLD_NEXT, "_IO_file_jumps"));
    divert(dlsym(RTLD_NEXT, "_IO_wfile_jumps"));
    errno = saved;
}
