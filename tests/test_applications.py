"""Debian's own binaries, built for Open MPI and not rebuilt."""
import re
from pathlib import Path

from support import SOURCE, until

LAMMPS = "-n 2 lmp -in in.lj"


def final_energy(output):
    (line,) = re.findall(r"^FINAL_PE -\d.*", output, re.M)
    return line


def energy_under_open_mpi(user):
    user.write("in.lj", (SOURCE / "tests/inputs/in.lj").read_text())
    return final_energy(user.run(f"mpirun.openmpi --oversubscribe --mca pml ob1 --mca btl self,vader {LAMMPS}"))


def test_lammps(user):
    expected = energy_under_open_mpi(user)
    job = user.start(f"mpirun --checkpoint {LAMMPS}").wait_for("Step")
    _, reference = job.checkpoint("--term")
    assert "FINAL_PE" not in job.finish(85)
    assert final_energy(user.run(f"ompi-restart {reference}")) == final_energy(user.read("log.lammps")) == expected


def test_hpcc(user):
    lines = Path("/usr/share/doc/hpcc/examples/_hpccinf.txt").read_text().splitlines(keepends=True)
    user.write("hpccinf.txt", "".join("1 Ps\n" if line.split()[1:2] == ["Ps"] else line for line in lines))
    report = user.home / "hpccoutf.txt"
    job = user.start("mpirun --checkpoint-dir ck -n 2 hpcc")
    until(lambda: report.exists() and "Begin of" in report.read_text(), "the first section")
    job.term()
    assert "Success=" not in report.read_text()
    user.run("ompi-restart ck")
    assert re.findall("Success=.*", report.read_text()) == ["Success=1"] and "FAILED" not in report.read_text()
