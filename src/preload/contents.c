/* libc's functions that change what an open file holds. */
#include "preload/wrap.h"

#include "preload/changes.h"

#include <aio.h>
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

static uint64_t total(const struct iovec *parts, int count)
{
    uint64_t size = 0;
    for (int i = 0; parts && i < count; i++) size += parts[i].iov_len;
    return size;
}

static off_t place(const off_t *offset) { return offset ? *offset : RP_AT_POSITION; }

ANNOUNCED(ssize_t, write, (int fd, const void *bytes, size_t size), rp_before_write(&guard, fd, RP_AT_POSITION, size),
          fd, bytes, size)
ANNOUNCED(ssize_t, pwrite, (int fd, const void *bytes, size_t size, off_t at), rp_before_write(&guard, fd, at, size),
          fd, bytes, size, at)
ANNOUNCED(ssize_t, writev, (int fd, const struct iovec *parts, int count),
          rp_before_write(&guard, fd, RP_AT_POSITION, total(parts, count)), fd, parts, count)
ANNOUNCED(ssize_t, pwritev, (int fd, const struct iovec *parts, int count, off_t at),
          rp_before_write(&guard, fd, at, total(parts, count)), fd, parts, count, at)
ANNOUNCED(ssize_t, pwritev2, (int fd, const struct iovec *parts, int count, off_t at, int flags),
          rp_before_write(&guard, fd, at, total(parts, count)), fd, parts, count, at, flags)
ANNOUNCED(ssize_t, sendfile, (int fd, int from, off_t *offset, size_t size),
          rp_before_write(&guard, fd, RP_AT_POSITION, size), fd, from, offset, size)
ANNOUNCED(ssize_t, copy_file_range, (int from, off_t *offset, int fd, off_t *at, size_t size, unsigned flags),
          rp_before_write(&guard, fd, place(at), size), from, offset, fd, at, size, flags)
ANNOUNCED(int, ftruncate, (int fd, off_t length), rp_before_edit(&guard, fd, length, UINT64_MAX), fd, length)
ANNOUNCED(int, posix_fallocate, (int fd, off_t at, off_t size), rp_before_edit(&guard, fd, at, 0), fd, at, size)

static uint64_t disturbed_by(int mode, off_t size)
{
    if (mode & (FALLOC_FL_COLLAPSE_RANGE | FALLOC_FL_INSERT_RANGE)) return UINT64_MAX;
    return mode & (FALLOC_FL_PUNCH_HOLE | FALLOC_FL_ZERO_RANGE) ? size : 0;
}

ANNOUNCED(int, fallocate, (int fd, int mode, off_t at, off_t size),
          rp_before_edit(&guard, fd, at, disturbed_by(mode, size)), fd, mode, at, size)

ALIAS(pwrite, pwrite64);
ALIAS(pwritev, pwritev64);
ALIAS(pwritev2, pwritev64v2);
ALIAS(sendfile, sendfile64);
ALIAS(ftruncate, ftruncate64);
ALIAS(posix_fallocate, posix_fallocate64);
ALIAS(fallocate, fallocate64);

/* For the calls that may wait for a pipe, or start a thread, and so cannot stay under the guard. */
static void announce_write(int fd, off_t at, uint64_t size)
{
    RP_GUARD;
    rp_before_write(&guard, fd, at, size);
}

REPLACES(splice)
EXPORT ssize_t splice(int from, off_t *offset, int fd, off_t *at, size_t size, unsigned flags)
{
    announce_write(fd, place(at), size);
    return NEXT(splice)(from, offset, fd, at, size, flags);
}

REPLACES(aio_write)
EXPORT int aio_write(struct aiocb *request)
{
    announce_write(request->aio_fildes, request->aio_offset, request->aio_nbytes);
    return NEXT(aio_write)(request);
}
EXPORT int aio_write64(struct aiocb64 *request) { return aio_write((struct aiocb *)request); }

/* Not through NEXT, since an allocator may call this from within dlsym. */
EXPORT void *mmap(void *address, size_t size, int protection, int flags, int fd, off_t at)
{
    RP_GUARD;
    if (flags & MAP_SHARED && !(flags & MAP_ANONYMOUS) && protection & PROT_WRITE) rp_before_edit(&guard, fd, at, size);
    return (void *)syscall(SYS_mmap, address, size, (long)protection, (long)flags, (long)fd, at);
}
ALIAS(mmap, mmap64);

/* From glibc 2.37 on, dprintf writes without a stream. */
int __vdprintf_chk(int fd, int level, const char *format, va_list arguments);

static uint64_t length_of(const char *format, va_list arguments)
{
    va_list copy;
    va_copy(copy, arguments);
    int length = vsnprintf(NULL, 0, format, copy);
    va_end(copy);
    return length < 0 ? 0 : length;
}

ANNOUNCED(int, __vdprintf_chk, (int fd, int level, const char *format, va_list arguments),
          rp_before_write(&guard, fd, RP_AT_POSITION, length_of(format, arguments)), fd, level, format, arguments)

EXPORT int vdprintf(int fd, const char *format, va_list arguments) { return __vdprintf_chk(fd, 0, format, arguments); }

#define PRINTS(name, parameters, level)                                                                                \
    EXPORT int name parameters                                                                                         \
    {                                                                                                                  \
        va_list arguments;                                                                                             \
        va_start(arguments, format);                                                                                   \
        int result = __vdprintf_chk(fd, level, format, arguments);                                                     \
        va_end(arguments);                                                                                             \
        return result;                                                                                                 \
    }

PRINTS(dprintf, (int fd, const char *format, ...), 0)
PRINTS(__dprintf_chk, (int fd, int level, const char *format, ...), level)
