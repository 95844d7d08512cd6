"""What a job's processes hold beside files: it comes back, or is refused by name."""
import contextlib
import os
import pty
import socketserver
import stat
import subprocess
import threading
import time

import pytest

from support import STOPPED, assert_survives, crash_after_a_snapshot, need_root, proc, second_stage, until


@contextlib.contextmanager
def server(address, delay=0):
    """Answers each byte with one. Gives the address that it listens at."""
    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            with contextlib.suppress(OSError):
                while self.request.recv(1):
                    time.sleep(delay)
                    self.request.send(b"!")

    kind = socketserver.ThreadingUnixStreamServer if address else socketserver.ThreadingTCPServer
    with kind(str(address) if address else ("127.0.0.1", 0), Handler) as made:
        made.daemon_threads, made.block_on_close = True, False
        made.socket.listen(1000)
        if address:
            address.chmod(0o777)
        threading.Thread(target=made.serve_forever, args=(0.01,)).start()
        try:
            yield address or made.socket.getsockname()[1]
        finally:
            made.shutdown()


def test_timers_locks_and_a_child_that_shares_deleted_files(user):
    assert assert_survives(user, "-n 2 chores process") == "ready\n7 11 11\nworked\n"


def test_system_v_objects(user):
    assert assert_survives(user, "-n 2 chores sysv") == "ready\n6 2 6\nworked\n"


def test_system_v_objects_stay_with_their_ranks(user, cluster):
    cluster.add("a", "b")
    crash_after_a_snapshot(user, "chores sysv", "--host a:2,b:2")
    assert "must be on one host" in user.refusal("ompi-restart --host a:3,b ck")
    assert second_stage(user, user.start("ompi-restart --host b:2,a:2 ck")) == "6 2 6\nworked\n"
    user.start("ompi-restart --host a:4 ck").term()


def test_a_name_service_is_called_again(user):
    user.run("mkdir -p sss/pipes")
    with server(user.home / "sss/pipes/nss") as path:
        assert_survives(user, f"-n 2 chores name_service {path}")


def test_a_checkpoint_waits_for_the_answer_of_a_name_service(user):
    with server(user.home / "names", delay=1) as path:
        job = user.start(f"mpirun --checkpoint-dir ck --mca crs_reconnecting_sockets '/a, */names' -n 1 chores "
                         f"name_service {path}")
        until(lambda: str(path) in "".join(proc("net", "unix").partition(str(path))[2]), "the call")
        assert job.term() + second_stage(user, user.start("ompi-restart ck")) == "ready\nworked\n"


def assert_refused_until_closed(user, chore, resource):
    job = user.start(f"mpirun --checkpoint-dir ck -n 2 chores {chore}").wait_for("ready")
    message = user.refusal(f"ompi-checkpoint --term {job.pid}")
    assert "the job goes on: rank 1 on " in message and resource in message
    job.process.terminate()
    job.wait_for(resource)
    user.touch("go")
    job.wait_for("worked").checkpoint()
    job.crash()
    user.start("ompi-restart ck").stop()


def test_a_connection_to_a_server_is_refused(user):
    with server(None) as port:
        assert_refused_until_closed(user, f"connection {port}", f"127.0.0.1 port {port}")


def test_a_connection_to_a_local_server_is_refused(user):
    with server(user.home / "licences") as path:
        assert_refused_until_closed(user, f"connection {path}", str(path))


def test_a_device_is_refused(user):
    need_root()
    os.mknod(user.home / "nvidia0", stat.S_IFCHR | 0o600, os.stat("/dev/net/tun").st_rdev)
    user.give(user.home / "nvidia0")
    assert_refused_until_closed(user, "device nvidia0", "/nvidia0 open")


def build_library(user, version):
    user.write("library.c", f"int version(void) {{ static const int table[99999] = {{[90000] = {version}}}; "
                            "return ((volatile const int *)table)[90000]; }")
    user.run("cc -shared -fPIC library.c -o library.so")


@pytest.mark.parametrize("while_running", [False, True])
def test_a_rebuilt_program_and_library_strand_nothing(user, stage, while_running):
    def rebuild(version):
        build_library(user, version)
        user.run(f"install {stage}/programs/{'antics' if version > 1 else 'chores'} program")

    rebuild(1)
    job = user.start("mpirun --checkpoint-dir ck -n 2 ./program library ./library.so").wait_for("ready")
    if while_running:
        rebuild(2)
    job.checkpoint()
    user.touch("go")
    job.wait_for("worked").crash()
    user.run("rm go")
    rebuild(3)
    job = user.start("ompi-restart ck")
    job.checkpoint()
    rebuild(4)
    job.term()
    user.run("rm program library.so")
    assert second_stage(user, user.start("ompi-restart ck")) == "version 1\nworked\n"


def test_the_new_jobs_limits_apply_but_the_programs_own_stay(user):
    user.start("prlimit --nofile=500:600 mpirun --checkpoint-dir ck -n 1 chores limits").wait_for("ready").term()
    for limits in ("700:800", "300:400"):
        job = user.start(f"prlimit --nofile={limits} ompi-restart --seq 0 ck")
        assert second_stage(user, job) == f"{limits.replace(':', ' ')} 12345\nworked\n"


def test_a_change_of_the_users_groups(user):
    need_root()
    files = crash_after_a_snapshot(user, "-n 2 chores streams")
    user.entrance = ["setpriv", f"--reuid={user.uid}", "--regid=62000", "--groups=62001,62002,62003"]
    user.start("ompi-restart ck").term()
    user.entrance = ["setpriv", f"--reuid={user.uid}", "--regid=62004", "--clear-groups"]
    second_stage(user, user.start("ompi-restart ck"))
    assert "state.old" not in files and (user.home / "work/state").stat().st_gid == 62004


def test_a_processor_that_lacks_instructions_is_refused_before_any_change(user):
    lesser = {"GLIBC_TUNABLES": "glibc.cpu.hwcaps=-SSE4_2,-POPCNT"}
    crash_after_a_snapshot(user, "-n 2 chores streams")
    assert "processor lacks SSE4_2 POPCNT" in user.refusal("ompi-restart ck", env=lesser)
    assert user.read("work/log") == "stage 0\nstage 1\n"
    user.start("mpirun --checkpoint-dir modest -n 1 antics idle", env=lesser).wait_for("ready").term()
    user.start("ompi-restart modest", env=lesser).stop()


def test_clocks_on_a_host_with_another_uptime(user):
    need_root()
    user.enter_through("unshare", "--time", "--monotonic", "9000000", "--boottime", "9000000")
    job = user.start("mpirun --checkpoint-dir ck -n 2 scenarios clocks").wait_for("turn")
    job.checkpoint()
    job.more().crash()
    user.entrance = []
    user.start("ompi-restart ck").wait_for("turn").term()
    user.enter_through("unshare", "--time", "--monotonic", "99000000", "--boottime", "99000000")
    assert user.start("ompi-restart ck").wait_for("turn").stop().endswith("done\n")


def test_a_job_on_a_terminal(user):
    def converse(command, typed, awaited):
        ours, theirs = pty.openpty()
        process = user.popen(f"setsid --ctty --wait {command}", stdin=theirs, stdout=theirs, stderr=subprocess.DEVNULL)
        os.close(theirs)
        os.write(ours, typed)
        seen = b""
        while awaited not in seen:
            seen += os.read(ours, 1000)
        return process, ours

    program = "sh -c 'read a; echo got $a; read b; read c; echo $a$b$c'"
    process, terminal = converse(f"mpirun --checkpoint-dir ck -n 1 {program}", b"one\nt\x04", b"got one")
    (launcher,) = user.processes("mpirun")
    user.run(f"ompi-checkpoint --term {launcher}")
    assert process.wait() == STOPPED
    os.close(terminal)
    process, terminal = converse("ompi-restart ck", b"wo\nthree\n", b"onetwothree")
    assert process.wait() == 0
    os.close(terminal)


def test_callbacks_let_go_of_a_licence_server(user):
    with server(None) as port:
        job = user.start(f"mpirun --checkpoint-dir ck -n 2 chores licence {port}").wait_for("ready")
        job.checkpoint()
        user.touch("go")
        job.wait_for("worked").crash()
        assert job.err == "other 1\nlicence 1\nlicence 2\nother 2\n"
        job = user.start("ompi-restart ck")
        assert job.stop() == "worked\n" and job.err == "licence 3\nother 3\n"


def test_a_program_asks_for_checkpoints(user):
    assert second_stage(user, user.start("mpirun -n 1 chores request 1")) == "outcome 4\nready\noutcome 4\nworked\n"
    assert user.run("mpirun --checkpoint-dir ck -n 3 chores request 1", status=STOPPED) == ""
    job = user.start("ompi-restart ck")
    assert sorted(second_stage(user, job).splitlines()) == ["outcome 2", "outcome 3", "ready", "worked"]
    job = user.start("mpirun --checkpoint-dir both -n 3 chores request i")
    assert second_stage(user, job).count("outcome 2") == 2
    job = user.start("mpirun --checkpoint-dir other -n 1 chores request 0", env={"REPRISE_FAULT": "commit:fail"})
    assert second_stage(user, job) == "outcome 4\nready\noutcome 2\nworked\n" and "a checkpoint failed" in job.err


def test_a_checkpoint_waits_for_a_hold(user):
    job = user.start("mpirun --checkpoint-dir ck --mca snapc_full_max_wait_time 0.5 -n 2 chores hold").wait_for("ready")
    job.process.terminate()
    job.wait_for("is waiting: rank 1 on")
    assert not list(user.home.glob("ck/[0-9]"))
    user.touch("go")
    assert job.finish(STOPPED) + user.start("ompi-restart ck").stop() == "ready\nworked\n"


def test_ranks_that_are_nearly_always_holding_are_checkpointed(user):
    with server(None) as port:
        job = user.start(f"mpirun --checkpoint-dir ck --oversubscribe -n 3 chores busy_holds {port}").wait_for("turn")
        for _ in range(3):
            job.checkpoint()
        job.crash()
        assert second_stage(user, user.start("ompi-restart ck").wait_for("turn")) == "ready\nworked\n"
