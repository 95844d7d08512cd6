"""Jobs under a real Slurm that preempts, cancels and times out."""
import re
import time

from support import SOURCE, assert_whole_turns, until

ONE_LINE = "mpirun --checkpoint-dir ckpt --resume --requeue"


class BatchJob:
    def __init__(self, user, options, line):
        self.user = user
        user.touch("batch.out")
        user.write("job", f"#!/bin/sh\n{line}\n")
        self.id = user.run(f"sbatch --parsable --open-mode=append -o batch.out {options} job").strip()

    def field(self, name):
        time.sleep(0.05)
        return re.search(rf"\b{name}=(\S*)", self.user.run(f"scontrol show job {self.id}"))[1]

    def wait_for(self, state, restarts=0, patience=120):
        try:
            until(lambda: (self.field("JobState"), self.field("Restarts")) == (state, str(restarts)), state, patience)
        except AssertionError:
            raise AssertionError(self.user.run("scontrol show job") + self.user.read("batch.out")[-2000:]) from None

    def preempt(self, restarts, node, then_exclude=None):
        """A more urgent job takes a node until ours is back in the queue."""
        urgent = self.user.run(f"sbatch --parsable -p urgent -w {node} --exclusive -o /dev/null --wrap 'sleep 100'")
        self.wait_for("PENDING", restarts)
        if then_exclude:
            self.user.run(f"scontrol update job={self.id} ExcNodeList={then_exclude}")
        self.user.run(f"scancel {urgent}")


def grows(user, name):
    path = user.home / name
    sizes = set()
    until(lambda: path.exists() and (sizes.add(path.stat().st_size) or len(sizes) > 3), f"{name} to grow")


def without_timings(log):
    return re.sub(r"CPU = .*|^Loop time.*|^Performance.*|.*CPU use.*|^\w+ +\|.*|^Total wall.*", "", log, flags=re.M)


def test_lammps_is_preempted_twice(user, cluster):
    cluster.add("n1", "n2", "n3", "n4")
    cluster.start_slurm()
    text = (SOURCE / "tests/inputs/in.lj").read_text().replace("thermo 500", "thermo 20\nthermo_modify flush yes")
    user.write("in.lj", text.replace("run 1500", """dump 1 all custom 50 atoms.dump id x y z
dump 2 all atom 500 frame.*.dump
restart 200 a.restart b.restart
run 3000"""))
    user.run("mkdir plain")
    user.run("mpirun -n 2 --wdir plain lmp -in ../in.lj")
    job = BatchJob(user, "-N 2 --ntasks-per-node 1 -x n3,n4", f"{ONE_LINE} lmp -in in.lj")
    for restarts, exclude in enumerate([None, "n1,n2"], 1):
        job.wait_for("RUNNING", restarts - 1)
        grows(user, "log.lammps")
        job.preempt(restarts, "n2", exclude)
    job.wait_for("COMPLETED", 2)
    assert job.field("NodeList") == "n[3-4]" and user.read("batch.out").count("stopped at snapshot") == 2
    assert without_timings(user.read("log.lammps")) == without_timings(user.read("plain/log.lammps"))
    made = [path for path in user.home.glob("plain/*") if path.name != "log.lammps"]
    assert len(made) == 10 and all(path.read_bytes() == (user.home / path.name).read_bytes() for path in made)


def turns_in(user):
    return "".join(re.findall(r"^turn \d+\n|^done\n", user.read("batch.out"), re.M))


def test_warnings_on_one_node_preemption_without_grace_and_scancel(user, cluster, stage):
    cluster.add("n1", "n2")
    cluster.start_slurm()
    job = BatchJob(user, "-n 2 -N 1", f"{ONE_LINE} --checkpoint-signal USR1 scenarios flood")
    grows(user, "batch.out")
    until(lambda: len(user.processes("reprised")) == 3, "the step that listens")
    user.run(f"scancel --signal=USR1 {job.id}")
    job.wait_for("PENDING", 1)
    user.run(f"scancel {job.id}")
    before = turns_in(user)

    script = (stage / "install/share/reprise/slurm.sbatch").read_text().replace("ckpt-$SLURM_JOB_ID", "ckpt")
    job = BatchJob(user, "-p hasty -N 2", script.replace('"$@"', "scenarios flood"))
    grows(user, "batch.out")
    job.preempt(1, "n1")
    job.wait_for("RUNNING", 1)
    grows(user, "batch.out")
    user.run(f"scancel {job.id}")
    job.wait_for("CANCELLED", 1)
    assert user.read("batch.out").count("stopped at snapshot") == 2
    assert_whole_turns(before + turns_in(user) + user.start("ompi-restart --host login:2 ckpt").stop())
