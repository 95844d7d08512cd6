"""Times calls from mpi4py, and prints rows as yardstick.c does."""
from array import array
from collections.abc import Callable
from timeit import repeat

from mpi4py import MPI

WORLD = MPI.COMM_WORLD
PEER = WORLD.rank ^ 1


def pingpong(send: Callable[[], object], receive: Callable[[], object]) -> Callable[[], object]:
    return (lambda: (send(), receive())) if WORLD.rank < PEER else (lambda: (receive(), send()))


def measure(size: int) -> None:
    out, into = array("d", bytes(size)), array("d", bytes(size))
    cases: dict[str, Callable[[], object]] = {
        "buffers": pingpong(lambda: WORLD.Send(out, PEER), lambda: WORLD.Recv(into, PEER)),
        "objects": pingpong(lambda: WORLD.send(out, PEER), lambda: WORLD.recv(source=PEER)),
        "allreduce": lambda: WORLD.Allreduce(out, into)}
    calls = 20000 if size < 1000 else 1000
    for name, case in cases.items():
        best = min(repeat(case, WORLD.Barrier, repeat=5, number=calls))
        if not WORLD.rank:
            print(f"python_{name} {size} {best * 1e6 / calls:.4f}")


measure(8)
measure(65536)
