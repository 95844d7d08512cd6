#include "runtime/launcher/launcher.h"

#include "runtime/launcher/batch.h"
#include "runtime/launcher/census.h"
#include "runtime/launcher/checkpoints.h"
#include "runtime/launcher/console.h"
#include "runtime/launcher/history.h"
#include "runtime/launcher/hosts.h"
#include "runtime/launcher/input.h"
#include "runtime/launcher/job.h"
#include "runtime/launcher/placement.h"
#include "runtime/launcher/recovery.h"
#include "runtime/launcher/sentinel.h"
#include "runtime/launcher/snapshots.h"
#include "runtime/launcher/timing.h"
#include "runtime/launcher/tools.h"
#include "runtime/loop.h"
#include "util/memory.h"
#include "util/process.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

enum { GRACE = 1, TIMED_OUT = 110 /* as in Open MPI */ };

static struct {
    int status;
    bool running, ending, hosts_gone, impatient, heard_of_exit;
    bool at_snapshot; /* it has been stopped at one */
    bool finished;    /* every rank has come to its end */
    bool relaunching; /* the daemons are being ended, and will be started again */
} launcher;

static void leave_if_done(void)
{
    if (launcher.ending && launcher.hosts_gone && (launcher.impatient || rp_console_is_idle()))
        event_base_loopbreak(rp_loop());
}

static void end_daemons(int grace)
{
    rp_checkpoints_halt();
    rp_input_hold(true);
    rp_hosts_end(grace);
}

/* The first reason to end is the one that counts. */
static void end(int status, int grace, const char *why)
{
    if (launcher.ending) return;
    launcher.ending = true;
    launcher.status = status;
    if (why) rp_console_say("%s", why);
    end_daemons(grace);
    leave_if_done();
}

static void end_now(int status, const char *why)
{
    launcher.at_snapshot |= !launcher.ending && status == RP_STOPPED_AT_SNAPSHOT;
    end(status, 0, why);
}

static void on_all_exited(void) { launcher.finished |= !launcher.ending, end(launcher.status, 0, NULL); }
static void on_paused(void) { rp_job.stopped = true; }

static void on_running(void)
{
    launcher.running = true;
    rp_input_want();
}

static void start_over(void)
{
    launcher.relaunching = true;
    end_daemons(0);
}

static void suffer(int status, bool accident, bool host_is_out, const char *why)
{
    if (launcher.ending || launcher.relaunching) return;
    if (accident && rp_recovery_wanted(why, host_is_out, launcher.running)) start_over();
    else end(status, GRACE, why);
}

static void on_lost(rp_host *host, bool out, const char *why)
{
    if (out) (host->main ? host->main : host)->retired = true;
    if (out && launcher.relaunching) rp_console_say("%s", why);
    suffer(1, host, out, why);
}

static void on_clash(const rp_mail *mail)
{
    RP_JSON_EACH (rank, rp_json_field(mail->record, "ranks"))
        if (!rp_placement_set_apart(json_object_get_int(rank))) return;
    if (!launcher.ending && !launcher.relaunching) start_over();
}

static void start_hosts(void);

static void relaunch(void *unused)
{
    (void)unused;
    rp_why why;
    if (launcher.ending) return;
    if (rp_recovery_rewind(&why)) return end_now(1, why.text);
    rp_checkpoints_reset();
    launcher = (__typeof__(launcher)){0};
    rp_job.stopped = false;
    start_hosts();
}

static void on_gone(double wait)
{
    launcher.hosts_gone = true;
    if (launcher.ending) return leave_if_done();
    if (wait > 1)
        rp_console_say("waiting %.0f s, until the ranks that are out of reach have stopped for certain", wait);
    rp_after(wait, relaunch, NULL);
}

static void forward(int number) { rp_hosts_broadcast(RP_MESSAGE("signal", "number", number)); }

static void stop_self(void *unused)
{
    (void)unused;
    if (rp_job.stopped) raise(SIGSTOP);
}

static int checkpoint_signal(void) { return (int)rp_json_int(rp_job.options, "signal"); }

static void on_signal(int number)
{
    if (rp_job.checkpointable && (number == SIGTERM || number == checkpoint_signal())) {
        if (launcher.ending) return;
        if (rp_job.stopped) on_signal(SIGCONT);
        rp_checkpoints_request(RP_PLAN_TERM);
    } else if (number == SIGTSTP || number == SIGCONT) {
        rp_job.stopped = number == SIGTSTP;
        forward(rp_job.stopped ? SIGSTOP : SIGCONT);
        rp_after(0.05, stop_self, NULL); /* once the message is out */
    } else if (number == SIGUSR1 || number == SIGUSR2) {
        forward(number);
    } else if (launcher.ending && number != SIGTERM) {
        launcher.impatient = true;
        rp_hosts_end(0);
        leave_if_done();
    } else {
        end(128 + number, GRACE, NULL);
    }
}

static void on_timeout(void *unused)
{
    (void)unused;
    RP_AUTO char *text = rp_format("the job has passed its time limit of %g s (--timeout)", rp_job.timeout);
    end(TIMED_OUT, GRACE, text);
}

static void on_output(const rp_mail *mail)
{
    int stream = (int)rp_json_int(mail->record, "stream");
    if (stream == STDOUT_FILENO) rp_history_note_output();
    rp_console_write(stream, mail->bytes, mail->size);
}
static void on_notice(const rp_mail *mail) { rp_console_say("%s", rp_json_text(mail->record, "text")); }
static void on_signalled(const rp_mail *mail) { on_signal((int)rp_json_int(mail->record, "number")); }
static void on_fatal(const rp_mail *mail)
{
    suffer((int)rp_json_int(mail->record, "status"), rp_json_int(mail->record, "accident"), false,
           rp_json_text(mail->record, "text"));
}

static void on_input_taken(const rp_mail *mail)
{
    (void)mail;
    rp_input_want();
}

static void on_exited(const rp_mail *mail)
{
    int status = (int)rp_json_int(mail->record, "status"), rank = (int)rp_json_int(mail->record, "rank");
    if (!launcher.heard_of_exit) rp_hosts_broadcast(RP_MESSAGE("gone", "rank", rank));
    launcher.heard_of_exit = true;
    if (!status || launcher.status || launcher.ending) return;
    launcher.status = status;
    rp_console_say("rank %d exited with status %d", rank, status);
}

static void on_input(const void *bytes, size_t size) { rp_hosts_send(0, rp_message_new("input"), bytes, size); }
static void on_throttle(bool on) { rp_hosts_broadcast(RP_MESSAGE("throttle", "on", on)); }

static void on_broken(int stream, int error)
{
    if (stream != STDOUT_FILENO) return;
    RP_AUTO char *text = rp_format("cannot write the job's output: %s", strerror(error));
    if (launcher.ending && error != EPIPE)
        launcher.status = launcher.status ? launcher.status : 1, rp_console_say("%s", text);
    else end(error == EPIPE ? 128 + SIGPIPE : 1, GRACE, error == EPIPE ? NULL : text);
}

static void catch_signals(void)
{
    const int numbers[] = {SIGTERM, SIGINT, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2, SIGTSTP, SIGCONT};
    struct sigaction hangup;
    sigaction(SIGHUP, NULL, &hangup);
    for (size_t i = 0; i < RP_LENGTH(numbers); i++)
        if (numbers[i] != SIGHUP || hangup.sa_handler != SIG_IGN) rp_on_signal(numbers[i], on_signal); /* nohup */
    signal(SIGCHLD, SIG_DFL);
    signal(SIGXFSZ, SIG_IGN);
}

/* Once more when a snapshot has brought its own signal. */
static void catch_warnings(void)
{
    const int numbers[] = {SIGTERM, checkpoint_signal()};
    for (size_t i = 0; i < RP_LENGTH(numbers) && rp_job.checkpointable; i++)
        rp_on_signal(numbers[i], on_signal), rp_spawn_shun(numbers[i]);
}

static void start_hosts(void)
{
    static const rp_route routes[] = {
        {"output", on_output},
        {"ready", rp_checkpoints_ready},
        {"failed", rp_checkpoints_failed},
        {"fatal", on_fatal},
        {"exited", on_exited},
        {"input_taken", on_input_taken},
        {"notice", on_notice},
        {"signalled", on_signalled},
        {"clash", on_clash},
        {"request", rp_checkpoints_serve},
        {"petition", rp_checkpoints_serve},
        {"census", rp_census_count},
        {NULL, NULL},
    };
    static const rp_hosts_ops hosts = {routes, rp_checkpoints_launched, on_lost, on_gone};
    rp_hosts_start(&hosts);
}

int rp_launch(void)
{
    static const rp_console_ops console = {on_throttle, on_broken, leave_if_done};
    static const rp_checkpoints_ops checkpoints = {on_running, on_paused, on_all_exited, start_over, end_now};
    rp_why why;
    for (int fd = 0; fd <= 2; fd++) /* a closed standard stream must not become one of our sockets */
        if (fcntl(fd, F_GETFD) < 0) open("/dev/null", O_RDWR);
    rp_loop_open(true);
    catch_warnings(); /* the others may still cut a wait for the snapshot directory short */
    rp_console_open(&console);
    rp_input_open(on_input);
    if (rp_checkpoints_open(&checkpoints, &why) ||
        (rp_snapshots_finished_with() < 0 &&
         (rp_pool_open(&why) || (rp_tools_listen(&why) && rp_job.checkpointable)))) {
        rp_checkpoints_close(-1);
        rp_die("%s", why.text);
    }
    if (rp_snapshots_finished_with() >= 0) {
        rp_say("the run in %s has finished, with status %d, and is not run again", rp_job.store,
               rp_snapshots_finished_with());
        return rp_checkpoints_close(-1), rp_snapshots_finished_with();
    }
    catch_warnings(), catch_signals();
    if (rp_job.timeout > 0) rp_after(rp_job.timeout, on_timeout, NULL);
    if (rp_job.checkpointable) rp_sentinel_start(checkpoint_signal(), on_signal);
    if (rp_job.checkpointable && !rp_job.deadline) rp_batch_ask_time_left(rp_timing_set_deadline);
    start_hosts();
    event_base_dispatch(rp_loop());
    rp_checkpoints_close(launcher.finished ? launcher.status : -1);
    rp_sentinel_dismiss();
    if (rp_job.requeue && launcher.at_snapshot) rp_batch_requeue();
    else if (rp_job.checkpointable && !launcher.finished) rp_batch_wait_if_ending();
    return launcher.status;
}
