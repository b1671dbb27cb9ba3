"""Has Horovod find the MPI on PATH and start its arguments on two ranks, as horovodrun --mpi does."""

import os
import sys

from horovod.runner.common.util.settings import Settings
from horovod.runner.mpi_run import is_open_mpi, mpi_run

# Horovod starts its helpers by importing this file again.
if __name__ == "__main__":
    assert is_open_mpi()
    settings = Settings(num_proc=2, hosts="localhost:2", output_filename="logs", prefix_output_with_timestamp=True)
    mpi_run(settings, ["lo"], {"PATH": os.environ["PATH"]}, sys.argv[1:])
