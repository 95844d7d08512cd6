"""On a real NVIDIA GPU; bench/run-gpu runs it. REPRISE_GPU_PYTHON names a Python with mpi4py, CuPy and PyTorch."""
import os
import shutil
import subprocess

import pytest

from support import SOURCE, assert_whole_turns

PYTHON = os.environ.get("REPRISE_GPU_PYTHON", "python3")
SOURCES = SOURCE / "tests/gpu"


@pytest.fixture(scope="module")
def gpu_programs(stage):
    prefix, output_directory = stage / "install", stage / "programs"
    subprocess.run(["nvcc", "-arch=native", f"-I{prefix}/include", f"-L{prefix}/lib", "-lmpi_abi",
                    f"-Xlinker=-rpath={prefix}/lib", SOURCES / "stencil.cu", "-o", output_directory / "stencil"],
                   check=True)
    for name, compiler in [("device_buffers", prefix / "bin/mpicc"), ("device_state", "cc"),
                           ("ipc_import", prefix / "bin/mpicc")]:
        subprocess.run([compiler, "-O1", SOURCES / f"{name}.c", "-o", output_directory / name], check=True)
    shutil.copy(SOURCES / "training.py", output_directory)
    return output_directory


@pytest.fixture(autouse=True)
def pass_environment(user, gpu_programs):
    user.environment.update({name: value for name, value in os.environ.items()
                             if name.startswith(("CUDA_", "MPI4PY_", "LD_LIBRARY_PATH"))})
    user.environment["USER"] = "tester"  # PyTorch needs a name, which the test's UID does not have


@pytest.mark.parametrize("workload", ["stencil", "cupy", "torch"])
def test_result_is_the_same_after_a_crash(user, gpu_programs, workload):
    program = workload if workload == "stencil" else f"{PYTHON} {gpu_programs}/training.py {workload}"
    expected = user.start(f"mpirun -n 2 {program}").stop().splitlines()[-1]
    assert expected.startswith("result")
    user.run("rm stop")
    job = user.start(f"mpirun --checkpoint-dir ck -n 2 {program}").wait_for("iteration 20\n")
    job.checkpoint()
    job.wait_for("iteration 399\n").crash()
    output = user.start("ompi-restart ck").stop()
    assert "iteration 399\n" in output and output.splitlines()[-1] == expected


@pytest.mark.parametrize("options", ["", "--mca accelerator_ipc_buffer_size 100000", "--mca btl self,tcp"])
def test_device_buffers_in_all_calls(user, options):
    job = user.start(f"mpirun --checkpoint-dir ck {options} -n 3 device_buffers repeat")
    job.wait_for("turn 14\n").checkpoint()
    assert_whole_turns(job.more().term() + user.start("ompi-restart ck").more().stop())


@pytest.mark.parametrize("resource, message", [
    ("managed", "managed memory"), ("ipc-event", "IPC events"),
])
def test_unsupported_state_fails_the_checkpoint_only(user, resource, message):
    job = user.start(f"mpirun --checkpoint-dir ck -n 1 device_state {resource}").wait_for("ready")
    assert message in user.refusal(f"ompi-checkpoint {job.pid}")
    user.touch("release")
    assert "finished" in job.wait_for("released").stop()


@pytest.mark.parametrize("binding", ["dlsym", "lookup"])
def test_open_ipc_memory_fails_the_checkpoint_only(user, binding):
    user.touch("open")
    job = user.start(f"mpirun --checkpoint-dir ck -n 2 ipc_import {binding}").wait_for("opened")
    assert "has CUDA IPC memory open" in user.refusal(f"ompi-checkpoint {job.pid}")
    user.touch("release")
    job.wait_for("released").checkpoint()
    assert job.stop().endswith("released\n")


def test_forked_child_restarts(user):
    job = user.start("mpirun --checkpoint-dir ck -n 1 device_state fork").wait_for("ready")
    job.checkpoint()
    job.term()
    user.touch("release")
    assert "finished" in user.start("ompi-restart ck").wait_for("released").stop()
