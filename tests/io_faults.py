"""Makes each of Reprise's file system calls fail in turn, through tests/programs/io_faults.c."""
import os
import struct
import subprocess
from concurrent.futures import ThreadPoolExecutor

from support import SOURCE, STOPPED, User, tree

CONTROL = struct.Struct("qqq")

# Stage N waits for $HOME/go-N. Every change depends on the state before it, so a rollback that is wrong shows.
SCRIPT = """\
exec 5>>open-log 6<input
seq 3 >state; ln state second-name; mkdir directory; seq 2 >directory/file; ln -s state link; echo 0 >count
for stage in 1 2 3 4; do
    echo "stage $stage"
    until [ -e ~/go-$stage ]; do sleep 0.01; done
    read line <&6; echo $line >&5; echo $line >>state; cat link >>second-name.log
    read count <count; echo $((count + 1)) >count
    if [ $stage = 3 ]; then
        echo more >>second-name; mv directory renamed; rm link; ln -s count link; chmod 640 state
    fi
done
echo finished
until [ -e ~/stop ]; do sleep 0.01; done
"""
RESUME = "mpirun --mca errmgr_host_timeout 0.5 --checkpoint-dir ck --resume --wdir work -n 1 sh -e ../../script"


def build_library(stage):
    library = stage / "programs/io_faults.so"
    if not library.exists():
        subprocess.run(["gcc", "-O2", "-Wall", "-Wextra", "-Werror", "-D_GNU_SOURCE", "-shared", "-fPIC", "-o", library,
                        SOURCE / "tests/programs/io_faults.c"], check=True)
    return library


class Experiment:
    """A job in $HOME/run, with its output in a file there, which can be put back to a saved state."""

    def __init__(self, user, library):
        self.user, self.failed_call = user, ""
        user.environment.update(LD_PRELOAD=str(library), IO_FAULT_ROOT=f"{user.home}/run",
                                IO_FAULT_CONTROL=f"{user.home}/control")
        user.write("script", SCRIPT)
        user.run("sh -c 'mkdir -p run/work; seq 10 >run/work/input; touch run/out; cp -a run saved'")
        self.finish(RESUME)
        self.expected = self.read_results()
        self.reset()

    def read_results(self):
        return tree(self.user.home / "run/work"), self.user.read("run/out")

    def save(self):
        self.user.run("sh -c 'rm -r saved; cp -a run saved'")

    def reset(self):
        self.user.run("sh -c 'rm -rf run go-* stop; cp -a saved run'")

    def start(self, command=RESUME):
        return self.user.start(["sh", "-c", f"cd run; exec {command} >>out"])

    def advance(self, job, stage):
        """Lets the job run until it waits in `stage`, or with 5 for $HOME/stop."""
        for earlier in range(1, stage):
            self.user.touch(f"go-{earlier}")
        text = "finished" if stage == 5 else f"stage {stage}"
        job.wait_until(lambda: text in self.user.read("run/out"), text)
        return job

    def stop_at_snapshot(self, job):
        job.wait_for_desk()
        job.process.terminate()
        job.finish(STOPPED)

    def finish(self, command):
        """Runs the job to its end, and returns its standard error."""
        for name in ("go-1", "go-2", "go-3", "go-4", "stop"):
            self.user.touch(name)
        job = self.start(command)
        job.finish()
        return job.err

    def assert_finishes_right(self, command=RESUME):
        errors = self.finish(command)
        assert "damaged" not in errors and "trying snapshot" not in errors
        assert self.read_results() == self.expected, errors

    def arm(self, call_index, errno_value, is_lasting=False):
        self.user.write("control", CONTROL.pack(call_index, errno_value, is_lasting))

    def disarm(self):
        """Returns the call that has failed, or "" if there were too few."""
        control = self.user.home / "control"
        if control.exists():
            self.failed_call = control.read_bytes()[CONTROL.size:].decode()
            control.unlink()
        return self.failed_call


def sweep(stage, scenario, errno_values, stride=1, offset=0):
    """Runs `scenario` with a fault in every `stride`th call from `offset` on, and returns how many it has tried. The
    faults take their errno from `errno_values` in turn."""
    library, worker_count = build_library(stage), len(os.sched_getaffinity(0))

    def run_share(worker):
        with User(stage) as user:
            experiment = Experiment(user, library)
            scenario.prepare(experiment)
            experiment.save()
            failures = []
            for count in range(100000):
                index = offset + (worker + count * worker_count) * stride
                errno_value = errno_values[(count + worker) % len(errno_values)]
                experiment.reset()
                try:
                    scenario.run(experiment, lambda: experiment.arm(index, errno_value))
                except AssertionError as error:
                    failures.append(f"call {index}, {experiment.disarm()}, errno {errno_value}: {str(error)[:300]}")
                    print(failures[-1], flush=True)  # A whole sweep takes minutes.
                    user.kill_all()
                if not experiment.disarm():
                    return count, failures

    with ThreadPoolExecutor(worker_count) as pool:
        shares = list(pool.map(run_share, range(worker_count)))
    failures = [failure for _, share in shares for failure in share]
    assert not failures, "\n".join(failures)
    return sum(count for count, _ in shares)


class Restart:
    """After a crash, with an older snapshot that a fault must not make it fall back to."""
    command = RESUME

    def prepare(self, experiment):
        job = experiment.start()
        for stage in (1, 2):
            experiment.advance(job, stage).checkpoint()
        experiment.advance(job, 5).crash()

    def run(self, experiment, arm):
        arm()
        experiment.assert_finishes_right(self.command)


class RestartOfOlderSnapshot(Restart):
    command = "ompi-restart --mca errmgr_host_timeout 0.5 --seq 0 ck"


class StartOver(Restart):
    """After a crash without a snapshot."""

    def prepare(self, experiment):
        experiment.advance(experiment.start(), 5).crash()


class FinishedRun:
    def prepare(self, experiment):
        experiment.finish(RESUME)

    def run(self, experiment, arm):
        arm()
        assert "is not run again" in experiment.finish(RESUME)


class CheckpointAndPrune:
    """The checkpoint drops a snapshot, whose generation of the journal is merged into that of one that stays."""

    def prepare(self, experiment):
        job = experiment.advance(experiment.start(), 1)
        job.checkpoint()
        for stage in (2, 3):
            experiment.stop_at_snapshot(experiment.advance(job, stage))
            job = experiment.start() if stage == 2 else None

    def run(self, experiment, arm):
        job = experiment.advance(experiment.start(), 4)
        arm()
        experiment.stop_at_snapshot(job)
        experiment.disarm()
        experiment.assert_finishes_right()
        experiment.assert_finishes_right(RestartOfOlderSnapshot.command)


class FirstCheckpoint:
    """It also stores the program and the libraries."""

    def prepare(self, experiment):
        pass

    def run(self, experiment, arm):
        job = experiment.advance(experiment.start(), 2)
        arm()
        job.checkpoint()
        experiment.disarm()
        experiment.advance(job, 5).crash()
        experiment.user.run("ompi-restart --verify run/ck")
        experiment.assert_finishes_right()


class Journal:
    """The job changes its files, and the faults are in the calls that record that."""

    def prepare(self, experiment):
        experiment.user.environment["IO_FAULT_JOURNAL"] = "1"
        experiment.stop_at_snapshot(experiment.advance(experiment.start(), 2))

    def run(self, experiment, arm):
        job = experiment.advance(experiment.start(), 3)
        arm()
        experiment.advance(job, 5)
        experiment.disarm()
        job.crash()
        experiment.assert_finishes_right()


SCENARIOS = [Restart, RestartOfOlderSnapshot, StartOver, FinishedRun, CheckpointAndPrune, FirstCheckpoint, Journal]
