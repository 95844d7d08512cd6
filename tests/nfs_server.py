"""The kernel's NFS server, and a cluster's hosts as its clients. It changes the whole machine, so it is for a guest."""
import contextlib
import subprocess
from pathlib import Path

SERVER_ADDRESS = "10.77.255.254"
LEASE_SECONDS = 10


def run_script(script):
    return subprocess.check_output(["sh", "-ec", script], text=True)


def mount_new_disk(directory):
    """Mounts an empty ext4 file system there, and returns the path of its image."""
    image = directory.with_suffix(".image")
    run_script(f"""$(cat /proc/sys/kernel/modprobe) -a loop ext4 crc32c_generic
                   mkdir -p {directory}; truncate -s 300M {image}; mkfs.ext4 -q {image}; mount {image} {directory}""")
    return image


def start_server():
    run_script(f"""
        $(cat /proc/sys/kernel/modprobe) -a nfsd nfsv3 nfsv4
        mount -t tmpfs state /var/lib/nfs; cd /var/lib/nfs; mkdir sm sm.bak v4recovery /run/rpcbind; touch etab rmtab
        mount -t nfsd nfsd /proc/fs/nfsd
        for file in /proc/fs/nfsd/nfsv4gracetime /proc/fs/nfsd/nfsv4leasetime /proc/sys/fs/nfs/nlm_grace_period; do
            echo {LEASE_SECONDS} >$file
        done
        exec >/dev/null; rpcbind; rpc.statd --no-notify; rpc.mountd; rpc.nfsd 4""")


class Export:
    """A disk that the tests see at `path` as the server does. Each host mounts it there with caches of its own."""

    def __init__(self, cluster, path):
        self.path = path
        self.hosts = [cluster.login, *cluster.hosts.values()]
        mount_new_disk(path)
        cluster.user.give(path)
        path.chmod(0o777)  # for the anonymous user too
        self.set_squash("root_squash")
        cluster.login.shell("ip link add server up master br0 type veth peer name cluster netns 1")
        run_script(f"ip link set cluster up; ip address add {SERVER_ADDRESS}/16 dev cluster")
        for host in self.hosts:  # version 3 needs the two daemons for its locks
            host.shell("""mount -t tmpfs -o mode=755 run /run; mount -t tmpfs state /var/lib/nfs
                          mkdir /run/sshd /run/rpcbind /var/lib/nfs/sm /var/lib/nfs/sm.bak
                          exec >/dev/null; rpcbind; rpc.statd --no-notify""")

    def set_squash(self, option):
        run_script(f"exportfs -o rw,async,no_subtree_check,fsid=0,{option} 10.77.0.0/16:{self.path}")

    @contextlib.contextmanager
    def mounted(self, version):
        source = self.path if version == "3" else "/"
        for host in self.hosts:
            host.shell(f"mount -t nfs -o vers={version} {SERVER_ADDRESS}:{source} {self.path}")
        yield self
        for host in self.hosts:
            subprocess.run([*host.enter("--pid"), "umount", "--internal-only", "--lazy", self.path], check=True)

    def write_back(self):
        """Makes every client send its dirty pages now, as it would by itself within half a minute."""
        for host in self.hosts:
            host.shell("sync")


@contextlib.contextmanager
def disconnected(host):
    """The host cannot reach the server, and keeps what it has not sent."""
    host.shell(f"ip route add blackhole {SERVER_ADDRESS}")
    try:
        yield
    finally:
        host.shell(f"ip route delete blackhole {SERVER_ADDRESS}")


@contextlib.contextmanager
def writeback_delay(seconds):
    """How long all hosts keep dirty pages."""
    setting = Path("/proc/sys/vm/dirty_expire_centisecs")
    previous = setting.read_text()
    setting.write_text(str(100 * seconds))
    try:
        yield
    finally:
        setting.write_text(previous)
