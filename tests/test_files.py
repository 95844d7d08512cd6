"""A restart leaves the files that an undisturbed run would."""
import os
import random
import re
import subprocess
import time

import pytest

from support import assert_survives, crash_after_a_snapshot, need_root, second_stage, tree, until

STAGES = """\
await() {{ echo $1; until [ -e ~/$2 ]; do sleep 0.01; done; }}
{}
await ready go
{}
await worked stop
"""


def script(user, first, second):
    return f"-n 1 sh -e {user.write('script', STAGES.format(first, second))}"


def stored_megabytes(user):
    return int(user.run("du -sk --exclude code ck").split()[0]) / 1024


@pytest.mark.parametrize("command", ["-n 2 chores streams", "-n 3 chores shared_file"])
def test_files_that_are_updated_in_place(user, command):
    assert_survives(user, command)


def test_what_child_processes_do(user):
    first = """seq 2000000 >large; seq 5 >log; echo 1 >count; mkdir -p old/deep gone; seq 9 >old/deep/file
               seq 3 >gone/file; ln -s log link; cp log 'a b'; cp large kept; echo x >locked"""
    second = """rm large; echo more >>link; echo $(($(cat count) + 1)) >count; mv old new; echo more >>new/deep/file
                rm -r gone; echo file >gone; ln -sf count link; sed -i s/1/one/ 'a b'; mkdir made; cp log made
                truncate -s 5000000 kept; echo y | dd of=kept conv=notrunc status=none
                echo y >>locked; chmod 400 locked"""
    assert_survives(user, script(user, first, second))


def test_hard_links_that_the_job_makes(user):
    first = "seq 5 >state; seq 3 >state.bak; seq 7 >data; seq 2 >one; ln one same"
    second = "ln -f state state.bak; ln data alias; echo x | dd of=alias conv=notrunc status=none; seq 9 >one"
    assert_survives(user, script(user, first, second))


def test_a_file_that_changes_under_two_names(user):
    first = "seq 2000000 >big; ln big also; seq 5 >state; ln state latest; seq 3 >log; ln log a.log"
    second = """add() { echo $(($(od -An -N1 -j$2 -tu1 $1) + 1)) | dd of=$1 bs=1 seek=$2 conv=notrunc status=none; }
                add big 0; add also 5000000; add big 5000000; add also 0
                cat latest >seen; echo x >state; cat latest >>seen; rm latest; seq 4 >latest
                echo one >>log; echo two >>a.log; rm log; echo three >>a.log"""
    assert_survives(user, script(user, first, second))


def test_files_under_the_names_of_a_snapshot_directory_are_left_alone(user):
    user.run("sh -c 'mkdir journal && echo mine >journal/monday'")
    for options in ("", "--resume"):
        assert "journal is not Reprise's" in user.refusal(f"mpirun --checkpoint-dir . {options} -n 1 true")
    assert user.read("journal/monday") == "mine\n"


def test_output_to_a_file_does_not_wait_behind_a_full_pipe(user):
    chatter = "head -c 1000000 /dev/zero >&2; echo after; exec sleep 100"
    with user.write("out", "").open("w") as out:
        job = user.popen(["mpirun", "-n", "1", "sh", "-c", chatter], stdout=out, stderr=subprocess.PIPE)
    until(lambda: user.read("out") == "after\n", "the output", patience=30)
    job.kill()
    job.communicate()


def test_all_that_a_rollback_takes_is_kept(user):
    stages = "echo 1 >log; echo old >state", "echo 2 >>log; echo new >state; echo 3 >late"
    crash_after_a_snapshot(user, script(user, *stages))
    job = user.start("ompi-restart ck")
    job.term()
    assert "ck/kept/0" in job.err
    index = dict(line.split("\t") for line in user.read("ck/kept/0/INDEX").splitlines())
    assert {os.path.basename(path): user.read(f"ck/kept/0/{name}") for name, path in index.items()} == {
        "log": "2\n", "state": "new\n", "late": "3\n"}


def test_random_changes_and_restarts_from_any_line_of_history(user):
    dice = random.Random(seed := os.environ.get("REPRISE_SEED", "1"))
    job = user.start(f"mpirun --checkpoint-dir ck --checkpoint-interval 0.2 -n 2 shuffler {seed}")
    kept = []
    for _ in range(int(os.environ.get("REPRISE_ROUNDS", "8"))):
        kept.append(job.wait_for("changed").checkpoint()[0])
        time.sleep(dice.uniform(0, 0.8))
        job.more().crash()
        job = user.start(f"ompi-restart --seq {dice.choice([-1, dice.choice(kept)])} ck")
    assert job.wait_for("changed").stop().count("done\n") == 2
    assert len(list(user.home.glob("ck/journal/*"))) <= len(list(user.home.glob("ck/[0-9]*"))) + 2


@pytest.mark.parametrize("place, least, most", [("work", 0, 5), ("/dev/shm", 37, 55)])
def test_a_file_that_only_grows_is_not_copied_again(user, cluster, place, least, most):
    """The children do not get the file: one that is caught in exec has no journal yet, and the file is saved whole."""
    user.run("mkdir work")
    writer = f"exec 5<>{place}/frames; seq 5000000 >&5; while echo 1 >&5; do echo wrote; sleep 0.01 5>&-; done"
    job = user.start(["mpirun", "--checkpoint-dir", "ck", "-n", 1, "sh", "-c", writer])
    for _ in range(4):
        job.wait_for("wrote").more().checkpoint()
    job.crash()
    assert least < stored_megabytes(user) < most


def test_a_file_that_has_lost_its_start_is_refused_by_name(user):
    crash_after_a_snapshot(user, script(user, "seq 9 >log; seq 9 >other", "echo 2 >>log; echo 2 >>other"))
    user.run("rm work/log")
    files = tree(user.home / "work")
    message = user.refusal("ompi-restart ck")
    assert "work/log no longer begins" in message and tree(user.home / "work") == files
    os.unlink(re.search(r"remove (\S+)", message)[1])
    second_stage(user, user.start("ompi-restart ck"))


def test_a_change_that_the_journal_has_not_seen_is_refused(user):
    crash_after_a_snapshot(user, "-n 1 chores shared_file")
    user.run("rm -r ck/journal/0/shared")
    assert "work/shared has been changed" in user.refusal("ompi-restart ck")


def test_damage_to_the_journal_or_to_carried_code_is_named(user):
    user.run("cp /bin/sh own-shell")
    command = script(user, "seq 2000000 >a; seq 9 >b", "echo x | dd of=a conv=notrunc status=none; rm b")
    crash_after_a_snapshot(user, command.replace("sh -e", f"{user.home}/own-shell -e"))
    shell = (user.home / "own-shell").read_bytes()
    user.run("rm own-shell")
    paths = [*user.home.glob("ck/journal/0/shared/*"),
             *(path for path in user.home.glob("ck/code/*") if path.is_file() and path.read_bytes()[:-8] == shell)]
    assert len(paths) == 5
    for path in paths:
        good = path.read_bytes()
        for bad in (good[:-1], good[:9] + bytes([good[9] ^ 1]) + good[10:]):
            path.write_bytes(bad)
            assert f"{path.name} is damaged" in user.refusal("ompi-restart ck")
            assert f"{path.name} is damaged" in user.refusal("ompi-restart --verify ck")
        path.write_bytes(good)
    second_stage(user, user.start("ompi-restart ck"))


def test_a_journal_that_cannot_be_written_stops_no_job_and_gives_no_wrong_restart(user):
    job = user.start(f"mpirun --checkpoint-dir ck {script(user, 'echo 1 >log', 'echo 2 >>log')}").wait_for("ready")
    job.checkpoint()
    user.run("mkdir -m 500 ck/journal/0/shared")
    second_stage(user, job)
    assert "cannot record a change to" in job.err and user.read("log") == "1\n2\n"
    assert "cannot be rolled back" in user.refusal("ompi-restart ck")


@pytest.mark.parametrize("directory", ["/dev/shm/job", "/mnt/scratch/job.1", "/dev/shm/../../mnt/scratch"])
def test_scratch_files_come_back_on_a_host_that_lacks_their_disk(user, cluster, directory):
    cluster.add("a", "b")
    cluster.login.shell(f"cd {user.home}; mount -t tmpfs -o mode=755 none /mnt")
    cluster.hosts["a"].shell(f"mount -t tmpfs none /mnt; mkdir -m 777 -p /mnt/scratch {directory}")
    assert_survives(user, f"-n 1 chores scratch {directory}", "--host a", "--host b", lambda: cluster.delete("a"))


def test_scratch_files_come_back_under_a_top_directory_that_is_lacking(user):
    need_root()
    user.enter_through("unshare", "--mount", "sh", "-ec", f"""
        mount -t tmpfs -o mode=755 none /mnt; mkdir -m 777 /mnt/reprise-scratch
        for name in /*; do
            if [ -L $name ]; then cp -P $name /mnt
            elif [ -d $name ]; then mkdir /mnt$name; mount --rbind $name /mnt$name; fi
        done
        cd /mnt; pivot_root . .; umount -l .; cd {user.home}; exec "$@" """, "sh")
    crash_after_a_snapshot(user, "-n 2 chores scratch /reprise-scratch")
    user.entrance = []
    user.start("ompi-restart ck").term()
    assert second_stage(user, user.start("ompi-restart ck")) == "160\n158\n160\nworked\n"


def test_a_rank_that_moves_takes_its_scratch_files_along(user, cluster):
    cluster.add("a", "b")
    job = user.start("mpirun --checkpoint --host a chores scratch /dev/shm").wait_for("ready")
    job.migrate("--off a --onto b")
    assert second_stage(user, job) == "ready\n160\n158\n160\nworked\n"


def test_ranks_that_share_a_file_of_their_host_are_not_parted(user, cluster):
    cluster.add("a", "b")
    crash_after_a_snapshot(user, "chores shared_scratch /dev/shm/both", "--host a:2")
    assert "shares /dev/shm/both with rank" in user.refusal("ompi-restart --host a,b ck")
    second_stage(user, user.start("ompi-restart --host b:2 ck"))


def test_standard_output_in_a_file_is_rolled_back(user):
    expected = user.run("mpirun -n 2 heat 4 1500")
    job = user.start("sh -c 'echo before >out; exec mpirun --checkpoint-dir ck -n 2 heat 4 1500 >>out'")
    until(lambda: (user.home / "out").exists() and "step" in user.read("out"), "output")
    job.checkpoint()
    length = len(user.read("out"))
    until(lambda: len(user.read("out")) > length, "more output")
    job.crash()
    job = user.start("sh -c 'exec ompi-restart ck >>out'")
    job.term()
    user.run("sh -c 'echo between >>out; ompi-restart ck >>out'")
    assert user.read("out").replace("between\n", "", 1) == "before\n" + expected != user.read("out")


def test_a_working_directory_that_has_been_moved(user):
    user.run("mkdir plain first")
    expected = second_stage(user, user.start("mpirun --wdir plain -n 1 chores streams"))
    job = user.start("sh -c 'cd first; exec mpirun --checkpoint-dir ck -n 1 chores streams'").wait_for("ready")
    output = job.term()
    user.run("sh -c 'cp -r first second; rm -r first'")
    user.start("ompi-restart second/ck").term()
    assert output + second_stage(user, user.start("ompi-restart second/ck")) == expected
    user.run("rm -r second/ck")
    assert tree(user.home / "second") == tree(user.home / "plain") and not (user.home / "first").exists()


def start_in_first(user, options=""):
    """A job in first/ that appends to a closed file in each stage."""
    user.run("sh -c 'mkdir first; touch first/input'")
    stages = script(user, "echo 1 >>results", "echo 2 >>results")
    command = f"mpirun --checkpoint-dir ck {options} {stages}"
    return user.start(["sh", "-c", f"cd first; exec {command}"]).wait_for("ready"), command


@pytest.mark.parametrize("at_old_path", ["true", "rm -r first; mkdir first; echo other >first/unrelated"])
def test_a_copy_of_the_working_directory_is_where_the_job_goes_on(user, at_old_path):
    start_in_first(user)[0].term()
    user.run(["sh", "-ec", f"cp -a first second; {at_old_path}"])
    original = tree(user.home / "first")
    user.start("ompi-restart --checkpoint-dir elsewhere second/ck").term()
    second_stage(user, user.start("ompi-restart elsewhere"))
    assert user.read("second/results") == "1\n2\n" and tree(user.home / "first") == original


def test_a_copy_of_the_snapshots_alone_goes_on_in_the_old_directory(user):
    start_in_first(user)[0].term()
    user.run("sh -c 'mkdir backup; mv first/ck backup'")
    second_stage(user, user.start("sh -c 'cd backup; exec ompi-restart ./ck'"))
    assert user.read("first/results") == "1\n2\n" and os.listdir(user.home / "backup") == ["ck"]


def test_a_copied_run_that_starts_over_leaves_the_original_alone(user):
    job, command = start_in_first(user, "--resume")
    job.crash()
    user.run("cp -a first second")
    second_stage(user, user.start(["sh", "-c", f"cd second; exec {command}"]))
    assert (user.read("first/results"), user.read("second/results")) == ("1\n", "1\n2\n")


def test_the_journal_does_not_take_the_programs_umask(user):
    """gfortran sets such a mask while it creates a scratch file."""
    assert_survives(user, script(user, "echo 1 >log", "(umask 777; echo 2 >>log); echo 3 >late"))
