"""`write` stores three datasets collectively; `read` compares them, without MPI-IO, with what they should be."""

import sys

import h5py
import numpy as np

TABLE = np.arange(90 * 50, dtype="f8").reshape(90, 50)
LAYOUTS = {"plain": {}, "chunked": {"chunks": (7, 16)}, "gzip": {"chunks": (10, 25), "compression": "gzip"}}

if sys.argv[1] == "write":
    from mpi4py.MPI import COMM_WORLD as world

    with h5py.File("table.h5", "w", driver="mpio", comm=world) as file:
        for name, layout in LAYOUTS.items():
            dataset = file.create_dataset(name, TABLE.shape, "f8", **layout)
            with dataset.collective:
                dataset[world.rank :: world.size] = TABLE[world.rank :: world.size]
else:
    with h5py.File("table.h5", "r") as file:
        for name in LAYOUTS:
            print(name, "equal" if np.array_equal(file[name], TABLE) else "differs")
