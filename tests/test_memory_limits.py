"""A checkpoint makes no copy-on-write clones where exceeding a memory limit would kill the whole job."""
import time

import pytest

from support import need_root, until
from test_requeue import start_slurm, wait_for_output
from test_slurm import BatchJob

LARGE_PROGRAM = """import os, time
data = b"x" * (300 << 20)
print("ready", flush=True)
while not os.path.exists("stop"):
    time.sleep(0.05)
"""
GIB = 1 << 30


def test_slurm_s_polled_limit_does_not_kill_a_job_at_its_checkpoint(user, cluster, monkeypatch):
    start_slurm(cluster, monkeypatch, ["n1", "n2"], "JobAcctGatherType=jobacct_gather/linux\nJobAcctGatherFrequency=1\n"
                                                    "JobAcctGatherParams=OverMemoryKill\n")
    user.write("large.py", LARGE_PROGRAM)
    user.touch("stall")
    job = BatchJob(user, "-N 2 --mem 550", "REPRISE_FAULT=flush:stall exec mpirun --checkpoint-dir ck "
                                           "--checkpoint-interval 4 /usr/bin/python3 large.py")
    wait_for_output(user, "ready", 2)
    until(lambda: user.read("stall"), "the flush")
    time.sleep(2.5)  # two of Slurm's samples
    assert job.field("JobState") == "RUNNING" and len(user.processes("python3")) == 2
    user.touch("stop")
    user.run("rm stall")
    job.wait_for("COMPLETED")


@pytest.mark.parametrize("variables, cgroup_files, expected_clone_count", [
    ({}, {}, 1),
    ({}, {"memory.max": 4 * GIB, "memory.oom.group": 1}, 0),
    ({"SLURM_MEM_PER_NODE": "4096"}, {"memory.max": 4 * GIB, "memory.oom.group": 0}, 1),
    ({"SLURM_MEM_PER_NODE": "4096"}, {"memory.max": 64 * GIB}, 0),
    ({"SLURM_MEM_PER_CPU": "2048", "SLURM_CPUS_ON_NODE": "2"}, {"memory.max": 4 * GIB}, 1),
    ({"SLURM_MEM_PER_CPU": "2048"}, {}, 0),
    ({"PBS_JOBID": "7"}, {"memory.max": 4 * GIB}, 1),
    ({"LSB_JOBID": "7"}, {}, 0),
])
def test_clones_are_made_only_under_limits_that_kill_one_process(user, variables, cgroup_files, expected_clone_count):
    need_root()
    for name, value in cgroup_files.items():
        user.write(name, f"{value}\n")
    user.enter_through("unshare", "--mount", "sh", "-ec", 'mount --bind "$0" /sys/fs/cgroup; exec "$@"', str(user.home))
    user.touch("stall")
    environment = {"REPRISE_FAULT": "flush:stall", **variables}
    job = user.start("mpirun --checkpoint-dir ck -n 1 antics after 0", env=environment)
    job.wait_for("ready").wait_for_desk()
    tool = user.start(f"ompi-checkpoint {job.pid}")
    until(lambda: user.read("stall"), "the flush")
    clone_count = len(user.processes("antics")) - 1
    user.run("rm stall")
    tool.finish()
    job.stop()
    assert clone_count == expected_clone_count
