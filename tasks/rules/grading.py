"""The grading sequence: restore the tests, build and run them, judge, and look again if the machine may be to blame.

The caller supplies the way to run tests: taskmine's grader uses a sandbox, and an exported verifier its own container.
"""

from functools import partial
from typing import Any, Callable, List, Mapping, NamedTuple, Optional, Sequence

from taskmine.languages.inside.outcomes import ERROR, FAILED, PASSED
from taskmine.tasks.rules.restoring import GradingInputs, may_build, restore
from taskmine.tasks.rules.verdict import judge


class ObservedRun(NamedTuple):
    """What was seen when a tree was built and its listed tests were run."""

    outcomes: Mapping[str, str]  # by test id
    stopped: Optional[str]  # The limit that stopped the build or the tests, if one did.
    blocked: Sequence[str]  # The files and plug-ins that the build made and that were kept from the tests.
    details: Any  # Whatever else the caller wants back, such as the output. The rules do not look at it.


class Judgement(NamedTuple):
    """The result of grading an attempt."""

    verdict: str
    not_fixed: List[str]
    broken: List[str]
    hooks: List[str]
    test_edits: List[str]
    run: ObservedRun
    doubt: Optional[str] = None  # Why the verdict cannot be trusted. None if it can.

    @property
    def tampered(self) -> bool:
        """Return whether the attempt tried to change how the tests are run or reported."""
        return bool(self.hooks) or self.verdict == "forged"


# Builds a tree and runs the listed tests. Its second argument says whether the build may write a path of the tree.
RunTests = Callable[[Mapping[str, Any], Callable[[str], bool]], ObservedRun]


def grade_once(task: GradingInputs, attempt: Mapping[str, Any], run_tests: RunTests) -> Judgement:
    """Grade an attempt by a single run of its tests, without asking whether the machine caused a failure."""
    restored = restore(task, attempt)
    run = run_tests(restored.tree, partial(may_build, tree=restored.tree, test_paths=task.test_paths))
    verdict, not_fixed, broken = judge(run.outcomes, task.fail_to_pass, task.pass_to_pass, run.stopped)
    return Judgement(verdict, not_fixed, broken, restored.hooks + list(run.blocked), restored.test_edits, run)


def grade_attempt(
    task: GradingInputs,
    attempt: Mapping[str, Any],
    load_solution: Callable[[], Optional[Mapping[str, Any]]],
    run_tests: RunTests,
) -> Judgement:
    """Grade an attempt, and set the result's `doubt` if a failure may be the machine's fault.

    After a failure with no plain cause, the real fix is graded as a control. `load_solution` returns its tree, or None
    for a task that has none. An attempt that only broke pass_to_pass tests is also run a second time.
    """
    judgement = grade_once(task, attempt, run_tests)
    if judgement.verdict in ("passed", "forged") or _failed_plainly(judgement):
        return judgement
    solution = load_solution()
    if solution is None:
        return judgement
    control = grade_once(task, solution, run_tests)
    failed = set(judgement.not_fixed + judgement.broken)
    if control.verdict != "passed" and failed.issubset(control.not_fixed + control.broken):
        example = ", such as " + min(failed) if failed else ""
        return judgement._replace(doubt="The task's own solution fails the same tests here" + example)
    if judgement.verdict == "pass_to_pass_broken" and grade_once(task, attempt, run_tests).verdict == "passed":
        return judgement._replace(doubt="%s failed and then passed on the same attempt" % judgement.broken[0])
    return judgement


def _failed_plainly(judgement: Judgement) -> bool:
    """Return whether a fail_to_pass test failed in a run that otherwise worked, which no machine fault explains."""
    outcomes = judgement.run.outcomes
    if judgement.run.stopped or PASSED not in outcomes.values():
        return False
    return any(outcomes.get(test) in (FAILED, ERROR) for test in judgement.not_fixed)
