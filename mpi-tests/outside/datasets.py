"""Parallel HDF5 writes datasets in several ways, and reads them back in parallel and with no MPI."""

import contextlib
import itertools
from typing import Any

import h5py
import numpy
from mpi4py import MPI

WORLD = MPI.COMM_WORLD
PATH = "datasets.h5"
# Megabytes in all, with edges that are no multiple of a chunk's or of the ranks.
SHAPE = (37, 53, 211)
CHUNKS = (8, 16, 50)
STORAGE: dict[str, dict[str, Any]] = {
    "contiguous": {},
    "chunked": {"chunks": CHUNKS},
    "compressed": {"chunks": CHUNKS, "compression": "gzip", "shuffle": True},
}

Share = tuple[slice, ...]


def shares(rank: int) -> dict[str, Share]:
    """Ways to divide the array among the ranks."""

    def block(axis: int) -> slice:
        return slice(SHAPE[axis] * rank // WORLD.size, SHAPE[axis] * (rank + 1) // WORLD.size)

    whole, in_turn = slice(None), slice(rank, None, WORLD.size)
    return {
        "slabs": (block(0), whole, whole),
        "columns": (whole, whole, block(2)),
        "rows in turn": (whole, in_turn, whole),
        "cells in turn": (whole, whole, in_turn),
    }


# HDF5 compresses only in collective writes. An independent one makes a call for each run, so cells take long.
CASES = [
    (storage, share, collective)
    for storage, share, collective in itertools.product(STORAGE, shares(0), [True, False])
    if collective or (storage != "compressed" and share != "cells in turn")
]


def values(case: int) -> Any:
    return numpy.random.default_rng(case).integers(1, 1000, SHAPE).astype("f8")


def transfer(dataset: Any, collective: bool) -> Any:
    return dataset.collective if collective else contextlib.nullcontext()


def write(atomic: bool) -> None:
    with h5py.File(PATH, "w", driver="mpio", comm=WORLD) as file:
        file.atomic = atomic
        assert file.atomic == atomic
        for case, (storage, share, collective) in enumerate(CASES):
            dataset = file.create_dataset(str(case), SHAPE, "f8", **STORAGE[storage])
            own = shares(WORLD.rank)[share]
            with transfer(dataset, collective):
                dataset[own] = values(case)[own]


def read_a_neighbours_share() -> None:
    with h5py.File(PATH, "r", driver="mpio", comm=WORLD) as file:
        for case, (_, share, collective) in enumerate(CASES):
            dataset, theirs = file[str(case)], shares((WORLD.rank + 1) % WORLD.size)[share]
            with transfer(dataset, collective):
                assert numpy.array_equal(dataset[theirs], values(case)[theirs]), CASES[case]


def read_without_mpi() -> None:
    with h5py.File(PATH, "r") as file:
        for case, (storage, _, _) in enumerate(CASES):
            dataset = file[str(case)]
            assert numpy.array_equal(dataset[...], values(case)), CASES[case]
            assert (dataset.id.get_storage_size() < dataset.nbytes) == (storage == "compressed"), CASES[case]


def main() -> None:
    for atomic in [False, True]:
        write(atomic)
        read_a_neighbours_share()
        if WORLD.rank == 0:
            read_without_mpi()
        WORLD.Barrier()
    if WORLD.rank == 0:
        print(MPI.Get_library_version().splitlines()[0])
        print("ok")


if __name__ == "__main__":
    main()
