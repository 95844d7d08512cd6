/* Preloaded into CRIU. Every SIGCONT makes a seized thread report a stop, even one that is running, and CRIU gives up
 * on a stop that it did not ask for. Slurm sends SIGCONT with each warning. So such a stop is passed over here.
 * It also opens some files in place of others; see swaps.h. */
#undef _FORTIFY_SOURCE

#include "cr/swaps.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define EXPORT __attribute__((visibility("default")))

enum { PID_LIMIT = 1 << 22 };

/* By thread ID. Pages that are never touched cost nothing. */
static struct {
    unsigned char resumed_by; /* the request that last let it run, or 0 */
    bool interrupted;         /* CRIU is waiting for a stop */
} threads[PID_LIMIT];

EXPORT long ptrace(enum __ptrace_request request, ...)
{
    va_list arguments;
    va_start(arguments, request);
    pid_t id = va_arg(arguments, pid_t);
    void *address = va_arg(arguments, void *), *data = va_arg(arguments, void *);
    va_end(arguments);
    if ((unsigned)id < PID_LIMIT) {
        if (request == PTRACE_INTERRUPT) threads[id].interrupted = true;
        if (request == PTRACE_CONT || request == PTRACE_SYSCALL || request == PTRACE_SINGLESTEP)
            threads[id].resumed_by = request;
        if (request == PTRACE_SEIZE) threads[id].resumed_by = threads[id].interrupted = 0;
    }
    long word = 0;
    if (request < PTRACE_PEEKTEXT || request > PTRACE_PEEKUSER) return syscall(SYS_ptrace, request, id, address, data);
    return syscall(SYS_ptrace, request, id, address, &word) ? -1 : (errno = 0, word);
}

EXPORT pid_t wait4(pid_t wanted, int *status, int options, struct rusage *usage)
{
    for (;;) {
        int seen = 0;
        pid_t id = (pid_t)syscall(SYS_wait4, wanted, &seen, options, usage);
        if (id <= 0) return id;
        if (status) *status = seen;
        if (seen >> 16 != PTRACE_EVENT_STOP || !threads[id].resumed_by || threads[id].interrupted) {
            threads[id].interrupted &= seen >> 16 != PTRACE_EVENT_STOP;
            return id;
        }
        syscall(SYS_ptrace, threads[id].resumed_by, id, NULL, NULL);
    }
}

EXPORT pid_t waitpid(pid_t wanted, int *status, int options) { return wait4(wanted, status, options, NULL); }

static const char *swap(int directory, const char *path, char substitute[PATH_MAX])
{
    const char *swaps = getenv(RP_ENV_SWAPS);
    char link[3 * PATH_MAX], start[PATH_MAX] = "";
    if (!swaps || !*swaps) return path;
    snprintf(link, sizeof link, "/proc/self/fd/%d", directory);
    if (*path != '/' && readlink(link, start, sizeof start - 1) < 0) return path;
    const char *suffix = strncmp(path, "map_files/", strlen("map_files/")) ? "" : RP_SWAPS_CONTENTS_SUFFIX;
    snprintf(link, sizeof link, "%s%s/%s%s", swaps, start, path, suffix);
    ssize_t length = readlink(link, substitute, PATH_MAX - 1);
    return length < 0 ? path : (substitute[length] = '\0', substitute);
}

EXPORT int openat(int directory, const char *path, int flags, ...)
{
    char substitute[PATH_MAX];
    va_list arguments;
    va_start(arguments, flags);
    mode_t mode = va_arg(arguments, mode_t);
    va_end(arguments);
    return (int)syscall(SYS_openat, directory, swap(directory, path, substitute), flags, mode);
}

EXPORT __typeof__(openat64) openat64 __attribute__((alias("openat")));

/* With _FORTIFY_SOURCE, a call that has variable flags and no mode goes to these. */
EXPORT int open_fortified(int directory, const char *path, int flags) __asm__("__openat_2");
EXPORT int open_fortified64(int directory, const char *path, int flags) __asm__("__openat64_2");

int open_fortified(int directory, const char *path, int flags) { return openat(directory, path, flags, 0); }
int open_fortified64(int directory, const char *path, int flags) { return openat(directory, path, flags, 0); }
