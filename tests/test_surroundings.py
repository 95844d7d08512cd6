"""What lies around a job that is restarted: its files, input, clocks and code."""
import shutil
import subprocess
import time

from support import assert_whole_turns, turns

WRITTEN = ["appended", "large", "counter", "mapped"]


def run_past_a_snapshot(user):
    job = user.start("mpirun --checkpoint-dir ck -n 2 antics files").wait_for("ready")
    job.checkpoint()
    user.touch("go")
    job.wait_for("wrote").stop()
    return [user.read(name) for name in WRITTEN]


def test_files_are_rolled_back_and_their_tails_kept(user):
    expected = run_past_a_snapshot(user)
    assert expected[0] == "stage 0\nstage 1\n" and expected[2:] == ["\2", "\2"]
    job = user.start("ompi-restart ck")
    job.finish()
    assert [user.read(name) for name in WRITTEN] == expected
    assert "ck/kept/0" in job.err
    assert [path.read_text() for path in user.home.glob("ck/kept/0/appended.*")] == ["stage 1\n"]
    user.run("rm appended counter")
    user.run("ompi-restart ck")
    assert [user.read(name) for name in WRITTEN] == expected


def test_a_file_that_cannot_be_rolled_back_is_refused_before_anything_changes(user):
    expected = run_past_a_snapshot(user)
    user.write("large", expected[1].replace("1", "7"))
    assert "/large no longer begins with" in user.refusal("ompi-restart ck")
    assert user.read("appended") == expected[0]


def test_input_from_a_file_goes_on_where_it_was(user):
    text = "".join(f"{i}\n" for i in range(100000))
    with user.write("in", text).open() as stdin:
        before = user.start("mpirun --checkpoint-dir ck -n 2 antics input", stdin=stdin).wait_for("ready").term()
    before += user.start("ompi-restart ck").term()
    assert (before + user.start("ompi-restart ck").stop()).replace("ready\n", "") == text


def test_input_from_a_pipe_is_not_lost(user):
    job = user.start("mpirun --checkpoint-dir ck -n 1 antics input", stdin=subprocess.PIPE)
    job.process.stdin.write(b"line\n" * 5000)
    job.process.stdin.close()
    before = job.wait_for("ready").term()
    assert (before + user.start("ompi-restart ck").stop()).replace("ready\n", "") == "line\n" * 5000


def test_input_that_was_read_after_the_snapshot_is_read_again(user):
    text = "".join(f"{i}\n" for i in range(100000))
    with user.write("in", text).open() as stdin:
        job = user.start("mpirun --checkpoint-dir ck -n 1 sh -c 'antics input; sleep 2'", stdin=stdin).wait_for("ready")
        job.checkpoint()
        before = job.out
        user.touch("stop")
        job.wait_for("\n99999\n").crash()
    assert (before + user.run("ompi-restart ck")).replace("ready\n", "") == text


def test_a_process_that_has_lost_its_parent_is_refused(user):
    job = user.start("mpirun --checkpoint -n 1 sh -c '(sleep 100 &); sleep 0.1; antics idle'").wait_for("ready")
    assert '"sleep" of rank 0' in user.refusal(f"ompi-checkpoint {job.pid}")
    job.stop()


def test_clocks_go_on_from_where_they_were(user):
    output = user.start("mpirun --checkpoint-dir ck -n 2 scenarios clocks").wait_for("turn").term()
    for _ in range(2):
        time.sleep(3)
        output += user.start("ompi-restart ck").wait_for("turn").term()
    assert_whole_turns(output + user.start("ompi-restart ck").stop())


def test_sleeps_end_though_checkpoints_come_faster(user):
    assert user.run("mpirun --checkpoint-interval 0.1 -n 2 scenarios counted_sleeps 2") == turns(2)


def test_a_reinstall_strands_no_snapshot(user, stage):
    def install(mark):
        shutil.rmtree(user.home / "own", ignore_errors=True)
        shutil.copytree(stage / "install", user.home / "own", symlinks=True)
        for library in ("libmpi_abi.so.1", "reprise/libmpi.so.40", "reprise/redirect.so"):
            with (user.home / "own/lib" / library).open("ab") as file:
                file.write(mark)

    install(b"1")
    job = user.start("own/bin/mpirun --checkpoint-dir ck -n 1 scenarios flood : -n 1 scenarios flood").wait_for("turn")
    install(b"22")
    output = job.term()
    install(b"333")
    output += user.start("own/bin/ompi-restart ck").wait_for("turn").term()
    assert_whole_turns(output + user.start("ompi-restart ck").stop())


def test_nameless_memory_that_ranks_share_is_refused(user):
    job = user.start("mpirun --checkpoint -n 2 antics share").wait_for("ready")
    assert "ranks 0 and 1 share" in user.refusal(f"ompi-checkpoint {job.pid}")
    user.touch("go")
    job.wait_for("unmapped").checkpoint()
    job.stop()


def test_the_program_keeps_its_user_and_has_no_capabilities(user):
    output = user.run("mpirun --checkpoint -n 1 sh -c 'id -u; grep -E ^Cap[PEA] /proc/self/status | cut -f 2'")
    assert output == user.run("id -u") + 3 * f"{0:016}\n"
