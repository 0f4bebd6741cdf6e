"""Prints a grade, its one argument, as the lines that SWE-bench's pytest parser reads."""

import re
import sys
from urllib.parse import quote

from taskmine.formats.carried import files
from taskmine.formats.carried.verifier import JOB

# The parser folds spaces, drops what looks like a colour code, cuts a failure at a dash, and looks for its own markers.
_ALTERED = re.compile(r"^ | $|  | - |\[\d+m|>>>>>")


def spelled(test: str) -> str:
    """An id that the parser would alter is percent-encoded, in the lists and in the log alike."""
    return test if test.isprintable() and not _ALTERED.search(test) else quote(test, "/:", errors="surrogateescape")


def main(path: str) -> None:
    job, grade = files.load(JOB), files.load(path)
    listed = job["fail_to_pass"] + job["pass_to_pass"]
    by_its_tests = grade["verdict"] in ("passed", "fail_to_pass_failed", "pass_to_pass_broken")
    failed = set(grade["not_fixed"] + grade["broken"] if by_its_tests else listed)
    for test in listed:
        print("FAILED" if test in failed else "PASSED", spelled(test))


if __name__ == "__main__":
    main(sys.argv[1])
