"""Ranks that load another MPI library must not run as separate jobs."""
import subprocess

import pytest

from support import SOURCE

MPIRUN = "mpirun --bind-to none"
CONTAINER = ("bwrap --ro-bind /usr /usr --symlink usr/lib /lib --symlink usr/lib64 /lib64 --ro-bind /etc /etc "
             "--ro-bind /sys /sys --dev /dev --proc /proc --tmpfs /tmp --bind {home} {home} "
             "--ro-bind {programs} {programs}")
PYTHON = "/usr/bin/python3 -c 'import os, subprocess, sys; %s'"


@pytest.fixture(scope="module")
def programs(stage):
    directory = stage / "foreign"
    directory.mkdir()
    for name, command in [("openmpi", ["mpicc.openmpi"]), ("mpich", ["mpicc.mpich"]),
                          ("static", ["mpicc.mpich", "-static-mpi"]), ("reprise", [stage / "install/bin/mpicc"])]:
        subprocess.run([*command, SOURCE / "tests/programs/world_size.c", "-o", directory / name], check=True)
    return directory


@pytest.mark.parametrize("wrapper, program", [
    (CONTAINER, "openmpi"),
    (CONTAINER, "mpich"),
    (f"{CONTAINER} --clearenv", "static"),
    ("", "static"),
    ("env -i PATH=/usr/bin HOME={home} TMPDIR={home}", "openmpi"),
    ("env -i", "static"),
    ("env -i", "reprise"),
    ("bash -c 'exec -c $0'", "static"),
    (PYTHON % "sys.exit(subprocess.call(sys.argv[1:], env=dict()))", "static"),
    (PYTHON % "sys.exit(os.waitpid(os.posix_spawn(sys.argv[1], sys.argv[1:], dict()), 0)[1] != 0)", "static"),
], ids=lambda value: value.split()[0] if value else "none")
def test_another_library_runs_as_one_rank_but_not_as_two(user, programs, wrapper, program):
    command = f"{wrapper.format(home=user.home, programs=programs)} {programs / program}"
    user.run(f"{MPIRUN} -n 1 {command}")
    assert "mpirun: rank" in user.start(f"{MPIRUN} -n 2 {command}").failure()
    assert user.read("sizes") == "1\n"


def test_a_library_with_an_unknown_soname_is_named(user):
    """This one ignores the environment."""
    user.write("library.c", "int MPI_Init(void) { return 0; }\n")
    user.write("main.c", "#include <unistd.h>\nint MPI_Init(void);\n"
                         "int main(void) { return MPI_Init() || sleep(20); }\n")
    user.run("cc -shared -fPIC library.c -Wl,-soname,libmpi.so.20 -o libmpi.so.20")
    user.run(f"cc main.c libmpi.so.20 -Wl,-rpath,{user.home} -o main")
    assert f"has loaded {user.home}/libmpi.so.20, which" in user.refusal(f"{MPIRUN} -n 2 sh -c './main; true'")


def test_other_commands_and_jobs_of_one_rank_run(user, programs):
    container = CONTAINER.format(home=user.home, programs=programs)
    for wrapper in (container, "env -i", "env -i /usr/bin/env -i"):
        assert user.run(f"{MPIRUN} -n 2 {wrapper} /usr/bin/hostname") == 2 * user.run("hostname")
    user.run(f"{MPIRUN} -n 2 {MPIRUN} -n 1 {programs}/static")
    assert user.read("sizes") == "1\n" * 2


def test_a_program_that_a_rank_starts_is_a_job_of_its_own(user, programs):
    user.run(f"{MPIRUN} -n 2 {programs}/reprise '{programs}/static && env -i {programs}/static'")
    assert sorted(user.read("sizes").split()) == ["1"] * 4 + ["2"] * 2
