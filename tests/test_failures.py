"""Ranks, daemons and hosts that fail, with and without --recover."""
import os
import signal
import subprocess
import time

import pytest

from support import assert_whole_turns, until

HASTY = "--mca errmgr_host_timeout 2"
HOSTS = "--host a,b:2,c"
HEAT = "heat 1 5000"

FAILURES = {
    "rank": lambda cluster: os.kill(cluster.user.rank(2), signal.SIGKILL),
    "node": lambda cluster: os.kill(cluster.daemon("b", "node"), signal.SIGKILL),
    "relay": lambda cluster: os.kill(cluster.daemon("b", "relay"), signal.SIGKILL),
    "network": lambda cluster: cluster.cut_off("b"),
    "power": lambda cluster: cluster.delete("b"),
}


@pytest.mark.parametrize("failure, message", [
    ("rank", "rank 2 on b was killed by signal 9"),
    ("node", "daemon on b was killed by signal 9 (Killed); it had ranks 1-2"),
    ("relay", "daemon on b has broken; it had ranks 1-2"),
    ("network", "b has been silent for 2 s (errmgr_host_timeout); it had ranks 1-2"),
])
def test_without_recover_the_job_ends_and_says_why(user, cluster, failure, message):
    cluster.add("a", "b", "c")
    job = user.start(f"mpirun {HASTY} {HOSTS} scenarios flood").wait_for("turn")
    FAILURES[failure](cluster)
    assert job.process.wait(20) not in (0, 85) and message in job.err, job.err
    until(lambda: not cluster.processes("b"), "the host to clear itself", patience=10)


def test_daemons_end_when_mpirun_is_killed(user, cluster):
    cluster.add("a", "b", "c")
    user.start(f"mpirun --mca routed_radix 1 {HOSTS} sh -c 'setsid sleep 1000 & antics idle'").wait_for("ready").crash()


def test_a_stopped_mpirun_harms_nobody(user, cluster):
    cluster.add("a", "b", "c")
    job = user.start(f"mpirun {HASTY} --recover 1 {HOSTS} scenarios flood").wait_for("turn")
    job.process.send_signal(signal.SIGSTOP)
    time.sleep(4)
    job.process.send_signal(signal.SIGCONT)
    assert_whole_turns(job.more().stop())
    assert job.err == ""


def test_a_broken_connection_is_never_passed_over(user, cluster):
    cluster.add("a", "b")
    job = user.start("mpirun --host a,b scenarios flood").wait_for("turn")
    cluster.cut_off("b", "ip saddr 10.77.0.2 ip protocol tcp reject with tcp reset", "accept")
    job.finish(1)
    assert "has lost its connection to rank" in job.err


@pytest.fixture(scope="module")
def answers():
    return {}


def assert_same_answer(user, answers, output):
    """Lines that were printed after the snapshot come again."""
    if HEAT not in answers:
        answers[HEAT] = user.run(f"mpirun -n 4 {HEAT}")
    assert list(dict.fromkeys(output.splitlines())) == answers[HEAT].splitlines()


@pytest.mark.parametrize("moment", ["running", "checkpointing"])
@pytest.mark.parametrize("failure", FAILURES)
def test_recovery(user, cluster, answers, failure, moment):
    cluster.add("a", "b", "c")
    job = user.start(f"mpirun {HASTY} --checkpoint-dir ck --checkpoint-interval 0.3 --recover 1 {HOSTS} {HEAT}",
                     env={"REPRISE_FAULT": "dump:stall"})
    until(lambda: (user.home / "ck/0").exists(), "a snapshot")
    if moment == "checkpointing":
        user.touch("stall")
        until(lambda: user.read("stall"), "a dump")
    FAILURES[failure](cluster)
    job.wait_for("recovering (1 of at most 1 times)")
    (user.home / "stall").unlink(missing_ok=True)
    job.wait_for("going back to snapshot").more()
    assert ("b" in job.hosts()) == (failure not in ("network", "power"))
    assert_same_answer(user, answers, job.finish())


def test_recovery_when_a_host_inside_the_tree_is_lost(user, cluster, answers):
    cluster.add("a", "b", "c")
    job = user.start(f"mpirun {HASTY} --mca routed_radix 1 --checkpoint --recover 1 {HOSTS} {HEAT}").wait_for("step")
    job.checkpoint()
    cluster.delete("b")
    assert_same_answer(user, answers, job.finish())


@pytest.mark.parametrize("way", ["cut off", "deaf", "frozen"])
def test_a_host_that_comes_back_harms_nothing(user, cluster, way):
    cluster.add("a", "b")
    job = user.start(f"mpirun {HASTY} --checkpoint-dir ck --recover 1 --host a,b antics journal").wait_for("ready")
    job.checkpoint()
    victims = cluster.processes("b")
    for pid in victims if way == "frozen" else []:
        os.kill(pid, signal.SIGSTOP)
    if way != "frozen":
        cluster.cut_off("b", outgoing="accept" if way == "deaf" else "oifname eth0 drop")
    job.wait_for("going back")
    assert not cluster.processes("b", "antics")
    for pid in cluster.processes("b"):
        os.kill(pid, signal.SIGCONT)
    if way != "frozen":
        cluster.reconnect("b")
    job.checkpoint()
    job.stop()
    for lines in (user.read(f"journal-{rank}").split() for rank in (0, 1)):
        assert lines and lines == [str(number) for number in range(len(lines))]


@pytest.mark.parametrize("antic, status", [("abort 7", 7), ("exit 3", 3)])
def test_a_programs_own_end_is_no_failure(user, antic, status):
    job = user.start(f"mpirun --recover 3 -n 2 antics {antic}")
    job.finish(status)
    assert "recovering" not in job.err


def test_recoveries_are_counted(user):
    job = user.start("mpirun --recover 2 -n 2 antics signal 9")
    job.finish(137)
    assert job.err.count("recovering") == job.err.count("starts from its beginning") == 2


def test_recovery_repeats_input_from_a_pipe(user):
    job = user.start("mpirun --recover 1 -n 1 sh -c 'while read x; do s=$s$x; echo $s; done'", stdin=subprocess.PIPE)
    for line in (b"a\n", b"b\n"):
        job.process.stdin.write(line)
        job.process.stdin.flush()
        job.more()
        if line == b"a\n":
            job.checkpoint()
    os.kill(user.rank(0), signal.SIGKILL)
    job.process.stdin.write(b"c\n")
    job.process.stdin.close()
    assert job.finish() == "a\nab\nab\nabc\n"
