"""A program that prints taskmine's grade as PASSED and FAILED lines, which SWE-bench's pytest log parser can read.

Its one argument is the path of the grade.json to print.
"""

import re
import sys
from urllib.parse import quote

from taskmine.formats.carried.files import load_json
from taskmine.formats.carried.layout import VERIFIER_JOB

# The parser folds spaces (`a  b`), drops what looks like a colour code (`[1m`), cuts a failure at a dash (`x - y`), and
# looks for its own markers (`>>>>>`).
_ALTERED_BY_PARSER = re.compile(r"^ | $|  | - |\[\d+m|>>>>>")


def parser_safe_id(test: str) -> str:
    """Return a test's id, percent-encoded if SWE-bench's log parser would otherwise alter it.

    For example, `test[a - b]` gives `test%5Ba%20-%20b%5D`. The exported FAIL_TO_PASS and PASS_TO_PASS lists and the
    printed log all use this function, so that their ids match.
    """
    if test.isprintable() and not _ALTERED_BY_PARSER.search(test):
        return test
    return quote(test, "/:", errors="surrogateescape")


def main(grade_file: str) -> None:
    """Print PASSED or FAILED for each fail_to_pass and pass_to_pass test, according to the grade in `grade_file`.

    If the attempt forged its test results or hit a resource limit, every test is printed as FAILED.
    """
    job = load_json(VERIFIER_JOB)
    grade = load_json(grade_file)
    listed = job["fail_to_pass"] + job["pass_to_pass"]
    if grade["verdict"] in ("passed", "fail_to_pass_failed", "pass_to_pass_broken"):
        failed = set(grade["not_fixed"] + grade["broken"])
    else:
        failed = set(listed)
    for test in listed:
        print("FAILED" if test in failed else "PASSED", parser_safe_id(test))


if __name__ == "__main__":
    main(sys.argv[1])
