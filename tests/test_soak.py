"""Checkpoints at seeded random moments, with chains of restarts. The programs check every message themselves.

REPRISE_SEED picks other moments. REPRISE_ROUNDS and REPRISE_CHECKPOINTS make the soak longer."""
import os
import random
import re
import time
from pathlib import Path

import pytest

from support import assert_whole_turns, proc, until

SEED = os.environ.get("REPRISE_SEED", "1")
ROUNDS = int(os.environ.get("REPRISE_ROUNDS", "8"))
CHECKPOINTS = int(os.environ.get("REPRISE_CHECKPOINTS", "60"))
SCENARIOS = ["flood", "huge", "wildcards", "collectives", "overlapping", "openmp", "sleeps", "compute"]


class Chain:
    """A job that is checkpointed, stopped, killed and restarted, and all that it has printed."""

    def __init__(self, user, options, dice):
        self.user, self.dice = user, dice
        self.output = self.errors = ""
        self.job = user.start(f"mpirun --checkpoint-dir ck --checkpoint-keep 1 {options}")

    def checkpoint(self, restart_options=""):
        fate = self.dice.choice(["continue", "term", "term", "crash"])
        if fate == "continue":
            self.job.checkpoint()
            return
        if fate == "term":
            self.job.term()
        else:
            self.job.checkpoint("--stop")
            self.job.crash()
        self.output += self.job.out
        self.errors += self.job.err
        self.job = self.user.start(f"ompi-restart {restart_options} ck")

    def held_turn(self, after):
        def latest():
            assert self.job.process.poll() is None, self.job.err
            return [int(turn) for turn in re.findall(r"held (\d+)", self.errors + self.job.err) if int(turn) > after]

        return until(latest, "the program to hold")[0]


@pytest.mark.parametrize("ranks", [1, 2, 3, 8])
@pytest.mark.parametrize("scenario", SCENARIOS)
def test_random_checkpoints(user, scenario, ranks):
    dice = random.Random(f"{SEED} {scenario} {ranks}")
    chain = Chain(user, f"-n {ranks} scenarios {scenario}", dice)
    held = -1
    for number in range(ROUNDS // 2 if scenario == "huge" else ROUNDS):
        # These two stand still at the point of interest until told to go on, so a checkpoint that waited for the
        # next MPI call would never end. Every other time they are let go first, and caught on the move.
        if scenario in ("huge", "compute"):
            held = chain.held_turn(held - number % 2)
            if number % 2:
                user.touch(f"go-{held}")
        time.sleep(dice.expovariate(1 / 0.05))
        chain.checkpoint()
    assert_whole_turns(chain.output + chain.job.stop())


@pytest.mark.parametrize("scenario", ["flood", "wildcards,modes", "collectives,overlapping", "threads,windows"])
def test_random_checkpoints_and_moves_between_hosts(user, cluster, scenario):
    dice = random.Random(f"{SEED} {scenario}")
    names = cluster.add("a", "b", "c", "d")
    chain = Chain(user, f"--mca routed_radix 2 --host a:2,b:2,c,d scenarios {scenario}", dice)
    for _ in range(ROUNDS):
        time.sleep(dice.expovariate(1 / 0.05))
        hosts = ",".join(dice.sample([*names, "login"], dice.randint(1, 4)))
        if dice.random() < 0.4:
            chain.job.migrate(f"--ranks {dice.randrange(6)},{dice.randrange(6)} --onto {hosts}")
        else:
            chain.checkpoint(f"--host {hosts} --map-by {dice.choice(['slot', 'node'])}")
    assert_whole_turns(chain.output + chain.job.stop())


def footprint(user):
    """Of the job at rest between checkpoints."""
    until(lambda: len(user.processes("scenarios")) == 4, "the end of the twins")
    pids = [pid for pid in user.processes() if proc(pid, "comm")[:-1] in ("mpirun", "reprised", "scenarios")]
    status = "".join(proc(pid, "status") for pid in pids)
    return {"KiB of memory": sum(map(int, re.findall(r"RssAnon:\s+(\d+)", status))),
            "mappings": sum(proc(pid, "maps").count("\n") for pid in pids),
            "mounts": sum(proc(pid, "mounts").count("\n") for pid in pids),
            "descriptors": sum(len(list(Path(f"/proc/{pid}/fd").glob("*"))) for pid in pids),
            "KiB on disk": int(user.run("du -sk ck").split()[0]),
            "files": user.run("find ck").count("\n")}


def test_checkpoints_leave_nothing_that_adds_up(user, cluster):
    """Each measure is the least of several, since a snapshot shares some of its files with earlier ones."""
    cluster.add("a")
    job = user.start("mpirun --checkpoint-dir ck --checkpoint-keep 2 --host login:2,a:2 "
                     "scenarios modes,collectives,windows,file_views").wait_for("turn")
    samples = []
    for number in range(CHECKPOINTS):
        assert job.checkpoint()[0] == number
        if number in range(10, 30) or number >= CHECKPOINTS - 20:
            samples.append(footprint(user))
    early, late = [{key: min(each[key] for each in part) for key in part[0]} for part in (samples[:20], samples[-20:])]
    print(early, late)
    assert all(late[key] <= early[key] * (1.5 if key == "KiB on disk" else 1.1) for key in early)
    assert_whole_turns(job.stop())
