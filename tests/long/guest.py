"""Too slow for every change. Run it with: scripts/test tests/long/guest.py"""
from test_guest import NATIVE_FEATURES, assert_pass_over_verbs


def test_every_feature_across_a_restart_over_verbs(shared):
    assert_pass_over_verbs(shared, "tests/test_mpi.py", NATIVE_FEATURES)
