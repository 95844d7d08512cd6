"""One job that uses everything, under random snapshots, restarts, migrations and faults. See scripts/torture."""
import contextlib
import os
import random
import re
import signal
import time

import pytest

from support import STOPPED, until

SEED = os.environ.get("REPRISE_SEED", "1")
CYCLES = int(os.environ.get("REPRISE_CYCLES", "10"))
CYCLES_PER_JOB, RANKS = max(min(100, CYCLES // 2), 1), 5
FEATURES = ["modes,probes,cancel", "wildcards,completion", "collectives", "overlapping,operations", "random_types",
            "communicators,cartesian,attributes", "counters,accumulates", "fences,dynamic_window", "threads",
            "graphs,generalized", "partitioned,sessions", "flood", "intercommunicators"]
FAULTS = ["rank", "daemon", "launcher", "loss"]


class Torture:
    def __init__(self, user, cluster, dice, with_files):
        """A job has either files of its own, or a small disk for its snapshots that can be filled."""
        self.user, self.cluster, self.dice = user, cluster, dice
        self.last_turn = self.committed = -1
        user.run("mkdir disk")
        if not with_files:
            cluster.login.shell(f"mount -t tmpfs -o size=600M,uid={user.uid} disk {user.home}/disk")
        features = dice.sample(FEATURES, 4) + ["file_views,shared_pointer"] * with_files
        self.names = cluster.add("a", "b", "c")
        self.job = user.start(f"mpirun --checkpoint-dir disk/ck --checkpoint-keep 2 {self.place()} -n {RANKS} "
                              f"scenarios {','.join(features)}")
        self.job.wait_for("turn")
        self.snapshot()

    def place(self):
        hosts = ",".join(f"{name}:{RANKS}" for name in self.dice.sample(self.names, self.dice.randint(1, 3)))
        return (f"--host {hosts} --map-by {self.dice.choice(['slot', 'node', 'node'])} "
                f"--mca btl {self.dice.choice(['self,sm,tcp', 'self,sm,tcp', 'self,tcp'])}")

    def dawdle(self):
        time.sleep(self.dice.expovariate(1 / 0.05))

    def snapshot(self, *options):
        sequence, _ = self.job.checkpoint(*options)
        assert sequence > self.committed
        self.committed = sequence

    def account(self):
        """The job has ended. It may have repeated turns, but not left any out."""
        assert "failed:" not in self.job.err.replace("checkpoint failed:", "") and "damaged" not in self.job.err
        numbers = [int(number) for number in re.findall(r"turn (\d+)\n", self.job.out)]
        if numbers:
            assert numbers[0] <= self.last_turn + 2 and numbers == list(range(numbers[0], numbers[-1] + 1))
            self.last_turn = max(self.last_turn, numbers[-1])
        self.user.assert_idle()

    def restart(self):
        self.account()
        assert str(self.committed) in self.user.run("ls disk/ck").split()
        self.job = self.user.start(f"ompi-restart {self.place()} disk/ck")

    def kill(self, victim):
        """Half the time, during a checkpoint."""
        tool = self.dice.random() < 0.5 and self.user.start(f"ompi-checkpoint {self.job.pid}")
        self.dawdle()
        candidates = {"rank": self.user.processes("scenarios"), "daemon": self.user.processes("reprised")}
        with contextlib.suppress(ProcessLookupError):
            os.kill(self.dice.choice(candidates.get(victim) or [self.job.pid]), signal.SIGKILL)
        if tool:
            until(lambda: tool.process.poll() is not None, "the checkpoint's end")
            self.committed = max([self.committed, *map(int, re.findall(r"Ref\.: +(\d+)", tool.out))])
        # The victim may have been a twin or a worker, which the job outlives.
        self.job.process.terminate()
        until(lambda: self.job.process.poll() is not None, "the job's end")
        assert self.job.process.returncode != 0
        self.restart()

    def lose_packets(self):
        name = self.dice.choice(self.names)
        self.cluster.cut_off(name, "iifname eth0 numgen random mod 100 < 2 drop", "accept")
        self.dawdle()
        self.snapshot()
        self.cluster.reconnect(name)

    def fill_disk(self):
        """A checkpoint fails, unless the space that an old one frees is enough. The journal keeps some room."""
        self.user.run("sh -c 'cat /dev/zero >disk/filler; truncate -s -300K disk/filler'")
        tool = self.user.start(f"ompi-checkpoint {self.job.pid}")
        until(lambda: tool.process.poll() is not None, "the checkpoint's end")
        assert tool.process.returncode == 0 or "No space left" in tool.err, tool.err
        self.user.run("rm disk/filler")
        self.snapshot()

    def cycle(self, fault):
        """Some snapshots are asked for while the restart is still under way."""
        migrating = self.dice.random() < 0.2
        if fault or migrating or self.dice.random() < 0.3:
            self.job.wait_for("turn")
        else:
            self.job.wait_for_desk()
        self.dawdle()
        if fault in ("rank", "daemon", "launcher"):
            self.kill(fault)
        elif fault:
            (self.lose_packets if fault == "loss" else self.fill_disk)()
        if migrating:
            self.job.wait_for("turn")
            self.job.migrate(f"--ranks {self.dice.randrange(RANKS)} --onto {self.dice.choice(self.names)}")
        self.snapshot("--term")
        self.job.finish(STOPPED)
        self.restart()


@pytest.mark.parametrize("first", range(0, CYCLES, CYCLES_PER_JOB))
def test_torture(user, cluster, first):
    print(f"to repeat this: REPRISE_SEED={SEED} scripts/torture {CYCLES} -k 'torture[{first}]'")
    with_files = first // CYCLES_PER_JOB % 2
    torture = Torture(user, cluster, random.Random(f"{SEED} {first}"), with_files)
    count = min(CYCLES_PER_JOB, CYCLES - first)
    faults = [*FAULTS, "launcher" if with_files else "disk"] * max(count // 50, 1)
    for fault in torture.dice.sample(faults + [""] * max(count - len(faults), 0), count):
        torture.cycle(fault)
    assert torture.job.stop().endswith("done\n")
    torture.account()
    assert not user.run("find disk/ck -maxdepth 1 -name '*draft*'")
