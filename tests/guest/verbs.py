"""What is particular to verbs. tests/test_guest.py runs these inside the guest."""
import re
import subprocess

import pytest

from support import assert_whole_turns, packets_sent, proc, shown_commands, turns, until

COUNTED = "mpirun --mca mpi_show_counters 1"
HASTY = "--mca btl_openib_ib_timeout 14"

# Across the bridge, and not within one device.
APART = """sh -c 'OMPI_MCA_btl_openib_if_include=rxe$OMPI_COMM_WORLD_RANK exec "$@"' sh"""


def counters(job):
    """Of each rank, in order."""
    lines = [dict(field.split("=") for field in line.split()) for line in re.findall(r"counters: (.*)", job.err)]
    return sorted(({name: int(value) for name, value in line.items()} for line in lines), key=lambda its: its["rank"])


def count(user, command, **settings):
    job = user.start(f"{COUNTED} {command} 1", **settings)
    assert job.finish() == turns(1)
    return counters(job)


def set_link(number, state):
    subprocess.run(["ip", "link", "set", f"eth{number}", state], check=True)


def wait_for_traffic(device):
    before = packets_sent(device)
    until(lambda: packets_sent(device) > before + 200, f"traffic on {device}")


@pytest.fixture
def links():
    yield
    for number in (0, 1):
        set_link(number, "up")


def test_buffers_that_are_renewed_never_deliver_old_data(user):
    for its in count(user, f"-n 2 {APART} scenarios-openmpi renewed_buffers"):
        assert its["rdma_bytes"] == 18 * (300 << 10) and its["cache_invalidations"] >= 18


def test_a_read_only_buffer_is_registered_once_and_widened(user):
    for its in count(user, "--mca btl_openib_if_include rxe0:1 -n 2 scenarios one_buffer"):
        assert (its["cache_misses"], its["cache_hits"], its["rdma_bytes"]) == (4, 18, 11 * (300 << 10))


def test_long_messages_are_striped_and_split(user):
    before = [packets_sent(device) for device in ("rxe0", "rxe1")]
    assert count(user, "--mca btl_openib_max_rdma_size 20K -n 2 scenarios bulk")[0]["rdma_bytes"] == 5 << 20
    assert all(packets_sent(device) - sent > 1200 for device, sent in zip(("rxe0", "rxe1"), before))


def test_the_cache_evicts_and_then_copies(user):
    one_rail = "--mca btl_openib_if_include rxe0 -n 2"
    its = count(user, f"--mca btl_openib_cache_limit 700K {one_rail} scenarios one_buffer,bulk")[0]
    assert its["most_pinned_bytes"] <= 700 << 10
    assert its["rdma_bytes"] == 11 * (300 << 10) and its["verbs_bytes"] > 5 << 20
    its = count(user, f"{one_rail} prlimit --memlock=12000000 scenarios bulk")[0]
    assert its["cache_evictions"] and its["rdma_bytes"] == 5 << 20


def test_a_cap_on_open_pairs_across_a_restart(user):
    job = user.start(f"{COUNTED} --mca btl_openib_max_pairs 2 --checkpoint-dir ck -n 5 scenarios wildcards")
    output = job.wait_for("turn").term()
    job = user.start("ompi-restart ck")
    assert_whole_turns(output + job.stop())
    assert all(its["most_open_pairs"] == 2 and its["pair_openings"] > 8 for its in counters(job)) and counters(job)


def test_a_sender_need_not_wait_for_a_peer_to_call_mpi(user):
    user.start("mpirun -n 2 antics away").wait_for("received").stop()


def test_nothing_of_verbs_is_left_at_the_dump(user):
    def traces():
        return [line for pid in user.processes("scenarios") for line in
                (proc(pid, "maps") + subprocess.getoutput(f"ls -l /proc/{pid}/fd")).splitlines()
                if re.search("infiniband|userfaultfd", line)]

    job = user.start("mpirun --checkpoint -n 2 scenarios bulk", env={"REPRISE_FAULT": "dump:stall"}).wait_for("turn")
    assert traces()
    user.touch("stall")
    tool = user.start(f"ompi-checkpoint -s {job.pid}").wait_for("Running")
    assert not traces() and " qp 1 " in subprocess.getoutput("rdma resource show rxe0")  # that one is the kernel's
    user.run("rm stall")
    tool.finish()
    assert_whole_turns(job.stop())
    job = user.start("mpirun --checkpoint -n 1 sh -c 'exec 5</dev/infiniband/uverbs0; echo ready; sleep 100'")
    assert "/dev/infiniband/uverbs0" in user.refusal(f"ompi-checkpoint {job.wait_for('ready').pid}")
    job.crash()


def test_a_transfer_that_a_checkpoint_cut_goes_on_by_rdma(user):
    before = user.start(f"{COUNTED} --checkpoint-dir ck -n 2 scenarios large").wait_for("held 0").term()
    job = user.start("ompi-restart ck")
    assert before + job.stop() == turns(1)
    assert counters(job)[1]["rdma_bytes"] == 64 << 20


def test_from_verbs_to_tcp_and_back(user):
    job, output = user.start(f"{COUNTED} --checkpoint-dir ck -n 2 scenarios bulk,wildcards").wait_for("turn"), ""
    for transport in ("tcp", "verbs"):
        output += job.term()
        before = packets_sent()
        job = user.start(f"ompi-restart --mca btl self,{transport} ck").more().more()
        assert (packets_sent() > before) == (transport == "verbs")
    assert_whole_turns(output + job.stop())


def test_a_rank_without_verbs_is_reached_over_tcp(user):
    command = "-n 3 sh -c '[ $OMPI_COMM_WORLD_RANK = 1 ] && OMPI_MCA_btl=tcp; exec scenarios wildcards'"
    job = user.start(f"{COUNTED} --mca btl verbs,tcp --checkpoint-dir ck {command}").wait_for("turn")
    job.checkpoint()
    assert_whole_turns(job.stop())
    assert [its["verbs_bytes"] > 0 for its in counters(job)] == [True, False, True]


def test_links_go_down_one_by_one_and_come_back(user, links):
    job = user.start(f"{COUNTED} {HASTY} --checkpoint -n 2 scenarios bulk").wait_for("turn")
    for number in (0, 1):
        wait_for_traffic(f"rxe{number}")
        set_link(number, "down")
        job.wait_for(f"through rxe{number}:1").more().more()
    set_link(1, "up")
    wait_for_traffic("rxe1")
    job.checkpoint()
    set_link(0, "up")
    wait_for_traffic("rxe0")
    assert_whole_turns(job.stop())
    assert [its["rail_failures"] >= 2 for its in counters(job)] == [True, True]
    assert all(its["tcp_bytes"] > 5 << 20 for its in counters(job))


def test_a_link_between_two_devices_fails_during_a_checkpoint(user, links):
    job = user.start(f"mpirun {HASTY} --checkpoint -n 2 {APART} scenarios bulk").wait_for("turn")
    subprocess.run("ip link set port1 nomaster", shell=True, check=True)
    job.checkpoint()
    job.more()
    subprocess.run("ip link set port1 master br0", shell=True, check=True)
    assert_whole_turns(job.stop())


def test_messages_name_the_remedy(user, links):
    def complaint(options, wrapper=""):
        job = user.start(f"mpirun {options} -n 2 {wrapper} antics hello")
        assert job.process.wait() != 0
        return job.err

    assert "device: rxe1:1 (RoCE" in user.run("ompi_info")
    assert "ulimit -l" in complaint("", "prlimit --memlock=65536")
    assert "rxe0:1 is left out by btl_openib_if_include" in complaint("--mca btl_openib_if_include mlx5_0")
    job = user.start("mpirun --mca btl ^sm -n 2 prlimit --memlock=65536 antics hello")
    assert job.finish().count("Reprise") == 2 and "uses TCP" in job.err
    assert user.run("mpirun --map-by dist:device=rxe1 -n 2 prlimit --memlock=8388608 scenarios bulk 1") == turns(1)


def test_the_commands_in_the_guide(user):
    (commands,) = shown_commands("docs/verbs.md")
    for command in commands:
        assert user.run(command.replace("mlx5_", "rxe").replace("...", "-n 2 scenarios modes 1")) == turns(1)
