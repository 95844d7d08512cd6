#include "cr/timers.h"

#include "util/clock.h"
#include "util/file.h"
#include "util/memory.h"
#include "util/process.h"

#include <string.h>
#include <sys/ioctl.h>
#include <sys/timerfd.h>

#define SET_TICKS _IOW('T', 0, uint64_t)

static int64_t detail_of(const rp_holding *held, const char *field)
{
    RP_AUTO char *name = rp_format("fdinfo/%d", held->fd), *details = rp_proc_read(held->pid, name);
    const char *line = details ? strstr(details, field) : NULL;
    return line ? strtoll(line + strlen(field), NULL, 10) : 0;
}

/* One that waits for a time of day is left to CRIU. */
rp_json *rp_timers_save(const rp_holdings *rank)
{
    rp_json *list = json_object_new_array();
    RP_EACH_HOLDING (held, rank) {
        if (strcmp(held->path, "anon_inode:[timerfd]") != 0) continue;
        RP_AUTO_FD int fd = rp_descriptor_of(held->pid, held->fd);
        struct itimerspec time;
        if (timerfd_gettime(fd, &time) || !rp_timespec_ns(time.it_value) ||
            (!rp_timespec_ns(time.it_interval) && detail_of(held, "\nclockid:") == CLOCK_REALTIME))
            continue;
        rp_json *timer = json_object_new_object();
        rp_json_push(list, timer);
        rp_json_set(timer, "pid", held->pid);
        rp_json_set(timer, "fd", held->fd);
        rp_json_set(timer, "left_ns", rp_timespec_ns(time.it_value));
        rp_json_set(timer, "period_ns", rp_timespec_ns(time.it_interval));
        rp_json_set(timer, "ticks", detail_of(held, "\nticks:"));
    }
    return list;
}

int rp_timers_restore(const rp_json *list, rp_why *why)
{
    RP_JSON_EACH (timer, list) {
        RP_AUTO_FD int fd = rp_descriptor_of((pid_t)rp_json_int(timer, "pid"), (int)rp_json_int(timer, "fd"));
        struct itimerspec time = {rp_timespec_of(rp_json_int(timer, "period_ns")),
                                  rp_timespec_of(rp_json_int(timer, "left_ns"))};
        uint64_t ticks = rp_json_int(timer, "ticks");
        if (timerfd_settime(fd, 0, &time, NULL) || (ticks && ioctl(fd, SET_TICKS, &ticks)))
            return rp_fail(why, "cannot set its timer again: %m");
    }
    return 0;
}
