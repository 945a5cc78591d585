"""An MPIPoolExecutor computes in other processes and hands the results back in order."""

import os

from mpi4py.futures import MPIPoolExecutor


def square(number: int) -> tuple[int, int]:
    return number * number, os.getpid()


if __name__ == "__main__":
    with MPIPoolExecutor(max_workers=2) as pool:
        results = list(pool.map(square, range(100)))
    assert [value for value, _ in results] == [number * number for number in range(100)]
    assert all(worker != os.getpid() for _, worker in results)
    print("ok")
