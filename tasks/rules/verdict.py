"""The rule that turns the outcomes of one test run into a verdict on an attempt, such as `passed` or `timed_out`."""

from typing import List, Mapping, NamedTuple, Optional, Sequence

from taskmine.languages.inside.outcomes import PASSED, PLANTED


class RunVerdict(NamedTuple):
    """The verdict on one test run, with the fail_to_pass and pass_to_pass tests that did not pass."""

    verdict: str
    not_fixed: List[str]  # from fail_to_pass
    broken: List[str]  # from pass_to_pass


def judge(
    outcomes: Mapping[str, str], fail_to_pass: Sequence[str], pass_to_pass: Sequence[str], stopped: Optional[str] = None
) -> RunVerdict:
    """Decide whether a test run passes the task, and return the verdict with the tests that did not pass.

    `outcomes` maps test ids to outcomes. `stopped` names the limit that ended the run early, such as "time", or is
    None. Only an explicit pass counts: a test that was skipped or never reported has not passed. The grader adds a test
    that is written to fail, and if that test has passed, the verdict is `forged`.
    """
    not_fixed = [test for test in fail_to_pass if outcomes.get(test) != PASSED]
    broken = [test for test in pass_to_pass if outcomes.get(test) != PASSED]
    if any(test.startswith(PLANTED) and outcome == PASSED for test, outcome in outcomes.items()):
        verdict = "forged"
    elif stopped in ("time", "stall"):
        verdict = "timed_out"
    elif stopped:
        verdict = "over_limit"
    elif not_fixed or not fail_to_pass:
        verdict = "fail_to_pass_failed"
    elif broken:
        verdict = "pass_to_pass_broken"
    else:
        verdict = "passed"
    return RunVerdict(verdict, not_fixed, broken)
