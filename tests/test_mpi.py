"""MPI's semantics, on each face, with a checkpoint and a restart in the middle."""
import re
import subprocess

import pytest

from support import SOURCE, assert_whole_turns, proc, turns, until

FEATURES = ["modes,synchronous_send_waits", "probes,cancel,completion", "operations", "random_types,type_queries",
            "communicators,cartesian", "attributes,errors", "windows,accumulates,dynamic_window", "passive_target",
            "shared_window", "file_views,shared_pointer", "intercommunicators,graphs,generalized,tools", "threads",
            "unanswered_port", "names", "counters,fences", "same_bits"]
PROGRAMS = ["scenarios", "scenarios-openmpi", "scenarios-mpich"]


@pytest.mark.parametrize("program", PROGRAMS)
@pytest.mark.parametrize("features", FEATURES)
def test_feature_across_a_restart(user, program, features):
    before = user.start(f"mpirun --checkpoint-dir ck -n 3 {program} {features}").wait_for("turn 1\n").term()
    assert_whole_turns(before + user.start("ompi-restart ck").wait_for("turn").stop())


@pytest.mark.parametrize("program", PROGRAMS)
@pytest.mark.parametrize("ranks", [1, 2, 5, 8])
def test_all_features_without_checkpoints(user, program, ranks):
    names = ",".join([*FEATURES, "flood,wildcards,collectives,overlapping,openmp"])
    assert user.run(f"mpirun -n {ranks} {program} {names} 2") == turns(2)


@pytest.mark.parametrize("transport", ["sm", "tcp"])
def test_what_mpi_4_added_across_a_restart(user, transport):
    command = f"mpirun --mca btl self,{transport} --checkpoint-dir ck -n 3 scenarios partitioned,sessions,accumulates"
    before = user.start(command).wait_for("turn 1\n").term()
    assert_whole_turns(before + user.start("ompi-restart ck").wait_for("turn").stop())


def test_allocated_windows_are_reached_directly_after_a_restart_too(user):
    def attachments():
        return proc(user.rank(0), "maps").count("SYSV")

    job = user.start("mpirun --checkpoint-dir ck -n 3 scenarios counters").wait_for("turn 0")
    until(lambda: attachments() == 3, "each part to be attached")
    before = job.term()
    job = user.start("ompi-restart ck").wait_for("turn").more()
    until(lambda: attachments() == 3, "each part to be attached again", patience=10)
    assert_whole_turns(before + job.stop())


def test_long_messages_without_cma(user):
    command = "mpirun --mca btl_sm_single_copy_mechanism none --checkpoint-dir ck -n 3 scenarios modes,collectives"
    before = user.start(command).wait_for("turn 0").term()
    assert_whole_turns(before + user.start("ompi-restart ck").wait_for("turn").stop())


def test_a_file_whose_close_fails_can_be_freed(user):
    assert user.run("mpirun -n 1 scenarios failing_close 1") == turns(1)


def test_more_senders_than_lanes(user):
    assert user.run("mpirun -n 20 scenarios wildcards 1") == turns(1)


def test_flow_control_bounds_memory(user):
    assert user.run("mpirun -n 2 scenarios flow_control,one_way 1") == turns(1)


def test_a_program_without_mpirun_is_one_rank(user):
    assert user.run("scenarios modes,collectives 1") == turns(1)


def test_tasks_of_another_launcher_refuse_to_run_alone(user):
    job = user.start("antics hello", env={"SLURM_STEP_NUM_TASKS": "4"})
    assert job.process.wait() != 0 and "mpirun" in job.err and not job.out


@pytest.mark.parametrize("antic, expected", [
    ("stale-request", ["MPI_Waitall", "array_of_requests[1]", "MPI_ERR_REQUEST"]),
    ("bad-rank", ["MPI_Send", "MPI_ERR_RANK", "77", "rank 1"]),
    ("before-init", ["MPI_Barrier", "before MPI_Init"]),
])
def test_an_error_names_its_cause(user, antic, expected):
    job = user.start(f"mpirun -n 2 antics {antic}")
    assert job.process.wait() != 0
    assert all(part in job.err for part in expected), job.err


def test_the_face_replaces_a_library_that_an_rpath_names(user):
    directory = subprocess.check_output(["mpicc.openmpi", "--showme:libdirs"], text=True).split()[0]
    user.write("hello.c", (SOURCE / "tests/programs/antics.c").read_text())
    user.run(f"mpicc.openmpi -D_GNU_SOURCE hello.c -o hello -Wl,--disable-new-dtags,-rpath,{directory}")
    assert user.run("mpirun -n 2 sh -c './hello hello'").count("of 2 in program 0: Reprise") == 2


def test_mpicxx_builds_a_program(user):
    user.write("a.cc", "#include <mpi.h>\n#include <iostream>\n"
                       "int main() { MPI_Init(0, 0); std::cout << MPI_VERSION; return MPI_Finalize(); }\n")
    user.run("mpicxx -Wall -Werror a.cc -o a")
    assert user.run("mpirun -n 2 a") == "55"


@pytest.mark.parametrize("fault, expected", [
    ("none", ""), ("undefined", "Uninitialised byte(s)"), ("early", "Invalid write"), ("changed", "was changed")])
def test_buffers_under_memcheck(user, fault, expected):
    assert re.search("memchecker.*yes", user.run("ompi_info"))
    user.write("a.c", (SOURCE / "tests/inputs/careless.c").read_text())
    user.run("mpicc -g a.c -o a")
    job = user.start(f"mpirun --mca mpi_memchecker 1 -n 1 valgrind -q --error-exitcode=9 ./a {fault}")
    assert bool(job.process.wait()) == bool(expected) and expected in job.err, job.err


def test_the_memchecker_changes_no_result_across_a_restart(user):
    command = "mpirun --mca mpi_memchecker 1 --checkpoint-dir ck -n 3 scenarios modes,probes,cancel,completion"
    before = user.start(command).wait_for("turn 1\n").term()
    assert_whole_turns(before + user.start("ompi-restart ck").wait_for("turn").stop())


def test_files_of_mpi_io_are_rolled_back(user):
    job = user.start("mpirun --checkpoint-dir ck -n 3 scenarios file_views,shared_pointer").wait_for("turn 1\n")
    job.checkpoint()
    job.more().more().crash()
    assert user.start("ompi-restart ck").wait_for("turn").more().stop().endswith("done\n")
