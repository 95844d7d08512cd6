/* A preloaded library that makes Reprise's file system calls fail. The program's own calls are left alone.
 *
 * IO_FAULT_ROOT is the directory under which calls count. IO_FAULT_CONTROL is a file with three 64-bit numbers: how
 * many more calls are to count before one fails, its errno, and whether all later calls fail too. The first call that
 * fails appends its name and path to that file. The calls are those of the launcher and the daemons, or with
 * IO_FAULT_JOURNAL those of the library that writes the journal.
 */
#undef _FORTIFY_SOURCE

#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

static bool is_tested_caller(const void *caller)
{
    const char *program = program_invocation_short_name;
    Dl_info library;
    if (getenv("IO_FAULT_JOURNAL")) return dladdr(caller, &library) && strstr(library.dli_fname, "/preload.so");
    return !strcmp(program, "mpirun") || !strcmp(program, "reprised") || !strcmp(program, "ompi-restart");
}

/* `directory` and `path` are as for openat. An empty `path` names `directory` itself. */
static void get_full_path(int directory, const char *path, char full_path[2 * PATH_MAX])
{
    char link[32] = "/proc/self/cwd", start[PATH_MAX] = "";
    if (directory != AT_FDCWD) snprintf(link, sizeof link, "/proc/self/fd/%d", directory);
    if (*path != '/') syscall(SYS_readlinkat, AT_FDCWD, link, start, sizeof start - 1);
    snprintf(full_path, (size_t)2 * PATH_MAX, "%s%s%s", start, *start && *path ? "/" : "", path);
}

/* Counts a call. Returns the errno with which it is to fail, or 0. */
static int count_call(const char *function, const char *full_path)
{
    struct {
        int64_t countdown, errno_value, is_lasting;
    } control = {.countdown = 1};
    long fd = syscall(SYS_openat, AT_FDCWD, getenv("IO_FAULT_CONTROL"), O_RDWR | O_CLOEXEC);
    if (fd < 0) return 0;
    syscall(SYS_flock, fd, LOCK_EX);
    syscall(SYS_read, fd, &control, sizeof control);
    bool is_first_fault = control.countdown-- == 0;
    syscall(SYS_pwrite64, fd, &control, sizeof control, 0);
    if (is_first_fault) {
        char line[3 * PATH_MAX];
        syscall(SYS_write, fd, line, snprintf(line, sizeof line, "%s %s", function, full_path));
    }
    syscall(SYS_flock, fd, LOCK_UN); /* a thread may have forked meanwhile */
    syscall(SYS_close, fd);
    return is_first_fault || (control.is_lasting && control.countdown < 0) ? (int)control.errno_value : 0;
}

static bool inject_fault(const char *function, int directory, const char *path, const void *caller)
{
    int saved_errno = errno, fault = 0;
    const char *root = getenv("IO_FAULT_ROOT");
    if (root && is_tested_caller(caller)) {
        char full_path[2 * PATH_MAX];
        get_full_path(directory, path, full_path);
        if (!strncmp(full_path, root, strlen(root))) fault = count_call(function, full_path);
    }
    errno = fault ? fault : saved_errno;
    return fault;
}

#define FAILS(name, directory, path) inject_fault(#name, directory, path, __builtin_return_address(0))
#define NEXT(name) ((__typeof__(name) *)dlsym(RTLD_NEXT, #name))

#define AT_PATH(type, name, parameters, ...)                                                                           \
    type name parameters { return FAILS(name, directory, path) ? -1 : NEXT(name)(__VA_ARGS__); }
#define BY_PATH(type, name, parameters, ...)                                                                           \
    type name parameters { return FAILS(name, AT_FDCWD, path) ? -1 : NEXT(name)(__VA_ARGS__); }
#define BY_DESCRIPTOR(type, name, parameters, ...)                                                                     \
    type name parameters { return FAILS(name, fd, "") ? -1 : NEXT(name)(__VA_ARGS__); }

typedef int entry_filter(const struct dirent *);
typedef int entry_order(const struct dirent **, const struct dirent **);

/* clang-format off */
BY_PATH(int, access, (const char *path, int mode), path, mode)
BY_PATH(int, chmod, (const char *path, mode_t mode), path, mode)
BY_PATH(int, link, (const char *old, const char *path), old, path)
BY_PATH(int, lstat, (const char *path, struct stat *info), path, info)
BY_PATH(int, mkdir, (const char *path, mode_t mode), path, mode)
BY_PATH(int, mknod, (const char *path, mode_t mode, dev_t device), path, mode, device)
BY_PATH(int, mkostemp, (char *path, int flags), path, flags)
BY_PATH(int, nftw, (const char *path, __nftw_func_t visit, int depth, int flags), path, visit, depth, flags)
BY_PATH(ssize_t, readlink, (const char *path, char *text, size_t size), path, text, size)
BY_PATH(int, remove, (const char *path), path)
BY_PATH(int, rename, (const char *old, const char *path), old, path)
BY_PATH(int, rmdir, (const char *path), path)
BY_PATH(int, scandir, (const char *path, struct dirent ***list, entry_filter *filter, entry_order *order),
        path, list, filter, order)
BY_PATH(int, stat, (const char *path, struct stat *info), path, info)
BY_PATH(int, statfs, (const char *path, struct statfs *info), path, info)
BY_PATH(int, symlink, (const char *text, const char *path), text, path)
BY_PATH(int, unlink, (const char *path), path)

AT_PATH(int, faccessat, (int directory, const char *path, int mode, int flags), directory, path, mode, flags)
AT_PATH(int, linkat, (int from, const char *old, int directory, const char *path, int flags),
        from, old, directory, path, flags)
AT_PATH(int, renameat2, (int from, const char *old, int directory, const char *path, unsigned flags),
        from, old, directory, path, flags)
AT_PATH(int, unlinkat, (int directory, const char *path, int flags), directory, path, flags)
AT_PATH(int, utimensat, (int directory, const char *path, const struct timespec times[2], int flags),
        directory, path, times, flags)

BY_DESCRIPTOR(int, flock, (int fd, int operation), fd, operation)
BY_DESCRIPTOR(int, fstat, (int fd, struct stat *info), fd, info)
BY_DESCRIPTOR(int, fstatfs, (int fd, struct statfs *info), fd, info)
BY_DESCRIPTOR(int, fsync, (int fd), fd)
BY_DESCRIPTOR(int, ftruncate, (int fd, off_t size), fd, size)
BY_DESCRIPTOR(int, futimens, (int fd, const struct timespec times[2]), fd, times)
BY_DESCRIPTOR(ssize_t, getdents64, (int fd, void *entries, size_t size), fd, entries, size)
BY_DESCRIPTOR(off_t, lseek, (int fd, off_t offset, int whence), fd, offset, whence)
BY_DESCRIPTOR(ssize_t, pread, (int fd, void *bytes, size_t size, off_t offset), fd, bytes, size, offset)
BY_DESCRIPTOR(ssize_t, pwrite, (int fd, const void *bytes, size_t size, off_t offset), fd, bytes, size, offset)
BY_DESCRIPTOR(ssize_t, read, (int fd, void *bytes, size_t size), fd, bytes, size)
BY_DESCRIPTOR(int, sync_file_range, (int fd, off64_t offset, off64_t size, unsigned flags), fd, offset, size, flags)
BY_DESCRIPTOR(int, syncfs, (int fd), fd)
/* clang-format on */

/* A job whose output cannot be written ends, as it does without checkpoints. */
ssize_t write(int fd, const void *bytes, size_t size)
{
    return fd != STDOUT_FILENO && FAILS(write, fd, "") ? -1 : NEXT(write)(fd, bytes, size);
}

ssize_t sendfile(int fd, int source, off_t *offset, size_t size)
{
    return FAILS(sendfile, fd, "") || FAILS(sendfile, source, "") ? -1 : NEXT(sendfile)(fd, source, offset, size);
}

/* The cached attributes of an open file need no server. */
int statx(int directory, const char *path, int flags, unsigned mask, struct statx *info)
{
    bool is_cached = flags & AT_STATX_DONT_SYNC && !*path;
    return !is_cached && FAILS(statx, directory, path) ? -1 : NEXT(statx)(directory, path, flags, mask, info);
}

char *mkdtemp(char *path) { return FAILS(mkdtemp, AT_FDCWD, path) ? NULL : NEXT(mkdtemp)(path); }

char *realpath(const char *path, char *result)
{
    return FAILS(realpath, AT_FDCWD, path) ? NULL : NEXT(realpath)(path, result);
}

/* The descriptor is closed also when the call fails. */
int close(int fd)
{
    bool fails = FAILS(close, fd, "");
    int fault = errno, result = NEXT(close)(fd);
    if (fails) errno = fault;
    return fails ? -1 : result;
}

int open(const char *path, int flags, ...)
{
    va_list arguments;
    va_start(arguments, flags);
    mode_t mode = va_arg(arguments, mode_t);
    va_end(arguments);
    return FAILS(open, AT_FDCWD, path) ? -1 : NEXT(open)(path, flags, mode);
}

int openat(int directory, const char *path, int flags, ...)
{
    va_list arguments;
    va_start(arguments, flags);
    mode_t mode = va_arg(arguments, mode_t);
    va_end(arguments);
    return FAILS(openat, directory, path) ? -1 : NEXT(openat)(directory, path, flags, mode);
}
