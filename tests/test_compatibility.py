"""Snapshots that earlier releases made restart under this one."""
import os
import shutil
import subprocess

import pytest

from support import SOURCE, STOPPED, assert_whole_turns

# Both have snapshot format 1 and control protocol 1.
RELEASES = {"0.1.0": "716b5de", "0.2.0": "11ac4bc"}


@pytest.fixture(scope="module", params=RELEASES)
def release(request, stage):
    """That commit's installation, and its own test programs."""
    archive = subprocess.run(["git", "-C", SOURCE, "archive", RELEASES[request.param]], capture_output=True)
    if archive.returncode:
        pytest.skip("this copy of the source has no history")
    root, source = stage / request.param, stage / f"{request.param}-source"
    source.mkdir()
    subprocess.run(["tar", "-xC", source], input=archive.stdout, check=True)
    subprocess.run(["sh", "-ec", f"""
        ./autogen.sh && ./configure --prefix={root} CFLAGS=-O0 && make -j{os.cpu_count()} install
        cd tests/programs && {root}/bin/mpicc -fopenmp -D_GNU_SOURCE -o {root}/scenarios \
            $(grep -l harness.h *.c)"""],
                   cwd=source, check=True, stdout=subprocess.DEVNULL)
    shutil.rmtree(source)
    return root


def stop_under(release, user, command, sign):
    """The release is gone by the time of the restart."""
    user.run(f"cp -a {release} old")
    job = user.start(f"old/bin/mpirun --checkpoint-dir ck {command}").wait_for(sign)
    user.run(f"old/bin/ompi-checkpoint --term {job.pid}")
    output = job.finish(STOPPED)
    user.run("rm -r old")
    return output


@pytest.mark.parametrize("scenarios", ["flood,wildcards,modes", "collectives,overlapping,random_types,threads",
                                       "windows,accumulates,file_views,shared_pointer"])
def test_an_old_snapshot_restarts_and_can_be_saved_again(user, release, scenarios):
    output = stop_under(release, user, f"-n 3 old/scenarios {scenarios}", "turn 1\n")
    user.run("ompi-restart --verify ck")
    output += user.start("ompi-restart --mca btl self,tcp ck").wait_for("turn").term()
    assert_whole_turns(output + user.start("ompi-restart ck").wait_for("turn").stop())


def test_an_old_snapshot_restarts_on_other_hosts(user, cluster, release):
    output = stop_under(release, user, "-n 4 old/scenarios flood,collectives", "turn 1\n")
    cluster.add("a", "b")
    job = user.start("ompi-restart --host a:2,b:2 ck").wait_for("turn")
    job.migrate("--ranks 0 --onto b")
    assert_whole_turns(output + job.more().stop())
