"""Runs mpi4py's own tests through its own main program, and prints one verdict per test.

usage: mpiexec -n N python mpi4py_suite.py TEST_DIRECTORY [ARGUMENTS OF main.py]

A line is `verdict<TAB>test<TAB>reason`. A test gets the worst verdict that any rank gave it.
"""

import contextlib
import importlib
import sys
import unittest

BEST_FIRST = ["passed", "skipped", "failed"]

verdicts: dict[str, tuple[str, str]] = {}


def record(test: str, verdict: str, reason: str) -> None:
    earlier, _ = verdicts.get(test, (BEST_FIRST[0], ""))
    if BEST_FIRST.index(verdict) >= BEST_FIRST.index(earlier):
        verdicts[test] = (verdict, " ".join(reason.split())[:200])


def name_of(test: unittest.TestCase) -> str:
    """A subtest counts towards the test that holds it."""
    return test.id().split(" ")[0]


class Result(unittest.TextTestResult):
    def startTest(self, test: unittest.TestCase) -> None:
        record(name_of(test), "passed", "")
        super().startTest(test)

    def stopTestRun(self) -> None:
        for test, reason in self.skipped:
            record(name_of(test), "skipped", reason)
        for test, trace in self.failures + self.errors:
            record(name_of(test), "failed", trace.strip().splitlines()[-1])
        for test in self.unexpectedSuccesses:
            record(name_of(test), "failed", "it was expected to fail")


class Runner(unittest.TextTestRunner):
    def _makeResult(self) -> Result:
        return Result(self.stream, self.descriptions, self.verbosity)


def main() -> None:
    sys.path.insert(0, sys.argv[1])
    arguments = ["main.py", "--no-builddir", "--verbose", *sys.argv[2:]]
    with contextlib.suppress(SystemExit):
        importlib.import_module("main").main(module=None, argv=arguments, testRunner=Runner)
    world = importlib.import_module("mpi4py.MPI").COMM_WORLD
    for theirs in world.gather(verdicts) or []:
        for test, (verdict, reason) in list(theirs.items()):
            record(test, verdict, reason)
    if world.rank == 0:
        for test, (verdict, reason) in sorted(verdicts.items()):
            print(verdict, test, reason, sep="\t")


if __name__ == "__main__":
    main()
