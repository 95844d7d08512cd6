"""The ways in which Reprise reaches a host. These need root, and fetch some hundreds of megabytes from Debian."""
import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from support import SOURCE, need_root
from test_applications import final_energy

JOBS = f"-j{os.cpu_count()}"
LIBRARIES = "libevent-dev,libhwloc-dev,libjson-c-dev,libxxhash-dev,libsodium-dev,libblosc-dev,libibverbs-dev,check"

# An undisturbed run, and then one that is stopped and restarted.
CYCLE = """
    mkdir work && cd work && cp /in.lj .
    mpirun -n 2 --oversubscribe lmp -in in.lj >plain.txt
    mpirun --checkpoint-dir ck -n 2 --oversubscribe lmp -in in.lj >before.txt &
    until grep -q Step before.txt; do kill -0 $! && sleep 0.05 || exit; done
    ompi-checkpoint --term $!
    wait $! || test $? = 85
    ompi-restart ck >after.txt"""


def shell(script, **settings):
    subprocess.run(["bash", "-ec", script], check=True, **settings)


def install(packages):
    shell(f"DEBIAN_FRONTEND=noninteractive apt-get -qq install -y --no-install-recommends {packages}")


def mirror():
    return subprocess.check_output(["apt-get", "indextargets", "--format", "$(REPO_URI)", "Label: Debian"],
                                   text=True).split()[0]


@pytest.fixture
def place():
    """With a clone of the last commit in source/."""
    need_root()
    with tempfile.TemporaryDirectory(dir="/var/tmp") as made:
        shell(f"git clone -q {SOURCE} {made}/source")
        yield Path(made)


def test_distcheck(place):
    shell(f"./autogen.sh && ./configure && make {JOBS} distcheck", cwd=place / "source")


def test_the_build_for_aarch64(place):
    """Its unit tests run under emulation, but for the suite that needs userfaultfd."""
    install("mmdebstrap gcc-aarch64-linux-gnu gfortran-aarch64-linux-gnu qemu-user")
    root = place / "arm"
    shell(f"""
        mmdebstrap --quiet --variant=extract --arch=arm64 --include=libc6-dev,{LIBRARIES} bookworm {root} {mirror()}
        find {root} -lname '/*' -exec sh -c 'ln -sfn "$0$(readlink "$1")" "$1"' {root} {{}} ';'
        export PKG_CONFIG_SYSROOT_DIR={root} PKG_CONFIG_LIBDIR={root}/usr/lib/aarch64-linux-gnu/pkgconfig
        ./autogen.sh
        ./configure --host=aarch64-linux-gnu --enable-werror --prefix={place}/install \
            CC='aarch64-linux-gnu-gcc --sysroot={root}'
        make {JOBS} all && make {JOBS} install unit
        for suite in $(qemu-aarch64 -L {root} ./unit --list | grep -vx cache); do
            CK_RUN_SUITE=$suite qemu-aarch64 -L {root} ./unit
        done""", cwd=place / "source")
    assert "aarch64" in subprocess.check_output(["file", "-L", place / "install/lib/libmpi_abi.so"], text=True)


def within(root, script, user="root"):
    """By pivot_root, since user namespaces are refused under chroot."""
    (root / "script").write_text(script)
    subprocess.run(["unshare", "--mount", "sh", "-ec", f"""
        mount --rbind {root} {root} && cd {root}
        mount -t proc proc proc && mount --rbind /sys sys && mount --rbind /dev dev
        pivot_root . mnt && umount -l /mnt
        exec /sbin/runuser -l {user} -c 'DEBIAN_FRONTEND=noninteractive bash -e /script'"""], check=True)


@pytest.fixture(scope="module")
def debian():
    """A fresh Debian 12 with LAMMPS, an ordinary user, and the last commit in /reprise.git."""
    need_root()
    install("debootstrap")
    os.umask(0o022)
    with tempfile.TemporaryDirectory(dir="/var/tmp") as made:
        root = Path(made, "root")
        shell(f"debootstrap --variant=minbase bookworm {root} {mirror()} && cp /etc/hosts {root}/etc")
        shell(f"git clone -q --bare --no-local {SOURCE} {root}/reprise.git")
        shutil.copy(SOURCE / "tests/inputs/in.lj", root)
        within(root, """
            apt-get -qq update && apt-get -qq install -y --no-install-recommends git lammps
            useradd -m -s /bin/bash ordinary && chown -R ordinary /reprise.git""")
        yield root


def copy_of(debian, place):
    shell(f"cp -a {debian} {place}")
    return place


def assert_cycle(root, preparation):
    within(root, preparation + CYCLE, "ordinary")
    work = root / "home/ordinary/work"
    plain, before, after = [(work / f"{name}.txt").read_text() for name in ("plain", "before", "after")]
    assert "FINAL_PE" not in before and final_energy(after) == final_energy(plain)


def test_a_clone_in_a_fresh_debian(debian, place):
    """Root installs the packages. The user does the rest, CRIU included."""
    root = copy_of(debian, place / "root")
    within(root, "git clone -q file:///reprise.git", "ordinary")
    within(root, "/home/ordinary/reprise/scripts/setup && rm -r /usr/local/libexec/reprise-criu")
    (line,) = re.findall(r"^    (scripts/setup && .*)", (SOURCE / "README.md").read_text(), re.M)
    assert_cycle(root, f"""
        (cd reprise && export MAKEFLAGS={JOBS} && {line.replace("$HOME/reprise", "$HOME/prefix")})
        rm -rf reprise
        PATH=$HOME/prefix/bin:$PATH""")


def test_the_package_in_a_fresh_debian(debian, place):
    """It is built in one root and installed in another, which has none of what the build needed."""
    builder, root = copy_of(debian, place / "builder"), copy_of(debian, place / "root")
    within(builder, "git clone -q file:///reprise.git", "ordinary")
    within(builder, "apt-get -qq build-dep -y --no-install-recommends /home/ordinary/reprise")
    within(builder, "cd reprise && dpkg-buildpackage -b --no-sign", "ordinary")
    (package,) = builder.glob("home/ordinary/reprise_*.deb")
    shutil.copy(package, root / "reprise.deb")
    within(root, """
        apt-get -qq install -y --no-install-recommends /reprise.deb environment-modules
        /usr/lib/reprise/share/reprise/install-criu""")
    assert_cycle(root, ". /etc/profile.d/modules.sh && module load reprise && reprise-check")
