"""Runs tests/guest/nfs.py in a QEMU guest, whose kernel has an NFS server and clients."""
import re

import pytest

from test_guest import guest


@pytest.mark.parametrize("choice", ["v3", "v4", "power_cut"])
def test_files_in_the_guest(shared, choice):
    """These tests have several long waits each, so a heartbeat shows that the guest is alive."""
    script = f"""cd source; while sleep 30; do echo >&2; done >/dev/null &
                 /usr/bin/python3 -B -m pytest tests/guest/nfs.py -k {choice}"""
    output = guest(shared, "env", f"REPRISE_STAGE={shared}", "REPRISE_POLL_SECONDS=0.2", "CI=1", "sh", "-c", script)
    assert re.search(r"^[1-9]\d* passed, 0 failed, 0 skipped$", output, re.M)
