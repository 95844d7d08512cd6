#include "runtime/launcher/timing.h"

#include "runtime/launcher/job.h"
#include "runtime/launcher/pool.h"
#include "runtime/loop.h"
#include "util/clock.h"
#include "util/memory.h"
#include "util/params.h"

#include <math.h>

/* A periodic checkpoint may have to end first, and the job's memory or the disk's load may have grown. */
static const double COSTS_IN_MARGIN = 3;

/* For the hosts to be left and the job requeued: a tenth of the time, within these bounds. */
static const double LEAST_SLACK = 0.5, MOST_SLACK = 30;

static struct {
    void (*request)(rp_plan plan);
    struct event *interval, *trial, *stop;
    double start, deadline, last_cost, worst_cost;
    bool running, tried, stopping;
} timing;

static void on_interval(void *unused) { (void)unused, timing.request(RP_PLAN_CONTINUE); }
static void on_trial(void *unused) { timing.tried = true, on_interval(unused); }
static void on_stop(void *unused) { (void)unused, timing.stopping = true, timing.request(RP_PLAN_TERM); }

/* Young's interval, which balances the cost of checkpoints against the work that a failure loses. Before the first
 * checkpoint has been timed, one is taken to cost a second. */
static double best_interval(void)
{
    int hosts = 0;
    RP_EACH_HOST (host, &rp_pool.all) hosts += host->count && !host->main;
    return sqrt(2 * (timing.last_cost ? timing.last_cost : 1) * rp_params.errmgr_host_mtbf / RP_MAX(hosts, 1));
}

/* A job that has never had a checkpoint takes one at half time, to learn the cost. A stop that fails is tried again
 * when half of the rest has passed. */
static void watch_deadline(void)
{
    if (!timing.deadline || !timing.running) return;
    double total = timing.deadline - timing.start, left = timing.deadline - rp_now();
    double slack = RP_MIN(RP_MAX(total / 10, LEAST_SLACK), MOST_SLACK);
    double margin = timing.stopping ? left / 2 : RP_MIN(COSTS_IN_MARGIN * timing.worst_cost + slack, total / 2);
    if (!timing.worst_cost && !timing.tried) rp_timer_start(timing.trial, RP_MAX(left - total / 2, 0));
    if (!timing.stopping || left > LEAST_SLACK) rp_timer_start(timing.stop, RP_MAX(left - margin, 0));
}

void rp_timing_open(void (*request)(rp_plan plan), double start)
{
    timing = (__typeof__(timing)){request, rp_timer_new(on_interval, NULL), rp_timer_new(on_trial, NULL),
                                  rp_timer_new(on_stop, NULL), .start = start};
    if (rp_job.deadline) timing.deadline = start + rp_job.deadline;
    rp_timing_measured((double)rp_json_int(rp_json_field(rp_job.manifest, "report"), "durable_ms") / 1000);
}

void rp_timing_set_deadline(double seconds)
{
    timing.deadline = rp_now() + seconds;
    watch_deadline();
}

void rp_timing_measured(double cost)
{
    timing.last_cost = cost;
    timing.worst_cost = RP_MAX(timing.worst_cost, cost);
}

void rp_timing_run(void)
{
    int64_t milliseconds = rp_json_int(rp_job.options, "interval_ms");
    if (milliseconds) rp_timer_start(timing.interval, milliseconds < 0 ? best_interval() : (double)milliseconds / 1000);
    timing.running = true;
    watch_deadline();
}

void rp_timing_pause(void)
{
    timing.running = false;
    event_del(timing.interval), event_del(timing.trial), event_del(timing.stop);
}
