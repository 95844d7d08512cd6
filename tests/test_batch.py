"""--resume, --deadline and --requeue, and the hooks as each batch system documents its calls."""
import os
import re
import signal
import subprocess
import time

import pytest

from support import STOPPED, assert_whole_turns, need_root, state_of, until

RESUME = "mpirun --checkpoint-dir ck --resume"
LOGGER = "-n 1 sh -c 'echo line >>log; echo ready; until [ -e stop ]; do sleep 0.01; done; antics after 7'"


def test_resume_starts_goes_on_and_never_runs_a_finished_job_again(user):
    command = f"{RESUME} {LOGGER}"
    user.start(command).wait_for("ready").crash()
    assert user.start(command).wait_for("ready").term() == "ready\n"
    assert "another command (-n 1 sh -c" in user.refusal(f"{RESUME} -n 1 antics idle")
    assert "another command" in user.refusal(command.replace("-n 1", "-n 2"))
    user.touch("stop")
    assert user.run(command, status=7) == "ready\ndone\n" and user.read("log") == "line\n"
    assert "has finished, with status 7" in user.refusal(command, status=7)
    assert "another command" in user.refusal(f"{RESUME} -n 1 true")
    assert user.run("ompi-restart ck", status=7) == "ready\ndone\n"


def test_starting_over_takes_back_local_files_under_any_name_of_the_host(user, cluster):
    command = f"{RESUME} --host 127.0.0.1 {LOGGER.replace('>>log', '>>/dev/shm/log')}"
    for _ in range(2):
        user.start(command).wait_for("ready").crash()
    assert user.run("cat /dev/shm/log") == "line\n"


def test_resume_without_any_snapshot(user):
    assert "--checkpoint-dir" in user.refusal("mpirun --resume true")
    assert "no-such" in user.refusal(f"{RESUME} -n 1 no-such", status=127)
    assert user.run(f"{RESUME} -n 1 echo ran") == "ran\n"
    assert "has finished" in user.refusal(f"{RESUME} -n 1 echo ran", status=0)
    assert "another run" in user.refusal("mpirun --checkpoint-dir ck -n 1 echo ran")


def test_resume_of_several_programs_on_other_hosts(user, cluster):
    cluster.add("a", "b", "c")
    programs = "-n 1 scenarios flood : -n 1 scenarios flood"
    output = user.start(f"{RESUME} --host a,b {programs}").wait_for("turn").term()
    job = user.start(f"{RESUME} --host c:2 {programs}").wait_for("turn")
    assert job.hosts() == ["c", "c"]
    assert_whole_turns(output + job.stop())


def test_recovery_without_a_snapshot_takes_files_back_too(user):
    job = user.start(f"mpirun --recover 1 {LOGGER}").wait_for("ready")
    os.kill(min(user.processes("sh")), signal.SIGKILL)
    until(lambda: job.out.count("ready") == 2, "the second start")
    user.touch("stop")
    job.finish(7)
    assert user.read("log") == "line\n"


def test_of_launchers_that_start_at_once_only_one_runs(user):
    user.start(f"{RESUME} -n 1 antics idle").wait_for("ready").term()
    jobs = [user.start(f"{RESUME} -n 1 antics idle") for _ in range(6)]
    until(lambda: sum(job.process.poll() is None for job in jobs) == 1, "all but one to end")
    assert all("in use by a running job" in job.err for job in jobs if job.process.poll())
    (winner,) = [job for job in jobs if job.process.poll() is None]
    assert winner.stop() == "done\n"


def test_claims_where_locks_do_not_reach_other_hosts(user):
    def seem_to_be_elsewhere():
        (user.home / "ck/lock").unlink()
        with max(user.home.glob("ck/claims/*")).open("r+") as claim:
            claim.write("another kernel")

    command = f"{RESUME} --mca errmgr_host_timeout 1.5 -n 1 antics idle"
    first = user.start(command).wait_for("ready")
    first.checkpoint()
    seem_to_be_elsewhere()
    assert f"process {first.pid} on" in user.refusal(command)
    first.process.send_signal(signal.SIGSTOP)
    second = user.start(command)
    second.checkpoint()
    first.process.send_signal(signal.SIGCONT)
    first.finish(1)
    assert "taken over" in first.err and second.stop() == "done\n"


@pytest.mark.parametrize("option", ["--deadline 3", ""])
def test_a_deadline(user, option):
    output = ""
    for _ in range(2):
        slurm = {} if option else {"SLURM_JOB_ID": "1", "SLURM_JOB_END_TIME": str(int(time.time()) + 4)}
        job = user.start(f"{RESUME} {option} -n 2 scenarios flood", env={**slurm, "OMPI_MCA_plm": "rsh"})
        output += job.finish(STOPPED)
    assert "stopped at snapshot 2" in job.err  # the first run has also tried one out
    assert_whole_turns(output + user.start(f"{RESUME} -n 2 scenarios flood").stop())


@pytest.mark.parametrize("variables, expected", [
    ({"PBS_JOBID": "7.server"}, "qrerun 7.server\n"),
    ({"LSB_JOBID": "7", "LSB_JOBINDEX": "0"}, "brequeue 7\n"),
    ({"LSB_JOBID": "7", "LSB_JOBINDEX": "3"}, "brequeue 7[3]\n"),
    ({}, ""),
])
def test_requeue(user, variables, expected):
    user.touch("calls")
    for name in ("qrerun", "brequeue"):
        user.write(name, f'#!/bin/sh\necho {name} "$@" >>calls\n', 0o755)
    environment = {**variables, "PATH": f"{user.home}:{user.environment['PATH']}"}
    user.start(f"{RESUME} --requeue -n 1 antics after 85", env=environment).wait_for("ready").term()
    user.touch("stop")
    user.run(f"{RESUME} --requeue -n 1 antics after 85", env=environment, status=85)
    assert user.read("calls") == expected


def job_script(user):
    user.write("job", "mpirun --checkpoint-dir \"it's here\" -n 2 scenarios flood; echo $? >went-on\n")
    return user.start("sh -c '(sleep 0; . ./job; sleep 5)'").wait_for("turn")


def test_the_pbs_actions(user, stage, tmp_path):
    need_root()
    config = (stage / "install/share/reprise/pbs-mom.config").read_text()
    actions = dict(re.findall(r"^\$action (\w+) \d+ !/usr/local/bin/(.*)", config, re.M))

    def action(name, session, uid=user.uid):
        values = {"%uid": uid, "%gid": user.uid, "%sid": session, "%path": tmp_path / "7.CK/00000001"}
        return subprocess.Popen([str(values.get(word, word)) for word in actions[name].split()], text=True,
                                env=user.environment, cwd="/", stdout=subprocess.PIPE, stderr=subprocess.PIPE)

    job = job_script(user)
    assert action("checkpoint", job.pid).wait() == 0
    stranger = action("checkpoint_abort", job.more().pid, user.uid + 1)
    assert stranger.wait() == 1 and "not running Reprise's mpirun" in stranger.stderr.read()
    assert action("checkpoint_abort", job.more().pid).wait() == 0
    before = job.finish(-signal.SIGKILL)
    restarted = action("restart", job.pid)
    line = restarted.stdout.readline()
    assert {os.stat(f"/proc/{pid}").st_uid for pid in user.processes()} == {user.uid}
    user.touch("stop")
    assert_whole_turns(before + line + restarted.stdout.read())
    assert restarted.wait() == 0 and {path.lstat().st_uid for path in user.home.rglob("*")} == {user.uid}


def test_the_lsf_method(user):
    job = job_script(user)
    user.run(f"echkpnt.reprise -c -f -d lsf/7 -x {job.pid}")
    user.run(f"echkpnt.reprise -s {job.more().pid}", env={"LSB_CHKPNT_DIR": "lsf/7"})
    until(lambda: state_of(user.rank(0)) == "T", "the ranks to stop")
    os.killpg(job.pid, signal.SIGCONT)
    user.run(f"echkpnt.reprise -k -d lsf/7 {job.more().pid}")
    before = job.finish(-signal.SIGKILL)
    assert "not running" in user.refusal(f"echkpnt.reprise -d lsf/7 {job.pid}")
    assert "no checkpoint" in user.refusal("erestart.reprise lsf")
    user.assert_idle()
    assert user.run("erestart.reprise -c -f lsf/7") == "" and not user.processes()
    name, _, command = user.read("lsf/7/.restart_cmd").partition("=")
    assert name == "LSB_RESTART_CMD"
    assert_whole_turns(before + user.start(["sh", "-c", command]).stop())


SIMULATION = """#!/bin/sh
mkdir -p results; echo begun >>results/log
for stage in $(seq 60); do echo $stage >>$PWD/results/log; sleep 0.05; done
"""


def test_as_htcondor_runs_it(user, stage):
    """It runs the same command after each exit with the checkpoint's code. After an eviction that is in another
    sandbox, which has only the input and the files that were transferred at the last such exit."""
    submit = dict(re.findall(r"^(\w+) = (.*)", (stage / "install/share/reprise/htcondor.sub").read_text(), re.M))
    arguments = submit["arguments"].replace("$(request_cpus)", "1").replace("1h", "1.5")
    kept = submit["transfer_checkpoint_files"].replace(",", "")
    user.write(submit["transfer_input_files"], SIMULATION, 0o755)
    user.run("mkdir spool")

    def start(sandbox):
        user.run(["sh", "-ec", f"[ -d {sandbox} ] || cp -RL spool {sandbox}; cp -n simulation {sandbox}"])
        return user.start(["sh", "-c", f"cd {sandbox}; exec {os.path.basename(submit['executable'])} {arguments}"])

    start("dir_1").finish(int(submit["checkpoint_exit_code"]))
    user.run(["sh", "-c", f"cd dir_1; cp -RL {kept} ../spool"])
    job, length = start("dir_1"), len(user.read("dir_1/results/log"))
    until(lambda: len(user.read("dir_1/results/log")) > length, "progress")
    job.crash()
    user.run("rm -r dir_1")
    while (job := start("dir_2")).process.wait() == STOPPED:
        pass
    job.finish()
    assert user.read("dir_2/results/log").split() == ["begun", *map(str, range(1, 61))]


def test_as_the_first_process_of_a_container(user, stage):
    need_root()
    manifest = (stage / "install/share/reprise/kubernetes.yaml").read_text()
    command = re.search(r"command: \[(.*)\]", manifest)[1].replace(",", "").replace("simulation", "scenarios flood")
    user.enter_through("unshare", "--pid", "--fork", "--mount-proc", "--kill-child")
    job = user.start(command).wait_for("turn")
    os.kill(*user.processes("mpirun"), signal.SIGTERM)
    assert_whole_turns(job.finish(STOPPED) + user.start(command).stop())
