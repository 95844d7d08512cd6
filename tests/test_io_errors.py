"""An I/O error is neither corruption nor absence: it is retried, and never costs a snapshot or a file."""
import errno
import os

import pytest

from io_faults import SCENARIOS, Experiment, Restart, build_library, sweep

STRIDE = 7


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_an_io_error_in_a_call_changes_no_result(stage, scenario):
    """A share of the calls, which the seed chooses. tests/long/io_errors.py has all."""
    offset = int(os.environ.get("REPRISE_SEED", "1")) % STRIDE
    assert sweep(stage, scenario(), [errno.EIO, errno.ESTALE], STRIDE, offset) > 2


@pytest.mark.parametrize("call_index", [0, 250])
def test_an_outage_fails_a_restart_by_name_and_loses_nothing(user, stage, call_index):
    experiment = Experiment(user, build_library(stage))
    Restart().prepare(experiment)
    experiment.arm(call_index, errno.EIO, is_lasting=True)
    errors = experiment.start().failure()
    assert os.strerror(errno.EIO) in errors and "damaged" not in errors and "trying snapshot" not in errors
    experiment.disarm()
    experiment.assert_finishes_right()
