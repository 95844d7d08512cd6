"""Hosts made of network, UTS, mount and PID namespaces on a private bridge, each with a real sshd."""
import os
import signal
import subprocess
import tempfile
from pathlib import Path

from support import need_root, proc, until

SSHD_CONFIG = """\
HostKey {home}/.ssh/id_ed25519
StrictModes no
UsePAM no
PidFile none
SetEnv REPRISE_TEST={home}
"""
SSH_CONFIG = """\
StrictHostKeyChecking no
UserKnownHostsFile /dev/null
KexAlgorithms curve25519-sha256
ConnectTimeout 20
LogLevel error
"""
SLURM_CONFIG = """\
ClusterName=test
SlurmctldHost=login
SlurmUser=root
AuthType=auth/munge
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SlurmdParameters=config_overrides
StateSaveLocation=/run/slurm-state
SlurmdSpoolDir=/run/slurm-%n
SlurmdPidFile=/run/slurmd-%n.pid
NodeName={nodes} CPUs=2
PartitionName=all Nodes=ALL Default=YES PriorityTier=1 GraceTime=60
PartitionName=hasty Nodes=ALL PriorityTier=1
PartitionName=urgent Nodes=ALL PriorityTier=2 PreemptMode=OFF
PreemptType=preempt/partition_prio
PreemptMode=REQUEUE
AuthInfo=cred_expire=5
SchedulerParameters=sched_interval=1,batch_sched_delay=0,sched_min_interval=0
"""


class Host:
    def __init__(self, process, pid, number):
        self.process, self.pid, self.number = process, pid, number

    def enter(self, *namespaces):
        return ["nsenter", "-t", str(self.pid), "--net", "--uts", "--mount", *namespaces]

    def shell(self, script):
        return subprocess.check_output([*self.enter(), "sh", "-ec", script], text=True)

    def holds(self, pid):
        try:
            return os.readlink(f"/proc/{pid}/ns/net") == os.readlink(f"/proc/{self.pid}/ns/net")
        except OSError:
            return False


class Cluster:
    def __init__(self, user):
        need_root()
        self.user, self.hosts, self.made, self.services = user, {}, 1, []
        self.scratch = tempfile.TemporaryDirectory(dir=user.home.parent)
        self.etc = Path(self.scratch.name)
        self.etc.chmod(0o755)
        (self.etc / "sshd").write_text(SSHD_CONFIG.format(home=user.home))
        (self.etc / "hosts").write_text("127.0.0.1 localhost\n10.77.0.1 login\n")
        for name, entry in [("passwd", f"*:{user.uid}:{user.uid}::{user.home}:/bin/sh"), ("group", f"x:{user.uid}:")]:
            (self.etc / name).write_text(Path("/etc", name).read_text() + f"tester:{entry}\n")
        holder = subprocess.Popen(["unshare", "--net", "--uts", "--mount", "sh", "-c", "echo; exec cat"],
                                  stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        assert holder.stdout.readline()
        self.login = Host(holder, holder.pid, 1)
        self.login.shell(f"""
            hostname login
            for name in hosts passwd group; do mount --bind {self.etc}/$name /etc/$name; done
            mount -t tmpfs -o mode=755 run /run && mkdir /run/sshd && mount -t tmpfs shm /dev/shm
            ip link set lo up
            ip link add br0 up address 02:00:00:00:00:01 type bridge && ip link add br1 up type bridge
            ip address add 10.77.0.1/16 dev br0 && ip address add fd77::1/64 dev br0 nodad""")
        user.enter_through(*self.login.enter(f"--wdns={user.home}"))
        user.environment["OMPI_MCA_mpi_yield_when_idle"] = "1"  # the hosts share their processors
        user.run("mkdir .ssh")
        user.run("ssh-keygen -q -t ed25519 -N '' -f .ssh/id_ed25519")
        user.write(".ssh/authorized_keys", user.read(".ssh/id_ed25519.pub"))
        user.write(".ssh/config", SSH_CONFIG)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.delete(*self.hosts)
        for process in [*self.services, self.login.process]:
            process.kill()
            process.wait()
        self.user.entrance = []
        self.scratch.cleanup()

    def add(self, *names, ipv6=False):
        """Every host gets an address that no earlier one had."""
        for name in names:
            self.made += 1
            address = f"fd77::{self.made}" if ipv6 else f"10.77.0.{self.made}"
            process = subprocess.Popen(
                [*self.login.enter(), "unshare", "--net", "--uts", "--mount", "--pid", "--kill-child", "--mount-proc",
                 "sh", "-ec", f"hostname {name}; mount -t tmpfs shm /dev/shm; echo; exec /usr/sbin/sshd -Dqf $0",
                 self.etc / "sshd"], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
            assert process.stdout.readline()
            pid = int(proc(process.pid, f"task/{process.pid}/children"))
            host = self.hosts[name] = Host(process, pid, self.made)
            host.shell("ip link set lo up")
            self.plug(name, "eth0", "br0", f"{address}/64 nodad" if ipv6 else f"{address}/16")
            with (self.etc / "hosts").open("a") as hosts:
                hosts.write(f"{address} {name}\n")
            until(lambda: ":0016 " in proc(pid, "net/tcp6"), "sshd")
        return list(names)

    def plug(self, name, interface, bridge, address):
        host = self.hosts[name]
        self.login.shell(f"ip link add h{host.number}{interface} up master {bridge} type veth "
                         f"peer name {interface} netns {host.pid}")
        host.shell(f"ip link set {interface} up && ip address add dev {interface} {address}")

    def delete(self, *names):
        """As if the power had gone: nothing there gets to say goodbye."""
        for name in names:
            host = self.hosts.pop(name)
            self.login.shell(f"ip link set h{host.number}eth0 down")
            os.kill(host.pid, signal.SIGKILL)
            host.process.wait()

    def cut_off(self, name, rule="iifname eth0 drop", outgoing="oifname eth0 drop"):
        self.hosts[name].shell(f"""nft 'table inet cut {{
            chain in {{ type filter hook input priority 0; {rule}; }}
            chain out {{ type filter hook output priority 0; {outgoing}; }}; }}'""")

    def reconnect(self, name):
        self.hosts[name].shell("nft delete table inet cut")

    def processes(self, name, command=None):
        return [pid for pid in self.user.processes(command) if self.hosts[name].holds(pid)]

    def daemon(self, name, role):
        """A "relay" or a "node". In a sandbox, that is its first process, and not one that works for it."""
        found = [pid for pid in self.processes(name, "reprised") if proc(pid, "cmdline").endswith(f"-{role}\0")]
        return next((pid for pid in found if "\t1\nNSpgid" in proc(pid, "status")), found[0])

    def bytes_sent(self, name, interface):
        (line,) = [line for line in proc(self.hosts[name].pid, "net/dev").splitlines() if f" {interface}:" in line]
        return int(line.partition(":")[2].split()[8])

    def start_slurm(self):
        """Makes every host a node of Slurm, and takes ssh away."""
        (self.etc / "slurm.conf").write_text(SLURM_CONFIG.format(nodes=",".join(self.hosts)))
        self.user.environment["SLURM_CONF"] = str(self.etc / "slurm.conf")
        self.user.run("rm .ssh/authorized_keys")
        self.login.shell("mkdir /run/munge /run/slurm-state && mungekey -k /run/munge/key")

        def serve(entrance, command):
            self.services.append(subprocess.Popen(
                [*entrance, *command.split()], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL,
                env={"PATH": "/usr/bin:/usr/sbin", "SLURM_CONF": self.user.environment["SLURM_CONF"]}))

        serve(self.login.enter(), "munged -fF --key-file /run/munge/key --seed-file /run/munge/seed")
        until(lambda: Path(f"/proc/{self.login.pid}/root/run/munge/munge.socket.2").exists(), "munged")
        serve(self.login.enter(), "slurmctld -D")
        for name, host in self.hosts.items():
            serve(host.enter("--pid"), f"slurmd -D -N {name}")
        until(lambda: self.user.run("sinfo -h -o %T") == "idle\n", "Slurm's nodes")
