"""Times GPU messages and checkpoints against their targets, and exits with 1 if one is missed. It needs root."""
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from snapshots import BIN, Job, run, timed

BENCH = Path(__file__).resolve().parent
DEVICE_GIB = 8
LONG_MESSAGE_SIZE = 4 << 20


def compile_program(work_directory: Path) -> Path:
    program, prefix = work_directory / "gpu", BIN.parent
    subprocess.run(["nvcc", "-O2", "-arch=native", f"-I{prefix}/include", f"-L{prefix}/lib", "-lmpi_abi", "-lcuda",
                    f"-Xlinker=-rpath={prefix}/lib", BENCH / "gpu.cu", "-o", program], check=True)
    return program


def compare_messages(program: Path) -> bool:
    print("bytes  direct (us)  staged by hand (us)  ratio")
    is_met = True
    for line in run(BIN / "mpirun", "-n", 2, program, "messages").splitlines():
        size, direct, staged = map(float, line.split())
        print(f"{size:.0f}  {direct}  {staged}  {direct / staged:.2f}")
        is_met &= size < LONG_MESSAGE_SIZE or direct <= staged / 2
    return is_met


def measure_plain_checkpoint(program: Path) -> tuple[float, float]:
    """Returns the seconds for the driver's suspend and for criu dump."""
    criu = next(path for prefix in (Path.home() / ".local", Path("/usr/local"))
                if (path := prefix / "libexec/reprise-criu/criu").exists())
    with tempfile.TemporaryDirectory(dir=program.parent) as images, Path(images, "out").open("w") as output:
        process = subprocess.Popen([program, "hold", str(DEVICE_GIB)], cwd=images, stdin=subprocess.DEVNULL,
                                   stdout=output, stderr=output, start_new_session=True)
        try:
            while "ready" not in Path(output.name).read_text():
                assert process.poll() is None, Path(output.name).read_text()
                time.sleep(0.05)
            return (timed(lambda: run(program, "suspend", process.pid)),
                    timed(lambda: run(criu, "dump", "--unprivileged", "--leave-stopped", "--network-lock=skip",
                                      f"--tree={process.pid}", f"--images-dir={images}")))
        finally:
            process.kill()
            process.wait()


def measure_stall(program: Path) -> float:
    """Returns the longest time for which a live checkpoint keeps the program from the GPU."""
    job = Job(program.parent, BIN / "mpirun", "--checkpoint-dir", "ck", "-n", 1, program, "hold", DEVICE_GIB)
    try:
        job.wait_for("ready")
        job.checkpoint()
        (program.parent / "stop").touch()
        return float(job.wait_for("stall").split()[1])
    finally:
        job.end()


def compare_checkpoints(program: Path) -> bool:
    stall = measure_stall(program)
    os.sync()
    suspend, dump = measure_plain_checkpoint(program)
    print(f"{DEVICE_GIB} GiB: stall {stall:.2f} s, suspend {suspend:.2f} s, criu dump {dump:.2f} s, "
          f"ratio {stall / (suspend + dump):.2f}")
    return stall <= (suspend + dump) / 2


def main() -> int:
    with tempfile.TemporaryDirectory(dir="/var/tmp") as work_directory:
        program = compile_program(Path(work_directory))
        results = {"messages": compare_messages(program), "checkpoint": compare_checkpoints(program)}
    for name, is_met in results.items():
        print(f"{name}: the ratio of at most 0.5 is {'met' if is_met else 'MISSED'}")
    return 0 if all(results.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
