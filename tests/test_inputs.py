"""Hostfiles, rules and parameter files as people save them, long ones, and ones that never end."""
import pytest

from support import until

RULES = "--mca coll_tuned_use_dynamic_rules 1 --mca coll_tuned_dynamic_rules_filename FILE"
SHOWING_RULES = f"mpirun {RULES} --mca coll_tuned_verbose 1 -n 2 heat 1 1"
LINES = 100_000

# For each kind: a command, a file, what the command prints because of that file, and a longer file to the same effect.
KINDS = {
    "hosts": ("mpirun --hostfile FILE --display-map -n 3 true", "# mine\nlocalhost slots=3\n", "slots 3",
              "localhost slots=3\n" + "".join(f"node{i} slots=2\n" for i in range(LINES))),
    "parameters": ("ompi_info --mca mca_base_param_files FILE", "# mine\nrouted_radix = 777\n", "777",
                   "".join(f"other_{i} = {i}\n" for i in range(LINES)) + "routed_radix = 777\n"),
    "rules": (SHOWING_RULES, "1 # allreduce\n2\n1\n2\n1\n0 4 0 0\n", "ring",
              f"1\n2\n1\n2\n{LINES}\n" + "".join(f"{i} 4 0 0\n" for i in range(LINES))),
    "json": (SHOWING_RULES, '{"collectives": {"allreduce": [\n{"rules": [{"alg": "ring"}]}]}}\n', "ring",
             '{"collectives": {"allreduce": [{"rules": [\n'
             + ",\n".join(f'{{"msg_size_min": {i}, "msg_size_max": {i}, "alg": "ring"}}' for i in range(LINES))
             + "]}]}}\n"),
}


def report(user, command, text):
    user.write("FILE", text)
    job = user.start(command)
    output = job.finish() + job.err
    return sorted(line for line in output.splitlines() if not line.startswith("stall_ms"))


@pytest.mark.parametrize("kind", KINDS)
def test_untidy_files_read_like_clean_ones(user, kind):
    command, clean, sign, _ = KINDS[kind]
    expected = report(user, command, clean)
    assert any(sign in line for line in expected)
    for text in (clean.replace("\n", "\r\n"), "\ufeff" + clean, clean.replace(" ", "\t"), clean.rstrip("\n")):
        assert report(user, command, text) == expected


@pytest.mark.parametrize("kind", KINDS)
def test_long_files(user, kind):
    command, _, sign, long = KINDS[kind]
    assert any(sign in line for line in report(user, command, long))


@pytest.mark.parametrize("kind", ["hosts", "parameters", "rules"])
def test_endless_input_is_refused(user, kind):
    command = KINDS[kind][0]
    assert "/dev/zero" in user.refusal(command.replace("FILE", "/dev/zero"))
    user.run("mkfifo FILE")
    writer = user.start("sh -c 'exec yes \"# more\" >FILE'")
    assert "FILE" in user.refusal(command)
    until(lambda: writer.process.poll() is not None, "the writer's end")
