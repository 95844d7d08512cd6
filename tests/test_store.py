"""Live snapshots and the store: what they cost in space, and what damage and failure do to them."""
import contextlib
import json
import os
import signal
import subprocess
import threading
import time
from pathlib import Path

import pytest

from support import assert_whole_turns, need_root, proc, until

HEAT = "-n 2 heat 32 3000 10"


def megabytes(user, path):
    return int(user.run(f"du -sk {path}").split()[0]) / 1024


def assert_goes_on(user, reference="ck"):
    """The programs check their own memory."""
    assert user.start(f"ompi-restart {reference}").more().more().stop().endswith("done\n")
    user.run("rm stop")


@pytest.mark.parametrize("variables", [{}, {"OMPI_MCA_crs_live": "0"}, {"REPRISE_FAULT": "twin:fail"}])
@pytest.mark.parametrize("scenario", ["rewrite,odd_memory,cleared_data,alone", "rewrite,memfd"])
def test_a_snapshot_holds_one_moment(user, scenario, variables):
    job = user.start(f"mpirun --checkpoint-dir ck -n 2 scenarios {scenario}", env=variables).wait_for("turn 1")
    job.checkpoint()
    job.more().checkpoint()
    job.crash()
    assert_goes_on(user, "--seq 0 ck")
    assert_goes_on(user, "--seq 1 ck")


def test_the_job_runs_while_its_pages_are_stored_and_notices_nothing(user):
    job = user.start("mpirun --checkpoint-dir ck -n 2 scenarios rewrite,alone", env={"REPRISE_FAULT": "flush:stall"})
    user.touch("stall")
    tool = user.start(f"ompi-checkpoint -s {job.wait_for('turn').pid}").wait_for("File Transfer")
    assert len(user.processes("scenarios")) == 4 and megabytes(user, "ck/0.partial") < 4
    job.more().more().more()
    user.run("rm stall")
    tool.finish()
    assert len(user.processes("scenarios")) == 2 and "stood still for" in tool.err
    job.crash()
    assert_goes_on(user)


@pytest.mark.parametrize("wrapper", ["", "sh -c '\"$@\"; wait' sh"])
def test_under_a_stream_of_sigconts(user, wrapper):
    def pester():
        while not done.is_set():
            for pid in user.processes():
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGCONT)

    job = user.start(f"mpirun --checkpoint-dir ck -n 2 {wrapper} scenarios rewrite").wait_for("turn")
    done = threading.Event()
    thread = threading.Thread(target=pester)
    thread.start()
    try:
        sequences = [job.more().checkpoint()[0] for _ in range(6)]
    finally:
        done.set()
        thread.join()
    assert_whole_turns(job.stop())
    user.run("rm stop")
    for sequence in sequences:
        assert_goes_on(user, f"--seq {sequence} ck")


def test_unchanged_chunks_are_shared_and_outlive_their_snapshot(user):
    expected = user.run(f"mpirun {HEAT}")
    job = user.start(f"mpirun --checkpoint-dir ck --checkpoint-keep 2 {HEAT}").wait_for("step")
    reports = [json.loads(user.run(f"ompi-checkpoint --json {job.more().pid}"))["report"] for _ in range(3)]
    assert reports[0]["bytes"] > 60 << 20 and all(each["bytes"] < 0.15 * reports[0]["bytes"] for each in reports[1:])
    before = job.term()
    assert user.run("ls ck").split() == ["2", "3", "claims", "code", "journal", "lock"]
    assert megabytes(user, "ck") - megabytes(user, "ck/code") < 84
    user.run("sh -c 'cp -r ck copy && rm -r ck && chmod -R a-w copy'")
    assert before + user.run("ompi-restart --checkpoint-dir new copy") == expected


def test_space_comes_free_and_zeroes_and_patterns_take_little(user):
    job = user.start("mpirun --checkpoint-dir ck --checkpoint-keep 1 -n 2 scenarios rewrite").wait_for("turn")
    for _ in range(4):
        job.more().more().checkpoint()
    assert 20 < megabytes(user, "ck") - megabytes(user, "ck/code") < 35
    job.crash()
    program = "import array, time; a = bytearray(50 << 20); b = array.array('d', range(6 << 20)); print(1); " \
              "time.sleep(2); print(sum(a) + int(sum(b)))"
    user.start(["mpirun", "--checkpoint-dir", "small", "-n", 1, "python3", "-uc", program]).wait_for("1").term()
    assert megabytes(user, "small") - megabytes(user, "small/code") < 9
    assert user.run("ompi-restart small") == f"{sum(range(6 << 20))}\n"


def test_info_and_the_automatic_interval(user):
    job = user.start("mpirun --checkpoint-dir ck --checkpoint-interval auto -n 2 antics idle",
                     env={"OMPI_MCA_errmgr_host_mtbf": "0.1"})
    until(lambda: (user.home / "ck/2").exists(), "snapshots")
    job.term()
    info = user.run("ompi-restart --info ck")
    assert "Sequences: 3\n" in info and "\tProcesses: 2\n" in info and "\tCommand: antics idle\n" in info
    for manifest in json.loads(user.run("ompi-restart --json ck")):
        assert 0 < manifest["report"]["pause_ms"] <= manifest["report"]["durable_ms"] and manifest["report"]["bytes"]


@pytest.mark.parametrize("site, newest", [("dump", 0), ("twin", 0), ("flush", 0), ("seal", 0), ("commit", 0),
                                          ("committed", 1), ("drop", 1), ("remove", 1)])
def test_a_kill_at_every_step_of_the_store(user, site, newest):
    user.start("mpirun --checkpoint-dir ck --checkpoint-keep 1 -n 2 scenarios rewrite").wait_for("turn").term()
    user.touch("stall")
    job = user.start("ompi-restart ck", env={"REPRISE_FAULT": f"{site}:stall"}).wait_for("turn")
    tool = user.start(f"ompi-checkpoint {job.pid}")
    until(lambda: user.read("stall") == site, site)
    for pid in user.processes():
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)
    job.process.wait(), tool.process.wait()
    user.assert_idle()
    assert user.run("ompi-restart --verify ck").endswith(f"Snapshot {newest} is whole.\n")
    assert_goes_on(user)
    assert not list(user.home.glob("ck/*.partial"))


def damaged(good):
    middle = len(good) // 2
    return [good[:middle], good[:middle] + bytes([good[middle] ^ 1]) + good[middle + 1:], good[:-2] + b"??", None]


def test_damage_to_any_file_is_named_and_the_snapshot_before_is_used(user):
    job = user.start("mpirun --checkpoint-dir ck -n 2 sh -c 'exec 5>>log; echo a line >&5; exec scenarios rewrite'")
    job.wait_for("turn").checkpoint()
    job.more().more().term()
    (copy,) = [path for path in user.home.glob("ck/1/files/*") if path.stat().st_size]
    for path in [user.home / "ck/1" / name for name in ("manifest.json", "1.json", "1.1.pack")] + [copy]:
        good = path.read_bytes()
        for bad in damaged(good):
            path.unlink() if bad is None else path.write_bytes(bad)
            assert path.name in user.refusal("ompi-restart --seq 1 --verify ck")
            job = user.start("ompi-restart --seq 1 ck")
            assert job.finish(1) == "" and f"{path.name} is damaged" in job.err
            (user.home / "ck/head.json").unlink(missing_ok=True)
            job = user.start("ompi-restart ck").wait_for("turn")
            assert job.stop().endswith("done\n") and path.name in job.err and "trying snapshot 0" in job.err
            user.run("rm stop")
            user.write(path, good)
    for bad in damaged(user.read("ck/head.json").encode())[:3]:
        user.write("ck/head.json", bad)
        assert_goes_on(user)


@pytest.mark.parametrize("system", ["tmpfs -o size=80m", "ramfs"])
def test_a_full_disk_and_a_file_system_without_direct_io(user, system):
    need_root()
    user.enter_through("unshare", "--mount", "sh", "-ec",
                       f'mkdir ck; mount -t {system} none ck; chown {user.uid} ck; exec "$@"', "sh")
    holder = user.start("sh -c 'echo in; exec sleep 100'").wait_for("in")
    user.enter_through("nsenter", "-t", str(holder.pid), "--mount", f"--wdns={user.home}")
    job = user.start("mpirun --checkpoint-dir ck -n 2 scenarios rewrite").wait_for("turn")
    job.checkpoint()
    if "size" in system:
        user.run("sh -c 'cat /dev/zero >ck/filler; truncate -s -4M ck/filler'")
        assert "No space left" in user.refusal(f"ompi-checkpoint {job.more().more().pid}")
        assert len(user.processes("scenarios")) == 2
    assert_whole_turns(job.more().stop())
    user.run("rm stop")
    assert_goes_on(user)
    holder.process.kill()


@contextlib.contextmanager
def memory_limit(limit):
    """A cgroup of our own making, under the one that the tests run in."""
    groups = dict(line.split(":", 2)[1:] for line in proc("self", "cgroup").splitlines())
    old = "memory" in groups
    path = Path("/sys/fs/cgroup", "memory" + groups["memory"] if old else "", f"reprise-test-{os.getpid()}")
    path.mkdir()
    try:
        (path / ("memory.limit_in_bytes" if old else "memory.max")).write_text(str(limit))
        yield path, path / ("memory.oom_control" if old else "memory.events")
    finally:
        until(lambda: time.sleep(0.1) or not subprocess.call(["rmdir", path]), "the cgroup to be empty", patience=20)


def test_a_job_near_its_memory_limit(user):
    need_root()
    with memory_limit(1000 << 20) as (group, events):
        user.enter_through("sh", "-ec", f'echo $$ >{group}/cgroup.procs; exec "$@"', "sh")
        job = user.start("mpirun --checkpoint-dir ck -n 2 scenarios rewrite", env={"MEBIBYTES": "400"}).wait_for("turn")
        job.checkpoint()
        job.more().crash()
        job = user.start("ompi-restart ck").wait_for("turn")
        job.checkpoint()
        assert job.stop().endswith("done\n") and "oom_kill 0" in events.read_text()


def test_a_restart_runs_in_the_new_jobs_cgroup(user):
    need_root()
    with memory_limit(1 << 30) as (group, _):
        user.enter_through("sh", "-c", f'echo $$ >{group}/cgroup.procs; exec "$@"', "sh")
        job = user.start("mpirun --checkpoint-dir ck -n 1 scenarios rewrite").wait_for("turn")
        job.checkpoint()
        assert group.name in proc(user.rank(0), "cgroup")
        job.more().crash()
    user.entrance = []
    job = user.start("ompi-restart ck").wait_for("turn")
    assert proc(user.rank(0), "cgroup") == proc("self", "cgroup") and job.stop().endswith("done\n")


def test_a_draft_that_is_lost_takes_its_twins_along(user):
    """With a window, a rank's working directory is in the draft."""
    user.touch("stall")
    job = user.start("mpirun --checkpoint-dir ck -n 2 scenarios counters", env={"REPRISE_FAULT": "flush:stall"})
    job.wait_for("turn").wait_for_desk()
    tool = user.start(f"ompi-checkpoint {job.pid}")
    until(lambda: user.read("stall"), "the flush")
    user.run("sh -c 'rm -r ck/*.partial/work-0.partial stall'")
    tool.finish(1)
    job.checkpoint()
    assert len(user.processes("scenarios")) == 2
    assert_whole_turns(job.stop())


def test_a_snapshot_that_takes_the_number_of_a_removed_one_is_the_newest(user):
    job = user.start("mpirun --checkpoint-dir ck -n 2 scenarios wildcards").wait_for("turn")
    job.checkpoint()
    job.term()
    job = user.start("ompi-restart --seq 0 ck").wait_for("turn")
    user.run("rm -r ck/1")
    last = job.more().term().splitlines()[-1]
    assert user.start("ompi-restart ck").stop().startswith(f"turn {int(last.split()[1]) + 1}\n")


@pytest.mark.parametrize("finder", ["restart", "verify"])
def test_a_corrupt_snapshot_does_not_count_among_those_kept(user, finder):
    job = user.start("mpirun --checkpoint-dir ck --checkpoint-keep 2 -n 1 scenarios rewrite").wait_for("turn")
    job.checkpoint()
    job.more().checkpoint()
    pack = user.home / "ck/1/0.1.pack"
    pack.write_bytes(bytes(byte ^ 1 for byte in pack.read_bytes()[:4096]) + pack.read_bytes()[4096:])
    if finder == "restart":
        job.crash()
        job = user.start("ompi-restart ck").wait_for("trying snapshot 0").wait_for("turn")
    else:
        assert "is damaged" in user.start("ompi-restart --verify ck").failure()
    job.checkpoint()
    assert user.run("ompi-checkpoint --list ck").endswith("[0,1,2]\n")
    job.term()
    assert user.run("ompi-restart --verify ck") == "Snapshot 2 is whole.\nSnapshot 3 is whole.\n"
