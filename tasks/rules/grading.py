"""The steps of grading an attempt: undo its edits to tests, run the tests, and decide on a verdict.

Extra test runs check whether the machine, and not the attempt, caused a failure. The caller supplies the function that
runs tests, because taskmine runs them in a sandbox and an exported task runs them in its own container.
"""

from functools import partial
from typing import Any, Callable, List, Mapping, NamedTuple, Optional, Sequence

from taskmine.languages.inside.outcomes import ERROR, FAILED, PASSED
from taskmine.tasks.rules.restoring import GradingInputs, may_build, restore
from taskmine.tasks.rules.verdict import judge


class ObservedRun(NamedTuple):
    """The result of building a project and running a task's fail_to_pass and pass_to_pass tests on it."""

    outcomes: Mapping[str, str]  # by test id
    stopped: Optional[str]  # The limit that stopped the build or the tests, if one did.
    blocked: Sequence[str]  # The build's files and plug-ins that were blocked, since they could affect the tests.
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
    """Grade an attempt by running the task's tests once, without checking whether the machine caused a failure.

    The attempt's edits to tests are undone and the hidden tests are added, before `run_tests` is called on the result.
    """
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
    """Grade an attempt, and explain in the result's `doubt` field if the machine may have caused a failure.

    A failure with no clear cause gets two checks. First, the real fix is graded, to see whether it fails the same
    tests. Second, if only pass_to_pass tests failed, the attempt is graded again to see whether it now passes.

    `load_solution` returns the project's files after the real fix, or None to skip both checks.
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
    """Return whether the attempt, rather than the machine, is clearly to blame for a failure.

    Three things must hold: a fail_to_pass test ran and failed, another test passed, and no limit stopped the run.
    """
    outcomes = judgement.run.outcomes
    if judgement.run.stopped or PASSED not in outcomes.values():
        return False
    return any(outcomes.get(test) in (FAILED, ERROR) for test in judgement.not_fixed)
