"""MPI through mpi4py, for `cargo xtask compare`. It runs on 2 ranks.

usage: steps.py MILLISECONDS PATTERN:BYTES...
Prints "PATTERN BYTES MICROSECONDS", as patterns.c does.
"""

import statistics
import sys
from collections.abc import Callable

import numpy as np
from mpi4py import MPI

BATCHES = 7
WORLD = MPI.COMM_WORLD

Step = Callable[[], object]


def batch(step: Step, steps: int) -> float:
    """The slowest rank's time, which both learn, so that they decide alike how to go on."""
    WORLD.Barrier()
    start = MPI.Wtime()
    for _ in range(steps):
        step()
    return float(WORLD.allreduce(MPI.Wtime() - start, MPI.MAX))


def seconds_per_step(step: Step, allowed: float) -> float:
    # An MPI may spread what it sets up for a buffer over its first messages.
    batch(step, 300)
    steps = 2
    # A long batch is tried again, or a cost that an MPI pays once would leave all later ones too short.
    for _ in range(3):
        while batch(step, steps) < allowed / 10:
            steps *= 2
    return statistics.median(batch(step, steps) for _ in range(BATCHES)) / steps


def measure(pattern: str, size: int, allowed: float) -> float:
    count, peer = size // 8, WORLD.rank ^ 1
    sent, received, message = np.ones(count), np.zeros(count), b"?" * size
    blocks = ([count, count], [0, count])
    all_sent, all_received = (np.ones(2 * count), blocks), (np.zeros(2 * count), blocks)

    def latency() -> None:
        if peer == 1:
            WORLD.Send(sent, peer)
        WORLD.Recv(received, peer)
        if peer == 0:
            WORLD.Send(sent, peer)

    def pickle() -> None:
        if peer == 1:
            WORLD.send(message, peer)
        WORLD.recv(source=peer)
        if peer == 0:
            WORLD.send(message, peer)

    steps: dict[str, Step] = {
        "latency": latency,
        "pickle": pickle,
        "allreduce": lambda: WORLD.Allreduce(sent, received),
        "alltoallv": lambda: WORLD.Alltoallv(all_sent, all_received),
    }
    return seconds_per_step(steps[pattern], allowed) / (2 if pattern in ("latency", "pickle") else 1)


def main() -> None:
    if WORLD.size != 2:
        sys.exit("the number of ranks must be 2")
    for point in sys.argv[2:]:
        pattern, size = point.split(":")
        seconds = measure(pattern, int(size), float(sys.argv[1]) / 1e3)
        if WORLD.rank == 0:
            print(f"{pattern} {size} {seconds * 1e6:.5f}", flush=True)


if __name__ == "__main__":
    main()
