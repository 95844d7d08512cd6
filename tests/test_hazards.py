"""A checkpoint never harms the job: not by exhausting memory, nor by freezing what cannot be frozen."""
import subprocess

import pytest

from support import SOURCE


@pytest.fixture(scope="module", autouse=True)
def programs(stage):
    for name in ("sparse", "hazards"):
        subprocess.run([stage / "install/bin/mpicc", "-D_GNU_SOURCE", SOURCE / f"tests/programs/{name}.c", "-o",
                        stage / "programs" / name], check=True)


@pytest.mark.parametrize("kind", ["anonymous", "anonymous-split", "memfd", "memfd-open", "memfd-private", "sysv",
                                  "tmpfs", "tmpfs-open", "tmpfs-split", "tmpfs-private", "disk-split"])
def test_sparse_shared_memory_stays_sparse_and_shared(user, kind):
    job = user.start(f"mpirun --checkpoint-dir ck -n 1 sparse {kind}").wait_for("ready")
    job.checkpoint()
    user.touch("go")
    assert job.finish() == "ready\ndone\n"
    user.run("rm go")
    user.start("ompi-restart ck").term()
    user.touch("go")
    assert user.run("ompi-restart ck") == "done\n"


@pytest.mark.parametrize("kind, name", [("ring", "io_uring"), ("polled_ring", "io_uring"), ("ring_worker", "io_uring"),
                                        ("userfaultfd", "a userfaultfd"), ("seccomp", "seccomp filter")])
def test_what_cannot_be_saved_is_refused_by_name_and_the_job_goes_on(user, kind, name):
    job = user.start(f"mpirun --checkpoint-dir ck -n 1 hazards {kind}").wait_for("ready")
    message = user.refusal(f"ompi-checkpoint --term {job.pid}")
    assert "the job goes on: rank 0 on " in message and name in message and "no snapshot can hold" in message
    user.touch("go")
    job.finish()


@pytest.mark.parametrize("kind", ["no_descriptors", "no_address_space"])
def test_a_rank_at_its_resource_limit_survives_a_checkpoint(user, kind):
    job = user.start(f"mpirun --checkpoint-dir ck -n 1 hazards {kind}").wait_for("ready")
    user.start(f"ompi-checkpoint {job.pid}").process.wait(60)
    user.touch("go")
    job.finish()


def test_ranks_still_share_a_named_semaphore(user):
    job = user.start(f"mpirun --checkpoint-dir ck -n 2 hazards semaphore /{user.home.name}").wait_for("ready")
    job.checkpoint()
    user.touch("go")
    job.finish()
    user.run("ompi-restart ck")


def test_an_unlinked_semaphore_is_not_duplicated(user):
    job = user.start(f"mpirun --checkpoint -n 2 hazards unlinked_semaphore /{user.home.name}").wait_for("ready")
    assert "ranks 0 and 1 share /dev/shm/sem." in user.refusal(f"ompi-checkpoint {job.pid}")
    user.touch("go")
    job.finish()
