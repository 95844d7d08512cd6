"""A batch system's warning stops the job at a snapshot, wherever it lands."""
import contextlib
import os
import signal

import pytest

from support import STOPPED, assert_whole_turns, proc, second_stage, until

WRAPPED = "sh -c 'chores handler | cat; echo after >&2'"


def send(pids, number):
    for pid in pids:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, number)


@pytest.mark.parametrize("options, number", [("", signal.SIGTERM), ("--checkpoint-signal USR1", signal.SIGUSR1)])
@pytest.mark.parametrize("target", ["outer daemon", "inner daemon", "ranks", "all"])
def test_wherever_the_signal_lands(user, target, options, number):
    output = ""
    for command in (f"mpirun --checkpoint-dir ck {options} -n 2 {WRAPPED}", "ompi-restart ck"):
        job = user.start(command)
        job.wait_for("ready") if not output else job.checkpoint()
        daemons = sorted(user.processes("reprised"), key=lambda pid: "\t1\nNSpgid" in proc(pid, "status"))
        send({"outer daemon": daemons[:1], "inner daemon": daemons[1:], "all": user.processes(),
              "ranks": user.processes(OMPI_COMM_WORLD_RANK=1)}[target], number)
        output += job.finish(STOPPED)
    job = user.start("ompi-restart ck")
    assert output + second_stage(user, job) == "ready\nworked\n" and job.err == "after\nafter\n"


def storm(user, job):
    """Signals every process until the job has gone, CRIU among them. Returns their names."""
    names = set()
    while job.process.poll() is None:
        pids = user.processes()
        names |= {proc(pid, "cmdline").partition("\0--no-default")[0].rpartition("\0")[2] for pid in pids}
        send(pids, signal.SIGCONT), send(pids, signal.SIGTERM)
    return names


def test_a_storm_of_signals_makes_one_snapshot(user):
    output, names = "", set()
    for number in range(4):
        job = user.start("ompi-restart ck" if number else "mpirun --checkpoint-dir ck -n 2 sh -c 'scenarios flood; :'")
        names |= storm(user, job.wait_for("turn"))
        output += job.finish(STOPPED)
        assert f"stopped at snapshot {number}" in job.err
    assert "dump" in names
    assert_whole_turns(output + user.start("ompi-restart ck").wait_for("turn").stop())


def test_a_storm_from_the_first_moment_of_a_start_and_of_a_restart(user):
    for command in ("mpirun --checkpoint-dir ck -n 2 sh -c 'chores handler; :'", "ompi-restart ck"):
        job = user.start(command)
        job.wait_for_desk()
        storm(user, job)
        job.finish(STOPPED)
    assert second_stage(user, user.start("ompi-restart ck")).endswith("worked\n")


@pytest.mark.parametrize("target", ["relay", "all"])
def test_on_several_hosts(user, cluster, target):
    cluster.add("a", "b")
    job = user.start(f"mpirun --checkpoint-dir ck --checkpoint-signal XCPU --host a,b {WRAPPED}").wait_for("ready")
    send([cluster.daemon("b", "relay")] if target == "relay" else user.processes(), signal.SIGXCPU)
    assert job.finish(STOPPED) + second_stage(user, user.start("ompi-restart ck")) == "ready\nworked\n"


def test_a_signal_to_a_rank_before_mpi_init_takes_effect_there(user):
    job = user.start("mpirun --checkpoint-dir ck -n 2 antics late").wait_for("ready")
    send([user.rank(0)], signal.SIGTERM)
    job.checkpoint()
    user.touch("stop")
    until(lambda: job.process.poll() is not None, "the end")
    assert job.process.returncode in (0, STOPPED) and (job.process.returncode or job.out == "ready\ndone\n")
    assert user.run("ompi-restart --seq 0 ck") == "done\n"


def test_a_signal_to_a_rank_after_mpi_finalize_is_ignored(user):
    job = user.start("mpirun --checkpoint-dir ck -n 2 antics after").wait_for("ready")
    send([user.rank(0)], signal.SIGTERM)
    assert job.stop() == "ready\ndone\n"


def test_ctrl_c_ends_the_job_at_once_and_reaches_its_handler(user):
    job = user.start(["mpirun", "--checkpoint-dir", "ck", "-n", 1, "bash", "-c",
                      "trap 'echo caught; exit' TERM; echo ready; sleep 100 & wait"]).wait_for("ready")
    job.process.send_signal(signal.SIGINT)
    assert job.finish(128 + signal.SIGINT) == "ready\ncaught\n" and not (user.home / "ck").exists()


OWN_USE = """\
sleep 100 & sleep 0.1; kill $!; wait $!; echo $?
timeout 0.1 sleep 100; echo $?
python3 -c '
import os, signal, subprocess, time
child = subprocess.Popen(["sleep", "100"])
time.sleep(0.1), child.terminate(), print(child.wait())
signal.signal(signal.SIGTERM, lambda number, _: print("handled", number))
signal.raise_signal(signal.SIGTERM)
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
os.kill(os.getpid(), signal.SIGTERM)
print(int(signal.sigwait([signal.SIGTERM])))'
"""


def test_the_job_can_still_use_sigterm_itself(user):
    user.write("own", f"echo ready; until [ -e stop ]; do sleep 0.01; done\n{OWN_USE}")
    user.start("mpirun --checkpoint-dir ck -n 1 sh own").wait_for("ready").term()
    assert user.start("ompi-restart ck").stop() == "143\n124\n-15\nhandled 15\n15\n"
