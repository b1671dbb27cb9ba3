"""Python imports this as it starts, in every process of mpi4py's suite."""

import sys

# A pool cancels its tasks by emptying the queue that its thread takes them from. If Python switches threads just before
# the last one, that task runs, and the tests that expect it cancelled fail on any MPI library. So threads switch where
# they block, which every waiting MPI call does, and are forced to only after a second.
sys.setswitchinterval(1)
