/* reprise-pbs-action: PBS's checkpoint, checkpoint_abort and restart actions. PBS runs them as root. Root only keeps a
 * path in PBS's own directory; all else is done as the job's user. */
#include "hooks/task.h"

#include "util/file.h"
#include "util/memory.h"
#include "util/process.h"
#include "util/text.h"

#include <fcntl.h>
#include <grp.h>
#include <limits.h>
#include <pwd.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

typedef struct {
    int64_t user, group, session;
    const char *directory;
} job;

static void become_user(const job *its)
{
    const struct passwd *entry = getpwuid(its->user);
    uid_t user = its->user;
    gid_t group = its->group;
    if (geteuid() == user) return;
    if ((entry ? initgroups(entry->pw_name, group) : setgroups(1, &group)) || setresgid(group, group, group) ||
        setresuid(user, user, user))
        rp_die("cannot become user %u: %m", user);
    if (entry)
        setenv("HOME", entry->pw_dir, true), setenv("USER", entry->pw_name, true),
            setenv("LOGNAME", entry->pw_name, true);
}

/* The script must not go on as if its mpirun were done. */
static void end_session(pid_t session)
{
    rp_why why;
    RP_AUTO int *pids = rp_list_numbered_entries("/proc", &why);
    if (!pids) rp_die("%s", why.text);
    for (const int *pid = pids; *pid >= 0; pid++)
        if (*pid != getpid() && getsid(*pid) == session) kill(*pid, SIGKILL);
}

static int checkpoint(const job *its, bool ends)
{
    rp_why why;
    int ends_of_pipe[2];
    if (pipe2(ends_of_pipe, O_CLOEXEC)) rp_die("cannot make a pipe: %m");
    pid_t child = fork();
    if (child < 0) rp_die("cannot start a process: %m");
    if (!child) {
        become_user(its);
        RP_AUTO char *snapshots = rp_task_checkpoint((pid_t)its->session, ends ? "term" : "continue", &why);
        if (!snapshots) rp_die("%s", why.text);
        if (ends) end_session((pid_t)its->session);
        _exit(rp_write_all(ends_of_pipe[1], snapshots, strlen(snapshots)) != 0);
    }
    close(ends_of_pipe[1]);
    RP_AUTO char *snapshots = rp_read_all(ends_of_pipe[0], PATH_MAX, NULL);
    if (rp_wait(child) || !snapshots) return 1;
    if (rp_task_store_reference(its->directory, snapshots, &why)) rp_die("%s", why.text);
    return 0;
}

static int restart(const job *its)
{
    rp_why why;
    RP_AUTO char *snapshots = rp_task_load_reference(its->directory, &why), *program = rp_task_restarter();
    if (!snapshots) rp_die("%s", why.text);
    become_user(its);
    execl(program, program, snapshots, NULL);
    rp_die("cannot run %s: %m", program);
}

int main(int argc, char **argv)
{
    enum { CHECKPOINT, CHECKPOINT_ABORT, RESTART };
    job its = {.directory = argv[argc - 1]};
    int action = argc == 6 ? rp_word_index("checkpoint,checkpoint_abort,restart", argv[1]) : -1;
    if (action < 0 || !rp_parse_integer(argv[2], 0, UINT32_MAX - 1, &its.user) ||
        !rp_parse_integer(argv[3], 0, UINT32_MAX - 1, &its.group) ||
        !rp_parse_integer(argv[4], action == RESTART ? INT32_MIN : 2, INT32_MAX, &its.session))
        rp_die("usage: reprise-pbs-action checkpoint|checkpoint_abort|restart %%uid %%gid %%sid %%path");
    return action == RESTART ? restart(&its) : checkpoint(&its, action == CHECKPOINT_ABORT);
}
