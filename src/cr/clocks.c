#include "cr/clocks.h"

#include "util/clock.h"
#include "util/file.h"
#include "util/memory.h"
#include "util/process.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sched.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

rp_clocks rp_clocks_read(void) { return (rp_clocks){rp_clock_ns(CLOCK_MONOTONIC), rp_clock_ns(CLOCK_BOOTTIME)}; }

static int enter(pid_t owner, const char *name)
{
    RP_AUTO char *path = rp_format("/proc/%d/ns/%s", owner, name);
    RP_AUTO_FD int fd = open(path, O_RDONLY | O_CLOEXEC);
    return fd < 0 ? -1 : setns(fd, CLONE_NEWTIME);
}

static ino_t namespace_of(pid_t pid)
{
    RP_AUTO char *path = rp_format("/proc/%d/ns/time", pid);
    struct stat info;
    return stat(path, &info) ? 0 : info.st_ino;
}

int rp_clocks_share(pid_t owner, rp_why *why)
{
    if (namespace_of(owner) == namespace_of(getpid()) || !enter(owner, "time")) return 0;
    return rp_fail(why, "cannot enter the time namespace of process %d: %m", owner);
}

/* Offsets count from the host's clocks, and ours may be shifted already. */
static char *shifted(const char *offsets, const char *name, int64_t change)
{
    char *at = strstr(offsets, name) + strlen(name);
    int64_t total = strtoll(at, &at, 10) * RP_SECOND;
    total += strtoll(at, NULL, 10) + change;
    int64_t fraction = (total % RP_SECOND + RP_SECOND) % RP_SECOND;
    return rp_format("%s %" PRId64 " %" PRId64 "\n", name, (total - fraction) / RP_SECOND, fraction);
}

int rp_clocks_continue(rp_clocks from, rp_why *why)
{
    RP_AUTO char *offsets = rp_proc_read(getpid(), "timens_offsets");
    if (!offsets || unshare(CLONE_NEWTIME))
        return rp_fail(
            why, "cannot make a time namespace (%m); the kernel needs CONFIG_TIME_NS, and user.max_time_namespaces "
                 "must allow one for each rank");
    rp_clocks now = rp_clocks_read();
    RP_AUTO char *monotonic = shifted(offsets, "monotonic", from.monotonic - now.monotonic);
    RP_AUTO char *boottime = shifted(offsets, "boottime", from.boottime - now.boottime);
    if (rp_write_control("/proc/self/timens_offsets", monotonic) ||
        rp_write_control("/proc/self/timens_offsets", boottime) || enter(getpid(), "time_for_children"))
        return rp_fail(why, "cannot set the job's clocks: %m");
    return 0;
}
