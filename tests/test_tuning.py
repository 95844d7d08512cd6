"""Collective algorithms: how they are chosen, and that the choice and the hosts change no result."""
import json
import re

import pytest

from support import assert_whole_turns, turns

DYNAMIC = "--mca coll_tuned_use_dynamic_rules 1"
RULES = f"{DYNAMIC} --mca coll_tuned_verbose 1 --mca coll_tuned_dynamic_rules_filename rules"
CLASSIC = "1\n2 # allreduce\n1\n2\n2\n1000 4 0 0\n0 1 0 0\n"


def choices(job, collective="allreduce"):
    return set(re.findall(rf": {collective} of \d+ bytes on \d+ ranks: (.*)", job.err.replace(f"{job.user.home}/", "")))


@pytest.mark.parametrize("ranks", [2, 4, 7])
def test_every_algorithm_gives_the_same_bits(user, ranks):
    job = user.start(f"mpirun {DYNAMIC} --mca coll_tuned_verbose 1 -n {ranks} scenarios algorithms 10")
    assert job.finish() == turns(10)
    assert len([each for each in choices(job, "bcast") if each.endswith("by coll_tuned_bcast_algorithm")]) == 10


def test_rules_are_followed_and_outlast_their_file(user):
    user.write("rules", CLASSIC)
    job = user.start(f"mpirun {RULES} --checkpoint-dir ck -n 3 scenarios same_bits,communicators").wait_for("turn 0")
    before = job.term()
    assert choices(job) == {"basic_linear, by line 7 of rules", "ring, by line 6 of rules"}
    user.run("rm rules")
    again = user.start("ompi-restart --mca coll_tuned_allreduce_algorithm 3 ck").wait_for("turn").more()
    assert_whole_turns(before + again.stop())
    assert "coll_tuned_allreduce_algorithm" not in again.err


def test_a_forced_algorithm_goes_before_the_rules(user):
    user.write("rules", CLASSIC)
    job = user.start(f"mpirun {RULES} --mca coll_tuned_allreduce_algorithm Rabenseifner -n 3 scenarios same_bits 1")
    assert job.finish() == turns(1) and choices(job) == {"rabenseifner, by coll_tuned_allreduce_algorithm"}


@pytest.mark.parametrize("transport, expected", [("sm", "ring"), ("tcp", "nonoverlapping")])
def test_rules_by_distribution(user, transport, expected):
    blocks = [{"comm_rank_distribution": "single-node", "rules": [{"alg": "ring"}]},
              {"comm_rank_distribution": "one-per-node", "rules": [{"alg": 2}]}]
    user.write("rules", json.dumps({"collectives": {"allreduce": blocks}}))
    job = user.start(f"mpirun {RULES} --mca btl self,{transport} -n 3 scenarios same_bits 1")
    assert job.finish() == turns(1) and choices(job) == {f"{expected}, by line 1 of rules"}


def test_bad_tuning_is_refused_or_pointed_out(user):
    user.write("rules", CLASSIC.replace("1000 4", "1000 44"))
    assert "rules, line 6: allreduce has no algorithm 44" in user.refusal(f"mpirun {RULES} -n 2 true")
    assert "rabenseifner" in user.refusal("mpirun --mca coll_tuned_allreduce_algorithm fast -n 2 true")
    job = user.start("mpirun --mca coll_tuned_bcast_algorithm 1 -n 1 true")
    assert job.finish() == "" and "no effect without coll_tuned_use_dynamic_rules" in job.err
    job = user.start(f"mpirun {DYNAMIC} -n 1 antics hello : -n 1 -x OMPI_MCA_coll_tuned_bcast_algorithm=2 antics hello")
    assert job.process.wait() != 0 and "different rules or forced algorithms" in job.err


def test_the_tuner_writes_rules_that_are_read(user):
    user.run("mpirun -n 4 reprise-tune --max-size 4K --time 0.0002 rules")
    assert [block["comm_size_min"] for block in json.loads(user.read("rules"))["collectives"]["bcast"]] == [3, 0]
    assert user.run(f"mpirun {RULES} -n 4 scenarios collectives 1") == turns(1)


def test_one_buffer_for_two_arguments_is_an_error(user):
    assert user.run("mpirun -n 2 scenarios one_buffer_twice 1") == turns(1)


def test_every_algorithm_across_uneven_hosts(user, cluster):
    cluster.add("a", "b", "c")
    assert user.run(f"mpirun {DYNAMIC} --host a:3,b:1,c:5 scenarios algorithms 10") == turns(10)


def test_restarts_split_and_join_hosts_within_reductions_and_epochs(user, cluster):
    cluster.add("a", "b", "c")
    scenarios = "scenarios same_bits,counters,fences"
    job = user.start(f"mpirun --mca coll_tuned_verbose 1 --checkpoint-dir ck --host a:5,b:2 {scenarios}")
    job.wait_for("turn 0").migrate("--ranks 1,2 --onto b")
    output = job.more().term()
    assert "two_level, by default" in choices(job)
    for hosts in ("a:2,b:3,c:2", "a:3,b:2,c:2 --map-by node", "c:7"):
        output += user.start(f"ompi-restart --host {hosts} ck").wait_for("turn").term()
    assert_whole_turns(output + user.start("ompi-restart ck").wait_for("turn").stop())
