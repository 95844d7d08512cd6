"""What scripts/sanitize runs."""
import subprocess

import pytest

from support import BUILD, turns
from test_mpi import FEATURES

# Leaks are looked for in the unit tests. Ranks keep predefined objects and pools to their end.
OPTIONS = {"ASAN_OPTIONS": "detect_leaks=0", "TSAN_OPTIONS": "halt_on_error=1",
           "GLIBC_TUNABLES": "glibc.rtld.optional_static_tls=1000000"}


def run(user, ranks, options, names, count=1):
    job = user.start(f"mpirun {options} -n {ranks} scenarios {names} {count}", env=OPTIONS)
    assert job.finish() == turns(count) and not job.err


def test_address_in_the_unit_tests():
    subprocess.run([BUILD / "unit"], check=True, env={"CK_VERBOSITY": "normal"})


@pytest.mark.parametrize("transport", ["sm", "tcp"])
@pytest.mark.parametrize("names", [*FEATURES, "flood,wildcards,collectives,overlapping", "partitioned,sessions"])
def test_address_in_each_feature(user, names, transport):
    if "shared_window" not in names or transport == "sm":
        run(user, 3, f"--mca btl self,{transport}", names)


@pytest.mark.parametrize("ranks", [2, 5])
def test_address_in_each_algorithm(user, ranks):
    run(user, ranks, "--mca coll_tuned_use_dynamic_rules 1", "algorithms", 10)


@pytest.mark.parametrize("transport", ["sm", "tcp"])
def test_races_between_threads(user, transport):
    run(user, 2, f"--mca btl self,{transport}", "threads,accumulates,fences", 2)
