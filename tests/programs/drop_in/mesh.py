"""Builds meshes with FEniCSx, whose sparse exchanges follow each other on one tag."""

from dolfinx.mesh import create_unit_square
from mpi4py import MPI

world = MPI.COMM_WORLD
cells = 0
for _ in range(20):
    mesh = create_unit_square(world, 16, 16)
    cells += world.allreduce(mesh.topology.index_map(2).size_local)
if world.rank == 0:
    print(cells, "cells")
