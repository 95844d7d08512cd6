#include "runtime/launcher/batch.h"

#include "runtime/loop.h"
#include "util/clock.h"
#include "util/file.h"
#include "util/memory.h"
#include "util/process.h"
#include "util/text.h"

#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { OUTPUT_LIMIT = 1 << 16, PARENT_POLL_MS = 50 };

typedef struct {
    pid_t pid;
    int output;
} command;

static int start(char *const *argv, command *started, rp_why *why)
{
    static char *const environment[] = {"SLURM_TIME_FORMAT=%s", "SQUEUE_STATES=all", NULL};
    int ends[2];
    if (pipe2(ends, O_CLOEXEC)) return rp_fail(why, "cannot make a pipe: %m");
    *started = (command){
        rp_spawn(&(rp_spawn_spec){argv, environment, .fd_count = 3, .fds = {-1, ends[1], ends[1]}}, why), ends[0]};
    close(ends[1]);
    return started->pid < 0 ? close(ends[0]), -1 : 0;
}

/* What it has printed becomes the text of `said`, whether or not it fails. */
static int finish(command *started, rp_why *said)
{
    RP_AUTO char *text = rp_read_all(started->output, OUTPUT_LIMIT, NULL);
    rp_close(&started->output);
    rp_explain(said, "%s", text ? rp_trim(text) : "");
    return rp_wait(started->pid) ? -1 : 0;
}

static int run(char *const *argv, rp_why *said)
{
    command started;
    return start(argv, &started, said) ? -1 : finish(&started, said);
}

/* The plain number of an array's last task stands for the whole array, so that task needs its index. In any other job
 * the array's variables are not needed, and may be those of a task that submitted it. */
static char *slurm_job(void)
{
    const char *job = rp_variable("SLURM_JOB_ID");
    const char *array = rp_variable("SLURM_ARRAY_JOB_ID"), *task = rp_variable("SLURM_ARRAY_TASK_ID");
    return array && task && !strcmp(array, job) ? rp_format("%s_%s", array, task) : rp_strdup(job);
}

static struct {
    command squeue;
    struct event *answered;
    void (*learned)(double seconds);
} inquiry;

static bool learn(const char *end_time)
{
    int64_t end;
    if (!end_time || !rp_parse_integer(end_time, 1, INT64_MAX, &end)) return false;
    inquiry.learned((double)end - (double)rp_clock_ns(CLOCK_REALTIME) / RP_SECOND);
    return true;
}

static void on_answer(void *unused)
{
    (void)unused;
    rp_why said;
    rp_event_free(&inquiry.answered);
    if (!finish(&inquiry.squeue, &said)) learn(said.text);
}

/* Slurm has the variable from 23.02 on. */
void rp_batch_ask_time_left(void (*learned)(double seconds))
{
    rp_why why;
    inquiry.learned = learned;
    if (!rp_variable("SLURM_JOB_ID") || learn(rp_variable("SLURM_JOB_END_TIME"))) return;
    RP_AUTO char *job = slurm_job();
    if (start((char *[]){"squeue", "--noheader", "--format=%e", "--jobs", job, NULL}, &inquiry.squeue, &why)) return;
    rp_event_enable(inquiry.answered = rp_watch_new(inquiry.squeue.output, EV_READ, on_answer, NULL), true);
}

/* As squeue prints it. All is empty if squeue fails. */
typedef struct {
    char batch_flag[2], state[32], reason[64];
} slurm_status;

static slurm_status get_slurm_status(void)
{
    rp_why output;
    slurm_status status = {0};
    RP_AUTO char *job = slurm_job();
    char *argv[] = {"squeue", "--noheader", "--Format=BatchFlag:4,State:32,Reason:63", "--jobs", job, NULL};
    if (run(argv, &output)) return status;
    const char *last_line = strrchr(output.text, '\n'); /* warnings come first */
    sscanf(last_line ? last_line : output.text, "%1s %31s %63s", status.batch_flag, status.state, status.reason);
    return status;
}

/* scancel sends SIGTERM too. A job that is ending for any other reason than its time limit has been cancelled, or is
 * being requeued by Slurm itself. */
static int requeue_in_slurm(rp_why *said)
{
    static const char active_states[] = "RUNNING,CONFIGURING,RESIZING,SIGNALING,STOPPED,SUSPENDED";
    slurm_status status = get_slurm_status();
    if (*status.state && rp_word_index(active_states, status.state) < 0 && strcmp(status.reason, "TimeLimit") != 0)
        return rp_fail(said, "Slurm is ending it already (%s %s)", status.state, status.reason);
    RP_AUTO char *job = slurm_job();
    return run((char *[]){"scontrol", "requeue", job, NULL}, said);
}

static int requeue_in_lsf(rp_why *said)
{
    const char *index = rp_variable("LSB_JOBINDEX");
    RP_AUTO char *job = index && strcmp(index, "0") != 0 ? rp_format("%s[%s]", rp_variable("LSB_JOBID"), index)
                                                         : rp_strdup(rp_variable("LSB_JOBID"));
    return run((char *[]){"brequeue", job, NULL}, said);
}

/* Whether the job's script has replaced itself with this process, so that no command follows it. */
static bool is_job_script(void)
{
    if (!rp_variable("SLURM_JOB_ID")) return getsid(0) == getpid();
    const char *text = rp_variable("SLURM_TASK_PID");
    int64_t task_pid;
    return text && rp_parse_integer(text, 1, INT32_MAX, &task_pid) && task_pid == getpid() &&
           !rp_variable("SLURM_STEP_ID");
}

static pid_t parent_at_start;

__attribute__((constructor)) static void record_parent(void) { parent_at_start = getppid(); }

/* A batch system ends a job some time after it has decided to, and a script may survive the first signal. If we exited
 * in that interval, the script's next command would run on incomplete results. */
static void wait_for_script_exit(void)
{
    if (is_job_script()) return;
    while (getppid() == parent_at_start) poll(NULL, 0, PARENT_POLL_MS);
}

void rp_batch_wait_if_ending(void)
{
    if (!rp_variable("SLURM_JOB_ID") || is_job_script()) return;
    slurm_status status = get_slurm_status();
    if (!strcmp(status.batch_flag, "1") && !strcmp(status.state, "COMPLETING")) wait_for_script_exit();
}

void rp_batch_requeue(void)
{
    rp_why said;
    int result;
    if (rp_variable("SLURM_JOB_ID")) result = requeue_in_slurm(&said);
    else if (rp_variable("PBS_JOBID"))
        result = run((char *[]){"qrerun", (char *)rp_variable("PBS_JOBID"), NULL}, &said);
    else if (rp_variable("LSB_JOBID")) result = requeue_in_lsf(&said);
    else return;
    if (result) {
        rp_say("the job has not been requeued: %s", said.text);
        rp_batch_wait_if_ending();
    } else {
        rp_say("the job has been requeued");
        wait_for_script_exit();
    }
}
