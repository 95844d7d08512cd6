"""Runs Reprise's commands as a user would, and watches what they leave behind."""
import contextlib
import hashlib
import os
import re
import shlex
import shutil
import signal
import subprocess
import tempfile
import time
from pathlib import Path

import pytest

SOURCE = Path(__file__).resolve().parent.parent
BUILD = Path(os.environ.get("REPRISE_BUILD", SOURCE / "build"))
PATIENCE = 120
POLL_SECONDS = float(os.environ.get("REPRISE_POLL_SECONDS", "0.005"))
STOPPED = 85

# Run by root, the tests still use the product as somebody without privileges.
ORDINARY_UID = 61000 if os.geteuid() == 0 else None


def need_root():
    if os.geteuid() != 0:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("only root can act as several users or make hosts")


def until(condition, what, patience=PATIENCE):
    deadline = time.monotonic() + patience
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(POLL_SECONDS)
    return result


def proc(pid, name):
    try:
        return Path(f"/proc/{pid}/{name}").read_text(errors="replace")
    except OSError:
        return ""


def state_of(pid):
    return proc(pid, "stat").rpartition(") ")[2][:1]


def packets_sent(device="*"):
    """By the count of the RDMA devices themselves."""
    paths = Path("/sys/class/infiniband").glob(f"{device}/ports/1/hw_counters/sent_pkts")
    return sum(int(path.read_text()) for path in paths)


def words(command):
    return shlex.split(command) if isinstance(command, str) else [str(word) for word in command]


def turns(count):
    """What the scenarios print in that many turns."""
    return "".join(f"turn {turn}\n" for turn in range(count)) + "done\n"


def shown_commands(page):
    """The blocks of Reprise's commands on a page of the manual, as lists of lines."""
    blocks = re.findall(r"(?:^    (?:mpirun|ompi-|reprise-).*\n)+", (SOURCE / page).read_text(), re.M)
    return [[line.partition("#")[0].strip() for line in block.splitlines()] for block in blocks]


def assert_whole_turns(output):
    assert output == turns(output.count("\n") - 1) and output != "done\n"


class Job:
    """A command in the background, with its output in files."""

    def __init__(self, user, command, stdin=subprocess.DEVNULL, **settings):
        self.user = user
        self.files = [tempfile.NamedTemporaryFile() for _ in range(2)]
        self.process = user.popen(command, stdin=stdin, stdout=self.files[0], stderr=self.files[1], **settings)
        self.pid = self.process.pid

    out = property(lambda self: Path(self.files[0].name).read_text())
    err = property(lambda self: Path(self.files[1].name).read_text())

    def wait_until(self, condition, description):
        """Fails if the command ends first."""
        def is_met():
            ended = self.process.poll() is not None
            found = condition()
            assert found or not ended, f"ended with {self.process.returncode} before {description}: {self.err}"
            return found

        until(is_met, description)
        return self

    def wait_for(self, text):
        return self.wait_until(lambda: text in self.out or text in self.err, repr(text))

    def finish(self, status=0):
        """Waits for the end, and returns the standard output."""
        until(lambda: self.process.poll() is not None, f"the end of {self.process.args}")
        assert self.process.returncode == status, self.err
        return self.out

    def failure(self):
        """Waits for an end with any status but 0, and returns the standard error."""
        until(lambda: self.process.poll() is not None, f"the end of {self.process.args}")
        assert self.process.returncode
        return self.err

    def wait_for_desk(self):
        """Until the launcher takes requests."""
        def is_open():
            assert self.process.poll() is None, self.err
            with contextlib.suppress(OSError):
                return any("reprise-desk (deleted)" in os.readlink(fd) for fd in Path(f"/proc/{self.pid}/fd").iterdir())

        until(is_open, "the launcher")

    def checkpoint(self, *options):
        """Returns the sequence number and the reference."""
        self.wait_for_desk()
        tool = Job(self.user, ["ompi-checkpoint", *options, self.pid])
        until(lambda: tool.process.poll() is not None, "the checkpoint")
        printed = re.fullmatch(r"Snapshot Ref\.: ([ \d]{3}) (\S.*)\n", tool.out)
        assert printed and not tool.process.returncode, tool.err + self.err
        return int(printed[1]), printed[2]

    def migrate(self, options):
        self.wait_for_desk()
        tool = Job(self.user, f"ompi-migrate {options} {self.pid}")
        until(lambda: tool.process.poll() is not None, "the migration")
        assert not tool.process.returncode, tool.err + self.err
        return tool.out

    def hosts(self):
        """The host of each rank, as ompi-ps has it."""
        records = [line.split(":") for line in self.user.run(f"ompi-ps --parseable {self.pid}").splitlines()]
        return [host for _, host in sorted((int(each[3]), each[7]) for each in records if each[0] == "process")]

    def more(self):
        """Waits for further output."""
        length = len(self.out)
        until(lambda: len(self.out) > length or self.process.poll() is not None, "more output")
        return self

    def term(self):
        """Stops the job at a snapshot, and returns what it had printed."""
        self.checkpoint("--term")
        return self.finish(STOPPED)

    def stop(self):
        """Tells a test program to come to its end."""
        self.user.touch("stop")
        return self.finish()

    def crash(self):
        self.process.kill()
        self.finish(-signal.SIGKILL)
        self.user.assert_idle()


class User:
    def __init__(self, stage, uid=ORDINARY_UID):
        self.uid = uid
        self.home = Path(tempfile.mkdtemp(dir=stage))
        self.give(self.home)
        criu = Path.home() / ".local/libexec/reprise-criu"
        self.environment = {
            "PATH": f"{stage}/install/bin:{stage}/programs:/usr/bin:/bin:/usr/sbin" + ("" if uid else f":{criu}"),
            "HOME": str(self.home),
            "REPRISE_TEST": str(self.home),  # marks every process that the test starts
            "OMP_NUM_THREADS": "1",
            "OPENBLAS_NUM_THREADS": "1",
        }
        self.entrance = []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        try:
            self.assert_idle()
            assert not [path for place in ("/dev/shm", "/tmp") for path in Path(place).glob("reprise.*")]
        finally:
            self.kill_all()
            subprocess.run(["chmod", "-R", "u+rwX", self.home], check=False)
            shutil.rmtree(self.home, ignore_errors=True)

    def kill_all(self):
        for pid in self.processes():
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)

    def enter_through(self, *entrance):
        """From now on, root runs these words with each command, which then runs as this user."""
        self.entrance = [*entrance, "setpriv", f"--reuid={self.uid}", f"--regid={self.uid}", f"--groups={self.uid}"]

    def give(self, path):
        if self.uid:
            os.chown(path, self.uid, self.uid)

    def write(self, name, contents, mode=0o644):
        path = self.home / name
        path.write_bytes(contents if isinstance(contents, bytes) else contents.encode())
        path.chmod(mode)
        self.give(path)
        return path

    def touch(self, name):
        self.write(name, "")

    def read(self, name):
        return (self.home / name).read_text()

    def popen(self, command, env=None, **settings):
        identity = {"user": self.uid, "group": self.uid, "extra_groups": [self.uid]}
        if self.entrance or not self.uid:
            identity = {}
        return subprocess.Popen([*self.entrance, *words(command)], cwd=self.home, start_new_session=True,
                                env={**self.environment, **(env or {})}, **identity, **settings)

    def start(self, command, **settings):
        return Job(self, command, **settings)

    def run(self, command, status=0, **settings):
        return self.start(command, **settings).finish(status)

    def refusal(self, command, status=1, **settings):
        """Runs a command that must fail with a message of one line, and returns that."""
        job = self.start(command, **settings)
        assert job.finish(status) == "" and job.err.count("\n") == 1, job.err
        return job.err

    def processes(self, name=None, **variables):
        marks = [f"{key}={value}" for key, value in {"REPRISE_TEST": self.home, **variables}.items()]
        return [int(pid) for pid in os.listdir("/proc") if pid.isdigit()
                and set(marks) <= set(proc(pid, "environ").split("\0")) and name in (None, proc(pid, "comm")[:-1])]

    def rank(self, number):
        """While a snapshot is stored, a rank has a twin, which has no descriptors."""
        (pid,) = [pid for pid in self.processes(OMPI_COMM_WORLD_RANK=number) if proc(pid, "fdinfo/1")]
        return pid

    def assert_idle(self):
        try:
            until(lambda: not self.processes(), "", patience=15)
        except AssertionError:
            raise AssertionError(f"left behind: {[proc(pid, 'cmdline') for pid in self.processes()]}") from None


def tree(directory):
    """What is in a directory, for comparing."""
    return {str(path.relative_to(directory)): (path.lstat().st_mode, os.readlink(path) if path.is_symlink() else
                                               hashlib.sha1(path.read_bytes()).digest() if path.is_file() else None)
            for path in directory.rglob("*")}


def crash_after_a_snapshot(user, command, options=""):
    """Runs a command in work/ that has two stages, as those of chores.c do. It is checkpointed between them and killed
    after them. Returns the files at the checkpoint."""
    user.run("mkdir -p work")
    job = user.start(f"mpirun --checkpoint-dir ck --wdir work {options} {command}").wait_for("ready")
    job.checkpoint()
    files = tree(user.home / "work")
    user.touch("go")
    job.wait_for("worked").crash()
    user.run("rm go")
    return files


def second_stage(user, job):
    user.touch("go")
    output = job.wait_for("worked").stop()
    user.run("rm go stop")
    return output


def assert_survives(user, command, options="", restart_options="", meanwhile=lambda: None):
    """The same output and files as an undisturbed run, after crash_after_a_snapshot."""
    user.run("mkdir plain")
    expected = second_stage(user, user.start(f"mpirun --checkpoint --wdir plain {options} {command}"))
    files = crash_after_a_snapshot(user, command, options)
    meanwhile()
    user.start(f"ompi-restart {restart_options} ck").term()
    assert tree(user.home / "work") == files
    assert "ready\n" + second_stage(user, user.start(f"ompi-restart --seq 0 {restart_options} ck")) == expected
    assert tree(user.home / "work") == tree(user.home / "plain")
    return expected
