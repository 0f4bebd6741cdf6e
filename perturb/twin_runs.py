"""Runs the tests of a task and of trial versions of its twin (a renamed copy), and counts the runs."""

from collections.abc import Collection
from dataclasses import replace

from taskmine.core.settings import RepositorySettings
from taskmine.core.tree import Tree
from taskmine.languages.recipe import TaskSetup
from taskmine.languages.run_records import RunRequest, RunResult
from taskmine.languages.runner import TestRunner
from taskmine.perturb.twin_renderer import TwinRenderer
from taskmine.sandbox.isolation import Sandbox
from taskmine.tasks.environments import RESTARTS
from taskmine.tasks.records.task import StoredTask
from taskmine.tasks.rules.overlay import overlay

_MIN_TEST_SECONDS = 10
_SLOWDOWN_ALLOWED = 10


class TwinRuns:
    """Runs a task's hidden tests on the code before or after the fix, with either the original or the twin's names."""

    def __init__(self, sandbox: Sandbox, stored: StoredTask, setup: TaskSetup, settings: RepositorySettings) -> None:
        self._sandbox = sandbox
        self._setup = setup
        self._settings = settings
        self.start = overlay(stored.start, stored.hidden, stored.task.delete)
        self.fix = overlay(stored.solution or {}, stored.hidden, stored.task.delete)
        self.count = 0
        self._runners: list[tuple[TaskSetup, TestRunner]] = []
        # Cached runs of the original task. A key is whether the run was on the fix, and a test file that it covered.
        self._original_runs: dict[tuple[bool, str], RunResult] = {}
        self._test_seconds: float | None = None

    def close(self) -> None:
        """Close every test runner that was started."""
        for _, runner in self._runners:
            runner.close()

    def run_twin(self, renderer: TwinRenderer, request: RunRequest, *, on_fix: bool) -> RunResult:
        """Run the tests in `request` on the code that `renderer` has renamed.

        `on_fix` chooses the code after the fix (True) or before the fix (False).
        """
        tree = self.fix if on_fix else self.start
        return self._run(renderer.setup(self._setup), renderer.tree(tree), request)

    def original_runs(self, files: Collection[str], *, on_fix: bool) -> list[RunResult]:
        """Run the test files `files` in the original task, with nothing renamed, and return the results.

        `on_fix` chooses the code after the fix (True) or before the fix (False). A file that has already run on that
        code is not run again. Its earlier result is returned instead, and may include tests from other files.
        """
        missing = sorted(path for path in files if (on_fix, path) not in self._original_runs)
        if missing:
            run = self._run(self._setup, self.fix if on_fix else self.start, RunRequest(files=missing))
            for path in missing:
                self._original_runs[on_fix, path] = run
        runs = [self._original_runs[on_fix, path] for path in files]
        distinct = {id(run): run for run in runs}
        return list(distinct.values())

    def limit_test_time(self, run: RunResult) -> None:
        """Set the time limit for each test in later runs, because a wrong rename may make a test hang.

        The limit is ten times the duration of the slowest test in `run`, and at least ten seconds, but never more than
        the task's own limit. Does nothing if `run` did not finish, or if the limit is already set.
        """
        if run.finished and self._test_seconds is None:
            seconds = max(_MIN_TEST_SECONDS, _SLOWDOWN_ALLOWED * run.slowest)
            self._test_seconds = min(seconds, self._setup.recipe.limits.test_seconds)

    def _run(self, setup: TaskSetup, tree: Tree, request: RunRequest) -> RunResult:
        """Run the tests in `request` on `tree`, under the current time limit, and add one to `self.count`."""
        runner = self._runner_for(setup)
        self.count += 1
        return runner.run(tree, replace(request, restarts=RESTARTS, test_seconds=self._test_seconds))

    def _runner_for(self, setup: TaskSetup) -> TestRunner:
        """Return the test runner for `setup` (an environment and test commands), creating it on first use."""
        for known_setup, runner in self._runners:
            if known_setup == setup:
                return runner
        runner = TestRunner(self._sandbox, setup, self._settings, trusted=True)
        self._runners.append((setup, runner))
        return runner
