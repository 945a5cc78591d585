"""netCDF writes a variable in parallel through HDF5 and through PnetCDF, and reads it back with no MPI."""

import netCDF4
import numpy
from mpi4py import MPI

WORLD = MPI.COMM_WORLD
ROWS, COLUMNS = 41, 1009
WHOLE = numpy.arange(ROWS * COLUMNS, dtype="f8").reshape(ROWS, COLUMNS)
# Whole columns, so that the ranks' shares interleave in the file.
MINE = slice(COLUMNS * WORLD.rank // WORLD.size, COLUMNS * (WORLD.rank + 1) // WORLD.size)

for form in ["NETCDF4", "NETCDF3_64BIT_DATA"]:
    for collective in [True, False]:
        path = f"{form}-{collective}.nc"
        with netCDF4.Dataset(path, "w", parallel=True, comm=WORLD, format=form) as file:
            file.createDimension("row", ROWS)
            file.createDimension("column", COLUMNS)
            variable = file.createVariable("values", "f8", ("row", "column"))
            variable.set_collective(collective)
            variable[:, MINE] = WHOLE[:, MINE]
        WORLD.Barrier()
        with netCDF4.Dataset(path) as file:
            assert numpy.array_equal(file["values"][:], WHOLE), path

WORLD.Barrier()
if WORLD.rank == 0:
    print("ok")
