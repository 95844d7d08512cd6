"""Every file system call, with each error. tests/test_io_errors.py has a share of them."""
import errno

import pytest

from io_faults import SCENARIOS, sweep


@pytest.mark.parametrize("errno_value", [errno.EIO, errno.ESTALE], ids=errno.errorcode.get)
@pytest.mark.parametrize("scenario", SCENARIOS)
def test_an_io_error_in_any_call_changes_no_result(stage, scenario, errno_value):
    call_count = sweep(stage, scenario(), [errno_value])
    print(f"{scenario.__name__}: {call_count} calls")
    assert call_count > 20
