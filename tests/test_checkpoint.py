"""ompi-checkpoint and ompi-restart: what they print, what they keep, and how they fail."""
import os
import re
import signal
import stat

import pytest

from support import STOPPED, User, assert_whole_turns, need_root, state_of, until

BUSY = "-n 2 scenarios wildcards"


def snapshots(user, directory="ck"):
    return user.run(f"ompi-checkpoint --list {directory}").partition("\t")[2].strip()


def test_the_old_commands(user):
    job = user.start(f"mpirun -am ft-enable-cr {BUSY}").wait_for("turn")
    name = f"ompi_global_snapshot_{job.pid}.ckpt"
    assert job.checkpoint() == (0, name)
    assert job.checkpoint("--term") == (1, name)
    before = job.finish(STOPPED)
    assert user.run("ompi-checkpoint --list") == f"Snapshot Ref.: {name}\t[0,1]\n"
    assert stat.S_IMODE((user.home / name).stat().st_mode) == 0o700
    job = user.start(f"ompi-restart {name}")
    assert job.checkpoint() == (2, name)
    assert_whole_turns(before + job.stop())


def test_output_is_an_undisturbed_runs_however_often_a_snapshot_restarts(user):
    expected = user.run("mpirun -n 3 heat 4 1500")
    before = user.start("mpirun --checkpoint-dir ck -n 3 heat 4 1500").wait_for("step").term()
    assert before != expected
    for _ in range(2):
        assert before + user.run("ompi-restart ck") == expected


def test_root_can_do_the_same(stage):
    need_root()
    with User(stage, uid=None) as root:
        before = root.start(f"mpirun --checkpoint-dir ck {BUSY}").wait_for("turn").term()
        assert_whole_turns(before + root.start("ompi-restart ck").stop())


@pytest.mark.parametrize("antic", ["late", "finalizing", "after"])
def test_ranks_before_init_and_after_finalize(user, antic):
    job = user.start(f"mpirun --checkpoint-dir ck -n 3 antics {antic}").wait_for("ready")
    job.checkpoint()
    assert job.term() + user.start("ompi-restart ck").stop() == "ready\ndone\n"


def test_a_wrapper_script_is_saved_with_its_rank(user):
    user.write("wrapper", '#!/bin/sh\n"$@" | cat\necho after >&2\n', 0o755)
    before = user.start("mpirun --checkpoint-dir ck -n 2 ./wrapper scenarios wildcards").wait_for("turn").term()
    job = user.start("ompi-restart ck")
    assert_whole_turns(before + job.stop())
    assert job.err == "after\nafter\n"


def test_stop_holds_the_ranks_until_sigcont(user):
    job = user.start(f"mpirun --checkpoint {BUSY}").wait_for("turn")
    job.checkpoint("--stop")
    until(lambda: state_of(user.rank(0)) == state_of(user.rank(1)) == "T", "the ranks to stop")
    job.process.send_signal(signal.SIGCONT)
    assert_whole_turns(job.stop())


@pytest.mark.parametrize("options, number", [("", signal.SIGTERM), ("--checkpoint-signal USR2", signal.SIGUSR2)])
def test_a_signal_stops_the_job_at_a_snapshot(user, options, number):
    job = user.start(f"mpirun --checkpoint-dir ck {options} {BUSY}").wait_for("turn")
    job.process.send_signal(number)
    assert_whole_turns(job.finish(STOPPED) + user.start("ompi-restart ck").stop())


def test_periodic_snapshots_are_pruned_and_requested_ones_are_not(user):
    job = user.start(f"mpirun --checkpoint-dir ck --checkpoint-interval 0.05 {BUSY}").wait_for("turn")
    asked, _ = job.checkpoint()
    until(lambda: max(int(path.name) for path in user.home.glob("ck/*") if path.name.isdigit()) > asked + 4, "more")
    assert_whole_turns(job.stop())
    kept = [int(number) for number in snapshots(user)[1:-1].split(",")]
    assert kept == [asked, kept[-1] - 1, kept[-1]]


def test_the_newest_snapshot_follows_the_line_that_ran_last(user):
    job = user.start(f"mpirun --checkpoint-dir ck {BUSY}").wait_for("turn")
    job.checkpoint()
    job.wait_for(f"turn {job.out.count('turn') + 5}\n").term()
    first = user.start("ompi-restart --seq 0 ck").stop().splitlines()[0]
    assert user.run("ompi-restart ck").splitlines()[0] == first
    assert user.run("ompi-restart --seq 1 ck").splitlines()[0] != first


def test_requests_at_the_same_time_are_all_answered(user):
    job = user.start(f"mpirun --checkpoint {BUSY}").wait_for("turn")
    for tool in [user.start(f"ompi-checkpoint --status {job.pid}") for _ in range(5)]:
        assert tool.finish().startswith("Snapshot Ref.:") and "Finished" in tool.err
    assert_whole_turns(job.stop())


def test_a_restart_from_a_read_only_place(user):
    before = user.start(f"mpirun --checkpoint-dir ck {BUSY}").wait_for("turn").term()
    user.run("chmod -R a-w ck")
    assert "--checkpoint-dir" in user.refusal("ompi-restart ck")
    before += user.start("ompi-restart --checkpoint-dir new ck").wait_for("turn").term()
    assert_whole_turns(before + user.start("ompi-restart new").stop())


def test_wrong_pids(user):
    job = user.start("mpirun -n 2 antics idle").wait_for("ready")
    assert "without --checkpoint" in user.refusal(f"ompi-checkpoint {job.pid}")
    assert "not a running mpirun" in user.refusal(f"ompi-checkpoint {user.rank(0)}")
    assert "no process" in user.refusal("ompi-checkpoint 2000000000")
    assert "not a process ID" in user.refusal("ompi-checkpoint soon")
    job.stop()


@pytest.mark.parametrize("criu, message", [
    (None, "No such file"),
    ("#!/bin/sh\necho out of order >&2; exit 1\n", "out of order"),
    ("#!/bin/sh\n", "restored nothing"),
])
def test_a_bad_criu_fails_at_launch(user, criu, message):
    if criu:
        user.write("criu", criu, 0o755)
    assert message in user.refusal("mpirun --checkpoint --mca crs_criu_path ./criu -n 2 echo ran")
    assert user.run("mpirun --mca crs_criu_path ./criu -n 1 echo ran") == "ran\n"


# Once told to, it takes hold of a process as CRIU does, and waits for it while it is killed.
UNLUCKY_CRIU = """#!/usr/bin/python3
import ctypes, os, sys
if not os.path.exists("{home}/unlucky"):
    os.execv("{criu}", sys.argv)
(root,) = [int(word[7:]) for word in sys.argv if word.startswith("--tree=")]
for thread in os.listdir(f"/proc/{{root}}/task"):
    assert ctypes.CDLL(None).ptrace(0x4206, int(thread), None, None) == 0
os.kill(root, 9)
os.waitpid(root, 0x40000000)
"""


def test_a_rank_that_is_killed_during_its_dump_ends_the_job(user):
    (criu,) = re.findall(r"CRIU: .*?(/\S+)", user.run("reprise-check"))
    user.write("criu", UNLUCKY_CRIU.format(home=user.home, criu=criu), 0o755)
    job = user.start(f"mpirun --checkpoint-dir ck --mca crs_criu_path ./criu {BUSY}").wait_for("turn")
    user.touch("unlucky")
    user.refusal(f"ompi-checkpoint {job.pid}")
    assert re.search(r"rank \d on .* was killed by signal 9", job.failure())


def test_a_broken_criu_on_the_path_is_passed_over(user):
    user.write("criu", "#!/bin/sh\nexit 1\n", 0o755)
    path = f"{user.home}:{user.environment['PATH']}"
    assert user.run("mpirun --checkpoint -n 1 echo ran", env={"PATH": path}) == "ran\n"


def test_directories_that_cannot_be_used(user):
    user.run("mkdir -m 500 shut")
    assert "shut" in user.refusal("mpirun --checkpoint-dir shut/ck echo ran")
    assert "shut" in user.refusal("mpirun --checkpoint --mca snapc_base_global_snapshot_dir shut echo ran")
    job = user.start(f"mpirun --checkpoint-dir ck {BUSY}").wait_for("turn")
    job.checkpoint()
    assert "in use" in user.refusal("ompi-restart ck")
    user.run("chmod 500 ck")
    assert "Permission denied" in user.refusal(f"ompi-checkpoint --term {job.pid}")
    user.run("chmod 700 ck")
    assert_whole_turns(job.stop())
    assert "another run" in user.refusal("mpirun --checkpoint-dir ck echo ran")
    assert "nowhere" in user.refusal("ompi-restart nowhere")
    assert "no complete snapshot 7" in user.refusal("ompi-restart --seq 7 ck")


STEPS = ["node-quiesce", "node-detach", "node-freeze", "node-save", "node-flush", "commit"]


@pytest.mark.parametrize("option", ["", "--term"])
@pytest.mark.parametrize("site", STEPS)
def test_a_failed_checkpoint_leaves_the_job_running(user, site, option):
    job = user.start(f"mpirun --checkpoint-dir ck {BUSY}", env={"REPRISE_FAULT": f"{site}:fail:2"}).wait_for("turn")
    job.checkpoint()
    assert "the job goes on" in user.refusal(f"ompi-checkpoint {option} {job.pid}")
    assert snapshots(user) == "[0]" and not list(user.home.glob("ck/*.partial"))
    assert job.checkpoint()[0] == 1
    assert_whole_turns(job.stop())
    assert user.run("ompi-restart --seq 0 ck").endswith("done\n")


@pytest.mark.parametrize("fault", ["dump:fail", "dump:kill", "flush:fail", "flush:kill"])
def test_a_failed_worker_leaves_the_job_running(user, fault):
    job = user.start(f"mpirun --checkpoint-dir ck {BUSY}", env={"REPRISE_FAULT": fault}).wait_for("turn")
    assert "the job goes on: rank" in user.refusal(f"ompi-checkpoint --term {job.pid}")
    assert_whole_turns(job.stop())


@pytest.mark.parametrize("site", STEPS)
def test_a_crash_during_a_checkpoint_leaves_the_last_snapshot_whole(user, site):
    job = user.start(f"mpirun --checkpoint-dir ck {BUSY}", env={"REPRISE_FAULT": f"{site}:kill:2"}).wait_for("turn")
    job.checkpoint()
    assert "the job ended" in user.refusal(f"ompi-checkpoint {job.pid}")
    assert job.process.wait() not in (0, STOPPED)
    user.assert_idle()
    assert snapshots(user) == "[0]"
    assert user.start("ompi-restart ck").stop().endswith("done\n")
    assert not list(user.home.glob("ck/*.partial"))


def test_a_stopped_rank_fails_the_checkpoint_and_no_more(user):
    job = user.start(f"mpirun --checkpoint --mca snapc_full_max_wait_time 0.3 {BUSY}").wait_for("turn")
    os.kill(user.rank(1), signal.SIGSTOP)
    assert "stand still" in user.refusal(f"ompi-checkpoint {job.pid}")
    os.kill(user.rank(1), signal.SIGCONT)
    job.wait_for(f"turn {job.out.count('turn') + 2}\n").checkpoint()
    assert_whole_turns(job.stop())


def test_a_half_written_or_damaged_snapshot_is_refused(user):
    before = user.start(f"mpirun --checkpoint-dir ck {BUSY}").wait_for("turn").term()
    (code,) = user.home.glob("ck/code/*/libmpi_abi.so.1")
    code.chmod(0o700)
    for path in [user.home / "ck/0/manifest.json", user.home / "ck/0/1.json", code]:
        good = path.read_bytes()
        middle = len(good) // 2
        for bad in (good[:middle], good[:middle] + bytes([good[middle] ^ 1]) + good[middle + 1:]):
            path.write_bytes(bad)
            assert str(path.parent).rpartition("/")[2] in user.refusal("ompi-restart ck")
        path.write_bytes(good)
    user.run("mv ck/0 ck/0.partial")
    assert "no complete snapshot" in user.refusal("ompi-restart ck")
    user.run("mv ck/0.partial ck/0")
    assert "rank" in user.refusal("ompi-restart ck", env={"REPRISE_FAULT": "restore:fail"})
    assert_whole_turns(before + user.start("ompi-restart ck").stop())
