"""Repeating test runs before and after the fix, to drop unstable tests from fail_to_pass and pass_to_pass.

The caller passes in the functions that run tests, so this module knows nothing of sandboxes or files.
"""

from collections.abc import Callable, Collection

from taskmine.core.errors import MachineryError, one_line
from taskmine.languages.inside.outcomes import ERROR, FAILED, PASSED, UNREACHED
from taskmine.languages.run_records import HASH_SEEDS, RunRequest, RunResult, file_of
from taskmine.tasks.environments import RESTARTS
from taskmine.tasks.grader import Grade
from taskmine.tasks.records.suites import SuiteNotes
from taskmine.tasks.rejection import Rejected
from taskmine.tasks.validation.lists import GradedTests, require_fail_to_pass

_MAX_GRADINGS = 3


def repeat_runs(
    lists: GradedTests,
    run_red: Callable[[RunRequest], RunResult],
    run_green: Callable[[RunRequest], RunResult],
    is_touched: Callable[[str], bool],
    files_run_red_twice: Collection[str] = (),
) -> GradedTests:
    """Run the tests in `lists` again, and return a copy with any inconsistent tests moved to `unstable`.

    `run_red` runs tests before the fix, and `run_green` runs tests after the fix. `is_touched` says whether the fix
    added or edited a test. The test files in `files_run_red_twice` have already run twice before the fix, and so skip
    one run. Raises Rejected as soon as no fail_to_pass test is left.
    """
    _, second_seed, third_seed = HASH_SEEDS

    due = {test for test in lists.fail_to_pass if file_of(test) not in files_run_red_twice}
    if due:
        second_red = run_red(RunRequest(only=due, seed=second_seed, restarts=RESTARTS))
        lists = require_fail_to_pass(lists.after_red(second_red.outcomes.tests))

    third_red = run_red(RunRequest(only=lists.fail_to_pass, seed=third_seed, restarts=RESTARTS))
    lists = require_fail_to_pass(lists.after_red(third_red.outcomes.tests))

    # A test that the fix left alone may have failed the first red run by bad luck, and the other two only because it
    # needs tests that they skipped. If so, it also fails on the fix when it runs without those tests.
    if not all(map(is_touched, lists.fail_to_pass)):
        alone = run_green(RunRequest(only=lists.fail_to_pass, seed=third_seed, restarts=RESTARTS))
        lists = require_fail_to_pass(lists.without(lists.fail_to_pass - alone.passed))

    # Running in reverse brings out the tests that depend on their order.
    second_green = run_green(RunRequest(only=lists.listed, seed=second_seed, reverse=True, restarts=RESTARTS))
    return require_fail_to_pass(lists.after_green(second_green.passed))


def confirm_by_grading(
    lists: GradedTests, grade_fix: Callable[[GradedTests], tuple[Grade, RunResult]], notes: SuiteNotes
) -> GradedTests:
    """Grade the real fix as if it were an attempt, and return `lists` without the tests that prove unstable.

    `grade_fix` does one grading. After a failed grading, the tests that did not pass are dropped and the fix is graded
    again. A pass_to_pass test that fails is also recorded in `notes` as flaky.

    Raises Rejected if every grading fails or no fail_to_pass test is left. Raises MachineryError if the grader runs
    none of the tests, or says that the results were forged.
    """
    for _ in range(_MAX_GRADINGS):
        grade, run = grade_fix(lists)
        if grade.passed:
            return lists
        outcomes = run.outcomes.tests
        if lists.listed.isdisjoint(outcomes) or grade.verdict == "forged":
            raise MachineryError(f"The fix passes its tests, but not through the grader ({_cause_of(grade)}).")
        notes.add_flaky(test for test in grade.broken if outcomes.get(test) in (FAILED, ERROR))
        unpassed = {test for test in lists.listed if outcomes.get(test) not in (PASSED, UNREACHED)}
        # Leaving a test out changes what the others run after, so those must pass again without it.
        lists = require_fail_to_pass(lists.without(unpassed | notes.flaky_among(lists.pass_to_pass)))
    raise Rejected("unstable", f"Other tests failed in each of {_MAX_GRADINGS} gradings of the fix itself.")


def _cause_of(grade: Grade) -> str:
    """Return one line on why a grading failed.

    The line comes from the grade's `detail`, or else from the first failed test's message. If both are empty, it is the
    verdict.
    """
    if grade.detail:
        return one_line(grade.detail)
    messages = list((grade.messages or {}).values())
    if messages and messages[0]:
        return one_line(messages[0])
    return grade.verdict
