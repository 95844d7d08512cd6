"""Device buffers in MPI calls and checkpoints of GPU state, against the test double of the CUDA driver."""
import os
import re
import shutil
import signal
import subprocess

import pytest

from support import SOURCE, assert_whole_turns, state_of, tree, turns, until

DRIVER_580 = "580.1 13000\n"
DRIVER_570 = "570.1 12080\n"
GPU_1 = "1 H100 8000000\n"
CASE_COUNT = 15
IPC_OPTIONS = "--mca accelerator_ipc_buffer_size 100000"
QUERY_PROGRAM = "import ctypes, sys; print(ctypes.CDLL(sys.argv[1]).MPIX_Query_cuda_support())"


@pytest.fixture(scope="module")
def gpu_programs(stage):
    sources, output_directory = SOURCE / "tests/gpu", stage / "programs"
    shared_library = ["-shared", "-fPIC", "-Wl,-soname,libcuda.so.1", sources / "cuda_double.c"]
    builds = [
        subprocess.Popen([compiler, "-O1", "-Wall", "-Wextra", "-Werror", "-D_GNU_SOURCE", *arguments,
                          "-o", output_directory / name])
        for name, compiler, arguments in [
            ("cuda_double.so", "cc", shared_library),
            ("old_cuda_double.so", "cc", ["-DOLD_DRIVER", *shared_library]),
            ("device_state", "cc", [sources / "device_state.c"]),
            ("ipc_import", stage / "install/bin/mpicc", [sources / "ipc_import.c"]),
            ("device_buffers", stage / "install/bin/mpicc", [sources / "device_buffers.c"]),
            ("device_buffers-openmpi", "mpicc.openmpi", [sources / "device_buffers.c"]),
            ("device_buffers-mpich", "mpicc.mpich", ["--param=min-pagesize=0", sources / "device_buffers.c"]),
        ]
    ]
    assert not any([build.wait() for build in builds])
    return output_directory


@pytest.fixture
def driver(user, gpu_programs):
    """Installs the double for the user, and returns its directory."""
    directory = user.home / "driver"
    directory.mkdir()
    shutil.copy(gpu_programs / "cuda_double.so", directory / "libcuda.so.1")
    (directory / "libnvidia-ml.so.1").symlink_to("libcuda.so.1")
    for name in ("nvidiactl", "nvidia-uvm", "cuda.shm.0"):
        (directory / name).write_bytes(bytes(8192))
    (directory / "default.conf").write_text(DRIVER_580 + GPU_1)
    user.environment["LD_LIBRARY_PATH"] = str(directory)
    return directory


def get_ipc_byte_counts(job):
    return [int(count) for count in re.findall(r"device_ipc_bytes\D(\d+)", job.err)]


@pytest.mark.parametrize("options, program, uses_ipc", [
    (f"-n 3 {IPC_OPTIONS}", "device_buffers", True),
    (f"-n 2 {IPC_OPTIONS}", "device_buffers-openmpi", True),
    (f"-n 2 {IPC_OPTIONS}", "device_buffers-mpich", True),
    ("-n 4 --mca btl self,tcp", "device_buffers", False),
    (f"-n 2 {IPC_OPTIONS} -x CUDA_DOUBLE_NO_PEER_ACCESS=1", "device_buffers", False),
])
def test_device_buffers_give_the_results_of_host_buffers(user, driver, options, program, uses_ipc):
    job = user.start(f"mpirun --oversubscribe --mca mpi_show_counters 1 {options} {program}")
    assert job.finish() == turns(CASE_COUNT)
    assert {count > 0 for count in get_ipc_byte_counts(job)} == {uses_ipc}


@pytest.mark.parametrize("library", ["libmpi_abi.so.1", "reprise/libmpi.so.40", "reprise/libmpi.so.12"])
def test_query_cuda_support_depends_on_the_driver(user, stage, driver, library):
    command = ["/usr/bin/python3", "-c", QUERY_PROGRAM, stage / "install/lib" / library]
    assert user.run(command) == "1\n"
    (driver / "libcuda.so.1").write_bytes(b"not a library")
    assert user.run(command) == "0\n"


def test_device_messages_survive_checkpoints_and_a_crash(user, driver):
    job = user.start(f"mpirun --checkpoint-dir ck {IPC_OPTIONS} -n 2 device_buffers repeat").wait_for("turn")
    for _ in range(4):
        job.more().checkpoint()
    output = job.more().term()
    job = user.start("ompi-restart ck").more()
    job.crash()
    assert_whole_turns(output + user.start("ompi-restart ck").more().stop())


def test_parent_and_child_restart_on_other_gpus(user, driver):
    (driver / "default.conf").write_text(DRIVER_580 + GPU_1 + "2 A100 100\n")
    job = user.start("mpirun --checkpoint-dir ck -n 1 device_state child").wait_for("ready\nready\n")
    job.checkpoint()
    job.crash()
    (driver / "default.conf").write_text(DRIVER_580 + "3 A100 100\n4 H100 100\n")
    user.start("ompi-restart ck").term()
    (driver / "default.conf").write_text(DRIVER_580 + "5 H100 100\n3 A100 100\n")
    assert user.start("ompi-restart ck").stop() == "finished on GPU 5\n" * 2


def test_restart_without_a_suitable_gpu_is_refused(user, driver):
    user.start("mpirun --checkpoint-dir ck -n 2 device_state").wait_for("ready\nready\n").term()
    snapshot = tree(user.home / "ck/0")
    for configuration, message in [
        (DRIVER_580, "needs a GPU, and none can be used here: cuInit returned CUDA_ERROR_NO_DEVICE"),
        (DRIVER_580 + "2 A100 100\n", "can replace its H100"),
        (DRIVER_580 + "2 H100 6\n", "needs 8 MiB on GPU-02020202-0202-0202-0202-020202020202, which has 6 MiB free"),
        (DRIVER_570 + GPU_1, "saved by driver 580.1, and this host has 570.1"),
    ]:
        (driver / "default.conf").write_text(configuration)
        assert message in user.refusal("ompi-restart ck")
    assert tree(user.home / "ck/0") == snapshot
    (driver / "default.conf").write_text(DRIVER_580 + GPU_1)
    assert user.start("ompi-restart ck").stop() == "finished on GPU 1\n" * 2


def test_driver_570_restarts_on_the_same_gpu_only(user, driver):
    (driver / "default.conf").write_text(DRIVER_570 + GPU_1)
    user.start("mpirun --checkpoint-dir ck -n 1 device_state").wait_for("ready").term()
    (driver / "default.conf").write_text(DRIVER_570 + "2 H100 100\n")
    assert "cannot restore it on another GPU" in user.refusal("ompi-restart ck")
    (driver / "default.conf").write_text(DRIVER_570 + "2 H100 100\n" + GPU_1)
    assert user.start("ompi-restart ck").stop() == "finished on GPU 1\n"


@pytest.mark.parametrize("resource, message", [
    ("managed", "has CUDA managed memory"),
    ("kernel", "has not ended within 60 seconds"),
    ("huge", "MiB of GPU memory must pass through host memory"),
])
def test_unsupported_state_fails_the_checkpoint_only(user, driver, resource, message):
    job = user.start(f"mpirun --checkpoint-dir ck -n 1 device_state : -n 1 device_state {resource}")
    job.wait_for("ready\nready\n")
    assert message in user.refusal(f"ompi-checkpoint --term {job.pid}")
    user.touch("release")
    job.wait_for("released\nreleased\n").checkpoint()
    assert job.stop().count("finished on GPU 1\n") == 2


@pytest.mark.parametrize("resource, message", [("ipc-event", "uses CUDA IPC events"), ("connection", "127.0.0.1")])
def test_refusal_precedes_the_suspension(user, driver, resource, message):
    job = user.start(f"mpirun --checkpoint-dir ck -n 1 device_state {resource}",
                     env={"REPRISE_FAULT": "accelerator-suspended:fail"}).wait_for("ready")
    assert message in user.refusal(f"ompi-checkpoint {job.pid}")
    assert job.stop() == "ready\nfinished on GPU 1\n"


@pytest.mark.parametrize("binding", ["dlsym", "lookup"])
def test_open_ipc_memory_fails_the_checkpoint_only(user, driver, binding):
    user.start(f"mpirun --checkpoint-dir ck -n 2 ipc_import {binding}").wait_for("ready\nready\n").term()
    user.touch("open")
    job = user.start("ompi-restart ck").wait_for("opened")
    refusal = user.refusal(f"ompi-checkpoint --term {job.pid}")
    assert "rank 1" in refusal and "has CUDA IPC memory open" in refusal
    user.touch("release")
    job.wait_for("released").checkpoint()
    assert job.stop() == "opened\nreleased\n"


def test_forked_child_with_inherited_devices_restarts(user, driver):
    user.start("mpirun --checkpoint-dir ck -n 1 device_state fork").wait_for("ready").term()
    user.touch("release")
    (driver / "default.conf").write_text(DRIVER_580 + "2 H100 100\n")
    assert user.start("ompi-restart ck").wait_for("released").stop() == "released\nfinished on GPU 2\n"


def test_failed_restore_ends_the_job_with_an_error(user, driver):
    job = user.start("mpirun --checkpoint-dir ck -n 1 device_state", env={"REPRISE_FAULT": "dump:stall"})
    user.touch("stall")
    job.wait_for("ready")
    tool = user.start(f"ompi-checkpoint {job.pid}")
    until(lambda: user.read("stall") == "dump", "the dump")
    (driver / "default.conf").write_text(DRIVER_580 + "2 H100 100\n")
    user.run("rm stall")
    assert "cannot restore the GPU state" in job.failure() and tool.failure()
    assert not (user.home / "ck/0").exists()


def test_old_driver_fails_the_checkpoint_only(user, driver, gpu_programs):
    shutil.copy(gpu_programs / "old_cuda_double.so", driver / "libcuda.so.1")
    job = user.start("mpirun --checkpoint-dir ck -n 1 device_state").wait_for("ready")
    assert "version 570 or later" in user.refusal(f"ompi-checkpoint {job.pid}")
    assert job.stop() == "ready\nfinished on GPU 1\n"
    assert re.search(r"^limited +GPU: .*version 570 or later", user.run("reprise-check"), re.M)


@pytest.mark.parametrize("site", ["accelerator-suspended", "dump"])
def test_failure_after_suspension_returns_the_state_to_the_gpu(user, driver, site):
    job = user.start("mpirun --checkpoint-dir ck -n 1 device_state", env={"REPRISE_FAULT": f"{site}:fail"})
    assert site in user.refusal(f"ompi-checkpoint {job.wait_for('ready').pid}")
    assert job.stop() == "ready\nfinished on GPU 1\n"


def test_checkpoint_of_a_stopped_process_fails_and_does_not_hang(user, driver):
    job = user.start("mpirun --checkpoint-dir ck -n 1 device_state").wait_for("ready")
    pid = user.rank(0)
    os.kill(pid, signal.SIGSTOP)
    until(lambda: state_of(pid) == "T", "the stop")
    assert "is stopped, so its GPU state cannot be saved" in user.refusal(f"ompi-checkpoint {job.pid}")
    os.kill(pid, signal.SIGCONT)
    job.checkpoint()
    assert job.stop() == "ready\nfinished on GPU 1\n"


def test_migration_moves_a_rank_to_a_suitable_gpu(user, cluster, driver):
    cluster.add("a", "b", "c")
    (driver / "b.conf").write_text(DRIVER_580 + "2 H100 100\n")
    (driver / "c.conf").write_text(DRIVER_580)
    job = user.start(f"mpirun --checkpoint {IPC_OPTIONS} --host a:2 device_buffers repeat").wait_for("turn")
    assert "needs a GPU" in user.refusal(f"ompi-migrate --ranks 1 --onto c {job.pid}")
    job.more().migrate("--ranks 1 --onto b")
    assert job.more().hosts() == ["a", "b"]
    job.migrate("--ranks 1 --onto a")
    assert_whole_turns(job.more().stop())


def test_recovery_restores_gpu_state(user, driver):
    job = user.start("mpirun --checkpoint-dir ck --recover 1 -n 1 device_state").wait_for("ready")
    job.checkpoint()
    (driver / "default.conf").write_text(DRIVER_580 + "2 H100 100\n")
    os.kill(user.rank(0), signal.SIGKILL)
    assert job.stop() == "ready\nfinished on GPU 2\n"


def test_check_reports_the_driver_and_the_gpus(user, driver):
    assert "GPU: driver 580.1 can save GPU state, and restore it on any GPU of the same model: H100\n" in user.run(
        "reprise-check")
