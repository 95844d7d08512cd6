"""The memory monitor of the registration cache, without an RDMA device."""
import subprocess

from support import BUILD, SOURCE


def test_write_protection_is_changed_only_on_the_probe_page(user):
    """On Linux 5.11 to 5.18, changing it on a registered page makes the registration stale."""
    subprocess.run(["cc", "-D_GNU_SOURCE", f"-I{SOURCE}/src", SOURCE / "tests/programs/write_protection.c",
                    SOURCE / "src/transport/verbs/monitor.c", BUILD / "libutil.a", "-Wl,--wrap=ioctl",
                    "-o", user.home / "write_protection"], check=True)
    assert user.run("./write_protection") == "done\n"
