"""Deciding a task's fail_to_pass and pass_to_pass tests, by running tests repeatedly before and after the fix.

A run before the fix is called red, and a run after it green. These runs come before the task's folder is written.
"""

from dataclasses import dataclass, replace
from datetime import datetime, timezone

from taskmine.core.tree import Tree
from taskmine.languages.inside.outcomes import PASSED, UNREACHED
from taskmine.languages.recipe import TaskSetup
from taskmine.languages.run_records import HASH_SEEDS, RunRequest, RunResult, file_of
from taskmine.tasks.changes.change import Change
from taskmine.tasks.environments import RESTARTS, EnvironmentTrial, already_green
from taskmine.tasks.records.suites import SuiteNotes
from taskmine.tasks.rejection import Rejected
from taskmine.tasks.validation.clock import clock_dependent_ids
from taskmine.tasks.validation.first_green import require_in_time, run_first_green
from taskmine.tasks.validation.lists import GradedTests, first_lists, require_fail_to_pass
from taskmine.tasks.validation.repeats import repeat_runs


@dataclass(frozen=True)
class RedGreenProof:
    """The tests that can grade a task, as found by three test runs before the fix and two after it.

    `setup` holds the environment and commands with which those runs were made.
    """

    setup: TaskSetup
    lists: GradedTests
    suite_count: int | None  # The lists come from about this many tests. None means that they come from them all.
    committed_red: list[str]  # The start already holds these fail_to_pass tests, and does not pass them.
    why_red: dict[str, str]  # This has the message with which each fail_to_pass test fails on the start.


@dataclass(frozen=True)
class _TreeRunner:
    """Runs tests on the code before or after a fix. Every method raises Rejected if its run takes too long."""

    change: Change
    trial: EnvironmentTrial
    unfixed_test_seconds: float  # One test may take this long on code that still has the bug.

    def run_green(self, request: RunRequest) -> RunResult:
        """Run tests on the fix."""
        return self._run(self.change.fix, request)

    def run_red(self, request: RunRequest) -> RunResult:
        """Run tests on the code before the fix, using the fix's versions of the test files."""
        return self._run(self.change.red_tree, replace(request, test_seconds=self.unfixed_test_seconds))

    def run_untouched_start(self, request: RunRequest) -> RunResult:
        """Run tests on the code exactly as it was before the fix, without the fix's changes to test files."""
        return self._run(self.change.start, replace(request, test_seconds=self.unfixed_test_seconds))

    def _run(self, tree: Tree, request: RunRequest) -> RunResult:
        return require_in_time(self.trial.runner.run(tree, request), self.trial.setup.recipe)


def prove(change: Change, trial: EnvironmentTrial, notes: SuiteNotes, began: datetime) -> RedGreenProof:
    """Choose a change's fail_to_pass and pass_to_pass tests, by running tests repeatedly before and after the fix.

    `trial` holds a working environment and two earlier test runs, which are reused where possible. `notes` holds the
    repository's flaky tests and suite timings, and may be updated. `began` must be earlier than the runs in `trial`; it
    is used to spot test ids that contain the current time.

    Raises Rejected if no test reliably fails before the fix and passes after it, or if a run takes too long.
    """
    _require_promising(change, trial)
    green = run_first_green(change, trial, notes)
    # A bug may be an endless loop. No test needs many times longer on the start than the slowest does on the fix.
    test_seconds = min(max(10, 10 * green.result.slowest), trial.setup.recipe.limits.test_seconds)
    runner = _TreeRunner(change, trial, test_seconds)
    red = trial.red if _trial_ran_red(trial, green.request) else runner.run_red(green.request)

    passed = green.result.passed
    clock_dependent = clock_dependent_ids(change, passed, began, datetime.now(timezone.utc))
    on_start = _outcomes_on_untouched_start(runner, passed - clock_dependent - red.passed, red)
    blocked = {test for test, outcome in on_start.items() if outcome == PASSED and test not in red.outcomes.tests}
    lists = first_lists(passed, red.outcomes.tests, blocked)
    # An old test whose id holds the time only seems to turn green, because it had another id in the red run.
    if all(test in clock_dependent and not change.touched(test) for test in lists.fail_to_pass):
        raise already_green()
    lists = lists.without(clock_dependent | notes.flaky_among(lists.pass_to_pass))
    lists = _without_tests_in_source(change, lists)
    lists = require_fail_to_pass(lists.without(_contradicted_by(trial, lists)))

    lists = repeat_runs(lists, runner.run_red, runner.run_green, change.touched, _files_run_red_twice(trial, red))
    return RedGreenProof(
        setup=trial.setup,
        lists=lists,
        suite_count=green.suite_count,
        committed_red=sorted(test for test in lists.fail_to_pass if on_start.get(test, PASSED) != PASSED),
        why_red={test: red.failure_message(test) for test in lists.fail_to_pass},
    )


def _require_promising(change: Change, trial: EnvironmentTrial) -> None:
    """Raise Rejected if the two test runs in `trial` already show that the change cannot be a task.

    The possible reasons are a timeout after the fix, a failed build before the fix, and no test going from failing to
    passing. The third reason is ignored if the fix changes a fixture or helper, because `trial` may not have run the
    affected tests.
    """
    require_in_time(trial.green, trial.setup.recipe)
    if not trial.red.built:
        raise Rejected("start_does_not_build", "The start does not build with the fix's tools, so no test can run.")
    if change.touches_only_modules and not trial.turned_green:
        raise already_green()


def _trial_ran_red(trial: EnvironmentTrial, request: RunRequest) -> bool:
    """Return whether `trial.red`, an earlier run on the unfixed code, makes it unnecessary to run `request`.

    The earlier run must have finished, and must have used the same tests and hash seed as `request`.
    """
    with_trial_limits = replace(request, restarts=0, test_seconds=trial.red_request.test_seconds)
    return trial.red.finished and trial.red_request == with_trial_limits


def _files_run_red_twice(trial: EnvironmentTrial, first_red: RunResult) -> list[str]:
    """Return the test files that ran on the unfixed code in both `first_red` and `trial.red`.

    These files need one repeat run fewer, because `trial.red` stands in for the second run. The result is empty if
    `trial.red` is the same run as `first_red`, did not finish, or did not use the second run's hash seed.
    """
    if trial.red is first_red or not trial.red.finished or trial.red_request.seed != HASH_SEEDS[1]:
        return []
    return list(trial.red_request.files or ())


def _outcomes_on_untouched_start(runner: _TreeRunner, turned_green: set[str], red: RunResult) -> dict[str, str]:
    """Run some tests on the original code with its original test files, and return their outcomes.

    `red` is a run of the original code with the fix's test files. `turned_green` holds the tests that passed after the
    fix but not in `red`. Of these, only old tests whose bodies the fix did not edit are run. The result's keys are the
    tests' ids after the fix.

    A failure here means that the test was committed in a failing state. A pass means that the test did not pass in
    `red` only because the fix edited other test code.
    """
    change = runner.change
    former_ids = {}
    for test in turned_green:
        if _is_same_test_on_start(change, test):
            former_ids[test] = test
        elif test not in red.outcomes.tests:
            former_id = change.former_id(test)
            if former_id:
                former_ids[test] = former_id
    if not former_ids:
        return {}
    run = runner.run_untouched_start(RunRequest(only=set(former_ids.values()), restarts=RESTARTS))
    outcomes = {}
    for test, former_id in former_ids.items():
        outcome = run.outcomes.tests.get(former_id, run.outcomes.files.get(file_of(former_id)))
        # If the fix edited a test's decorators, its pass on the start says nothing about the test as it is now. Its
        # failure there still shows that it was committed red.
        if outcome and (outcome != PASSED or change.former_id(test)):
            outcomes[test] = outcome
    return outcomes


def _is_same_test_on_start(change: Change, test: str) -> bool:
    """Return whether the test with the id `test` has the same code before and after the fix.

    If the old version was marked as skipped or expected to fail, changes to its decorators are ignored.
    """
    new = change.definition(change.fix, test)
    old = change.definition(change.start, test)
    if not new or not old:
        return False
    return new.body == old.body and (new.text == old.text or old.excused)


def _without_tests_in_source(change: Change, lists: GradedTests) -> GradedTests:
    """Remove from fail_to_pass and pass_to_pass the tests that are in source files, which an attempt could edit.

    Return the new lists, or raise Rejected if no fail_to_pass test is left.
    """
    in_test_files = frozenset(test for test in lists.listed if change.classify.is_test(file_of(test)))
    if lists.fail_to_pass.isdisjoint(in_test_files):
        raise Rejected("no_tests", "Only tests inside source files turn green, and an attempt could edit those.")
    return GradedTests(lists.fail_to_pass & in_test_files, lists.pass_to_pass & in_test_files, lists.unstable)


def _contradicted_by(trial: EnvironmentTrial, lists: GradedTests) -> set[str]:
    """Return the tests whose outcomes in `trial` show that they do not belong in `lists`.

    These are tests that ran after the fix without passing, fail_to_pass tests that passed before the fix, and
    pass_to_pass tests that ran before the fix without passing. The result may include tests that are not in `lists`.
    """
    contradicted = _ran_without_passing(trial.green) | (trial.red.passed & lists.fail_to_pass)
    # The trial's red run was given little time, so its failures prove nothing if it was stopped.
    if not trial.red.stopped:
        contradicted |= _ran_without_passing(trial.red) & lists.pass_to_pass
    return contradicted


def _ran_without_passing(run: RunResult) -> set[str]:
    return {test for test, outcome in run.outcomes.tests.items() if outcome not in (PASSED, UNREACHED)}
