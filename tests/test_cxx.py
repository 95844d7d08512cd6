"""C++ programs that were built for another MPI, and so load its library of C++ bindings."""
import pytest

from support import assert_whole_turns
from test_languages import copy_input


@pytest.mark.parametrize("compiler", ["mpicxx.openmpi", "mpicxx.mpich"])
def test_cxx_bindings_across_a_restart(user, compiler):
    copy_input(user, "bindings.cc")
    user.run(f"{compiler} -w bindings.cc -o bindings")
    for bind_now in ("", "1"):
        user.run("rm -rf ck stop")
        job = user.start("mpirun --checkpoint-dir ck -n 2 bindings", env={"LD_BIND_NOW": bind_now})
        before = job.wait_for("turn 1\n").term()
        assert_whole_turns(before + user.start("ompi-restart ck").wait_for("turn").stop())
    for feature in ("Op::Init", "Create_errhandler", "Create_keyval"):
        error = user.start(f"mpirun -n 1 bindings {feature}").failure()
        assert f"{feature} of MPI's C++ bindings is not supported" in error
