"""What snapshots cost, beside plain CRIU and the disk itself. Every figure is a median over the rounds."""
import json
import os
import re
import shutil
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median

from contenders import BENCH, reprise

BIN = BENCH.parent / "build/install/bin"
ALLOWANCE = 0.05  # seconds of fixed cost, at sizes other than 1 GiB
Seconds = dict[str, float]


def timed(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def run(*command: object) -> str:
    return subprocess.check_output([str(word) for word in command], text=True, stderr=subprocess.DEVNULL)


class Job:
    def __init__(self, work: Path, *command: object) -> None:
        self.process = subprocess.Popen([str(word) for word in command], cwd=work, text=True, stdin=subprocess.DEVNULL,
                                        stdout=subprocess.PIPE, stderr=subprocess.STDOUT)

    def wait_for(self, pattern: str) -> str:
        assert self.process.stdout
        return next(line for line in self.process.stdout if re.search(pattern, line))

    def checkpoint(self, *options: str) -> dict[str, int]:
        return dict(json.loads(run(BIN / "ompi-checkpoint", "--json", *options, self.process.pid))["report"])

    def end(self) -> None:
        self.process.send_signal(signal.SIGINT)
        self.process.wait()


@contextmanager
def job(work: Path, ready: str, *program: object) -> Iterator[Job]:
    shutil.rmtree(work / "ck", ignore_errors=True)
    os.sync()
    made = Job(work, BIN / "mpirun", "--checkpoint-dir", "ck", "-n", 2, *program)
    made.wait_for(ready)
    yield made
    made.end()


def plain_criu(work: Path, ready: str, *program: object) -> Seconds:
    """Two processes without MPI's help, dumped at once, and then synced. The better of two tries counts."""
    criu = next(path for place in (Path.home() / ".local", Path("/usr/local"))
                if (path := place / "libexec/reprise-criu/criu").exists())
    processes = []
    for number in range(2):
        (work / f"plain{number}").mkdir()
        with (work / f"plain{number}/out").open("w") as out:
            processes.append(subprocess.Popen(
                [str(word) for word in program], cwd=work, stdin=subprocess.DEVNULL, stdout=out, stderr=out,
                start_new_session=True, env={**os.environ, "LD_PRELOAD": f"{BIN}/../lib/reprise/libmpi.so.40"}
                if program[0] == "lmp" else None))
    while not all(re.search(ready, (work / f"plain{number}/out").read_text()) for number in range(2)):
        assert all(process.poll() is None for process in processes), f"{program[0]} has ended"
        time.sleep(0.05)
    tries = []
    with tempfile.TemporaryDirectory(dir="/dev/shm") as cache:  # for what CRIU learns of the kernel, as Reprise has it
        for _ in range(2):
            for image in work.glob("plain*/*.img"):
                image.unlink()
            os.sync()
            start = time.perf_counter()
            dumps = [subprocess.Popen([criu, "dump", "--unprivileged", "--leave-stopped", "--network-lock=skip",
                                       f"--tree={process.pid}", f"--images-dir={work}/plain{number}"],
                                      stderr=subprocess.DEVNULL, env={"XDG_RUNTIME_DIR": cache})
                     for number, process in enumerate(processes)]
            assert not any([dump.wait() for dump in dumps]), "plain CRIU needs root"
            dumped = time.perf_counter() - start
            os.sync()
            tries.append((dumped, time.perf_counter() - start))
    for number, process in enumerate(processes):
        process.kill()
        process.wait()
        shutil.rmtree(work / f"plain{number}")
    return {"criu": min(dumped for dumped, _ in tries), "criu+sync": min(synced for _, synced in tries)}


def disk(work: Path, size: int) -> Seconds:
    blocks = ["bs=4M", "status=none", f"count={size + (4 << 20) - 1 >> 22}"]
    writing = ["dd", "if=/dev/zero", f"of={work}/dd", "oflag=direct", "conv=fsync"]
    os.sync()
    result = {"dd write": timed(lambda: run(*writing, *blocks)),
              "dd read": timed(lambda: run("dd", f"if={work}/dd", "of=/dev/null", "iflag=direct", *blocks))}
    (work / "dd").unlink()
    return result


def lost_time(running: Job) -> tuple[float, list[dict[str, int]]]:
    """How much later heat's steps come because of the second of two checkpoints, against their usual pace."""
    times: list[float] = []
    lines: Iterable[str] = running.process.stdout or []
    threading.Thread(target=lambda: times.extend(time.perf_counter() for _ in lines), daemon=True).start()

    def after(count: int) -> int:
        wanted = len(times) + count
        while len(times) < wanted:
            time.sleep(0.01)
        return wanted - 1

    reports = [running.checkpoint()]
    settled = after(2)
    start = after(2)
    reports.append(running.checkpoint())
    end = after(1)
    last = after(2)
    pace = median(times[line + 1] - times[line] for line in [*range(settled, start), *range(end, last)])
    return times[end] - times[start] - (end - start) * pace, reports


def one_round(work: Path, mebibytes: int) -> Seconds:
    heat = reprise("Reprise").program("heat", work)
    result = plain_criu(work, "started", heat, mebibytes, 10**9)
    with job(work, "^started", heat, mebibytes, 20 * max(1024 // mebibytes, 1)) as running:
        running.checkpoint()
        result["stall"] = float(running.wait_for("^stall_ms").split()[1]) / 1000
    with job(work, "^started", heat, mebibytes, 10**9, 10) as running:
        result["growth, 10% hot"], reports = lost_time(running)
        result["first bytes"], result["second bytes"] = (report["bytes"] for report in reports)
    with job(work, "^started", heat, mebibytes, 10**9) as running:
        result["growth"], _ = lost_time(running)
    with job(work, "^started", heat, mebibytes, 10**9) as running:
        report = running.checkpoint("--term")
        result["term"] = report["durable_ms"] / 1000
    Path("/proc/sys/vm/drop_caches").write_text("1")
    run(BIN / "mpirun", "--checkpoint", "-n", 1, heat, 1, 1)  # the programs are warm, and the snapshot is not
    start = time.perf_counter()
    restarted = Job(work, BIN / "ompi-restart", "--report-bindings", "ck")
    restarted.wait_for("is bound to")
    result["restart"] = time.perf_counter() - start
    restarted.end()
    return result | disk(work, report["bytes"])


def lammps_round(work: Path) -> Seconds:
    def atoms(length: int) -> list[str]:
        text = (BENCH.parent / "tests/inputs/in.lj").read_text().replace("0 12 0 12 0 12", f"0 {length} 0 80 0 80")
        (work / "in.big").write_text(text.replace("thermo 500", "thermo 1\nthermo_modify flush yes"))
        return ["lmp", "-in", "in.big", "-screen", "none", "-log", "/dev/stdout"]

    result = plain_criu(work, r"\n +2 ", *atoms(50))
    with job(work, "^ +2 ", *atoms(100)) as running:
        return result | {"term": running.checkpoint("--term")["durable_ms"] / 1000}


def judge(rounds: list[Seconds], targets: list[tuple[str, str, float]], allowance: float) -> int:
    missed = 0
    for ours, baseline, limit in targets:
        unit = 1 / 2**20 if "bytes" in ours else 1
        ratio = median(each[ours] / each[baseline] for each in rounds)
        within = median((each[ours] - allowance) / each[baseline] for each in rounds) <= limit
        missed += not within
        print(f"{ours:18}{median(each[ours] for each in rounds) * unit:9.3f}   {baseline:12}"
              f"{median(each[baseline] for each in rounds) * unit:9.3f}{ratio:8.3f}",
              "within" if within else "MISSES", limit, flush=True)
    return missed


def measure(work: Path, rounds: int, sizes: list[str]) -> int:
    """Returns the number of targets that were missed."""
    targets = [("stall", "criu", 0.25), ("term", "dd write", 1.15), ("growth", "criu+sync", 0.6),
               ("growth, 10% hot", "criu+sync", 0.3), ("second bytes", "first bytes", 0.15),
               ("restart", "dd read", 1.15)]
    missed = 0
    for size in sizes:
        if size == "lammps":
            print("LAMMPS with 2.56 million atoms, seconds")
            missed += judge([lammps_round(work) for _ in range(rounds)], [("term", "criu+sync", 0.5)], 0)
        else:
            print(f"heat with {size} MiB for each of 2 ranks, seconds or MiB")
            missed += judge([one_round(work, int(size)) for _ in range(rounds)], targets, ALLOWANCE * (size != "1024"))
    return missed
