"""Fortran and Python, and the build systems that look for an MPI."""
import pytest

from support import SOURCE, assert_whole_turns


def copy_input(user, name):
    user.write(name, (SOURCE / "tests/inputs" / name).read_text())


@pytest.mark.parametrize("compiler", ["mpifort", "mpifort -DMODULE", "mpifort -DF08", "mpifort.mpich -DMODULE",
                                      "mpifort.mpich -DF08", "mpifort.openmpi -DMODULE", "mpifort.openmpi -DF08"])
def test_fortran_across_a_restart(user, compiler):
    copy_input(user, "turns.F90")
    user.run(f"{compiler} -O2 -w -fallow-argument-mismatch turns.F90 -o turns")
    before = user.start("mpirun --checkpoint-dir ck -n 3 turns").wait_for("turn 1\n").term()
    assert_whole_turns(before + user.start("ompi-restart ck").wait_for("turn").stop())


@pytest.mark.parametrize("turn", [0, 5])
def test_spawned_ranks_belong_to_the_snapshot(user, turn):
    copy_input(user, "family.py")
    job = user.start("mpirun --checkpoint-dir ck -n 2 /usr/bin/python3 family.py")
    before = job.wait_for(f"turn {turn}\n").term()
    assert_whole_turns(before + user.start("ompi-restart ck").wait_for("turn").stop())


def test_spawning_a_missing_program_is_an_error(user):
    job = user.start("""mpirun -n 1 /usr/bin/python3 -c 'from mpi4py import MPI; MPI.COMM_SELF.Spawn("absent")'""")
    assert job.process.wait() != 0 and "cannot find a program called absent" in job.err


def test_cmake_finds_all_three_languages(user):
    user.write("CMakeLists.txt", "cmake_minimum_required(VERSION 3.18)\nproject(p C CXX Fortran)\n"
                                 "find_package(MPI 5.0 REQUIRED)\n"
                                 'message(STATUS "with ${MPI_Fortran_HAVE_F08_MODULE} ${MPI_CXX_LIBRARIES}")\n')
    assert [line for line in user.run("cmake -B build").splitlines() if "with TRUE" in line and "libmpi_abi" in line]


def test_autoconf_s_checks_find_all_three_languages(user):
    checks = "".join(f"AC_LANG([{language}])\nAX_MPI([], [AC_MSG_ERROR([no MPI])])\n"
                     for language in ("C", "C++", "Fortran 77", "Fortran"))
    user.write("configure.ac", f"m4_include([/usr/share/aclocal/ax_mpi.m4])\nAC_INIT([p], [1])\n{checks}AC_OUTPUT\n")
    user.run("autoconf")
    output = user.run("./configure")
    assert all(f"... {wrapper}\n" in output for wrapper in ("mpicc", "mpic++", "mpif77", "mpif90")), output


def test_pkg_config_has_the_flags(user, stage):
    user.write("a.c", "#include <mpi.h>\nint main(void) { return MPI_Init(0, 0) || MPI_Finalize(); }\n")
    flags = user.run(f"pkg-config --define-variable=prefix={stage}/install --cflags --libs "
                     f"{stage}/install/lib/pkgconfig/reprise.pc")
    user.run(f"cc a.c {flags.strip()} -o a")
    user.run("mpirun -n 2 a")


def test_a_checkpoint_waits_while_a_thread_s_file_is_open(user):
    user.write("a.py", "import threading, time\n"
                       "def work():\n"
                       "    with open('/proc/thread-self/comm'):\n"
                       "        print('open', flush=True), time.sleep(0.5)\n"
                       "    time.sleep(1.5), print('closed')\n"
                       "threading.Thread(target=work).start()\n")
    user.start("mpirun --checkpoint-dir ck -n 1 /usr/bin/python3 a.py").wait_for("open").term()
    assert user.run("ompi-restart ck") == "closed\n"
