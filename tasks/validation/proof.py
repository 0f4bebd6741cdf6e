"""The red and green runs that decide a task's lists of tests, made on the change's trees before it is packaged."""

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
    """What three red runs and two green runs showed about a change."""

    setup: TaskSetup
    lists: GradedTests
    suite_count: int | None  # The lists come from about this many tests. None means that they come from them all.
    committed_red: list[str]  # The start already holds these fail_to_pass tests, and does not pass them.
    why_red: dict[str, str]  # This has the message with which each fail_to_pass test fails on the start.


@dataclass(frozen=True)
class _TreeRunner:
    """A means to run tests on each of a change's trees. Every method raises Rejected if its run takes too long."""

    change: Change
    trial: EnvironmentTrial
    unfixed_test_seconds: float  # One test may take this long on code that still has the bug.

    def run_green(self, request: RunRequest) -> RunResult:
        """Run tests on the fix."""
        return self._run(self.change.fix, request)

    def run_red(self, request: RunRequest) -> RunResult:
        """Run tests on the start with the fix's test files laid over it."""
        return self._run(self.change.red_tree, replace(request, test_seconds=self.unfixed_test_seconds))

    def run_untouched_start(self, request: RunRequest) -> RunResult:
        """Run tests on the start with its own test files."""
        return self._run(self.change.start, replace(request, test_seconds=self.unfixed_test_seconds))

    def _run(self, tree: Tree, request: RunRequest) -> RunResult:
        return require_in_time(self.trial.runner.run(tree, request), self.trial.setup.recipe)


def prove(change: Change, trial: EnvironmentTrial, notes: SuiteNotes, began: datetime) -> RedGreenProof:
    """Decide a change's lists of tests by three red and two green runs, reusing the trial's runs where they will do.

    `began` is a time before the trial's first run. Raises Rejected if no test reliably turns from red to green.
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
    """Raise Rejected if the trial's two runs already show that the change is no task."""
    require_in_time(trial.green, trial.setup.recipe)
    if not trial.red.built:
        raise Rejected("start_does_not_build", "The start does not build with the fix's tools, so no test can run.")
    if change.touches_only_modules and not trial.turned_green:
        raise already_green()


def _trial_ran_red(trial: EnvironmentTrial, request: RunRequest) -> bool:
    """Return whether the trial's red run finished and had the tests and the seed that `request` asks for."""
    with_trial_limits = replace(request, restarts=0, test_seconds=trial.red_request.test_seconds)
    return trial.red.finished and trial.red_request == with_trial_limits


def _files_run_red_twice(trial: EnvironmentTrial, first_red: RunResult) -> list[str]:
    """Return the test files for which the trial's red run can stand as the second red run."""
    if trial.red is first_red or not trial.red.finished or trial.red_request.seed != HASH_SEEDS[1]:
        return []
    return list(trial.red_request.files or ())


def _outcomes_on_untouched_start(runner: _TreeRunner, turned_green: set[str], red: RunResult) -> dict[str, str]:
    """Run those of the tests that turned green which the start already has, and return their outcomes there.

    A test that does not pass there was committed red. A test that passes there is only red because of the fix's other
    edits to the test files. The outcomes are keyed by the ids that the tests have on the fix.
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
    """Return whether the start has this test with the same code, but perhaps marked as skipped or expected to fail."""
    new = change.definition(change.fix, test)
    old = change.definition(change.start, test)
    if not new or not old:
        return False
    return new.body == old.body and (new.text == old.text or old.excused)


def _without_tests_in_source(change: Change, lists: GradedTests) -> GradedTests:
    """Return the lists without tests that live in source files. Raises Rejected if no fail_to_pass test is left."""
    in_test_files = frozenset(test for test in lists.listed if change.classify.is_test(file_of(test)))
    if lists.fail_to_pass.isdisjoint(in_test_files):
        raise Rejected("no_tests", "Only tests inside source files turn green, and an attempt could edit those.")
    return GradedTests(lists.fail_to_pass & in_test_files, lists.pass_to_pass & in_test_files, lists.unstable)


def _contradicted_by(trial: EnvironmentTrial, lists: GradedTests) -> set[str]:
    """Return the tests whose outcomes in the trial's two runs do not fit the list that they are in."""
    contradicted = _ran_without_passing(trial.green) | (trial.red.passed & lists.fail_to_pass)
    # The trial's red run was given little time, so its failures prove nothing if it was stopped.
    if not trial.red.stopped:
        contradicted |= _ran_without_passing(trial.red) & lists.pass_to_pass
    return contradicted


def _ran_without_passing(run: RunResult) -> set[str]:
    return {test for test, outcome in run.outcomes.tests.items() if outcome not in (PASSED, UNREACHED)}
