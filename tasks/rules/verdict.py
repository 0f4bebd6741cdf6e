"""The one definition of passing, and of the tree that is graded.

It needs only Python 3.6 and imports nothing of ours, so that an export can carry it. A tree maps paths to files, which
need only compare equal and have `read()`.
"""

from typing import Any, Callable, List, Mapping, Optional, Sequence, Tuple


def judge(
    outcomes: Mapping[str, str], fail_to_pass: Sequence[str], pass_to_pass: Sequence[str], stopped: Optional[str] = None
) -> Tuple[str, List[str], List[str]]:
    """The verdict, and the tests of each list that did not pass. Only an explicit pass is a pass."""
    not_fixed, broken = (
        [test for test in tests if outcomes.get(test) != "passed"] for tests in (fail_to_pass, pass_to_pass)
    )
    if any(test.startswith("planted:") and outcome == "passed" for test, outcome in outcomes.items()):
        verdict = "forged"
    elif stopped:
        verdict = "timed_out" if stopped in ("time", "stall") else "over_limit"
    elif not_fixed or not fail_to_pass:
        verdict = "fail_to_pass_failed"
    else:
        verdict = "pass_to_pass_broken" if broken else "passed"
    return verdict, not_fixed, broken


def plainly_failed(outcomes: Mapping[str, str], not_fixed: Sequence[str], stopped: Optional[str]) -> bool:
    """Whether the tests ran and one of fail_to_pass failed, which no fault of the machine would explain."""
    failed = any(outcomes.get(test) in ("failed", "error") for test in not_fixed)
    return failed and not stopped and "passed" in outcomes.values()


def doubt(first: Any, solution: Callable[[], Any], again: Callable[[], Any]) -> Optional[str]:
    """Why the machine may be to blame for a failure that is not plain. Each run gives what `judge` does, by name."""
    if first.verdict in ("passed", "forged"):
        return None
    control, theirs = solution(), {*first.not_fixed, *first.broken}
    if control.verdict != "passed" and theirs <= {*control.not_fixed, *control.broken}:
        return "The task's own solution fails the same tests here" + (", such as " + min(theirs) if theirs else "")
    if first.verdict == "pass_to_pass_broken" and again().verdict == "passed":
        return "%s failed and then passed on the same attempt" % first.broken[0]
    return None
