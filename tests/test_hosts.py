"""Jobs across hosts: the launch, the network, and restarts in other places."""
import os
import random
import re
import shutil
import subprocess

import pytest

from support import assert_whole_turns, proc, turns, until
from test_applications import LAMMPS, energy_under_open_mpi, final_energy
from test_languages import copy_input

PLACE = "sh -c 'echo $OMPI_COMM_WORLD_RANK $(hostname)'"


def places(output):
    return " ".join(host for _, host in sorted((int(line.split()[0]), line.split()[1]) for line in output.splitlines()))


def test_mapping(user, cluster):
    cluster.add("a", "b", "c")
    user.write("hosts", "\ufeff# ours\r\na\tSlots = 2 // two\r\n\r\ntester@b slots=1 max-slots=1 port=22\r\nc\r\nC\r\n")
    user.write("pbs", "b\nb\nc\n")
    for options, variables, expected in [
        ("--host a:2,b,a", {}, "a a a b"),
        ("-n 3 --host a:2,login,b", {}, "a a login"),
        ("--hostfile hosts", {}, "a a b c c"),
        ("--hostfile hosts --map-by node", {}, "a b c a c"),
        ("--hostfile hosts -n 7 --oversubscribe", {}, "a a a b c c c"),
        ("--hostfile hosts --host ^a", {}, "b c c"),
        ("--hostfile hosts -N 1", {}, "a b c"),
        (f"-H b -n 1 {PLACE} : -H c:2,a -n 3", {}, "b c c a"),
        ("", {"PBS_NODEFILE": "pbs"}, "b b c"),
        ("--host +n1", {"LSB_MCPU_HOSTS": "c 1 a 2"}, "a a"),
        ("", {"SLURM_JOB_NODELIST": "a,b,c", "SLURM_TASKS_PER_NODE": "1(x2),2"}, "a b c c"),
    ]:
        assert places(user.run(f"mpirun {options} {PLACE}", env=variables)) == expected, options
    job = user.start("mpirun --display-map --map-by node --host a:2,b:1 true")
    job.finish()
    assert job.err == "mpirun: host a, slots 2: ranks 0,2\nmpirun: host b, slots 1: ranks 1\n"
    user.write("bare", "a\nb\nc\n")
    cores = len(user.run("mpirun echo"))
    assert places(user.run(f"mpirun --hostfile bare {PLACE}")).split() == sorted("abc" * cores)
    assert places(user.run(f"mpirun --hostfile bare -n 1 {PLACE}")) == "a"


@pytest.mark.parametrize("options, hostfile, message", [
    ("-n 3 --host a,b:1", "", "--oversubscribe"),
    ("--host=-oProxyCommand=x", "", "cannot be the name of a host"),
    ("--host 'a;b'", "", "cannot be the name of a host"),
    ("--hostfile hosts", "a\n\nb slots=many\n", "hosts, line 3"),
    ("--hostfile hosts", "# none\n", "names no host"),
    ("--hostfile absent", "", "absent"),
    ("--hostfile hosts --host c", "a\nb\n", "c is not in hosts"),
    ("--host a,nowhere", "", "on nowhere: ssh gave up"),
    ("--host a,b --mca plm_rsh_agent no-such-agent", "", "cannot run no-such-agent"),
    ("--host a,b --mca btl_tcp_if_include ib0", "", "eth0 (10.77."),
    ("--host a,b --checkpoint-dir /dev/shm/private.ck", "", "a place that all hosts share"),
])
def test_a_launch_that_cannot_work_says_why(user, cluster, options, hostfile, message):
    cluster.add("a", "b")
    user.write("hosts", hostfile)
    assert message in user.refusal(f"mpirun {options} true")


def test_text_arrives_unchanged(user, cluster, stage):
    cluster.add("a")
    shutil.copytree(stage / "install", user.home / "it's $here", symlinks=True)
    user.run(["mkdir", "a b"])
    texts = ["two  words", "'", '"q"', "$HOME", "`id`", "a;b|c&", "\\", "", "*", "é\nline"]
    output = user.run([user.home / "it's $here/bin/mpirun", "-H", "a", "--wdir", "a b", "-x", "X=$(id) 'x'", "sh", "-c",
                       'printf "<%s>" "$X" "$Y" "${PWD##*/}" "$@"', "sh", *texts], env={"Y": "inherited"})
    assert output == "".join(f"<{text}>" for text in ["$(id) 'x'", "inherited", "a b", *texts])


def test_streams_go_through_the_tree(user, cluster):
    hosts = f"--mca routed_radix 1 --host {','.join(cluster.add('a', 'b', 'c'))}"
    lines = user.run(f"mpirun {hosts} antics lines").splitlines()
    assert [line for line in lines if line.startswith("rank 2")] == [f"rank 2 line {i} {i:0100}" for i in range(20000)]
    with user.write("in", "line\n" * 100000).open() as stdin:
        assert user.run(f"mpirun {hosts} cat", stdin=stdin) == "line\n" * 100000


def test_all_features_over_tcp(user):
    names = "modes,probes,cancel,completion,random_types,windows,threads,flood,wildcards,collectives,overlapping"
    assert user.run(f"mpirun --mca btl self,tcp -n 6 scenarios {names} 2") == turns(2)
    assert user.run("mpirun --mca btl ^sm -n 2 scenarios flow_control,one_way 1") == turns(1)


def test_messages_go_out_though_their_sender_calls_mpi_no_more(user):
    user.start("mpirun --mca btl self,tcp -n 2 antics away").wait_for("received").stop()


def test_ipv6_alone(user, cluster):
    cluster.add("a", "b", ipv6=True)
    before = user.start("mpirun --checkpoint-dir ck --host a,[fd77::3]:2 scenarios modes").wait_for("turn").term()
    assert_whole_turns(before + user.start("ompi-restart ck").wait_for("turn").stop())


def test_several_interfaces(user, cluster):
    def megabytes(options):
        before = [cluster.bytes_sent("a", name) for name in ("eth0", "eth1")]
        assert user.run(f"mpirun {options} --host a:2,b:2 scenarios collectives 1") == turns(1)
        return [cluster.bytes_sent("a", name) - sent > 200000 for name, sent in zip(("eth0", "eth1"), before)]

    for number, name in enumerate(cluster.add("a", "b")):
        cluster.plug(name, "eth1", "br1", f"10.1.0.{number + 1}/24")
        cluster.hosts[name].shell("ip link add docker0 up type bridge && ip address add 172.17.0.1/16 dev docker0")
    assert megabytes("") == [True, True]
    assert megabytes("--mca btl_tcp_if_include eth1") == [False, True]
    assert megabytes("--mca btl_tcp_if_include 10.77.0.0/16") == [True, False]
    assert megabytes("--mca btl_tcp_if_exclude lo,eth0") == [False, True]
    cluster.cut_off("b", "iifname eth1 drop", "oifname eth1 drop")
    assert megabytes("") == [True, False]
    job = user.start("mpirun --mca btl_tcp_if_include eth1 --mca errmgr_host_timeout 1 --host a,b antics hello")
    job.finish(1)
    assert re.search(r"rank \d on \w cannot connect to rank \d on \w: 10\.1\.0\.\d port", job.err)


STRANGER = """
import os, socket, sys
held = []
for port in map(int, sys.argv[1:]):
    for size in [0, 1, 59, 60, 61, 5000] * 60:
        held.append(socket.create_connection(("a", port)))
        held[-1].sendall(os.urandom(size))
    probe = socket.create_connection(("a", port))
    probe.recv(52, socket.MSG_WAITALL)
    probe.sendall(bytes(60))
    assert probe.recv(100) == b""
print("holding", flush=True)
sys.stdin.read()
"""


def test_strangers_are_dropped_and_the_secret_is_on_no_command_line(user, cluster):
    cluster.add("a", "b")
    user.write("agent", '#!/bin/sh\nread -r line; printf "%s\\n" "$line" >briefing\n'
                        '{ printf "%s\\n" "$line"; exec cat; } | ssh "$@"\n', 0o755)
    job = user.start("mpirun --checkpoint --mca plm_rsh_agent ./agent --mca btl_tcp_port_min 5000 --host a:2,b:2 "
                     "scenarios flood").wait_for("turn")
    (secret,) = re.findall(r'"secret": "(\w{32})"', user.read("briefing"))
    assert not any(secret in proc(pid, "cmdline") + proc(pid, "environ") for pid in user.processes())
    stranger = user.start(["/usr/bin/python3", "-c", STRANGER, 5000, 5001], stdin=subprocess.PIPE).wait_for("holding")
    _, reference = job.checkpoint()
    assert_whole_turns(job.more().stop())
    assert job.err == "" and user.run(f"grep -r {secret} {reference}", status=1) == ""
    stranger.process.stdin.close()
    stranger.finish()


def test_from_four_hosts_to_one_to_three_others(user, cluster):
    command = "-n 6 scenarios flood,wildcards,modes,collectives,overlapping"
    first = cluster.add("a", "b", "c", "d")
    job = user.start(f"mpirun --checkpoint-dir ck --host a:2,b:2,c,d {command}").wait_for("turn")
    assert job.hosts() == list("aabbcd")
    output = job.term()
    cluster.delete(*first)
    job = user.start(f"ompi-restart --host {cluster.add('e')[0]} ck").wait_for("turn")
    assert job.hosts() == list("eeeeee")
    output += job.term()
    cluster.delete("e")
    job = user.start(f"ompi-restart --host {','.join(cluster.add('x', 'y', 'z'))} ck").wait_for("turn")
    assert job.hosts() == list("xxyyzz")
    output += job.stop()
    user.run("rm stop")
    assert output == user.run(f"mpirun {command} {output.count('turn')}")


def test_a_computation_gives_the_same_answer_on_the_move(user, cluster):
    cluster.add("a", "b", "c", "d", "e", "x", "y", "z")
    output = user.start("mpirun --checkpoint-dir ck --host a,b,c,d heat 1 3000").wait_for("step").term()
    output += user.start("ompi-restart --host e ck").wait_for("step").term()
    assert "answer" not in output
    assert output + user.run("ompi-restart --host x,y,z ck") == user.run("mpirun -n 4 heat 1 3000")


def test_a_long_message_goes_on_from_tcp_to_sm_and_back(user, cluster):
    cluster.add("a", "b")
    job, output = user.start("mpirun --checkpoint-dir ck --checkpoint-keep 1 --host a,b scenarios huge"), ""
    for turn, hosts in enumerate(["a:2", "a,b", "b,a"]):
        output += job.wait_for(f"held {turn}").term()
        job = user.start(f"ompi-restart --host {hosts} ck")
        user.touch(f"go-{turn}")
    assert_whole_turns(output + job.stop())


def test_lammps_from_two_hosts_to_one(user, cluster):
    expected = energy_under_open_mpi(user)
    cluster.add("a", "b")
    assert "FINAL_PE" not in user.start(f"mpirun --checkpoint-dir ck --host a,b {LAMMPS}").wait_for("Step").term()
    cluster.delete("a")
    assert final_energy(user.run("ompi-restart --host b:2 ck")) == expected


def test_a_restart_gives_new_names_and_processors(user, cluster):
    cluster.add("a", "b", "c")
    cpus = len(os.sched_getaffinity(0))
    user.start("mpirun --checkpoint-dir ck --bind-to hwthread --host a,b antics where").wait_for("ready").term()
    user.touch("stop")
    assert sorted(user.run("ompi-restart ck").splitlines()) == ["0 a a 1", "1 b b 1"]
    unbound = user.run("ompi-restart --host c --bind-to none ck")
    assert sorted(unbound.splitlines()) == [f"0 c c {cpus}", f"1 c c {cpus}"]
    user.run("rm -r stop ck")
    user.start("mpirun --checkpoint-dir ck --bind-to hwthread --host a antics where").wait_for("ready").term()
    assert user.start("ompi-restart ck").stop() == "0 login login 1\n"


# Every rank starts threads until one has an ID that all have agreed on.
EQUAL_THREAD_IDS = """
import os, threading, time
from mpi4py import MPI

def run_until_stopped():
    while threading.get_native_id() == common_id and not os.path.exists("stop"):
        time.sleep(0.01)

common_id = MPI.COMM_WORLD.allreduce(os.getpid(), MPI.MAX) + 100
while True:
    thread = threading.Thread(target=run_until_stopped)
    thread.start()
    if thread.native_id == common_id:
        break
MPI.COMM_WORLD.barrier()
print("ready", flush=True)
thread.join()
"""


def test_ranks_with_the_same_pids_can_restart_on_one_host(user, cluster):
    cluster.add("a", "b")
    user.write("equal_ids.py", EQUAL_THREAD_IDS)
    job = user.start("mpirun --checkpoint-dir ck --host a,b /usr/bin/python3 equal_ids.py").wait_for("ready")
    assert "process ID in common" in user.refusal(f"ompi-migrate --off b {job.pid}")
    job.term()
    job = user.start("ompi-restart --host a ck")
    job.checkpoint()
    assert job.hosts() == ["a", "a"]
    job.term()
    user.start("ompi-restart ck").stop()


def test_private_files_of_one_name_are_not_merged(user, cluster):
    cluster.add("a", "b")
    job = user.start("mpirun --checkpoint-dir ck --host a,b antics private").wait_for("ready")
    assert "another file on this host" in user.refusal(f"ompi-migrate --off b {job.pid}")
    job.term()
    assert "/dev/shm/scratch" in user.refusal("ompi-restart --host a ck")
    user.start("ompi-restart --host b,a ck").stop()
    assert cluster.hosts["a"].shell("cat /dev/shm/scratch") == "1"


def test_256_ranks_on_32_hosts(user, cluster):
    names = cluster.add(*[f"n{number:02}" for number in range(32)])
    user.write("hosts", "".join(f"{name} slots=8\n" for name in names))
    job = user.start("mpirun --checkpoint-dir ck --mca routed_radix 4 --hostfile hosts heat 1 160").wait_for("started")
    assert job.hosts() == [name for name in names for _ in range(8)]
    output = job.term()
    assert "answer" not in output
    random.Random(1).shuffle(names)
    output += user.run(f"ompi-restart --map-by node --host {','.join(names)} ck")
    assert output == user.run("mpirun -n 256 heat 1 160")


def test_under_slurm(user, cluster):
    cluster.add("n1", "n2", "n3")
    cluster.start_slurm()
    assert places(user.run(f"salloc -Q -N 3 --ntasks-per-node 2 mpirun {PLACE}")) == "n1 n1 n2 n2 n3 n3"
    job = user.start("salloc -Q -N 3 --ntasks-per-node 1 mpirun --checkpoint-dir ck scenarios flood").wait_for("turn")
    (launcher,) = user.processes("mpirun")
    assert user.run(f"ompi-migrate --off n2 {launcher}").startswith("Moved")
    until(lambda: not cluster.processes("n2"), "the node to be empty")
    user.run(f"ompi-checkpoint --term {launcher}")
    before = job.finish(85)
    user.touch("stop")
    user.run("sbatch -Q --wait -N 2 -w n2,n3 -o batch.out --wrap 'ompi-restart ck'")
    assert_whole_turns(before + user.read("batch.out"))
    job = user.start("srun -N 2 antics hello")
    assert job.process.wait() != 0 and "several tasks" in job.err


def test_windows_and_files_go_on_across_hosts(user, cluster):
    cluster.add("a", "b")
    features = "accumulates,passive_target,dynamic_window,file_views,shared_pointer,intercommunicators"
    before = user.start(f"mpirun --checkpoint-dir ck --host a:3 scenarios {features}").wait_for("turn 1\n").term()
    assert_whole_turns(before + user.start("ompi-restart --host a:1,b:2 ck").wait_for("turn").more().stop())


def test_the_ranks_of_a_shared_window_restart_together(user, cluster):
    cluster.add("a", "b")
    before = user.start("mpirun --checkpoint-dir ck --host a:2 scenarios shared_window").wait_for("turn 1\n").term()
    assert re.search("rank.*one host", user.refusal("ompi-restart --host a:1,b:1 ck"))
    assert_whole_turns(before + user.start("ompi-restart --host b:2 ck").wait_for("turn").stop())


def test_spawning_across_hosts(user, cluster):
    cluster.add("a", "b")
    copy_input(user, "family.py")
    job = user.start("mpirun --checkpoint-dir ck --host a:1,b:1 /usr/bin/python3 family.py")
    before = job.wait_for("turn 5\n").term()
    assert_whole_turns(before + user.start("ompi-restart --host b ck").wait_for("turn").stop())
