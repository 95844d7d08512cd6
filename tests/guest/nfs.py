"""Jobs whose files and snapshots are on a real NFS server. tests/test_nfs.py runs these in a guest."""
import fcntl
import itertools
import os
import struct

import pytest

from cluster import Cluster
from nfs_server import Export, disconnected, mount_new_disk, run_script, start_server, writeback_delay
from support import SOURCE, User, tree

FIRST_HOSTS, OTHER_HOSTS = "--host a,b", "--host c,d"
EXT4_IOC_SHUTDOWN, EXT4_GOING_FLAGS_NOLOGFLUSH = 0x8004587D, 2

directory_numbers = itertools.count()


@pytest.fixture(scope="module")
def site(stage):
    """One cluster for all tests. The user's home, with the files that signal to jobs, is not on NFS."""
    start_server()
    user = User(stage)
    cluster = Cluster(user)
    cluster.add("a", "b", "c", "d")
    server = Export(cluster, user.home / "nfs")
    yield cluster, server
    run_script(f"umount --lazy {server.path}")


@pytest.fixture(scope="module", params=["3", "4.2"], ids=["v3", "v4"])
def export(request, site):
    with site[1].mounted(request.param) as mounted:
        yield mounted


class Run:
    """A directory on NFS with work/ and ck/ in it."""

    def __init__(self, cluster, export):
        self.cluster, self.user = cluster, cluster.user
        self.directory = export.path / str(next(directory_numbers))
        self.work, self.store = self.directory / "work", self.directory / "ck"
        self.user.run(f"sh -c 'rm -f go stop; mkdir -p {self.work}'")

    def start(self, command):
        return self.user.start(f"mpirun --checkpoint-dir {self.store} --wdir {self.work} {command}")

    def crash_after_snapshot(self, command):
        job = self.start(command).wait_for("ready")
        job.checkpoint()
        self.user.touch("go")
        job.wait_for("worked").crash()

    def restart_to_end(self, options):
        self.user.touch("go")
        self.user.touch("stop")
        self.user.run(f"ompi-restart {options} {self.store}")

    def read_files(self):
        return {path.name: path.read_bytes() for path in self.work.iterdir()}


@pytest.fixture
def run(site, export):
    yield Run(site[0], export)
    site[0].user.kill_all()


def format_stages(run, first, second):
    """A script with two stages, as those of chores.c have."""
    text = f"await() {{ echo $1; until [ -e ~/$2 ]; do sleep 0.3; done; }}\n{first}\nawait ready go\n{second}\n"
    return f"sh -e {run.user.write('script', text + 'await worked stop')}"


RECORDS = b"".join(bytes([ord("A") + index]) * 1000 for index in range(24))


def test_mpi_io_from_two_hosts_keeps_every_record(run):
    run.user.touch("go")
    run.user.touch("stop")
    run.user.run(f"mpirun --wdir {run.work} {FIRST_HOSTS} chores interleaved_records")
    assert run.read_files() == {"records": RECORDS}


def test_mpi_io_across_a_restart(run):
    run.crash_after_snapshot(f"{FIRST_HOSTS} chores interleaved_records")
    run.restart_to_end("--host b,a")
    assert run.read_files() == {"records": RECORDS}


def test_a_restart_keeps_what_another_host_had_appended(run):
    run.crash_after_snapshot(f"{FIRST_HOSTS} chores idle_writers")
    expected = run.read_files()
    assert len(expected["appended"]) == 4 << 20
    run.restart_to_end("--host b,a")
    assert run.read_files() == expected


COUNTERS = {f"{name}-{rank}": b"\3" for name in ("lasting", "remapped") for rank in range(2)}


def test_mapped_pages_of_a_dead_job_do_not_overwrite_results(run, export):
    with writeback_delay(600):
        run.crash_after_snapshot(f"{FIRST_HOSTS} chores mapped_counters")
        run.restart_to_end(OTHER_HOSTS)
    export.write_back()
    assert run.read_files() == COUNTERS
    assert {path.stat().st_mode & 0o777 for path in run.work.iterdir()} == {0o640}


def test_a_mapped_file_with_two_names_waits_for_its_pages(run, export):
    run.user.run(f"sh -c 'cd {run.work}; touch lasting-0; ln lasting-0 second-name'")
    with writeback_delay(600):
        run.crash_after_snapshot("--host a chores mapped_counters")
    with writeback_delay(1):
        run.restart_to_end("--host c")
    export.write_back()
    assert run.read_files() == {"lasting-0": b"\3", "second-name": b"\3", "remapped-0": b"\3"}


def test_cached_names_do_not_outlast_a_rollback(run):
    """Rank 1 has cached names that rank 0's host then rolls back, and rank 0 has cached a name as missing."""
    first = """[ $REPRISE_RANK = 1 ] || { test ! -e late; touch ~/looked; until [ -e ~/made ]; do sleep 0.3; done; }
               [ $REPRISE_RANK = 0 ] || { until [ -e ~/looked ]; do sleep 0.3; done
                                          echo old >late; echo 1 >removed; touch ~/made; }"""
    second = """if [ $REPRISE_RANK = 0 ]; then echo new >late; until [ -e ~/changed ]; do sleep 0.3; done
                else cat removed >created; rm removed; test ! -e removed; touch ~/changed; exec sleep 600; fi"""
    run.user.run("rm -f looked made changed")
    run.crash_after_snapshot(f"{FIRST_HOSTS} {format_stages(run, first, second)}")
    run.user.run("rm go changed")
    job = run.user.start(f"ompi-restart {FIRST_HOSTS} {run.store}")
    job.checkpoint()
    assert run.read_files() == {"late": b"old\n", "removed": b"1\n"}
    run.user.touch("go")
    job.wait_for("worked").crash()
    assert run.read_files() == {"late": b"new\n", "created": b"1\n"}


def test_a_restart_after_the_launchers_host_is_lost(run, export):
    """The server keeps that host's lock, and the host sends its dirty pages when it comes back."""
    cluster, user = run.cluster, run.user
    options = "--mca errmgr_host_timeout 5"
    with writeback_delay(600):
        job = run.start(f"{options} -n 1 chores mapped_counters").wait_for("ready")
        job.checkpoint()
        user.touch("go")
        job.wait_for("worked")
        login_entrance = user.entrance
        user.enter_through(*cluster.hosts["c"].enter("--pid", f"--wdns={user.home}"))
        try:
            assert "in use by a running job" in user.refusal(f"ompi-restart {options} {run.store}")
            with disconnected(cluster.login):
                job.process.kill()
                for _ in range(2):
                    run.restart_to_end(options)
        finally:
            user.entrance = login_entrance
    job.process.wait()
    export.write_back()
    assert run.read_files() == {"lasting-0": b"\3", "remapped-0": b"\3"}


def test_an_export_that_squashes_all_users(site, export):
    export.set_squash("all_squash")
    try:
        run = Run(site[0], export)
        job = run.start(f"--checkpoint-keep 1 --host a {format_stages(run, 'echo 1 >log', 'echo 2 >>log')}")
        job.wait_for("ready").checkpoint()
        job.checkpoint()
        run.user.touch("go")
        job.wait_for("worked").crash()
        assert (run.store / "1").stat().st_uid != run.user.uid and not (run.store / "0").exists()
        run.restart_to_end("--host c")
        assert run.read_files() == {"log": b"1\n2\n"}
    finally:
        export.set_squash("root_squash")


def test_lammps_is_killed_and_resumed_on_other_hosts(run, export):
    user = run.user
    user.write("await", 'echo $1; until [ -e ~/$2 ]; do sleep 0.3; done')
    script = user.write("in.files", (SOURCE / "tests/inputs/in.files").read_text())
    lammps = f"-n 2 lmp -log none -var home {user.home} -in {script}"
    job = run.start(f"--resume {FIRST_HOSTS} {lammps}").wait_for("Step")
    job.checkpoint()
    user.touch("go")
    job.wait_for("worked").crash()
    user.touch("stop")
    resumed = run.start(f"--resume {OTHER_HOSTS} {lammps}")
    assert "LAMMPS" not in resumed.finish() and "files were rolled back" in resumed.err
    user.run(f"mkdir {run.directory}/plain")
    user.run(f"mpirun --wdir {run.directory}/plain {FIRST_HOSTS} {lammps}")
    export.write_back()
    assert len(tree(run.work)) > 5 and tree(run.work) == tree(run.directory / "plain")


@pytest.mark.parametrize("command, options", [
    ("sh -c 'echo record >disk/record; echo ready; exec sleep 600'", "--checkpoint-dir ck"),
    ("--wdir disk chores closed_record", ""),
], ids=["checkpoint", "mpi_file_close"])
def test_a_closed_file_survives_a_power_cut(user, command, options):
    disk = user.home / "disk"
    image = mount_new_disk(disk)
    user.give(disk)
    run_script("sync")
    with writeback_delay(600):
        job = user.start(f"mpirun {options} -n 1 {command}").wait_for("ready")
        if options:
            job.checkpoint()
        descriptor = os.open(disk, os.O_RDONLY)
        fcntl.ioctl(descriptor, EXT4_IOC_SHUTDOWN, struct.pack("I", EXT4_GOING_FLAGS_NOLOGFLUSH))
        os.close(descriptor)
    job.crash()
    run_script(f"umount {disk}; mount {image} {disk}")
    record = user.read("disk/record")
    run_script(f"umount {disk}")
    assert record == "record\n"
