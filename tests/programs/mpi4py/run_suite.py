"""Runs mpi4py's suite: run_suite.py TEST_FOLDER MINIMUM_TESTS [OPTION OF ITS main.py]...

The suite skips what a library cannot do and still succeeds. So this also fails if too few tests ran, or if one was
skipped that skips.txt does not excuse.
"""

import sys
from fnmatch import fnmatchcase
from pathlib import Path

folder, minimum, *options = sys.argv[1:]
sys.path.insert(0, folder)
from main import TestProgram

rows = (
    line.partition("#")[0].split(None, 1) for line in Path(__file__).with_name("skips.txt").read_text().splitlines()
)
EXCUSED = [(row[0], row[1].strip()) for row in rows if row]


class Audited(TestProgram):
    def runTests(self):
        try:
            super().runTests()
        finally:
            self.audit()

    def audit(self):
        unexcused = [
            f"skipped {test.id()}: {reason}"
            for test, reason in self.result.skipped
            if not any(fnmatchcase(test.id(), name) and fnmatchcase(reason, why) for name, why in EXCUSED)
        ]
        if unexcused:
            sys.exit("\n".join(unexcused))
        if self.result.testsRun < int(minimum):
            sys.exit(f"only {self.result.testsRun} tests ran")


Audited(module=None, argv=[str(Path(folder, "main.py")), "--no-builddir", *options])
