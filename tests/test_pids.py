"""Process IDs: those of different jobs differ, and a restore leaves every rank's free."""
import re

from support import need_root

# Preloaded into the launcher and its daemon. The job's PIDs start as low as they can, and the host seems to have 64
# processors. Every thread outlives its work by a second, so that those of all workers exist at the same time.
LARGE_HOST = r"""
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

ssize_t getrandom(void *bytes, size_t size, unsigned flags)
{
    if (size != sizeof(uint32_t)) return syscall(SYS_getrandom, bytes, size, flags);
    memset(bytes, 0, size);
    return size;
}

int sched_getaffinity(pid_t pid, size_t size, cpu_set_t *set)
{
    memset(set, 0, size);
    memset(set, 0xff, 8);
    return 0;
}

struct task { void *(*function)(void *), *argument; };

static void *run_and_linger(void *context)
{
    struct task *task = context;
    void *result = task->function(task->argument);
    if (getenv("LINGER")) sleep(1);
    return result;
}

int pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*function)(void *), void *argument)
{
    __typeof__(pthread_create) *create = dlsym(RTLD_NEXT, "pthread_create");
    struct task *task = malloc(sizeof *task);
    *task = (struct task){function, argument};
    return create(thread, attributes, run_and_linger, task);
}
"""

# A site's wrapper, which has more child processes than there are PIDs below the ranks'.
FORKING_CRIU = """#!/bin/bash
if [[ $1 == restore && -e {home}/fork ]]; then for _ in {{1..600}}; do sleep 60 & done; fi
{criu} "$@"
status=$?
jobs -p | xargs -r kill -KILL
wait
exit $status
"""


def build_large_host(user):
    """Returns the environment that makes the host look large."""
    user.write("large_host.c", LARGE_HOST)
    user.run("cc -shared -fPIC large_host.c -o large_host.so")
    return {"LD_PRELOAD": str(user.home / "large_host.so"), "HWLOC_SYNTHETIC": "core:64 pu:1"}


def isolate(user):
    """No other process or job occupies the lowest PIDs."""
    need_root()
    user.enter_through("unshare", "--net", "--pid", "--fork", "--mount-proc", "--kill-child",
                       "sh", "-c", 'ip link set lo up && exec "$@"', "sh")


def test_threads_of_32_workers_take_no_pid_of_a_rank(user):
    isolate(user)
    environment = build_large_host(user)
    script = ("mpirun --checkpoint-dir ck --bind-to none -n 40 sh -c 'echo $$; exec sleep 600' >pids & "
              "until [ $(wc -l <pids) = 40 ]; do sleep 0.1; done; ompi-checkpoint --term $!; wait; "
              "LINGER=1 ompi-restart ck & "
              "until ompi-checkpoint --term $!; do kill -0 $! || exit 1; sleep 0.1; done; wait")
    user.touch("pids")
    assert "Snapshot Ref.:   1" in user.run(["sh", "-c", script], env=environment)
    assert min(map(int, user.read("pids").split())) < 400


def test_children_of_criu_take_no_pid_of_a_rank(user):
    (criu,) = re.findall(r"CRIU: .*?(/\S+)", user.run("reprise-check"))
    user.write("criu", FORKING_CRIU.format(home=user.home, criu=criu), 0o755)
    isolate(user)
    user.write("rank.sh", "echo $$ >pid; until [ -e stop ]; do sleep 0.1; done; echo $$")
    script = ("mpirun --checkpoint-dir ck --mca crs_criu_path $PWD/criu --bind-to none -n 1 sh rank.sh & "
              "until [ -s pid ]; do sleep 0.1; done; ompi-checkpoint --term $!; wait")
    user.run(["sh", "-c", script], env=build_large_host(user))
    assert int(user.read("pid")) < 400
    user.touch("fork")
    user.touch("stop")
    assert user.run("ompi-restart ck") == user.read("pid")


def test_jobs_on_one_host_have_different_pids_even_with_one_seed(user):
    environment = build_large_host(user)
    script = "echo $$; sh -c 'echo $$'; echo ready; until [ -e stop ]; do sleep 0.1; done"
    jobs = [user.start(["mpirun", "--checkpoint-dir", f"ck{index}", "--bind-to", "none", "-n", 1, "sh", "-c", script],
                       env=environment).wait_for("ready") for index in range(3)]
    assert len({pid for job in jobs for pid in job.stop().split()[:2]}) == 6


def test_jobs_on_different_hosts_have_different_pids(user):
    isolate(user)
    pids = [user.run(f"mpirun --checkpoint-dir ck{index} -n 1 sh -c 'echo $$'") for index in range(4)]
    assert len(set(pids)) >= 3  # one coincidence is possible, as it is without checkpoints
