"""Solves Poisson's equation on a square with four of PETSc's solvers, and checks the known solution."""

import os
import sys

sys.path.append(os.environ["PETSC_DIR"] + "/lib/python3/dist-packages")
from petsc4py import PETSc

SIDE = 24

matrix = PETSc.Mat().createAIJ([SIDE * SIDE] * 2, nnz=(5, 4))
for cell in range(*matrix.getOwnershipRange()):
    row, column = divmod(cell, SIDE)
    matrix[cell, cell] = 4
    for i, j in (row - 1, column), (row + 1, column), (row, column - 1), (row, column + 1):
        if 0 <= i < SIDE and 0 <= j < SIDE:
            matrix[cell, i * SIDE + j] = -1
matrix.assemble()
exact, right_side = matrix.createVecs()
exact.setRandom()
matrix.mult(exact, right_side)

for method in "gamg", "hypre", "mumps", "superlu_dist":
    solver = PETSc.KSP().create()
    solver.setOperators(matrix)
    solver.setTolerances(rtol=1e-12)
    if method in ("gamg", "hypre"):
        solver.getPC().setType(method)
    else:
        solver.getPC().setType("lu")
        solver.getPC().setFactorSolverType(method)
    solution = exact.duplicate()
    solver.solve(right_side, solution)
    error = (solution - exact).norm()
    PETSc.Sys.Print(method, "solved" if error < 1e-7 else f"is off by {error}")
