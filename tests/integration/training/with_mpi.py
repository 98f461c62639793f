"""With an argument, the last rank exits with that status while the others wait for it."""

import os
import sys

from mpi4py import MPI

world = MPI.COMM_WORLD
if sys.argv[1:] and world.rank == world.size - 1:
    sys.exit(int(sys.argv[1]))
print(f"rank {world.rank} of {world.allreduce(1)}\non {os.uname().nodename}\n", end="", flush=True)
