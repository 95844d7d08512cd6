"""mpirun on one host: streams, signals, exit statuses, binding and parameters."""
import os
import signal
import subprocess

import pytest

from support import SOURCE, need_root, state_of, until


def test_several_programs_make_one_job(user):
    lines = sorted(user.run("mpirun -n 1 antics hello : -np 2 antics hello").splitlines())
    assert [line.partition(":")[0] for line in lines] == [
        "rank 0 of 3 in program 0", "rank 1 of 3 in program 1", "rank 2 of 3 in program 1"]


def test_environment_directory_and_tags(user):
    output = user.run("""mpirun -x A=1 -x B --wdir /usr --tag-output -n 2 sh -c 'echo $A $B $PWD'""", env={"B": "b c"})
    assert sorted(output.splitlines()) == ["[1,0]<stdout>:1 b c /usr", "[1,1]<stdout>:1 b c /usr"]


def test_lines_of_different_ranks_do_not_mix(user):
    lines = user.run("mpirun -n 4 antics lines").splitlines()
    for rank in range(4):
        own = [line for line in lines if line.startswith(f"rank {rank} ")]
        assert own == [f"rank {rank} line {i} {i:0100}" for i in range(20000)]


def test_input_goes_to_rank_0(user):
    text = "".join(f"{i}\n" for i in range(200000))
    with user.write("in", text).open() as stdin:
        assert user.run("mpirun -n 3 cat", stdin=stdin) == text


def test_a_closed_pipe_ends_the_job(user):
    assert user.run("sh -c 'mpirun -n 2 yes | head -n 1'") == "y\n"


@pytest.mark.parametrize("antic, status, message", [
    ("abort 7", 7, "rank 2 called MPI_Abort with error code 7"),
    ("abort 256", 1, "error code 256"),
    ("exit 3", 3, "exited with status 3 without calling MPI_Finalize"),
    ("exit 0", 1, "without calling MPI_Finalize"),
    ("signal 11", 139, "was killed by signal 11"),
    ("never-init", 1, "without calling MPI_Init"),
])
def test_a_rank_that_fails_ends_the_job(user, antic, status, message):
    job = user.start(f"mpirun -n 3 antics {antic}")
    job.finish(status)
    assert message in job.err


def test_a_status_after_finalize_does_not_cut_the_others_short(user):
    job = user.start("mpirun -n 2 antics after 5").wait_for("rank 1 exited with status 5")
    user.touch("stop")
    assert job.finish(5) == "ready\ndone\n"


@pytest.mark.parametrize("arguments, status, message", [
    ("-n 2 no-such-program", 127, "cannot run no-such-program"),
    ("-n 0 true", 1, "-n 0"),
    ("-n 2", 1, "no program"),
    ("--frobnicate true", 1, "--frobnicate"),
    ("--wdir /nowhere true", 127, "/nowhere"),
    ("--mca pml_unexpected_limit lots true", 1, "pml_unexpected_limit"),
    ("--checkpoint-interval soon true", 1, "soon"),
    ("--timeout 0.2 sleep 100", 110, "time limit"),
])
def test_a_launch_that_cannot_work_says_why(user, arguments, status, message):
    assert message in user.refusal(f"mpirun {arguments}", status)


@pytest.mark.parametrize("options", ["", "--checkpoint"])
@pytest.mark.parametrize("victim", ["mpirun", "reprised", "antics"])
def test_nothing_is_left_whichever_process_is_killed(user, options, victim):
    for choose in (min, max):
        job = user.start(f"mpirun {options} -n 3 sh -c 'setsid sleep 1000 & antics idle'").wait_for("ready")
        os.kill(choose(user.processes(victim)), signal.SIGKILL)
        assert job.process.wait(20) != 0
        user.assert_idle()
    assert os.listdir(user.home) == []


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_ends_the_job(user, number):
    job = user.start("mpirun -n 2 antics idle").wait_for("ready")
    job.process.send_signal(number)
    job.finish(128 + number)


def test_user_signals_are_passed_on(user):
    job = user.start("""mpirun -n 1 sh -c 'trap "echo got; exit" USR1; echo ready; while :; do sleep 1; done'""")
    job.wait_for("ready").process.send_signal(signal.SIGUSR1)
    assert job.wait_for("got").process.wait() is not None and job.out == "ready\ngot\n"


def test_suspend_and_continue(user):
    job = user.start("mpirun -n 2 antics idle").wait_for("ready")
    job.process.send_signal(signal.SIGTSTP)
    until(lambda: state_of(user.rank(1)) == state_of(job.pid) == "T", "the job to stop")
    job.process.send_signal(signal.SIGCONT)
    assert job.stop() == "ready\ndone\n"


def test_ranks_are_bound_to_different_cores_or_not_at_all(user):
    show = "grep Cpus_allowed_list /proc/self/status"
    unbound = user.run(show)
    assert user.run(f"mpirun -n 2 --bind-to none {show}") == 2 * unbound
    bound = set(user.run(f"mpirun -n 2 --bind-to hwthread {show}").splitlines())
    assert len(bound) == min(2, len(os.sched_getaffinity(0)))


@pytest.mark.parametrize("options, expected", [
    ("-n 2", ["0", "1"]),
    ("-n 4", ["0-3", "4-7", "0-3", "4-7"]),
    ("-n 3 --map-by socket --bind-to core", ["0", "4", "1"]),
    ("-n 2 --map-by slot:PE=3", ["0-2", "3-5"]),
])
def test_binding_on_two_sockets(user, options, expected):
    job = user.start(f"mpirun --report-bindings {options} true", env={"HWLOC_SYNTHETIC": "pack:2 [numa] core:4 pu:1"})
    job.finish()
    assert [line.split()[-1] for line in job.err.splitlines()] == expected


def test_mapping_by_distance_from_a_device(user):
    need_root()
    user.entrance = ["unshare", "--mount", "sh", "-ec", """
        mount -t tmpfs none /sys/class && cd /sys/class && mkdir -p infiniband/near0/device infiniband/far0/device
        echo f0 >infiniband/near0/device/local_cpus && echo 0f >infiniband/far0/device/local_cpus
        exec "$@" """, "sh"]
    job = user.start("mpirun --report-bindings --map-by dist:device=near0:PE=2 -n 3 true",
                     env={"HWLOC_SYNTHETIC": "pack:2 [numa] core:4 pu:1"})
    job.finish()
    assert [line.split()[-1] for line in job.err.splitlines()] == ["4-5", "6-7", "0-1"]
    assert "no RDMA device other" in user.refusal("mpirun --map-by dist:device=other true")


def test_verbs_without_a_device(user):
    job = user.start("mpirun --mca btl self,openib --mca btl_openib_if_include none -n 2 antics hello")
    assert job.process.wait() != 0 and "verbs cannot be used" in job.err and "add tcp to btl" in job.err


def test_parameter_sources_in_order(user):
    def limit(command, **variables):
        return user.run(f"mpirun {command} -n 1 printenv OMPI_MCA_pml_unexpected_limit", env=variables).strip()

    user.run("mkdir .openmpi")
    user.write(".openmpi/mca-params.conf", "\ufeff# mine\r\n\r\n\tPML_unexpected_limit = 1M\r\nother_mpi=1")
    user.write("tune", "--mca pml_unexpected_limit 2M\n")
    assert limit("") == "1M"
    assert limit("--tune tune") == "2M"
    assert limit("--tune tune", OMPI_MCA_pml_unexpected_limit="3M") == "3M"
    assert limit("--mca pml_unexpected_limit 4M --mca pml ob1", OMPI_MCA_pml_unexpected_limit="3M") == "4M"
    assert "param:pml_unexpected_limit:value:1M\n" in user.run("ompi_info --parsable")
    user.write(".openmpi/mca-params.conf", "\nbtl self\n")
    assert "mca-params.conf, line 2" in user.refusal("mpirun true")


def test_the_manual_lists_the_parameters_as_they_are(stage):
    table = subprocess.check_output([stage / "install/bin/ompi_info", "--markdown"], text=True)
    assert table in (SOURCE / "docs/parameters.md").read_text()


def test_a_library_with_much_static_thread_storage(user):
    user.write("library.c", '__thread char cache[6000] __attribute__((tls_model("initial-exec")));\n'
                            "char *get(void) { return cache; }\n")
    user.run("gcc -shared -fPIC -o library.so library.c")
    assert user.run("mpirun -n 1 -x LD_PRELOAD=./library.so echo ran") == "ran\n"
    user.write("program.c", "char *get(void);\nint main(void) { return *get(); }\n")
    user.run("gcc -o program program.c ./library.so")
    user.run("mpirun -n 1 ./program")
