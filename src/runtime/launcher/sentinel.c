#include "runtime/launcher/sentinel.h"

#include "cr/shield.h"
#include "runtime/launcher/console.h"
#include "runtime/loop.h"
#include "runtime/tree/agents.h"
#include "runtime/tree/srun.h"
#include "util/file.h"
#include "util/params.h"
#include "util/text.h"

#include <ctype.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Bytes that none of srun's own messages has. */
#define STARTED "\001"
#define WARNED "\002"

enum { EXIT_PATIENCE_MS = 1000 };

static struct {
    pid_t srun;
    int input, output;
    bool started;
    struct event *readable;
    rp_why srun_output;
    void (*warned)(int number);
} sentinel;

static void report_failure(const char *event)
{
    const char *output = rp_trim(sentinel.srun_output.text);
    rp_console_say(
        "the job step that listens for Slurm's warnings %s%s%s. Without it, a preemption or --signal may not "
        "cause a checkpoint; see plm_slurm_args, or give --checkpoint-interval",
        event, *output ? ": " : "", output);
}

static void on_start_timeout(void *unused)
{
    (void)unused;
    if (sentinel.readable && !sentinel.started) report_failure("has not started yet");
}

static void on_output(void *unused)
{
    (void)unused;
    char text[1024];
    ssize_t size = read(sentinel.output, text, sizeof text);
    if (size <= 0) {
        rp_event_free(&sentinel.readable);
        report_failure(sentinel.started ? "has ended" : "could not start");
        return;
    }
    sentinel.started |= memchr(text, *STARTED, size) != NULL;
    if (memchr(text, *WARNED, size)) sentinel.warned(SIGTERM);
    for (ssize_t i = 0; i < size; i++)
        if (iscntrl((unsigned char)text[i])) text[i] = ' ';
    rp_explain(&sentinel.srun_output, "%s%.*s", sentinel.srun_output.text, (int)size, text);
}

static int start_step(int other_signal, rp_why *why)
{
    int in[2], out[2];
    if (pipe2(in, O_CLOEXEC)) return rp_fail(why, "cannot make a pipe: %m");
    RP_AUTO_FD int step_input = in[0];
    sentinel.input = in[1];
    if (pipe2(out, O_CLOEXEC)) return rp_fail(why, "cannot make a pipe: %m");
    RP_AUTO_FD int step_output = out[1];
    sentinel.output = out[0];
    RP_AUTO_JSON rp_json *briefing = json_object_new_object();
    rp_json_set(briefing, "checkpointable", true);
    rp_json_set(briefing, "signal", other_signal);
    sentinel.srun = rp_srun(NULL, "--sentinel", briefing, step_input, step_output, why);
    return sentinel.srun < 0 ? -1 : 0;
}

void rp_sentinel_start(int other_signal, void (*warned)(int number))
{
    if (!rp_agents_use_srun()) return;
    if (start_step(other_signal, &sentinel.srun_output)) {
        report_failure("could not start");
        return;
    }
    sentinel.warned = warned;
    sentinel.readable = rp_watch_new(sentinel.output, EV_READ, on_output, NULL);
    rp_event_enable(sentinel.readable, true);
    rp_after(rp_params.errmgr_host_timeout, on_start_timeout, NULL);
}

/* An srun that is killed leaves its step to linger. */
void rp_sentinel_dismiss(void)
{
    if (sentinel.srun <= 0) return;
    rp_close(&sentinel.input);
    if (sentinel.started) poll(&(struct pollfd){sentinel.output, 0, 0}, 1, EXIT_PATIENCE_MS);
    kill(sentinel.srun, SIGKILL);
}

static void on_warning(int number) { (void)number, rp_write_all(STDOUT_FILENO, WARNED "\n", 2); }
static void on_other(int number) { (void)number; }
static void on_dismissal(void *unused) { (void)unused, _exit(0); }

void rp_sentinel_serve(void)
{
    const char *other = getenv(RP_ENV_SHIELD);
    rp_loop_open(true);
    rp_on_signal(SIGTERM, on_warning);
    rp_on_signal(other ? (int)strtol(other, NULL, 10) : 0, on_warning);
    rp_on_signal(SIGUSR1, on_other), rp_on_signal(SIGUSR2, on_other);
    rp_event_enable(rp_watch_new(STDIN_FILENO, EV_READ, on_dismissal, NULL), true);
    rp_write_all(STDOUT_FILENO, STARTED "\n", 2);
    event_base_dispatch(rp_loop());
    _exit(1);
}
