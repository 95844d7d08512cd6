"""Too slow for every change. Run it with: scripts/test tests/long/slurm.py"""
from support import turns, until
from test_slurm import ONE_LINE, BatchJob, turns_in


def test_a_job_that_needs_three_times_its_limit(user, cluster):
    cluster.add("n1", "n2")
    cluster.start_slurm()
    job = BatchJob(user, "-N 2 --time 1", f"{ONE_LINE} scenarios counted_sleeps 180")
    until(lambda: job.field("JobState") == "COMPLETED", "the end", 600)
    assert int(job.field("Restarts")) >= 3 and "TIME LIMIT" not in user.read("batch.out")
    assert turns_in(user) == turns(180)
