"""The manual's commands. Those for verbs need a device, and are run by tests/guest/verbs.py."""
import itertools
import re
import shutil

import pytest

from support import SOURCE, STOPPED, shown_commands
from test_applications import final_energy

VALUES = {"N": "0", "HOSTS": "b", "RANKS": "0", "REFERENCE": "ck", "DIRECTORY": ".", "PROGRAM": "-n 1 true",
          "OPTION": "", "ARGUMENT": "x", "./program": "heat 1 2", "./simulation": "heat 1 2"}


def forms(synopsis):
    """A command for each of its optional parts, and for each choice in one."""
    parts = re.findall(r"\[.*?\](?:\.\.\.)?(?![^[]*\])|\S+", synopsis)
    optional = [part for part in parts if part.startswith("[")]
    for kept in optional or [None]:
        choices = [re.sub(r"[][]|\.\.\.", "", part).split("|") if part is kept else [part]
                   for part in parts if part is kept or part not in optional]
        for words in itertools.product(*choices):
            yield " ".join(VALUES.get(word, word) for word in " ".join(words).split())


def test_the_example_in_the_readme(user, cluster):
    cluster.add("a", "b")
    user.write("in.lj", (SOURCE / "tests/inputs/in.lj").read_text())
    (example,) = [block for block in shown_commands("README.md") if "lmp" in block[0]]
    assert final_energy(user.run(["sh", "-ec", "\n".join(example)]))


@pytest.mark.parametrize("page", ["administration", "batch", "checkpoints", "hosts", "mpi", "running"])
def test_the_commands_of_a_page(user, cluster, page):
    commands = [form for block in shown_commands(f"docs/{page}.md") for line in block for form in forms(line)]
    assert commands
    if page == "hosts":
        cluster.add("a", "b", "x", "y", "z")
    for command in commands:
        user.run("rm -rf ck stop")
        if "PID" in command or command.startswith("ompi-restart"):
            hosts = "--host a:2,b:2 --map-by node" * (page == "hosts")
            job = user.start(f"mpirun --checkpoint-dir ck {hosts} -n 2 scenarios modes").wait_for("turn")
        if "PID" in command:
            user.run(command.replace("PID", str(job.pid)).replace("--onto", "--ranks 0 --onto"))
            job.finish(STOPPED) if "--term" in command else job.crash()
            continue
        if command.startswith("ompi-restart"):
            job.term()
            user.touch("stop")
        user.run(command)


def test_the_commands_and_rules_in_the_guide_to_tuning(user, stage):
    blocks = re.findall(r"(?:^    .*\n)+", (SOURCE / "docs/tuning.md").read_text(), re.M)
    shutil.copy(stage / "programs/heat", user.home / "program")
    for block in blocks:
        if block.lstrip().startswith("mpirun"):
            user.run(["sh", "-ec", block.replace("./program", "./program 1 2")])
        else:
            user.write("rules", block)
            user.run("mpirun --mca coll_tuned_use_dynamic_rules 1 --mca coll_tuned_dynamic_rules_filename rules true")
    assert len(blocks) == 5


def test_troubleshooting_quotes_real_messages():
    source = "".join(path.read_text() for path in SOURCE.glob("src/**/*.[ch]"))
    source = re.sub(r'"\s*\n\s*"', "", source)
    quotes = re.findall(r"^\| `([^`]+)` \|", (SOURCE / "docs/troubleshooting.md").read_text(), re.M)
    assert quotes and [quote for quote in quotes if quote not in source] == []
