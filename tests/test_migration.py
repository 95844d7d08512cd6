"""ompi-migrate and ompi-ps."""
import subprocess

import pytest

from support import assert_whole_turns, proc

BUSY = "scenarios flood,modes,collectives"


def test_a_host_is_emptied_and_deleted(user, cluster):
    cluster.add("a", "b", "c")
    job = user.start("mpirun --checkpoint --host a:2,b:2,c:4 -n 6 heat 1 4000").wait_for("step")
    staying = [user.rank(number) for number in (0, 1, 4, 5)]
    assert job.migrate("--off b") == "Moved to c: ranks 2-3\n"
    assert not cluster.processes("b", "heat")
    cluster.delete("b")
    assert job.hosts() == list("aacccc") and [user.rank(number) for number in (0, 1, 4, 5)] == staying
    assert job.finish() == user.run("mpirun -n 6 heat 1 4000")
    assert not list(user.home.glob("*.ckpt"))


def test_only_the_ranks_that_move_are_dumped(user, cluster):
    cluster.add("a", "b")
    job = user.start(f"mpirun --checkpoint-dir ck --host a:3,b {BUSY}", env={"REPRISE_FAULT": "restore:stall"})
    user.touch("stall")
    job.wait_for("turn")
    tool = user.start(f"ompi-migrate -v --ranks 1 {job.pid}").wait_for("restore")
    assert sorted(path.name for path in user.home.glob("ck/0.partial/*")) == ["1.0.pack", "1.json", "files"]
    user.run("rm stall")
    assert tool.finish() == "Moved to b: ranks 1\n"
    assert_whole_turns(job.more().stop())


def test_hosts_inside_the_tree_can_leave(user, cluster):
    cluster.add("a", "b", "c", "d", "e")
    job = user.start(f"mpirun --checkpoint-dir ck --mca routed_radix 1 --host a,b,c,d {BUSY}").wait_for("turn")
    for options, gone, hosts in [("--off a --onto e", "a", "ebcd"), ("--off c,b --onto d,e", "bc", "eded")]:
        job.migrate(options)
        cluster.delete(*gone)
        assert job.more().hosts() == list(hosts)
    assert_whole_turns(job.term() + user.start("ompi-restart ck").stop())


def test_from_one_host_out_and_back_with_input_on_its_way(user, cluster):
    cluster.add("a")
    text = "".join(f"{i}\n" for i in range(100000))
    feeder = subprocess.Popen(["cat", user.write("in", text)], stdout=subprocess.PIPE)
    job = user.start("mpirun --checkpoint -n 2 antics input", stdin=feeder.stdout).wait_for("ready")
    job.migrate("--ranks 0 --onto a")
    job.migrate("--off login")
    assert job.hosts() == ["a", "a"]
    job.migrate("--off a --onto login")
    assert job.stop().replace("ready\n", "") == text and feeder.wait() == 0


def test_requests_that_cannot_work_leave_the_job_alone(user, cluster):
    cluster.add("a", "b")
    job = user.start(f"mpirun --checkpoint --host a:2 {BUSY}").wait_for("turn")
    for options, message in [
        ("", "--off or --ranks"),
        ("--off a", "--onto"),
        ("--off z", "no host z"),
        ("--ranks 2", "from 0 to 1"),
        ("--off a --onto a", "both"),
        ("--off a --onto b,nowhere", "nowhere"),
    ]:
        assert message in user.refusal(f"ompi-migrate {options} {job.pid}")
    assert job.more().hosts() == ["a", "a"] and not cluster.processes("b", "reprised")
    job.migrate("--off a --onto b")
    assert_whole_turns(job.more().stop())


@pytest.mark.parametrize("site", ["node-quiesce", "node-freeze", "dump", "node-arrive", "node-check", "restore"])
def test_a_failed_migration_leaves_the_ranks_where_they_were(user, cluster, site):
    cluster.add("a", "b", "c")
    job = user.start(f"mpirun --checkpoint --host a:2,b {BUSY}", env={"REPRISE_FAULT": f"{site}:fail"}).wait_for("turn")
    assert "the job goes on" in user.refusal(f"ompi-migrate --off a --onto b:2,c {job.pid}")
    assert job.more().hosts() == list("aab") and not cluster.processes("c", "scenarios")
    assert_whole_turns(job.more().stop())


def test_a_rank_that_holds_a_file_lock_stays(user, cluster):
    cluster.add("a", "b")
    job = user.start("mpirun --checkpoint-dir ck --host a flock lock antics idle").wait_for("ready")
    assert f"holds a lock on {user.home}/lock" in user.refusal(f"ompi-migrate --off a --onto b {job.pid}")
    assert job.hosts() == ["a"]
    assert job.term() + user.start("ompi-restart --host b ck").stop() == "ready\ndone\n"


def test_ps(user):
    assert user.run("ompi-ps") == ""
    job = user.start("mpirun --checkpoint-dir ck -n 2 antics idle").wait_for("ready")
    plain = user.start("mpirun -n 1 antics idle").wait_for("ready")
    job.checkpoint()
    listing = user.run("ompi-ps")
    assert f"mpirun {job.pid}: running, 2 ranks on 1 hosts" in listing and f"mpirun {plain.pid}:" in listing
    assert f"Snapshot Ref.: {user.home}/ck\t[0]" in listing
    records = user.run(f"ompi-ps --parseable -p {job.pid}").splitlines()
    (record,) = [line.split(":") for line in records if ":rank:1:" in line]
    assert record[1] == "antics" and record[9] == "running"
    assert "OMPI_COMM_WORLD_RANK=1" in proc(record[5], "environ")
    assert "without --checkpoint" in user.refusal(f"ompi-migrate --ranks 0 {plain.pid}")
    job.stop(), plain.finish()
