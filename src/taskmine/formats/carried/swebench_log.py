"""The program that prints a grade as the lines that SWE-bench's pytest parser reads. Its argument is the grade file."""

import re
import sys
from urllib.parse import quote

from taskmine.formats.carried.files import load_json
from taskmine.formats.carried.layout import VERIFIER_JOB

# The parser folds spaces (`a  b`), drops what looks like a colour code (`[1m`), cuts a failure at a dash (`x - y`), and
# looks for its own markers (`>>>>>`).
_ALTERED_BY_PARSER = re.compile(r"^ | $|  | - |\[\d+m|>>>>>")


def parser_safe_id(test: str) -> str:
    """Return a test's id, percent-encoded if SWE-bench's parser would alter it. The lists and the log both use this."""
    if test.isprintable() and not _ALTERED_BY_PARSER.search(test):
        return test
    return quote(test, "/:", errors="surrogateescape")


def main(grade_file: str) -> None:
    """Print PASSED or FAILED for each listed test. After a forgery or a limit, every test is shown as failed."""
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
