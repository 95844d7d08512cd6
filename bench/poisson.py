"""Solves Poisson's equation on a square with PETSc's conjugate gradients. Usage: poisson.py POINTS_PER_SIDE"""
import sys

from petsc4py import PETSc

side = int(sys.argv[1])
matrix = PETSc.Mat().createAIJ([side * side, side * side], nnz=5)
for row in range(*matrix.getOwnershipRange()):
    near = [row - side] * (row >= side) + [row + side] * (row < side * side - side)
    near += [row - 1] * (row % side > 0) + [row + 1] * (row % side < side - 1)
    matrix.setValues(row, [row, *near], [4.0] + [-1.0] * len(near))
matrix.assemble()
solution, source = matrix.createVecs()
source.set(1)
solver = PETSc.KSP().create()
solver.setOperators(matrix)
solver.setType("cg")
solver.getPC().setType("jacobi")
for _ in range(10):
    solver.solve(source, solution)
PETSc.Sys.Print(solver.getIterationNumber(), solution.norm())
