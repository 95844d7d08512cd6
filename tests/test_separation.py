"""What another user of the host, or root, can do with a job and its snapshots."""
import os
import sys
from pathlib import Path

import pytest

from support import User, assert_whole_turns, need_root, proc

JOB = "-n 2 scenarios flood,windows,shared_window"

# Says what a rank says first, and prints the answer.
JOINER = """
import socket, struct, sys
daemon = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
daemon.connect("\\0" + sys.argv[1][1:])
try:
    daemon.send(struct.pack("HHi", 1, 101, 0))
    print(daemon.recv(100))
except ConnectionError:
    print(b"")
"""


@pytest.fixture
def other(user, stage):
    """The job's owner hides nothing: its home is open to all, and so is what it makes."""
    need_root()
    user.home.chmod(0o755)
    with User(stage, user.uid + 1) as made:
        yield made


def test_a_job_cannot_be_listed_signalled_saved_or_moved(user, other):
    job = user.start(f"mpirun --checkpoint-dir ck {JOB}", umask=0).wait_for("turn")
    assert str(job.pid) not in other.run("ompi-ps --parseable")
    for command in ("ompi-checkpoint --term", "ompi-migrate --ranks 0 --onto localhost"):
        assert "another user" in other.refusal(f"{command} {job.pid}")
    for pid in user.processes():
        assert "not permitted" in other.start(f"kill -TERM {pid}").failure()
    assert_whole_turns(job.more().stop())
    assert job.err == "" and not (user.home / "ck/0").exists()


def test_a_job_cannot_be_joined(user, other):
    job = user.start(f"mpirun {JOB}").wait_for("turn")
    variables = dict(each.split("=", 1) for each in proc(user.rank(0), "environ").split("\0") if each)
    assert other.run([sys.executable, "-c", JOINER, variables["REPRISE_DAEMON"]]) == "b''\n"
    assert_whole_turns(job.more().stop())


@pytest.mark.parametrize("options", ["", "--checkpoint-dir ck"])
def test_shared_memory_cannot_be_read(user, other, options):
    job = user.start(f"mpirun {options} {JOB}", umask=0).wait_for("turn")
    rank = user.rank(0)
    (span, *_) = [line.split()[0] for line in proc(rank, "maps").splitlines() if "reprise-shm" in line]
    for path in (f"/proc/{rank}/map_files/{span}", f"/proc/{rank}/mem"):
        other.start(f"head -c 1 {path}").failure()
    assert not [path for path in Path("/dev/shm").iterdir() if path.stat().st_uid == user.uid]
    segments = [line.split() for line in Path("/proc/sysvipc/shm").read_text().splitlines()[1:]]
    assert all(int(mode, 8) & 0o77 == 0 for _, _, mode, _, _, _, _, uid, *_ in segments if int(uid) == user.uid)
    assert_whole_turns(job.stop())


def test_snapshots_cannot_be_read(user, other):
    user.start(f"mpirun --checkpoint-dir ck {JOB}", umask=0).wait_for("turn").term()
    assert "Permission denied" in other.refusal(f"ompi-restart {user.home}/ck")
    files = [path for path in (user.home / "ck").rglob("*") if path.is_file()]
    assert files and other.run(["sh", "-c", 'for file; do test ! -r "$file" || echo "$file"; done', "sh", *files]) == ""


def test_root_does_not_restart_a_snapshot_of_another_user(user, other, stage):
    before = user.start(f"mpirun --checkpoint-dir ck {JOB}").wait_for("turn").term()
    with User(stage, uid=None) as root:
        assert "another user" in root.refusal(f"ompi-restart {user.home}/ck")
        assert "another user" in root.refusal(f"mpirun --checkpoint-dir {user.home}/ck --resume {JOB}")
        root.run(f"cp -r {user.home}/ck copy")
        assert "another user" in root.refusal("ompi-restart copy")
    assert all(os.lstat(path).st_uid == user.uid for path in (user.home / "ck").rglob("*"))
    assert_whole_turns(before + user.start("ompi-restart ck").stop())
