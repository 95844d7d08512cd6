"""Spawns two children in each of its first turns, and adds up what all of them have counted in every turn."""
import os
import sys

from mpi4py import MPI

world, parent = MPI.COMM_WORLD, MPI.Comm.Get_parent()
turn, broods, stop = 0, [], False
while not stop:
    if parent != MPI.COMM_NULL:
        stop = parent.allreduce(turn + world.rank)
    else:
        if turn < 4:
            broods.append(MPI.COMM_WORLD.Spawn(sys.executable, [__file__], maxprocs=2, root=world.size - 1))
        stop = world.bcast(os.path.exists("stop"))
        for age, brood in enumerate(broods):
            assert brood.allreduce(int(stop)) == 2 * (turn - age) + 1
        if not world.rank:
            print(f"turn {turn}\n" + "done\n" * stop, end="", flush=True)
    turn += 1
