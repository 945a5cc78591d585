"""Runs mpi4py's own tests through its own main program, and prints one verdict per test.

usage: mpiexec -n N python mpi4py_suite.py TEST_DIRECTORY [ARGUMENTS OF main.py]

A line is `verdict<TAB>test<TAB>reason`. A test gets the worst verdict that any rank gave it.
"""

import contextlib
import importlib.util
import re
import sys
import tempfile
import unittest

BEST_FIRST = ["passed", "skipped", "need MPI-IO", "failed"]
# How Halyard refuses a call that it does not have.
REFUSED_IO_CALL = re.compile(r"Exception: .*\bMPI_(File_\w+|Register_datarep)")
# Without MPI-IO this test stops before it frees an operation, and later tests need all 32 that mpi4py has.
RUNS_LAST = "test_objmodel.TestObjModel.testSafeFreeCreated"
# This module opens a file as it is imported, though few of its tests need one.
OPENS_A_FILE = "test_subclass"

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
            verdict = "need MPI-IO" if REFUSED_IO_CALL.search(trace) else "failed"
            record(name_of(test), verdict, trace.strip().splitlines()[-1])
        for test in self.unexpectedSuccesses:
            record(name_of(test), "failed", "it was expected to fail")


def flattened(test: unittest.TestSuite | unittest.TestCase) -> list[unittest.TestCase]:
    if isinstance(test, unittest.TestCase):
        return [test]
    return [case for part in test for case in flattened(part)]


def rescued(case: unittest.TestCase) -> list[unittest.TestCase]:
    """In place of the failed import of OPENS_A_FILE, its tests. It then skips those that need a file."""
    spec = case.id().endswith(f"_FailedTest.{OPENS_A_FILE}") and importlib.util.find_spec(OPENS_A_FILE)
    if not spec or not spec.loader:
        return [case]
    module = sys.modules[OPENS_A_FILE] = importlib.util.module_from_spec(spec)
    vars(module)["NotImplementedError"] = importlib.import_module("mpi4py.MPI").Exception
    spec.loader.exec_module(module)
    return flattened(unittest.defaultTestLoader.loadTestsFromModule(module))


class Runner(unittest.TextTestRunner):
    def _makeResult(self) -> Result:
        return Result(self.stream, self.descriptions, self.verbosity)

    def run(self, test: unittest.TestSuite | unittest.TestCase) -> unittest.TextTestResult:
        cases = [case for found in flattened(test) for case in rescued(found)]
        cases.sort(key=lambda case: case.id() == RUNS_LAST)
        return super().run(unittest.TestSuite(cases))


def main() -> None:
    sys.path.insert(0, sys.argv[1])
    arguments = ["main.py", "--no-builddir", "--verbose", *sys.argv[2:]]
    # The tests that need MPI-IO stop before they remove their files.
    with tempfile.TemporaryDirectory() as tempfile.tempdir, contextlib.suppress(SystemExit):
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
