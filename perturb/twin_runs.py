"""Runs the tests of a task, and of each attempt at a twin (a renamed copy) of it, and counts the runs."""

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
    """Runs a task's hidden tests on its start or on its fix, either as they are or renamed."""

    def __init__(self, sandbox: Sandbox, stored: StoredTask, setup: TaskSetup, settings: RepositorySettings) -> None:
        self._sandbox = sandbox
        self._setup = setup
        self._settings = settings
        self.start = overlay(stored.start, stored.hidden, stored.task.delete)
        self.fix = overlay(stored.solution or {}, stored.hidden, stored.task.delete)
        self.count = 0
        self._runners: list[tuple[TaskSetup, TestRunner]] = []
        # By whether it was on the fix, and by test file: the run of the original that covered that file.
        self._original_runs: dict[tuple[bool, str], RunResult] = {}
        self._test_seconds: float | None = None

    def close(self) -> None:
        """Close every test runner that was started."""
        for _, runner in self._runners:
            runner.close()

    def run_twin(self, renderer: TwinRenderer, request: RunRequest, *, on_fix: bool) -> RunResult:
        """Run tests on the twin that a renderer makes of the fix or of the start."""
        tree = self.fix if on_fix else self.start
        return self._run(renderer.setup(self._setup), renderer.tree(tree), request)

    def original_runs(self, files: Collection[str], *, on_fix: bool) -> list[RunResult]:
        """Return the runs of the original task that cover some test files, running only files that have not yet run."""
        missing = sorted(path for path in files if (on_fix, path) not in self._original_runs)
        if missing:
            run = self._run(self._setup, self.fix if on_fix else self.start, RunRequest(files=missing))
            for path in missing:
                self._original_runs[on_fix, path] = run
        runs = [self._original_runs[on_fix, path] for path in files]
        distinct = {id(run): run for run in runs}
        return list(distinct.values())

    def limit_test_time(self, run: RunResult) -> None:
        """Limit later tests' time by the slowest test of the first run that finishes, since a wrong rename may hang."""
        if run.finished and self._test_seconds is None:
            seconds = max(_MIN_TEST_SECONDS, _SLOWDOWN_ALLOWED * run.slowest)
            self._test_seconds = min(seconds, self._setup.recipe.limits.test_seconds)

    def _run(self, setup: TaskSetup, tree: Tree, request: RunRequest) -> RunResult:
        """Run tests on a tree under the current time limit, and count the run."""
        runner = self._runner_for(setup)
        self.count += 1
        return runner.run(tree, replace(request, restarts=RESTARTS, test_seconds=self._test_seconds))

    def _runner_for(self, setup: TaskSetup) -> TestRunner:
        """Return the test runner for a set-up, starting one if this is the first run with that set-up."""
        for known_setup, runner in self._runners:
            if known_setup == setup:
                return runner
        runner = TestRunner(self._sandbox, setup, self._settings, trusted=True)
        self._runners.append((setup, runner))
        return runner
