/* libc's functions that make, remove or rename files. */
#include "preload/wrap.h"

#include "preload/changes.h"

#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define HERE(path) ((rp_name){AT_FDCWD, path})
#define AT(directory, path) ((rp_name){directory, path})

/* The mode is there only if the flags need it, and the kernel otherwise ignores it. */
#define OPENS(name, parameters, where, ...)                                                                            \
    REPLACES(name)                                                                                                     \
    EXPORT int name parameters                                                                                         \
    {                                                                                                                  \
        va_list rest;                                                                                                  \
        va_start(rest, flags);                                                                                         \
        mode_t mode = va_arg(rest, mode_t);                                                                            \
        va_end(rest);                                                                                                  \
        RP_GUARD;                                                                                                      \
        rp_before_open(&guard, where, flags);                                                                          \
        return NEXT(name)(__VA_ARGS__, flags, mode);                                                                   \
    }

OPENS(open, (const char *path, int flags, ...), HERE(path), path)
OPENS(openat, (int at, const char *path, int flags, ...), AT(at, path), at, path)
ALIAS(open, open64);
ALIAS(openat, openat64);

/* What _FORTIFY_SOURCE makes of those. */
EXPORT int __open_2(const char *path, int flags) { return open(path, flags, 0); }
EXPORT int __open64_2(const char *path, int flags) { return open(path, flags, 0); }
EXPORT int __openat_2(int at, const char *path, int flags) { return openat(at, path, flags, 0); }
EXPORT int __openat64_2(int at, const char *path, int flags) { return openat(at, path, flags, 0); }

EXPORT int creat(const char *path, mode_t mode) { return open(path, O_WRONLY | O_CREAT | O_TRUNC, mode); }
ALIAS(creat, creat64);

static int flags_of(const char *mode)
{
    if (*mode == 'r') return strchr(mode, '+') ? O_RDWR : O_RDONLY;
    return O_WRONLY | O_CREAT | (*mode == 'w' ? O_TRUNC : 0);
}

ANNOUNCED(FILE *, fopen, (const char *path, const char *mode), rp_before_open(&guard, HERE(path), flags_of(mode)), path,
          mode)
ALIAS(fopen, fopen64);

/* What the stream still holds goes out first, and not under the other file's guard. */
ANNOUNCED(FILE *, freopen, (const char *path, const char *mode, FILE *stream),
          (fflush(stream), rp_before_open(&guard, path ? HERE(path) : AT(fileno(stream), NULL), flags_of(mode))), path,
          mode, stream)
ALIAS(freopen, freopen64);

ANNOUNCED(int, truncate, (const char *path, off_t length), rp_before_truncate(&guard, HERE(path), length), path, length)
ALIAS(truncate, truncate64);

ANNOUNCED(int, mkdir, (const char *path, mode_t mode), rp_before_create(&guard, HERE(path)), path, mode)
ANNOUNCED(int, mkdirat, (int at, const char *path, mode_t mode), rp_before_create(&guard, AT(at, path)), at, path, mode)
ANNOUNCED(int, mkfifo, (const char *path, mode_t mode), rp_before_create(&guard, HERE(path)), path, mode)
ANNOUNCED(int, link, (const char *old, const char *path), rp_before_link(&guard, HERE(old), HERE(path)), old, path)
ANNOUNCED(int, linkat, (int from, const char *old, int at, const char *path, int flags),
          rp_before_link(&guard, AT(from, old), AT(at, path)), from, old, at, path, flags)
ANNOUNCED(int, symlink, (const char *text, const char *path), rp_before_create(&guard, HERE(path)), text, path)
ANNOUNCED(int, symlinkat, (const char *text, int at, const char *path), rp_before_create(&guard, AT(at, path)), text,
          at, path)

ANNOUNCED(int, unlink, (const char *path), rp_before_remove(&guard, HERE(path), false), path)
ANNOUNCED(int, unlinkat, (int at, const char *path, int flags), rp_before_remove(&guard, AT(at, path), flags), at, path,
          flags)
ANNOUNCED(int, rmdir, (const char *path), rp_before_remove(&guard, HERE(path), true), path)
ANNOUNCED(int, remove, (const char *path), rp_before_remove(&guard, HERE(path), false), path)

ANNOUNCED(int, rename, (const char *old, const char *path), rp_before_rename(&guard, HERE(old), HERE(path)), old, path)
ANNOUNCED(int, renameat, (int from, const char *old, int at, const char *path),
          rp_before_rename(&guard, AT(from, old), AT(at, path)), from, old, at, path)
ANNOUNCED(int, renameat2, (int from, const char *old, int at, const char *path, unsigned flags),
          rp_before_rename(&guard, AT(from, old), AT(at, path)), from, old, at, path, flags)

REPLACES(mkostemps)
EXPORT int mkostemps(char *pattern, int suffix, int flags)
{
    RP_GUARD;
    rp_before_inventing(&guard);
    int fd = NEXT(mkostemps)(pattern, suffix, flags);
    if (fd >= 0) rp_after_inventing(&guard, pattern);
    return fd;
}
EXPORT int mkstemps(char *pattern, int suffix) { return mkostemps(pattern, suffix, 0); }
EXPORT int mkostemp(char *pattern, int flags) { return mkostemps(pattern, 0, flags); }
EXPORT int mkstemp(char *pattern) { return mkostemps(pattern, 0, 0); }
ALIAS(mkostemps, mkostemps64);
ALIAS(mkstemps, mkstemps64);
ALIAS(mkostemp, mkostemp64);
ALIAS(mkstemp, mkstemp64);

REPLACES(mkdtemp)
EXPORT char *mkdtemp(char *pattern)
{
    RP_GUARD;
    rp_before_inventing(&guard);
    char *made = NEXT(mkdtemp)(pattern);
    if (made) rp_after_inventing(&guard, made);
    return made;
}
