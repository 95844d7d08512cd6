"""The MPIs that are compared, and how each is told to use one transport."""
import os
import re
import subprocess
from dataclasses import dataclass, replace
from pathlib import Path

BENCH = Path(__file__).resolve().parent


@dataclass(frozen=True)
class Contender:
    name: str
    compiler: str
    launcher: str
    options: dict[str, str]  # by transport
    extra: str = ""
    bound: str = ""  # for ranks that have a core each,
    crowded: str = ""  # and for more
    python: str = ""  # one whose mpi4py is built for this MPI

    def program(self, name: str, work: Path) -> Path:
        built = work / f"{name}-{re.sub(r'[^A-Za-z0-9]', '', self.compiler)}"
        source = next(BENCH.glob(f"{name}.[cf]*"))
        compiler = self.compiler if source.suffix == ".c" else self.compiler.replace("mpicc", "mpifort")
        if not built.exists():
            subprocess.run([compiler, "-O2", "-w", source, "-o", built,
                            f"-Wl,-rpath,{Path(self.compiler).parent.parent}/lib"], check=True,
                           env={**os.environ, "OMPI_CC": "gcc", "MPICH_CC": "gcc"})
        return built

    def command(self, transport: str, ranks: int = 2) -> list[str]:
        placing = self.bound if ranks <= len(os.sched_getaffinity(0)) else self.crowded
        return [self.launcher, *f"{self.options[transport]} {self.extra} {placing} -n {ranks}".split()]

    def running_programs_of(self, other: "Contender") -> "Contender":
        return replace(self, compiler=other.compiler, python=other.python)


def reprise(name: str, extra: str = "") -> Contender:
    prefix = BENCH.parent / "build/install/bin"
    options = {"sm": "", "tcp": "--mca btl self,tcp", "verbs": "--mca btl self,verbs --mca btl_openib_if_include rxe0"}
    return Contender(name, f"{prefix}/mpicc", f"{prefix}/mpirun", options, extra, crowded="--oversubscribe")


def peer(compiler: str, launcher: str, python: str) -> Contender:
    text = subprocess.check_output([launcher, "--version"], text=True)
    version = re.findall(r"\d+\.\d+\.\d+", text)[0]
    if "HYDRA" in text:
        told = subprocess.check_output([launcher.replace("mpirun.mpich", "mpirun").replace("mpirun", "mpichversion")],
                                       text=True)
        name = "".join(re.findall(r"^(\w+) Version:( )\s*(\S+)", told)[0])
        options = {"sm": "-genv UCX_TLS self,sm",
                   "tcp": "-genv UCX_TLS self,tcp -genv FI_PROVIDER tcp -genv MPIR_CVAR_NOLOCAL 1",
                   "verbs": "-genv UCX_TLS rc_verbs,ud_verbs,self -genv UCX_NET_DEVICES rxe0:1 "
                            "-genv UCX_UD_VERBS_ETH_DGID_CHECK n -genv MPIR_CVAR_NOLOCAL 1"}
        return Contender(name, compiler, launcher, options, bound="-bind-to core", python=python)
    options = {"sm": "--mca btl self," + ("vader" if version < "5" else "sm"),
               "tcp": "--mca btl self,tcp --mca btl_tcp_if_include lo --mca osc ^sm,ucx"}
    return Contender(f"Open MPI {version}", compiler, launcher, options, "--allow-run-as-root --mca pml ob1",
                     "--bind-to core", "--bind-to none --oversubscribe --mca mpi_yield_when_idle 1", python)


def peers(prefixes: list[str]) -> list[Contender]:
    """Debian's two, and those installed under the prefixes."""
    return [peer("/usr/bin/mpicc.openmpi", "/usr/bin/mpirun.openmpi", "/usr/bin/python3"),
            peer("/usr/bin/mpicc.mpich", "/usr/bin/mpirun.mpich", ""),
            *(peer(f"{prefix}/bin/mpicc", f"{prefix}/bin/mpirun",
                   f"{prefix}/bin/python" * any(Path(prefix).glob("lib/python*/site-packages/mpi4py")))
              for prefix in prefixes)]
