"""Validation's first test run on the fix, which finds the passing tests that may be used to grade the task.

It covers the whole suite if that fits the time budget, and otherwise the tests most related to the change.
"""

from dataclasses import dataclass, replace

from taskmine.languages import code
from taskmine.languages.inside.outcomes import UNREACHED
from taskmine.languages.recipe import Recipe
from taskmine.languages.run_records import RunRequest, RunResult, file_of
from taskmine.tasks.changes import scope
from taskmine.tasks.changes.change import Change
from taskmine.tasks.environments import RESTARTS, EnvironmentTrial, whole_suite
from taskmine.tasks.records.suites import SuiteNotes, SuiteSize
from taskmine.tasks.rejection import Rejected

_QUICK_SUITE_SECONDS = 8


@dataclass(frozen=True)
class FirstGreenRun:
    """Validation's first test run on the fix. Only tests that pass in it can become fail_to_pass or pass_to_pass."""

    request: RunRequest
    result: RunResult
    suite_count: int | None  # The run was limited to about this many tests. None means that it covered the whole suite.


def require_in_time(run: RunResult, recipe: Recipe) -> RunResult:
    """Return `run` unchanged, or raise Rejected if it was stopped for exceeding the time limit in `recipe`."""
    if run.stopped == "time":
        raise Rejected("too_slow", f"A run of its tests took over {recipe.limits.run_seconds} s.")
    return run


def run_first_green(change: Change, trial: EnvironmentTrial, notes: SuiteNotes) -> FirstGreenRun:
    """Run tests on the fix, to find the passing tests from which fail_to_pass and pass_to_pass will be chosen.

    The whole suite is run if it fits the time budget. Otherwise the test files most related to the change are run. If
    `trial` already holds the same run, that is reused. If `notes` has no timing of the suite yet, the suite is timed
    and `notes` is updated. Raises Rejected if a run exceeds the time limit.
    """
    recipe = trial.setup.recipe
    budget = change.settings.suite_seconds

    def run_on_fix(request: RunRequest) -> RunResult:
        if request == trial.green_request:
            return trial.green
        return require_in_time(trial.runner.run(change.fix, request), recipe)

    everything = whole_suite(change)
    size = notes.size(recipe, budget)
    whole_run = None
    if not size:
        timed = trial.runner.run(change.fix, replace(everything, seconds=budget))
        size = _record_suite_size(change, recipe, timed, notes)
        if timed.stopped != "time":
            whole_run = timed
    if size.count is None:
        if not whole_run:
            whole_run = run_on_fix(everything)
        # A suite that cannot even be collected as a whole passes nothing, but may still run file by file below.
        if whole_run.passed & trial.green.passed:
            return FirstGreenRun(everything, whole_run, None)
    count = size.count or 0
    nearby = RunRequest(files=scope.closest_test_files(change, recipe, count), restarts=RESTARTS)
    return FirstGreenRun(nearby, run_on_fix(nearby), count)


def _record_suite_size(change: Change, recipe: Recipe, timed: RunResult, notes: SuiteNotes) -> SuiteSize:
    """Work out from the test run `timed` how many tests fit the time budget, and save and return the answer.

    If `notes` already has an answer, that answer is returned instead. If the run finished but ran fewer than half of
    the tests, the answer is returned without being saved. A suite that fails to load would otherwise be recorded as
    quick.
    """
    budget = change.settings.suite_seconds
    reached = (test for test, outcome in timed.outcomes.tests.items() if outcome != UNREACHED)
    functions_run = len({(file_of(test), code.test_name(test)) for test in reached})
    if timed.stopped == "time":
        return notes.settle_size(recipe, SuiteSize(budget_seconds=budget, count=functions_run))
    size = SuiteSize(budget_seconds=budget, quick=timed.seconds < _QUICK_SUITE_SECONDS)
    functions_written = sum(code.count_tests(path, change.fix[path]) for path in scope.suite_modules(change, recipe))
    # Keep the timing only if most tests ran: a suite that half failed to load looks quick.
    if 2 * functions_run < functions_written:
        return size
    return notes.settle_size(recipe, size)
