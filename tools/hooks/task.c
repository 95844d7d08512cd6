#include "hooks/task.h"

#include "ckpt/request.h"
#include "runtime/channel.h"
#include "runtime/desk.h"
#include "util/file.h"
#include "util/install.h"
#include "util/memory.h"
#include "util/process.h"

#include <limits.h>
#include <string.h>
#include <unistd.h>

#define REFERENCE "/reprise-snapshots"

static pid_t parent_of(pid_t pid)
{
    RP_AUTO char *status = rp_proc_read(pid, "status");
    const char *line = status ? strstr(status, "\nPPid:") : NULL;
    return line ? (pid_t)strtol(line + 6, NULL, 10) : 0;
}

static bool belongs(pid_t pid, pid_t id)
{
    while (pid > 1 && pid != id && getpgid(pid) != id && getsid(pid) != id) pid = parent_of(pid);
    return pid > 1;
}

char *rp_task_checkpoint(pid_t id, const char *then, rp_why *why)
{
    RP_AUTO int *pids = rp_list_numbered_entries("/proc", why);
    if (!pids) return NULL;
    pid_t launcher = 0;
    for (const int *pid = pids; *pid >= 0; pid++) {
        if (!belongs(*pid, id) || !rp_desk_exists(*pid)) continue;
        if (launcher) return rp_explain(why, "the job runs several mpiruns at once (%d and %d)", launcher, *pid), NULL;
        launcher = *pid;
    }
    if (!launcher) return rp_explain(why, "the job of process %d is not running Reprise's mpirun just now", id), NULL;
    RP_AUTO_JSON rp_json *done = rp_ask_launcher(launcher, RP_MESSAGE("checkpoint", "then", then), NULL, why);
    return done ? rp_strdup(rp_json_text(done, "directory")) : NULL;
}

int rp_task_store_reference(const char *directory, const char *snapshots, rp_why *why)
{
    RP_AUTO char *path = rp_format("%s" REFERENCE, directory);
    return rp_make_directory(directory, why) ? -1 : rp_replace_file(path, snapshots, strlen(snapshots), why);
}

char *rp_task_load_reference(const char *directory, rp_why *why)
{
    RP_AUTO char *path = rp_format("%s" REFERENCE, directory), *snapshots = rp_read_file(path, PATH_MAX, NULL);
    if (!snapshots) return rp_explain(why, "cannot read %s: %m; the job has no checkpoint by Reprise", path), NULL;
    if (*snapshots != '/' || strchr(snapshots, '\n')) return rp_explain(why, "%s does not hold a path", path), NULL;
    return rp_strdup(snapshots);
}

char *rp_task_restarter(void) { return rp_format("%s/ompi-restart", rp_install_path(RP_BINDIR)); }
