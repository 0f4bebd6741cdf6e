"""The red and green runs that decide a task's lists. The third green run is the packager's, through the grader."""

import os
from contextlib import closing
from dataclasses import dataclass, replace
from datetime import datetime, timezone
from functools import cache

from taskmine.core.errors import last_error
from taskmine.core.tree import Tree
from taskmine.languages import code
from taskmine.languages.inside.outcomes import PASSED, UNREACHED
from taskmine.languages.recipe import TaskSetup
from taskmine.languages.running import HASH_SEEDS, RunRequest, RunResult, file_of
from taskmine.sandbox.isolation import Sandbox
from taskmine.tasks.changes import scope
from taskmine.tasks.changes.change import Change
from taskmine.tasks.environments import RESTARTS, EnvironmentTrial, already_green, find_environment, whole_suite
from taskmine.tasks.records.suites import SuiteNotes, SuiteSize
from taskmine.tasks.rejection import Rejected
from taskmine.tasks.validation.lists import GradedTests, clock_bound, first_lists

_QUICK_SECONDS = 8


@dataclass(frozen=True)
class Proof:
    setup: TaskSetup
    lists: GradedTests
    suite_count: int | None
    committed_red: list[str]  # fail_to_pass tests that the start already holds, and fails
    why_red: dict[str, str]  # by fail_to_pass test


def prove(sandbox: Sandbox, change: Change, notes: SuiteNotes) -> Proof:
    """Raises Rejected, or a MachineryError."""
    began = datetime.now(timezone.utc)
    trial = find_environment(sandbox, change, notes)
    with closing(trial.bench):
        return _Prover(change, trial, notes, began).prove()


def require_red_to_green(lists: GradedTests) -> GradedTests:
    if not lists.fail_to_pass:
        raise Rejected("unstable", "Each test that turned green also depends on luck, order or the clock.")
    return lists


class _Prover:
    def __init__(self, change: Change, trial: EnvironmentTrial, notes: SuiteNotes, began: datetime) -> None:
        self._change, self._trial, self._notes, self._began = change, trial, notes, began
        self._patience: float | None = None

    def prove(self) -> Proof:
        change, trial = self._change, self._trial
        self._checked(trial.green)
        if not trial.red.built:
            raise Rejected("start_does_not_build", "The start does not build with the fix's tools, so no test can run.")
        if change.touches_only_modules and not trial.turned_green:
            raise already_green()
        request, green, count = self._first_green()
        # A bug may be an endless loop. No test needs many times longer on the start than the slowest on the fix.
        self._patience = min(max(10, 10 * green.slowest), trial.setup.recipe.limits.test_seconds)
        reused = trial.red.finished and trial.red_request == replace(
            request, restarts=0, test_seconds=trial.red_request.test_seconds
        )
        red = trial.red if reused else self._run(change.red, request)
        fleeting = self._clock_bound(green.passed)
        on_start = self._on_untouched_start(green.passed - fleeting - red.passed, red)
        casualties = {
            test for test, outcome in on_start.items() if outcome == PASSED and test not in red.outcomes.tests
        }
        lists = first_lists(green.passed, red.outcomes.tests, casualties)
        if not any(test not in fleeting or change.touched(test) for test in lists.fail_to_pass):
            raise already_green()
        lists = require_red_to_green(
            self._without_contradicted(lists.without(fleeting | self._notes.flaky_among(lists.pass_to_pass)))
        )
        counted = trial.red.finished and not reused and trial.red_request.seed == HASH_SEEDS[1]
        covered = (trial.red_request.files or ()) if counted else ()
        for seed in HASH_SEEDS[1:]:
            if due := {test for test in lists.fail_to_pass if seed != HASH_SEEDS[1] or file_of(test) not in covered}:
                again = self._run(change.red, RunRequest(only=due, seed=seed, restarts=RESTARTS))
                lists = require_red_to_green(lists.after_red(again.outcomes.tests))
        # A test that the fix left alone may have been red by luck at first, and since then only for running alone.
        if not all(map(change.touched, lists.fail_to_pass)):
            alone = self._run(change.fix, RunRequest(only=lists.fail_to_pass, seed=HASH_SEEDS[2], restarts=RESTARTS))
            lists = require_red_to_green(lists.without(lists.fail_to_pass - alone.passed))
        # In reverse, which brings out the tests that need an order.
        second = self._run(
            change.fix, RunRequest(only=lists.listed, seed=HASH_SEEDS[1], reverse=True, restarts=RESTARTS)
        )
        lists = require_red_to_green(lists.after_green(second.passed))
        committed = sorted(test for test in lists.fail_to_pass if on_start.get(test, PASSED) != PASSED)
        said = red.outcomes.messages
        why = {test: said.get(test) or last_error(said.get(file_of(test)) or red.output) for test in lists.fail_to_pass}
        return Proof(trial.setup, lists, count, committed, why)

    def _run(self, tree: Tree, request: RunRequest) -> RunResult:
        patience = None if tree is self._change.fix else self._patience
        return self._checked(self._trial.bench.run(tree, replace(request, test_seconds=patience)))

    def _checked(self, run: RunResult) -> RunResult:
        if run.stopped == "time":
            seconds = self._trial.setup.recipe.limits.run_seconds
            raise Rejected("too_slow", f"A run of its tests took over {seconds} s.")
        return run

    def _first_green(self) -> tuple[RunRequest, RunResult, int | None]:
        """The tests that the lists are drawn from, their first green run, and the count that limits them."""
        change, trial, recipe = self._change, self._trial, self._trial.setup.recipe
        budget, request = change.settings.suite_seconds, whole_suite(change)
        green = trial.green if trial.green_request == request else None
        if not (size := self._notes.size(recipe, budget)):
            timed = trial.bench.run(change.fix, replace(request, seconds=budget))
            green, size = None if timed.stopped == "time" else timed, self._measure(timed, budget)
        # A suite that cannot even be collected as a whole may still run file by file.
        if size.count is None:
            whole = green or self._run(change.fix, request)
            if whole.passed & trial.green.passed:
                return request, whole, None
        request = RunRequest(files=scope.closest(change, recipe, size.count or 0), restarts=RESTARTS)
        return (
            request,
            trial.green if trial.green_request == request else self._run(change.fix, request),
            size.count or 0,
        )

    def _measure(self, timed: RunResult, budget: int) -> SuiteSize:
        change, recipe = self._change, self._trial.setup.recipe
        ran = {(file_of(t), code.test_name(t)) for t, outcome in timed.outcomes.tests.items() if outcome != UNREACHED}
        if timed.stopped == "time":
            return self._notes.settle_size(recipe, SuiteSize(budget_seconds=budget, count=len(ran)))
        size = SuiteSize(budget_seconds=budget, quick=timed.seconds < _QUICK_SECONDS)
        written = sum(code.count_tests(path, change.fix[path]) for path in scope.test_modules(change, recipe))
        return self._notes.settle_size(recipe, size) if 2 * len(ran) >= written else size  # half a suite says little

    def _on_untouched_start(self, turned: set[str], red: RunResult) -> dict[str, str]:
        """How tests that the start already has fare there, where that can matter."""
        change, former = self._change, {}
        for test in turned:
            new, old = change.definition(change.fix, test), change.definition(change.start, test)
            if new and old and new.body == old.body and (new.text == old.text or old.excused):
                former[test] = test
            elif test not in red.outcomes.tests and (was := change.former_id(test)):
                former[test] = was
        if not former:
            return {}
        run = self._run(change.start, RunRequest(only=set(former.values()), restarts=RESTARTS))
        found = {
            test: run.outcomes.tests.get(was) or run.outcomes.files.get(file_of(was)) for test, was in former.items()
        }
        # A test whose decorators the fix edited is no casualty, but it may have been committed red.
        return {t: outcome for t, outcome in found.items() if outcome and (outcome != PASSED or change.former_id(t))}

    def _without_contradicted(self, lists: GradedTests) -> GradedTests:
        """Leave out what the trial's runs contradict, and tests inside source files."""
        change, trial = self._change, self._trial
        in_tests = frozenset(test for test in lists.listed if change.classify.is_test(file_of(test)))
        lists = GradedTests(lists.fail_to_pass & in_tests, lists.pass_to_pass & in_tests, lists.unstable)
        if not lists.fail_to_pass:
            raise Rejected("no_tests", "Only tests inside source files turn green, and an attempt could edit those.")
        not_green = {test for test, outcome in trial.green.outcomes.tests.items() if outcome not in (PASSED, UNREACHED)}
        not_red = {test for test, outcome in trial.red.outcomes.tests.items() if outcome not in (PASSED, UNREACHED)}
        if trial.red.stopped:  # it was given little time
            not_red.clear()
        return lists.without(not_green | (not_red & lists.pass_to_pass) | (trial.red.passed & lists.fail_to_pass))

    def _clock_bound(self, tests: set[str]) -> set[str]:
        change = self._change

        @cache
        def test_code(path: str) -> bytes:
            """A test file with the helpers and data that it may draw on."""
            support = (p for p in change.fix if change.classify.is_test(p) and not change.classify.is_test_module(p))
            return b"\n".join(
                os.fsencode(p) + change.fix[p].read()[: 1 << 18] for p in (path, *support) if p in change.fix
            )

        return clock_bound(tests, (self._began, datetime.now(timezone.utc)), lambda test: test_code(file_of(test)))
