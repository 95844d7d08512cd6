import os
import subprocess

import pytest

from support import BUILD

SUITES = subprocess.run([BUILD / "unit", "--list"], capture_output=True, text=True, check=True).stdout.split()


@pytest.mark.parametrize("suite", SUITES)
def test_unit(suite):
    assert subprocess.run([BUILD / "unit"], env={**os.environ, "CK_RUN_SUITE": suite}, check=False).returncode == 0
