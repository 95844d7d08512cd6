#include "runtime/tree/lease.h"

#include "runtime/loop.h"
#include "runtime/tree/branches.h"
#include "util/clock.h"
#include "util/params.h"

#include <linux/tcp.h>
#include <netinet/in.h>
#include <signal.h>
#include <sys/socket.h>

enum { LEASE_TICKS = RP_TICKS_PER_TIMEOUT - 2 };

/* Slurm stops a job's processes two seconds after it has warned them. */
static const int64_t SUSPENSION_WARNING = 5 * RP_SECOND;

static struct {
    rp_channel *parent;
    void (*expired)(void);
    struct event *tick;
    bool fenced;
    timer_t fence;
    uint64_t acknowledged;
    int64_t last_tick, suspended_until;
    int barren_ticks;
} lease;

static double tick_length(void) { return rp_params.errmgr_host_timeout / RP_TICKS_PER_TIMEOUT; }

/* 0 takes it down. */
static void set_fence(int64_t time)
{
    if (lease.fenced)
        timer_settime(lease.fence, TIMER_ABSTIME, &(struct itimerspec){.it_value = rp_timespec_of(time)}, NULL);
}

/* A parent that has stopped reading takes no more, but still answers the kernel's probes. */
static bool is_heard(void)
{
    struct tcp_info info = {0};
    getsockopt(rp_channel_socket(lease.parent), IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof info});
    bool advanced = info.tcpi_bytes_acked != lease.acknowledged;
    lease.acknowledged = info.tcpi_bytes_acked;
    return advanced || (info.tcpi_snd_wnd < info.tcpi_snd_mss && !info.tcpi_unacked && !info.tcpi_probes);
}

static void on_tick(void *unused)
{
    (void)unused;
    int64_t now = rp_clock_ns(CLOCK_BOOTTIME), length = (int64_t)(LEASE_TICKS * tick_length() * RP_SECOND);
    if (is_heard()) {
        lease.barren_ticks = 0;
        /* What was acknowledged may have been sent as early as the last tick. */
        if (lease.last_tick > lease.suspended_until && now < lease.last_tick + length)
            set_fence(lease.last_tick + length);
    } else if (++lease.barren_ticks >= LEASE_TICKS - 1) {
        return lease.expired();
    }
    lease.last_tick = now;
    rp_channel_send(lease.parent, rp_message_new("beat"));
    rp_timer_start(lease.tick, tick_length());
}

void rp_lease_start(rp_channel *parent, bool fenced, void (*expired)(void))
{
    if (!lease.tick) {
        lease.tick = rp_timer_new(on_tick, NULL);
        struct sigevent death = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGKILL};
        if (fenced && timer_create(CLOCK_BOOTTIME, &death, &lease.fence)) rp_die("cannot make a timer: %m");
    }
    lease.parent = parent;
    lease.expired = expired;
    lease.fenced = fenced;
    lease.acknowledged = 0;
    lease.last_tick = rp_clock_ns(CLOCK_BOOTTIME);
    on_tick(NULL);
}

void rp_lease_suspend(void)
{
    lease.suspended_until = rp_clock_ns(CLOCK_BOOTTIME) + SUSPENSION_WARNING;
    set_fence(0);
}
