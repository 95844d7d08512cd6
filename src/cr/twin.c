#include "cr/twin.h"

#include "cr/puppet.h"
#include "util/file.h"
#include "util/maps.h"
#include "util/memory.h"

#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>

/* With no exit signal, the child is ours from its birth, and only a wait with __WALL can see it. */
static long beget(const rp_puppet *parent, uint64_t flags, rp_puppet *child)
{
    int status;
    long id = rp_puppet_call(parent, SYS_clone, flags, 0, 0);
    *child = *parent;
    child->id = (pid_t)id;
    return id < 0 || rp_puppet_next_stop(child->id, &status) ? id : -ESRCH;
}

/* A descriptor or a shared mapping would keep the program's pipes open and its locks held. */
static long strip(const rp_puppet *twin)
{
    RP_AUTO_MAPS rp_maps maps = rp_maps_read(twin->id);
    RP_AUTO char *score = rp_format("/proc/%d/oom_score_adj", twin->id);
    rp_write_control(score, "1000"); /* if memory runs out after all, the checkpoint fails and not the job */
    for (const rp_mapping *each = maps.mappings; each < maps.mappings + maps.count; each++)
        if (each->shared && !each->executable)
            rp_puppet_call(twin, SYS_munmap, each->start, each->end - each->start, 0);
    rp_puppet_call(twin, SYS_setsid, 0, 0, 0);
    return rp_puppet_call(twin, SYS_close_range, 0, ~0U, 0);
}

/* The twin is a grandchild, whose parent we end and reap at once. That one shares the memory, so it costs nothing. */
pid_t rp_twin_make(pid_t process, rp_why *why)
{
    rp_puppet original, parent, twin;
    if (!rp_puppet_grasp(&original, process)) return rp_fail(why, "cannot stop process %d: %m", process);
    long result = beget(&original, CLONE_VM | CLONE_FILES, &parent);
    if (result > 0) {
        if ((result = beget(&parent, 0, &twin)) > 0) {
            long stripped = strip(&twin);
            if (stripped) kill(twin.id, SIGKILL), result = stripped;
            rp_puppet_let_go(&twin);
        }
        kill(parent.id, SIGKILL);
        for (int status; rp_puppet_next_stop(parent.id, &status);) continue;
        rp_puppet_call(&original, SYS_wait4, parent.id, 0, __WALL);
    }
    rp_puppet_let_go(&original);
    return result > 0 ? (pid_t)result : rp_fail(why, "cannot clone process %d: %s", process, strerror((int)-result));
}

void rp_twin_release(pid_t twin, uint64_t address, uint64_t size)
{
    static rp_puppet held; /* it stays in our hands until another is wanted */
    if (held.id && held.id != twin) rp_puppet_let_go(&held);
    if (held.id == twin || rp_puppet_grasp(&held, twin))
        rp_puppet_call(&held, SYS_madvise, address, size, MADV_DONTNEED);
}
