"""What a job script does after a requeue, which job is requeued, and the steps that Reprise starts under Slurm."""
import os
import signal
import time

import pytest

import cluster as cluster_module
from support import STOPPED, until
from test_slurm import ONE_LINE, BatchJob

PROGRAM = "--bind-to none -n 1 sh -c 'echo ready; exec sleep 1000'"

# Only SIGKILL ends this script. Its last command is a builtin, and so runs at once if mpirun returns.
SCRIPT = f"trap : TERM; %s {PROGRAM}; echo $? >next-step"


def start_slurm(cluster, monkeypatch, node_names, settings=""):
    configuration = cluster_module.SLURM_CONFIG.replace("CPUs=2", "CPUs=2 RealMemory=4000") + "KillWait=8\n" + settings
    monkeypatch.setattr(cluster_module, "SLURM_CONFIG", configuration)
    cluster.add(*node_names)
    cluster.start_slurm()


def wait_for_output(user, text, count=1):
    until(lambda: user.read("batch.out").count(text) >= count, f"{text!r} in batch.out")


def wait_for_listening_step(user):
    until(lambda: len(user.processes("reprised")) == 3 or "listens" in user.read("batch.out"), "the listening step")
    assert "listens" not in user.read("batch.out")


def test_a_slurm_script_does_not_continue_after_a_requeue(user, cluster, monkeypatch):
    """The first warning is one that only the listening step gets, in an environment that srun rejects."""
    start_slurm(cluster, monkeypatch, ["n1"])
    inherited = "SLURM_EXACT=1 SLURM_MEM_PER_CPU=500 SLURM_MEM_PER_NODE=1000 SLURM_NTASKS_PER_GPU=1"
    job = BatchJob(user, "-n 2", SCRIPT % f"{inherited} {ONE_LINE} --checkpoint-signal USR1")
    wait_for_output(user, "ready")
    wait_for_listening_step(user)
    user.run(f"scancel --signal=USR1 {job.id}")
    job.wait_for("PENDING", 1)
    user.run(f"scancel {job.id}")
    assert "has been requeued" in user.read("batch.out") and not (user.home / "next-step").exists()


@pytest.mark.parametrize("option, command, state, restart_count", [("--requeue", "scontrol requeuehold", "PENDING", 1),
                                                                   ("", "scancel", "CANCELLED", 0)])
def test_a_script_does_not_continue_while_slurm_ends_it(user, cluster, monkeypatch, option, command, state,
                                                        restart_count):
    start_slurm(cluster, monkeypatch, ["n1"])
    job = BatchJob(user, "-n 2", SCRIPT % f"mpirun --checkpoint-dir ckpt {option}")
    wait_for_output(user, "ready")
    user.run(f"{command} {job.id}")
    job.wait_for(state, restart_count)
    assert "stopped at snapshot" in user.read("batch.out") and not (user.home / "next-step").exists()


def mock_commands(user, **scripts):
    """Returns an environment in which each command appends its arguments to the file calls, and runs its script."""
    user.touch("calls")
    for name, script in scripts.items():
        user.write(name, f'#!/bin/sh\necho {name} "$@" >>calls\n{script}\n', 0o755)
    return {"PATH": f"{user.home}:{user.environment['PATH']}"}


@pytest.mark.parametrize("variable, command", [("PBS_JOBID", "qrerun"), ("LSB_JOBID", "brequeue")])
@pytest.mark.parametrize("accepted", [True, False])
def test_a_pbs_or_lsf_script_continues_only_if_the_requeue_is_refused(user, variable, command, accepted):
    environment = {variable: "7", **mock_commands(user, **{command: "exit 0" if accepted else "exit 1"})}
    script = user.start(["sh", "-c", SCRIPT % ONE_LINE], env=environment).wait_for("ready")
    (launcher_pid,) = user.processes("mpirun")
    os.kill(launcher_pid, signal.SIGTERM)
    script.wait_for("been requeued")
    if accepted:
        time.sleep(0.5)
        assert not (user.home / "next-step").exists()
        script.crash()
    else:
        script.finish()
        assert user.read("next-step") == f"{STOPPED}\n"


@pytest.mark.parametrize("job_id, expected_id", [("9", "9"), ("5", "5_2")])
def test_the_variables_of_another_job_s_array_are_ignored(user, job_id, expected_id):
    environment = {"SLURM_JOB_ID": job_id, "SLURM_ARRAY_JOB_ID": "5", "SLURM_ARRAY_TASK_ID": "2", "OMPI_MCA_plm": "rsh",
                   **mock_commands(user, squeue="", scontrol="")}
    user.start(["sh", "-c", f"SLURM_TASK_PID=$$ exec {ONE_LINE} {PROGRAM}"], env=environment).wait_for("ready").term()
    calls = user.read("calls").splitlines()
    assert calls[-1] == f"scontrol requeue {expected_id}" and {call.split()[-1] for call in calls} == {expected_id}


@pytest.mark.parametrize("ending, expected", [("exit 1", "could not start"), ("exec cat", "has not started yet")])
def test_a_listening_step_that_does_not_start_is_reported(user, ending, expected):
    environment = {"SLURM_JOB_ID": "9", "OMPI_MCA_errmgr_host_timeout": "3",
                   **mock_commands(user, squeue="", srun=f"echo srun: no steps >&2; {ending}")}
    job = user.start("mpirun --checkpoint -n 1 antics after 0", env=environment).wait_for("ready")
    until(lambda: f"listens for Slurm's warnings {expected}: srun: no steps" in job.err, "the report", 20)
    assert job.stop() == "ready\ndone\n"


def test_a_daemon_s_step_has_the_whole_node_and_ranks_keep_the_variables(user, cluster, monkeypatch):
    start_slurm(cluster, monkeypatch, ["n1", "n2"])
    variables = "SRUN_CPUS_PER_TASK=1 SLURM_EXACT=1 SLURM_MEM_PER_NODE=700 SLURM_LABELIO=1"
    report = "echo $SLURMD_NODENAME $SLURM_CPUS_ON_NODE $SRUN_CPUS_PER_TASK $SLURM_MEM_PER_NODE"
    job = BatchJob(user, "-N 2 -n 2 -c 2", f"{variables} mpirun --bind-to none sh -c '{report}'; true")
    job.wait_for("COMPLETED")
    assert sorted(user.read("batch.out").splitlines()) == ["n1 2 1 700", "n2 2 1 700"]
