"""Fixtures for the tests of the installed commands. scripts/test builds what they need and runs them."""
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from cluster import Cluster
from support import BUILD, SOURCE, User, packets_sent

SCENARIO_SOURCES = """harness pt2pt collectives datatypes objects surroundings buffers memory one_sided io
                      relations""".split()


@pytest.fixture(scope="session")
def stage():
    """A copy of the installation, and the test programs, where any user can read them."""
    root = Path(tempfile.mkdtemp(prefix="reprise-test."))
    os.umask(0o022)
    root.chmod(0o755)
    if "REPRISE_STAGE" in os.environ:  # in the guest, where compiling would take minutes
        for name in ("install", "programs"):
            shutil.copytree(Path(os.environ["REPRISE_STAGE"], name), root / name, symlinks=True)
    else:
        build_stage(root)
    yield root
    subprocess.run(["chmod", "-R", "u+rwX", root], check=True)
    shutil.rmtree(root)


def build_stage(root):
    shutil.copytree(BUILD / "install", root / "install", symlinks=True)
    (root / "programs").mkdir()
    programs = SOURCE / "tests/programs"
    ours, theirs = root / "install/bin/mpicc", "mpicc.openmpi"
    scenarios = [programs / f"{name}.c" for name in SCENARIO_SOURCES]
    builds = [
        subprocess.Popen([compiler, "-O2", "-Wall", "-Wextra", "-Werror", "-fopenmp", "-D_GNU_SOURCE", *sources,
                          *os.environ.get("REPRISE_CFLAGS", "").split(), "-o", root / "programs" / name])
        for name, compiler, sources in [
            ("scenarios", ours, scenarios),
            ("scenarios-openmpi", theirs, scenarios),
            ("scenarios-mpich", "mpicc.mpich", ["--param=min-pagesize=0", *scenarios]),
            ("antics", ours, [programs / "antics.c"]),
            ("antics-openmpi", theirs, [programs / "antics.c"]),
            ("chores", ours, [programs / "chores.c"]),
            ("heat", ours, [SOURCE / "bench/heat.c"]),
        ]
    ]
    shutil.copy(programs / "shuffler.py", root / "programs/shuffler")
    assert not any([build.wait() for build in builds])
    subprocess.run(["chmod", "-R", "a+rX", root], check=True)


@pytest.fixture(scope="session")
def shared(stage):
    """The one directory that a guest can write. It has a copy of the tests, since the guest hides /tmp."""
    shutil.copytree(SOURCE / "tests", stage / "source/tests")
    shutil.copytree(SOURCE / "docs", stage / "source/docs")
    shutil.copy(SOURCE / "setup.cfg", stage / "source")
    return stage


@pytest.fixture
def user(stage):
    """An ordinary user in an empty directory. The test fails if it leaves a process or a shared file behind."""
    with User(stage) as made:
        made.environment["OMPI_MCA_btl"] = transports = os.environ.get("REPRISE_BTL", "")
        before = packets_sent()
        yield made
        assert packets_sent() > before or "verbs" not in transports


@pytest.fixture
def cluster(user):
    """Moves the user to the login host of a cluster that has no other hosts yet."""
    with Cluster(user) as made:
        yield made
        user.assert_idle()


@pytest.hookimpl(trylast=True)
def pytest_unconfigure(config):
    stats = config.pluginmanager.get_plugin("terminalreporter").stats
    failed = {report.nodeid for kind in ("failed", "error") for report in stats.get(kind, [])}
    passed = {report.nodeid for report in stats.get("passed", [])} - failed
    print(f"{len(passed)} passed, {len(failed)} failed, {len(stats.get('skipped', []))} skipped")
