"""Runs tests over verbs, in a QEMU guest with two Soft-RoCE devices."""
import re
import subprocess
import warnings

import pytest

from support import PATIENCE, SOURCE, assert_whole_turns

GUEST_FAILED = 125


def guest(directory, *command):
    """Every wait of a test ends after PATIENCE, so a longer silence is the emulator's or its kernel's. A guest that
    fails in that way is replaced once; a test that fails is not run again."""
    runner = [SOURCE / "scripts/guest-run", "--mem", "3072", "--timeout", "900", "--silence", str(PATIENCE + 50)]
    for _ in range(2):
        result = subprocess.run([*runner, "--", *command], cwd=directory, capture_output=True, text=True, check=False)
        if result.returncode != GUEST_FAILED or re.match(r"\.*[FE]", result.stdout):
            break
        warnings.warn(f"the guest failed: {result.stdout}{result.stderr}")
    print(result.stdout, result.stderr)
    assert result.returncode == 0
    return result.stdout


def assert_pass_over_verbs(shared, files, choice):
    output = guest(shared, "env", f"REPRISE_STAGE={shared}", "REPRISE_BTL=self,verbs", "REPRISE_ROUNDS=3", "CI=1",
                   "sh", "-c", f"cd source && /usr/bin/python3 -B -m pytest {files} -k '{choice}'")
    assert re.search(r"^[1-9]\d* passed, 0 failed, 0 skipped$", output, re.M)


NATIVE_FEATURES = "feature_across_a_restart and not openmpi and not mpich"

# Of MPI's features, those that ask most of a transport. tests/long/guest.py runs them all.
GROUPS = {
    "restarts": ("tests/test_mpi.py tests/test_soak.py tests/test_checkpoint.py",
                 f"{NATIVE_FEATURES} and (cancel or accumulates or passive_target or threads)"
                 "  or random_checkpoints and (flood-2 or wildcards-3 or collectives-2 or overlapping-2 or compute-3)"
                 "  or leaves_the_job_running and node-save--"),
    "verbs": ("tests/guest/verbs.py", ""),
}


@pytest.mark.parametrize("group", GROUPS)
def test_in_the_guest(shared, group):
    assert_pass_over_verbs(shared, *GROUPS[group])


FIRST_GUEST = """
export OMPI_MCA_btl=self,verbs
rm -rf ck err
mpirun --mca btl_openib_if_include rxe0,rxe1 --checkpoint-dir ck -n 2 scenarios large >out 2>err &
until grep -q held err; do sleep 0.1; done
ompi-checkpoint --term $! >/dev/null
cat out
"""
SECOND_GUEST = """
rdma dev set rxe0 name zulu && rdma dev set rxe1 name alpha
touch stop
ompi-restart ck
rdma statistic show link alpha/1 | grep -o 'sent_pkts [0-9]*' >packets
"""


def test_a_restart_in_a_fresh_guest_whose_devices_have_other_names(shared):
    start = f"PATH={shared}/install/bin:{shared}/programs:$PATH; mkdir -p fresh; cd fresh; rm -f stop"
    assert_whole_turns("".join(guest(shared, "sh", "-ec", start + script) for script in (FIRST_GUEST, SECOND_GUEST)))
    assert int((shared / "fresh/packets").read_text().split()[1]) > 100
