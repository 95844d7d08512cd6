"""Times Reprise beside other MPIs, prints the ratios, and exits with 1 if a target is missed.

A round runs every contender once, in a shuffled order. A ratio is taken within each round, and the median over the
rounds is shown, because a machine's speed drifts and jumps between rounds."""
import argparse
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import snapshots
from contenders import BENCH, Contender, peers, reprise
from race import Judge, Measure, Rows

COLLECTIVES = "barrier,allreduce,iallreduce,bcast,allgather,alltoall"
CASES = f"pingpong,fresh,stream,vector,deepqueue,{COLLECTIVES},put,commdup"
MORE_COLLECTIVES = "reduce,reduce_scatter,scan,gatherv,scatterv,allgatherv,alltoallv,neighbors"
FEATURES = (f"sendrecv,halo,struct,subarray,indexed,{MORE_COLLECTIVES},lock_created,lock_allocated,get,fetch_and_add,"
            "accumulate,write,write_all,read_all,split,cartesian,threads")
RESTARTED = "restarted"


@dataclass
class Bench(Judge):
    work: Path = Path()
    peers: tuple[Contender, ...] = ()
    rounds: int = 0
    skew: int = 0
    only: str = ""
    plot: str = ""

    def output_of(self, command: list[str]) -> str:
        """Nothing, from a peer that fails or hangs."""
        job = subprocess.run(["timeout", "-k", "5", "100", *command], cwd=self.work, check=False, text=True,
                             capture_output=True, env={**os.environ, "OMP_NUM_THREADS": "1", "HOME": str(self.work)})
        if job.returncode and command[0] == reprise("").launcher:
            sys.exit(f"{' '.join(command)} has failed: {job.stderr}")
        return "" if job.returncode else job.stdout

    def after_a_restart(self, command: list[str]) -> str:
        with tempfile.TemporaryDirectory(dir=self.work) as here:
            with subprocess.Popen([command[0], "--checkpoint-dir", "ck", *command[1:], "wait"], cwd=here,
                                  stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as job:
                assert job.stdout and job.stdout.readline()
                job.send_signal(signal.SIGTERM)
            Path(here, "go").touch()
            return subprocess.check_output([Path(command[0]).with_name("ompi-restart"), "ck"], cwd=here, text=True)

    def rows(self, command: Callable[[Contender], list[str]], skew: int = 0) -> Measure:
        def measure(mpi: Contender) -> Rows:
            output = (self.after_a_restart if mpi.name == RESTARTED else self.output_of)(command(mpi))
            return {f"{name} {int(size) - skew}": float(time)
                    for name, size, time in re.findall(r"^(\w+) (\d+) ([\d.]+)$", output, re.M)}
        return measure

    def case(self, program: str, name: str, transport: str, ranks: int = 2) -> Measure:
        return self.rows(lambda mpi: [*mpi.command(transport, ranks), str(mpi.program(program, self.work)), name,
                                      str(self.skew)], self.skew)

    def cases(self, program: str, names: str, transport: str = "sm", ranks: int = 2) -> list[Measure]:
        return [self.case(program, name, transport, ranks) for name in names.split(",")
                if not self.only or name in self.only.split(",")]

    def timed(self, row: str, command: Callable[[Contender], list[str]]) -> Measure:
        def measure(mpi: Contender) -> Rows:
            words = command(mpi)
            start = time.perf_counter()
            subprocess.run(words, cwd=self.work, check=True, capture_output=True,
                           env={**os.environ, "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"})
            return {row: (time.perf_counter() - start) * 1e6}
        return measure

    def whole_run(self, transport: str, program: str, *arguments: str) -> Measure:
        return self.timed(program, lambda mpi: [*mpi.command(transport), str(mpi.program(program, self.work)),
                                                *arguments])


OURS = reprise("Reprise", "--checkpoint")


def shared_memory(bench: Bench) -> None:
    """The yardstick through shared memory, with --checkpoint: on each face, and after a restart."""
    faces = [replace(OURS.running_programs_of(mpi), name=f"as {mpi.name}") for mpi in bench.peers[:2]]
    bench.race([OURS, *faces, reprise(RESTARTED)], [*bench.peers], bench.cases("yardstick", CASES),
               {"pingpong 8": 0.5, "*": 1.05, "mean": 0.5}, bench.rounds)
    if bench.plot:
        import plot
        plot.draw(bench.ratios[OURS.name], bench.plot)


def features(bench: Bench) -> None:
    """What the yardstick leaves out."""
    bench.race([OURS], [*bench.peers], bench.cases("features", FEATURES), {"*": 1}, bench.rounds)


def languages(bench: Bench) -> None:
    """Calls from Fortran, beside Debian's two; and from mpi4py, beside each peer that has it."""
    fortran = bench.rows(lambda mpi: [*mpi.command("sm"), str(mpi.program("calls", bench.work))])
    bench.race([OURS], [*bench.peers[:2]], [fortran], {"*": 1}, bench.rounds)
    python = bench.rows(lambda mpi: [*mpi.command("sm"), mpi.python, str(BENCH / "calls.py")])
    for mpi in bench.peers:
        if mpi.python:
            bench.race([OURS.running_programs_of(mpi)], [mpi], [python], {"*": 1}, bench.rounds)


def tcp(bench: Bench) -> None:
    """The yardstick and the other collectives over TCP on loopback, with --checkpoint."""
    measures = bench.cases("yardstick", CASES, "tcp") + bench.cases("features", MORE_COLLECTIVES, "tcp")
    bench.race([OURS], [*bench.peers], measures, {"*": 1}, bench.rounds)


def crowd(bench: Bench) -> None:
    """Collectives with 2, 4 and 8 ranks for each core, beside the peers that can give a core up: Open MPI's."""
    for factor, transport in (2, "sm"), (4, "sm"), (8, "sm"), (2, "tcp"):
        ranks = factor * len(os.sched_getaffinity(0))
        print(f"{ranks} ranks over {transport}")
        measures = bench.cases("yardstick", COLLECTIVES, transport, ranks)
        measures += bench.cases("features", MORE_COLLECTIVES, transport, ranks)
        bench.race([OURS, reprise("without --checkpoint")], [mpi for mpi in bench.peers if mpi.crowded], measures,
                   {"*": 1}, bench.rounds)


def applications(bench: Bench) -> None:
    """Whole runs of Debian's LAMMPS and hpcc, and of PETSc from a peer's prefix, beside their own MPI."""
    def run(row: str, *words: str) -> Measure:
        return bench.timed(row, lambda mpi: [*mpi.command("sm"), *(word.format(mpi.python) for word in words)])

    sample = Path("/usr/share/doc/hpcc/examples/_hpccinf.txt").read_text()
    (bench.work / "hpccinf.txt").write_text(re.sub(r"\d+( +Ps)", r"1\1", sample).replace("1000         Ns", "2000 Ns"))
    lammps = ("lmp", "-in", str(BENCH / "in.melt"), "-var", "cells")
    measures = [run("LAMMPS, 32000 atoms", *lammps, "20", "-var", "steps", "500"),
                run("LAMMPS, 108 atoms", *lammps, "3", "-var", "steps", "100000"), run("hpcc", "hpcc")]
    bench.race([OURS], [bench.peers[0]], measures, {"*": 1}, bench.rounds)
    for mpi in bench.peers:
        if mpi.python and any(Path(mpi.python).parent.parent.glob("lib/python*/site-packages/petsc4py")):
            bench.race([OURS.running_programs_of(mpi)], [mpi], [run("PETSc", "{}", str(BENCH / "poisson.py"), "400")],
                       {"*": 1}, bench.rounds)


def verbs(bench: Bench) -> None:
    """Ping-pong over Soft-RoCE in an emulated guest, against MPICH over UCX."""
    ours, theirs = reprise("Reprise"), [mpi for mpi in bench.peers if "verbs" in mpi.options][:1]
    yardsticks = [mpi.program("yardstick", bench.work) for mpi in (ours, *theirs)]
    if not Path("/sys/class/infiniband/rxe0").exists():
        command = [f"{BENCH.parent}/scripts/guest-run", "--", sys.executable, "-B", __file__, "verbs", "--work", ".",
                   f"--rounds={bench.rounds}", f"--skew={bench.skew}"]
        bench.missed += subprocess.run(command, cwd=bench.work, check=False).returncode
        return
    bench.race([ours], theirs, [bench.case("yardstick", "pingpong", "verbs")], {"*": 1}, bench.rounds)
    report = subprocess.run([*ours.command("verbs"), "--mca", "mpi_show_counters", "1", yardsticks[0], "fresh"],
                            check=True, capture_output=True, text=True).stderr
    hits, misses = (max(map(int, re.findall(rf"cache_{name}=(\d+)", report))) for name in ("hits", "misses"))
    print(f"Two buffers at two long sizes were registered {misses} times, for {hits + misses} uses:",
          "once each" if misses == 4 else "MISSES 4")
    bench.missed += misses != 4


def launch(bench: Bench) -> None:
    """Launch, barrier and exit: through shared memory, and then over TCP."""
    measures = [bench.whole_run(transport, "launch") for transport in ("sm", "tcp")]
    bench.race([reprise("Reprise")], [*bench.peers], measures, {"*": 0.5}, 4 * bench.rounds)


def snapshot_costs(bench: Bench) -> None:
    """What snapshots cost. Plain CRIU and a cold cache take root."""
    sizes = bench.only or "64,1024,4096,lammps"
    bench.missed += snapshots.measure(bench.work, bench.rounds, sizes.split(","))


def overhead(bench: Bench) -> None:
    """Reprise with --checkpoint against Reprise without."""
    measures = [bench.case("yardstick", "pingpong", "sm"), bench.whole_run("sm", "heat", "64", "2000")]
    with_it, without = [OURS], [reprise("plain")]
    bench.race(with_it, without, measures[:1], {"pingpong 8": 1.01}, 12 * bench.rounds)
    bench.race(with_it, without, measures[1:], {"heat": 1.01}, bench.rounds)


SUITES = {"sm": shared_memory, "features": features, "languages": languages, "tcp": tcp, "crowd": crowd,
          "applications": applications, "verbs": verbs, "launch": launch, "overhead": overhead,
          "snapshots": snapshot_costs}


def main() -> int:
    parser = argparse.ArgumentParser(prog="bench/run", description=__doc__)
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=f"any of {', '.join(SUITES)} (default: all)")
    parser.add_argument("--peer", action="append", default=[], metavar="PREFIX", help="another MPI's installation")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--skew", type=int, default=0, help="bytes to add to every size, to leave tuned paths")
    parser.add_argument("--only", default="", metavar="CASES", help="some cases, by name; for snapshots, MiB or lammps")
    parser.add_argument("--plot", default="", metavar="FILE", help="where the suite sm draws its ratios, as SVG")
    parser.add_argument("--work", metavar="DIR", help="where programs and snapshots go (default: under build/)")
    options = parser.parse_args()
    for name in set(options.suites) - set(SUITES):
        parser.error(f"there is no suite named {name}")
    with tempfile.TemporaryDirectory(dir=options.work or BENCH.parent / "build") as scratch:
        work = Path(options.work or scratch).resolve()
        bench = Bench(work=work, peers=tuple(peers(options.peer)), rounds=options.rounds, skew=options.skew,
                      only=options.only, plot=options.plot)
        for name in options.suites or SUITES:
            print(f"\n{SUITES[name].__doc__}", flush=True)
            SUITES[name](bench)
    return 1 if bench.missed else 0


if __name__ == "__main__":
    sys.exit(main())
