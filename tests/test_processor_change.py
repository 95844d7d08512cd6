"""A snapshot from an emulated processor without AVX restarts on this one, which has more registers."""
import subprocess

from support import SOURCE, User, need_root
from test_guest import guest

STOP_AT_SNAPSHOT = """
mpirun --checkpoint-dir ck -n 1 ./late_avx >out 2>&1 &
until grep -q ready out; do sleep 0.1; done
ompi-checkpoint --term $!
"""


def test_lazy_binding_works_on_a_processor_with_more_registers(stage, monkeypatch):
    need_root()  # as in the guest
    monkeypatch.setenv("GUEST_CPU", "Westmere,+xsave")
    with User(stage, uid=None) as user:
        subprocess.run(["gcc", "-Wl,-z,lazy", "-o", user.home / "late_avx", SOURCE / "tests/programs/late_avx.c"],
                       check=True)
        guest(stage, "sh", "-ec", f"PATH={stage}/install/bin:$PATH; cd {user.home}" + STOP_AT_SNAPSHOT)
        user.touch("go")
        assert user.run("ompi-restart ck") == "42\n"
