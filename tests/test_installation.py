"""What gets installed: its symbols, its manual, and the check of a host."""
import re
import subprocess
import sys

import pytest

PUBLIC = r"(?i)p?mpix?r?_|ompix?_|__mpi_f08_|mpi(priv|fcmb)\w_|MPII_((Errhandler|Op)_set_cxx|Keyval_set_proxy)$"


@pytest.mark.parametrize("library", ["libmpi_abi.so.1", "reprise/libmpi.so.40", "reprise/libmpi.so.12"])
def test_only_public_symbols_are_exported(stage, library):
    names = subprocess.check_output(["nm", "-Dj", "--defined-only", stage / "install/lib" / library], text=True).split()
    assert "MPI_Send" in names and [name for name in names if not re.match(PUBLIC, name)] == []


def test_manual_pages_have_every_option(user, stage):
    pages = list((stage / "install/share/man/man1").iterdir())
    assert len(pages) == 8
    for page in pages:
        options = re.findall(r"--[a-z-]+", user.run(f"{page.stem} --help"))
        assert options and all(option in page.read_text().replace("\\-", "-") for option in options)


def test_completion(user, stage):
    def complete(command, word, previous):
        script = f'. {stage}/install/share/reprise/completion.bash; _reprise "$@"; echo "${{COMPREPLY[@]}}"'
        return user.run(["bash", "-c", script, "bash", command, word, previous]).split()

    assert complete("mpirun", "--checkpoint-k", "mpirun") == ["--checkpoint-keep"]
    assert complete("ompi-restart", "crs_l", "--mca") == ["crs_live"]
    job = user.start("mpirun -n 1 antics idle").wait_for("ready")
    assert str(job.pid) in complete("ompi-checkpoint", "", "--term")
    job.crash()


def test_the_module_file(user, stage):
    output = user.run(f"modulecmd sh load {stage}/install/share/reprise/modulefile")
    assert re.search(r"^PATH=/\S+/install/bin:", output, re.M)


def test_the_check_of_a_host(user):
    assert user.run("reprise-check").endswith("This host can take checkpoints.\n")
    assert re.search(r"BROKEN +CRIU: .*crs_criu_path", user.run("reprise-check --mca crs_criu_path /bin/false", 1))
    forbid = "echo 0 >/proc/sys/user/max_user_namespaces && exec reprise-check"
    assert re.search(r"BROKEN +namespaces: .*max_user_namespaces", user.run(["unshare", "-Ur", "sh", "-c", forbid], 1))
    allow_all = ("import ctypes, os, struct; c = ctypes.CDLL(None); c.prctl(38, 1, 0, 0, 0); "
                 "rule = ctypes.create_string_buffer(struct.pack('HBBI', 6, 0, 0, 0x7fff0000)); "
                 "c.prctl(22, 2, struct.pack('HP', 1, ctypes.addressof(rule))); os.execlp('reprise-check', 'check')")
    assert re.search(r"BROKEN +seccomp: .*unconfined", user.run([sys.executable, "-c", allow_all], 1))
