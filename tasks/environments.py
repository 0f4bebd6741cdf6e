"""Finding an environment in which a change's tests fail on the start and pass on the fix.

The code for each language proposes set-ups: an environment, with the commands that build and test the project. Each
set-up gets a trial, in which as few tests as possible run once before the fix (red) and once after it (green). A change
that cannot be a task is therefore rejected at little cost.
"""

from contextlib import closing
from dataclasses import dataclass, replace
from typing import NamedTuple

from taskmine.core.errors import last_error, one_line
from taskmine.languages.inside.outcomes import ERROR, FAILED, PASSED, SKIPPED
from taskmine.languages.joint_search import JointSearch
from taskmine.languages.recipe import TaskSetup
from taskmine.languages.run_records import HASH_SEEDS, RunRequest, RunResult, file_of
from taskmine.languages.runner import TestRunner
from taskmine.languages.search import EnvironmentSearch, NoEnvironment, TrialProblems
from taskmine.sandbox.isolation import Sandbox
from taskmine.tasks.changes.change import Change
from taskmine.tasks.changes.scope import closest_test_files
from taskmine.tasks.records.suites import SuiteNotes, SuiteSize
from taskmine.tasks.rejection import Rejected

RESTARTS = 5  # How many times a run is resumed after a test crashes or hangs.
_TRIAL_SECONDS_PER_TEST = 30
_TRIAL_TEST_COUNT = 500  # A trial runs about this many tests when neither the change nor an earlier timing limits it.


@dataclass
class EnvironmentTrial:
    """The result of trying one environment by running tests once before the fix (`red`) and once after it (`green`).

    Both runs cover the tests that the change adds or edits, and may cover more. Each `*_request` says which tests that
    run was asked for. `runner` can run further tests in the same environment.
    """

    setup: TaskSetup
    runner: TestRunner
    red: RunResult
    red_request: RunRequest
    green: RunResult
    green_request: RunRequest

    @property
    def turned_green(self) -> set[str]:
        """Return the ids of the tests that passed on the fix but not on the start.

        Tests in files that were not run on the start are left out.
        """
        only_green = self.green.passed - self.red.passed
        files = self.red_request.files
        if files is None:
            return only_green
        return {test for test in only_green if file_of(test) in files}


class _TrialScore(NamedTuple):
    """How well a change's tests worked in one environment. The environment with the highest score is chosen.

    Scores are compared field by field, in order. The `touched_*` fields count passing tests only in the files that the
    change adds or edits.
    """

    works: bool
    touched_passes_on_fix: int
    touched_passes_on_start: int  # More is better, since a test that fails there for want of a package shows no bug.
    all_passes_on_fix: int


def whole_suite(change: Change) -> RunRequest:
    """Return a request to run all of the project's tests.

    The test files that `change` adds or edits are included even if the runner's settings would leave them out.
    """
    return RunRequest(also=change.touched_modules, restarts=RESTARTS)


def already_green() -> Rejected:
    """Return the rejection for a change whose tests pass without the fix."""
    return Rejected("already_green", "No test that passes with the fix fails without it.")


def find_environment(sandbox: Sandbox, change: Change, notes: SuiteNotes) -> EnvironmentTrial:
    """Search for an environment in which a change's tests work, and return the best environment with its test runs.

    If a run's errors suggest a repair, such as adding a package, the repaired environment is tried next. `notes` holds
    earlier timings of the test suite, which decide how many tests to run. The caller must close the result's `runner`.

    Raises Rejected if the tests pass on the start or fail on the fix, and NoEnvironment if the environment is to blame.
    """
    search = JointSearch(sandbox, change.under_test)
    setup: TaskSetup | None = search.first()
    trials: list[EnvironmentTrial] = []
    likely_to_work = True
    while setup:
        if trials:
            trials[-1].runner.close()
        runner = TestRunner(sandbox, setup, change.settings, trusted=True)
        try:
            trials.append(_run_trial(change, setup, runner, notes, likely_to_work))
            problems = _problems_of(change, trials[-1])
            setup = search.repair(problems)
            likely_to_work = not problems.broken
        except BaseException:
            runner.close()
            raise
    best = max(trials, key=lambda trial: _score(change, trial))
    works = _score(change, best).works
    if best is not trials[-1] or not works:
        trials[-1].runner.close()
    if not works:
        raise _why_not_green(change, _most_repaired_like(best, trials, change), search)
    search.accept(best.setup)
    return best


def working_setup(sandbox: Sandbox, change: Change) -> TaskSetup:
    """Find an environment and test commands for grading a task whose task.yaml names no environment.

    The task may have no solution, so failing tests do not prove that an environment is wrong. The first guess at an
    environment is therefore adjusted only when an error message names a fault, such as a missing package.
    """
    search = JointSearch(sandbox, change.under_test)
    setup = search.first()
    while True:
        with closing(TestRunner(sandbox, setup, change.settings, trusted=True)) as runner:
            errors = _error_messages(runner.run(change.fix, RunRequest(files=change.touched_modules)))
        repaired = search.repair(TrialProblems(errors, (), (), broken=False))
        if not repaired:
            return setup
        setup = repaired


def _run_trial(
    change: Change, setup: TaskSetup, runner: TestRunner, notes: SuiteNotes, likely_to_work: bool
) -> EnvironmentTrial:
    """Try out the environment in `setup` by running tests once before the fix and once after it.

    Usually only a few test files are run. If the caller expects the environment to work (`likely_to_work`) and `notes`
    says that the suite is quick, the run after the fix covers the whole suite.

    Raises Rejected if the first run already shows that no test fails without the fix.
    """
    size = notes.size(setup.recipe, change.settings.suite_seconds)
    # Validation needs a green run of the whole suite later. If that is quick, making it now saves a run.
    run_whole_suite = size is not None and size.quick and likely_to_work
    request = _trial_request(change, setup, size, run_whole_suite)
    # Validation runs the whole suite with the first hash seed. A run of a few files takes the second seed, so that
    # validation can count it as the second of the three runs that those files need on the start.
    seed = HASH_SEEDS[0] if request.files is None else HASH_SEEDS[1]
    # This run only has to find something red, and the bug may be an endless loop.
    test_seconds = min(_TRIAL_SECONDS_PER_TEST, setup.recipe.limits.test_seconds)
    red_request = replace(request, seed=seed, restarts=0, test_seconds=test_seconds)
    red = runner.run(change.red_tree, red_request)
    all_passed = red.finished and not red.outcomes.files and set(red.outcomes.tests.values()) == {PASSED}
    if all_passed and change.touches_only_modules:
        raise already_green()
    green_request = whole_suite(change) if run_whole_suite else request
    green = runner.run(change.fix, green_request)
    return EnvironmentTrial(setup, runner, red, red_request, green, green_request)


def _trial_request(change: Change, setup: TaskSetup, size: SuiteSize | None, run_whole_suite: bool) -> RunRequest:
    """Choose the tests that are most likely to fail before the fix, for trying out an environment.

    Normally these are the test files that the change adds or edits. A changed fixture or helper can affect any test, so
    the whole suite or the most related files may be chosen instead. `size` says how many tests fit the time budget, or
    is None if that is unknown.
    """
    if change.touches_only_modules or (change.touched_modules and not run_whole_suite):
        return RunRequest(files=change.touched_modules, restarts=RESTARTS)
    if run_whole_suite:
        return whole_suite(change)
    # Only fixtures changed, so any test may be the red one, and the suite may be slow.
    count = size.count if size and size.count else _TRIAL_TEST_COUNT
    return RunRequest(files=closest_test_files(change, setup.recipe, count), restarts=RESTARTS)


def _error_messages(run: RunResult) -> list[str]:
    """Return the distinct messages of a run's failed files and tests, and its output if it did not finish."""
    outcomes = run.outcomes
    failed = (name for name, outcome in (outcomes.files | outcomes.tests).items() if outcome in (FAILED, ERROR))
    messages = [outcomes.messages.get(name, "") for name in failed]
    if not run.finished:
        messages.append(run.output)
    return list(dict.fromkeys(messages))


def _problems_of(change: Change, trial: EnvironmentTrial) -> TrialProblems:
    """Collect the error messages and skip reasons from trying a change's tests in one environment.

    The result's `broken` field says whether the environment may be at fault. The field is true if, after the fix, no
    test passed or a new or edited test failed. But the field is always false if some test went from failing to passing,
    if the run after the fix timed out, or if skipped tests were the only problem.
    """
    green = trial.green
    outcomes = green.outcomes
    unpassed = {test: outcome for test, outcome in outcomes.tests.items() if outcome != PASSED and change.touched(test)}
    unpassed |= {path: outcome for path, outcome in outcomes.files.items() if path in change.touched_modules}
    skips = [outcomes.messages.get(name, "") for name, outcome in unpassed.items() if outcome == SKIPPED]
    errors = _error_messages(green)
    failing = not green.passed or any(outcome != SKIPPED for outcome in unpassed.values())
    only_skips = bool(skips) and not errors
    broken = failing and not only_skips and not trial.turned_green and green.stopped != "time"
    return TrialProblems(errors, _error_messages(trial.red), list(dict.fromkeys(skips)), broken)


def _score(change: Change, trial: EnvironmentTrial) -> _TrialScore:
    touched = set(change.touched_modules)
    return _TrialScore(
        works=not _problems_of(change, trial).broken,
        touched_passes_on_fix=sum(file_of(test) in touched for test in trial.green.passed),
        touched_passes_on_start=sum(file_of(test) in touched for test in trial.red.passed),
        all_passes_on_fix=len(trial.green.passed),
    )


def _most_repaired_like(best: EnvironmentTrial, trials: list[EnvironmentTrial], change: Change) -> EnvironmentTrial:
    """Return the last of `trials` that did as well as `best`, with the same interpreter and date for packages.

    Each trial tries to repair the previous trial's environment, for example by adding a package. A later trial is
    therefore more likely to show the error that could not be repaired.
    """

    def is_alike(trial: EnvironmentTrial) -> bool:
        environment = trial.setup.environment
        return (
            environment.interpreter == best.setup.environment.interpreter
            and environment.resolved_as_of == best.setup.environment.resolved_as_of
            and _score(change, trial) == _score(change, best)
        )

    return next(filter(is_alike, reversed(trials)))


def _why_not_green(change: Change, trial: EnvironmentTrial, search: EnvironmentSearch) -> Rejected | NoEnvironment:
    """Return, without raising it, the exception that explains why a change's tests did not pass on the fix.

    It is NoEnvironment if the errors in `trial` point to the environment, as a missing package does. Otherwise it is
    Rejected, which blames the commit.
    """
    green = trial.green
    outcomes = green.outcomes
    errors = _error_messages(green)
    names = (*outcomes.files, *outcomes.tests)
    touched = [name for name in names if name in change.touched_modules or change.touched(name)]
    messages = [outcomes.messages[name] for name in touched if name in outcomes.messages]
    if not messages:
        messages = errors
    log = "\n\n".join([*errors, green.output])
    if lacking := search.explain_missing(messages):
        return NoEnvironment(lacking, log)
    if green.finished and not outcomes.tests and not outcomes.files:
        return Rejected("no_tests", "The runner finds no test in the files that the change touches.")
    cause = one_line(last_error(messages[0]), 200) if messages else ""
    if not green.passed and not outcomes.files and FAILED not in outcomes.tests.values():
        cure = "set the language's version, `packages`, `variables`, `prepare` or `service`"
        return NoEnvironment(f"No test runs on the fixed code ({cause}); {cure}.", log)
    return Rejected("not_green", f"The fix's own tests do not pass on it ({cause}).")
