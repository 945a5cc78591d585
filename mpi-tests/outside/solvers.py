"""PETSc solves a system whose answer is known with each solver that it links, and stores it with MPI-IO."""

from petsc4py import PETSc

ORDER = 200

matrix = PETSc.Mat().createAIJ([ORDER, ORDER], nnz=(3, 2))
rows = range(*matrix.getOwnershipRange())
for row in rows:
    for column in range(max(row - 1, 0), min(row + 2, ORDER)):
        matrix[row, column] = 2 if column == row else -1
matrix.assemble()
answer, right_side = matrix.createVecs()
answer.setArray([1 + row % 7 for row in rows])
matrix.mult(answer, right_side)

# MUMPS is in Fortran, and reduces with an operation of its own.
for name in ["gamg", "hypre", "superlu_dist", "mumps"]:
    solver = PETSc.KSP().create()
    solver.setOperators(matrix)
    if name in ["gamg", "hypre"]:
        solver.setType("cg")
        solver.setTolerances(rtol=1e-12)
        solver.getPC().setType(name)
    else:
        solver.setType("preonly")
        solver.getPC().setType("lu")
        solver.getPC().setFactorSolverType(name)
    found = answer.duplicate()
    solver.solve(right_side, found)
    assert (found - answer).norm() < 1e-6, name

loaded = answer.duplicate()
for mode, access in [("w", answer.view), ("r", loaded.load)]:
    viewer = PETSc.Viewer().createMPIIO("answer.bin", mode)
    access(viewer)
    viewer.destroy()
assert loaded.equal(answer)
PETSc.Sys.Print("ok")
