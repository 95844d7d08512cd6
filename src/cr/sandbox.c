#include "cr/sandbox.h"

#include "cr/mounts.h"
#include "util/file.h"
#include "util/memory.h"
#include "util/process.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <linux/securebits.h>
#include <sched.h>
#include <signal.h>
#include <stdbool.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { LEAST_PID_MAX = 32768 };

static int outer_proc = -1;
static pid_t host_pid_max;

pid_t rp_sandbox_get_pid_max(void)
{
    RP_AUTO char *text = rp_read_file("/proc/sys/kernel/pid_max", 32, NULL);
    return text ? (pid_t)strtol(text, NULL, 10) : LEAST_PID_MAX;
}

pid_t rp_sandbox_get_host_pid_max(void) { return host_pid_max; }

bool rp_sandbox_host_has_pid(pid_t pid)
{
    RP_AUTO char *name = rp_format("%d", pid);
    return !faccessat(outer_proc, name, F_OK, 0);
}

static int enter_namespaces(gid_t group, rp_why *why)
{
    RP_AUTO char *users = rp_format("%u %u 1", geteuid(), geteuid());
    RP_AUTO char *groups = rp_format("%u %u 1", group, getegid());
    if (unshare(CLONE_NEWUSER) || rp_write_control("/proc/self/setgroups", "deny") ||
        rp_write_control("/proc/self/uid_map", users) || rp_write_control("/proc/self/gid_map", groups))
        return rp_fail(why, "user namespaces are not available (%m); ask the administrator to allow them (the settings "
                            "user.max_user_namespaces, kernel.unprivileged_userns_clone and "
                            "kernel.apparmor_restrict_unprivileged_userns, or a container's seccomp profile)");
    if (unshare(CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWIPC))
        return rp_fail(why, "mount, PID or IPC namespaces are not available (%m); ask the administrator to allow them "
                            "(the settings user.max_mnt_namespaces, user.max_pid_namespaces, user.max_ipc_namespaces "
                            "and kernel.apparmor_restrict_unprivileged_userns)");
    return 0;
}

/* Whoever signals the daemon from outside may find either process. */
_Noreturn static void accompany(pid_t first)
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    int status;
    for (int number; waitpid(first, &status, WNOHANG) != first;)
        if ((number = sigwaitinfo(&all, NULL)) > 0 && number != SIGCHLD) kill(first, number);
    _exit(rp_exit_status(status));
}

int rp_sandbox_enter(int handed_over, gid_t group, rp_why *why)
{
    host_pid_max = rp_sandbox_get_pid_max();
    if (enter_namespaces(group, why)) return -1;
    pid_t first = fork();
    if (first < 0) return rp_fail(why, "cannot start a process: %m");
    if (first) close(handed_over), accompany(first);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    outer_proc = open("/proc", O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (mount("proc", "/proc", "proc", MS_NOSUID | MS_NODEV | MS_NOEXEC, NULL))
        return rp_fail(why, "cannot mount /proc for the job (%m); a container must leave its own /proc unmasked");
    /* So that root's jobs run as anyone's do. */
    if (prctl(PR_SET_SECUREBITS, SECBIT_NOROOT)) return rp_fail(why, "cannot give up root's capabilities: %m");
    return rp_mounts_make_home(why);
}

int rp_sandbox_next_pid(pid_t pid, rp_why *why)
{
    RP_AUTO char *last = rp_format("%d", pid - 1);
    if (!rp_write_control("/proc/sys/kernel/ns_last_pid", last)) return 0;
    return rp_fail(why, "cannot choose PIDs (%m); the kernel needs CONFIG_CHECKPOINT_RESTORE");
}

pid_t rp_sandbox_outer_pid(pid_t pid)
{
    if (outer_proc < 0 || !pid) return pid;
    RP_AUTO_FD int handle = (int)syscall(SYS_pidfd_open, pid, 0);
    RP_AUTO char *path = rp_format("self/fdinfo/%d", handle);
    RP_AUTO_FD int info = openat(outer_proc, path, O_RDONLY | O_CLOEXEC);
    RP_AUTO char *text = rp_read_all(info, 4096, NULL);
    const char *line = text ? strstr(text, "\nPid:") : NULL;
    return line ? (pid_t)strtol(line + 5, NULL, 10) : 0;
}

int rp_sandbox_empower(rp_why *why)
{
    static const int needed[] = {CAP_CHECKPOINT_RESTORE, CAP_SYS_PTRACE};
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3];
    bool failed = syscall(SYS_capget, &header, sets);
    for (size_t i = 0; i < RP_LENGTH(needed) && !failed; i++) {
        sets[CAP_TO_INDEX(needed[i])].inheritable |= CAP_TO_MASK(needed[i]);
        failed = syscall(SYS_capset, &header, sets) || prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_RAISE, needed[i], 0, 0);
    }
    return failed ? rp_fail(why, "cannot pass CAP_CHECKPOINT_RESTORE to CRIU (%m); it needs Linux 5.9 or later") : 0;
}
