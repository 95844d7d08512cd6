#include "util/process.h"

#include "util/file.h"
#include "util/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdbool.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

enum { PROC_LIMIT = 1 << 30 };

static sigset_t shunned;

void rp_spawn_shun(int number)
{
    if (number) sigaddset(&shunned, number);
}

/* Moves the descriptors into place, and `*report` just past them. */
static int arrange_descriptors(const rp_spawn_spec *spec, int *report, rp_why *why)
{
    int high[RP_SPAWN_FDS + 1], count = spec->fd_count;
    for (int i = 0; i <= count; i++) {
        int fd = i == count ? *report : spec->fds[i] < 0 ? open("/dev/null", O_RDWR) : spec->fds[i];
        if ((high[i] = fcntl(fd, F_DUPFD, count + 1)) < 0) return rp_fail(why, "cannot set up descriptor %d: %m", i);
    }
    for (int i = 0; i <= count; i++) dup3(high[i], i, i == count ? O_CLOEXEC : 0);
    *report = count;
    closefrom(count + 1);
    return 0;
}

static int become(const rp_spawn_spec *spec, int *report, rp_why *why)
{
    for (int number = 1; number < NSIG; number++) /* what our caller ignores, as under nohup, stays ignored */
        if ((signal(number, SIG_DFL) == SIG_IGN && number != SIGPIPE && number != SIGXFSZ) ||
            sigismember(&shunned, number))
            signal(number, SIG_IGN);
    sigprocmask(SIG_SETMASK, &shunned, NULL);
    if (spec->shares_session) setpgid(0, 0);
    else setsid();
    if (arrange_descriptors(spec, report, why)) return -1;
    if (spec->directory && chdir(spec->directory))
        return rp_fail(why, "cannot enter the directory %s: %m", spec->directory);
    for (char *const *setting = spec->environment; setting && *setting; setting++) putenv(*setting);
    if (spec->prepare && spec->prepare(spec->context, why)) return -1;
    execvp(spec->argv[0], spec->argv);
    if (errno == ENOENT && !strchr(spec->argv[0], '/')) execvp(rp_format("./%s", spec->argv[0]), spec->argv);
    return rp_fail(why, "cannot run %s: %m", spec->argv[0]);
}

pid_t rp_spawn(const rp_spawn_spec *spec, rp_why *why)
{
    int report[2];
    if (pipe2(report, O_CLOEXEC)) return rp_fail(why, "cannot start %s: %m", spec->argv[0]);
    RP_AUTO_FD int listener = report[0];
    sigset_t all, before; /* our handlers must not run in the child */
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &before);
    pid_t child = fork();
    if (!child) {
        become(spec, &report[1], why);
        unsigned char cause = errno;
        rp_write_all(report[1], &cause, 1);
        rp_write_all(report[1], why->text, strlen(why->text));
        _exit(127);
    }
    sigprocmask(SIG_SETMASK, &before, NULL);
    rp_close(&report[1]);
    if (child < 0) return rp_fail(why, "cannot start %s: %m", spec->argv[0]);
    size_t size = 0;
    RP_AUTO char *complaint = rp_read_all(listener, sizeof *why, &size);
    if (!size) return child;
    rp_wait(child);
    errno = (unsigned char)complaint[0];
    return rp_fail(why, "%s", complaint + 1);
}

int rp_die_with_parent(void *context, rp_why *why)
{
    (void)context;
    return prctl(PR_SET_PDEATHSIG, SIGKILL) ? rp_fail(why, "cannot tie a process to its parent: %m") : 0;
}

int rp_wait(pid_t child)
{
    int status = 0;
    while (waitpid(child, &status, 0) < 0 && errno == EINTR) continue;
    return status;
}

int rp_exit_status(int wait_status)
{
    return WIFSIGNALED(wait_status) ? 128 + WTERMSIG(wait_status) : WEXITSTATUS(wait_status);
}

char *rp_describe_end(int wait_status)
{
    if (!WIFSIGNALED(wait_status)) return rp_format("exited with status %d", WEXITSTATUS(wait_status));
    return rp_format("was killed by signal %d (%s)", WTERMSIG(wait_status), strsignal(WTERMSIG(wait_status)));
}

pid_t *rp_threads_of(pid_t pid)
{
    RP_AUTO char *path = rp_format("/proc/%d/task", pid);
    RP_AUTO char **names = rp_list_directory(path);
    pid_t *threads = NULL;
    size_t count = 0;
    for (char **name = names; name && *name; name++) RP_APPEND(threads, count, (pid_t)strtol(*name, NULL, 10));
    RP_APPEND(threads, count, 0);
    return threads;
}

pid_t *rp_children_of(pid_t pid)
{
    RP_AUTO pid_t *threads = rp_threads_of(pid);
    pid_t *children = NULL;
    size_t count = 0;
    for (const pid_t *thread = threads; *thread; thread++) {
        RP_AUTO char *name = rp_format("task/%d/children", *thread);
        RP_AUTO char *text = rp_proc_read(pid, name);
        char *rest = text;
        for (pid_t child; rest && (child = (pid_t)strtol(rest, &rest, 10));) RP_APPEND(children, count, child);
    }
    RP_APPEND(children, count, 0);
    return children;
}

char *rp_proc_read(pid_t pid, const char *name)
{
    RP_AUTO char *path = rp_format("/proc/%d/%s", pid, name);
    return rp_read_file(path, PROC_LIMIT, NULL);
}

int rp_descriptor_of(pid_t pid, int fd)
{
    RP_AUTO_FD int process = (int)syscall(SYS_pidfd_open, pid, 0);
    return (int)syscall(SYS_pidfd_getfd, process, fd, 0);
}

char rp_process_state(pid_t pid)
{
    RP_AUTO char *stat = rp_proc_read(pid, "stat");
    const char *after_name = stat ? strrchr(stat, ')') : NULL;
    return (char)(after_name ? after_name[2] : 0);
}

void rp_kill_descendants(const pid_t *spared)
{
    for (bool found = true; found;) {
        RP_AUTO pid_t *children = rp_children_of(getpid());
        size_t count = 0;
        for (const pid_t *child = children; *child; child++) {
            const pid_t *match = spared;
            while (match && *match && *match != *child) match++;
            if (!match || !*match) kill(children[count++] = *child, SIGKILL);
        }
        for (size_t i = 0; i < count; i++) rp_wait(children[i]);
        found = count;
    }
}

bool rp_process_copy(pid_t pid, bool writing, void *local, uint64_t remote, size_t size)
{
    struct iovec here = {local, size}, there = {(void *)(uintptr_t)remote, size};
    return (writing ? process_vm_writev : process_vm_readv)(pid, &here, 1, &there, 1, 0) == (ssize_t)size;
}
