"""Showing that a twin's tests behave as the original's do. The third green run is the grader's."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

from taskmine.core.errors import last_error
from taskmine.core.settings import RepositorySettings
from taskmine.core.tree import Tree
from taskmine.languages.inside.outcomes import PASSED, UNREACHED
from taskmine.languages.python import testcode
from taskmine.languages.recipe import TaskSetup
from taskmine.languages.runner import TestRunner
from taskmine.languages.running import HASH_SEEDS, RunRequest, RunResult, file_of
from taskmine.perturb import matching
from taskmine.perturb.rendering import Renderer
from taskmine.sandbox.isolation import Sandbox
from taskmine.tasks.environments import RESTARTS
from taskmine.tasks.records.task import StoredTask
from taskmine.tasks.rules.overlay import overlay

_WRONG_NAME = re.compile(r"(Name|Attribute|Import|ModuleNotFound|Type|Syntax)Error")


@dataclass(frozen=True)
class Failure:
    """Tests of the original whose twins differ from them."""

    tests: list[str]
    on_fix: bool
    said: str

    @property
    def sentence(self) -> str:
        return f"{self.tests[0]} differs on the {'fix' if self.on_fix else 'start'} ({last_error(self.said)})"


class Prover:
    def __init__(
        self,
        sandbox: Sandbox,
        stored: StoredTask,
        setup: TaskSetup,
        settings: RepositorySettings,
        why_red: Mapping[str, str],
    ) -> None:
        self._sandbox, self._setup, self._settings, self._why_red = sandbox, setup, settings, why_red
        self._task = task = stored.task
        self.fix = overlay(stored.solution or {}, stored.hidden, task.delete)
        self._red = overlay(stored.start, stored.hidden, task.delete)
        self._listed = task.fail_to_pass + task.pass_to_pass
        self._benches: list[tuple[TaskSetup, TestRunner]] = []
        self._originals: dict[tuple[bool, str], RunResult] = {}
        self._patience: float | None = None
        self.tests: dict[str, str] = {}
        self.messages: dict[str, str] = {}  # why each of the twin's fail_to_pass tests is red
        self.runs = 0

    def close(self) -> None:
        for _, bench in self._benches:
            bench.close()

    def _run(self, setup: TaskSetup, tree: Tree, request: RunRequest) -> RunResult:
        bench = next((bench for known, bench in self._benches if known == setup), None)
        if not bench:
            bench = TestRunner(self._sandbox, setup, self._settings, trusted=True)
            self._benches.append((setup, bench))
        self.runs += 1
        return bench.run(tree, replace(request, restarts=RESTARTS, test_seconds=self._patience))

    def original(self, on_fix: bool, files: Collection[str]) -> list[RunResult]:
        """The original's own runs of some files, each made once."""
        if due := sorted(path for path in files if (on_fix, path) not in self._originals):
            run = self._run(self._setup, self.fix if on_fix else self._red, RunRequest(files=due))
            self._originals |= {(on_fix, path): run for path in due}
        return list({id(run): run for path in files for run in [self._originals[on_fix, path]]}.values())

    def _failure(self, tests: list[str], on_fix: bool, run: RunResult, renderer: Renderer) -> Failure | None:
        said = run.outcomes.messages
        words = (said.get(self.tests.get(t, "")) or said.get(renderer.path(file_of(t))) for t in tests[:20])
        return Failure(tests, on_fix, "\n".join(dict.fromkeys(filter(None, words))) or run.output) if tests else None

    def _green(self, renderer: Renderer, tests: Collection[str], whole_files: bool = True) -> Failure | None:
        """Find these tests' twins, and see them pass."""
        guesses = {renderer.test_function(test) for test in tests}
        request = RunRequest(files=sorted(set(map(file_of, guesses))))
        if not whole_files and not any("[" in test or test not in self._plain for test in tests):
            request = RunRequest(only=guesses)
        run = self._run(renderer.setup(self._setup), renderer.tree(self.fix), request)
        self.tests = matching.by_name(tests, run.outcomes.tests, renderer.test_function)
        ran = set(map(file_of, run.outcomes.tests))
        if files := {file_of(t) for t in tests if t not in self.tests and renderer.path(file_of(t)) in ran}:
            theirs = (t for known in self.original(True, files) for t in known.outcomes.tests if file_of(t) in files)
            self.tests = matching.by_position(theirs, run.outcomes.tests, self.tests, renderer.test_function)
        if run.finished and self._patience is None:
            self._patience = min(max(10, 10 * run.slowest), self._setup.recipe.limits.test_seconds)
        passed = run.passed
        return self._failure([test for test in tests if self.tests.get(test) not in passed], True, run, renderer)

    @cached_property
    def _plain(self) -> set[str]:
        """Tests that their files spell out, whose ids can be foreseen."""
        known = {path: testcode.definitions(self.fix[path]) for path in set(map(file_of, self._listed))}
        return {test for test in self._listed if testcode.test_name(test) in known[file_of(test)]}

    def _red_run(self, renderer: Renderer, tests: Collection[str], seed: int) -> Failure | None:
        request = RunRequest(only={self.tests[test] for test in tests}, seed=seed)
        run = self._run(renderer.setup(self._setup), renderer.tree(self._red), request)
        outcomes, said, wrong = run.outcomes.tests, run.outcomes.messages, []
        must_fail = set(self._task.fail_to_pass)
        for test, twin in ((test, self.tests[test]) for test in tests):
            if test in must_fail:
                why = said.get(twin) or last_error(said.get(file_of(twin)) or run.output)
                self.messages.setdefault(twin, why)
                new_reason = _WRONG_NAME.match(why) and not _WRONG_NAME.search(self._why_red.get(test, why))
                wrong += [test] * bool(outcomes.get(twin) in (PASSED, UNREACHED) or new_reason)
            elif outcomes.get(twin) != PASSED:
                wrong.append(test)
        # An old test in a file that no longer imports is missing from both red runs alike.
        absent = {test for test in wrong if test not in must_fail and self.tests[test] not in outcomes}
        present = {t for known in self.original(False, set(map(file_of, absent))) for t in known.outcomes.tests}
        return self._failure([test for test in wrong if test not in absent or test in present], False, run, renderer)

    def again(self, renderer: Renderer, failure: Failure) -> Failure | None:
        """Only the tests of one failure."""
        if found := self._green(renderer, failure.tests, whole_files=False):
            return found
        return None if failure.on_fix else self._red_run(renderer, failure.tests, HASH_SEEDS[0])

    def prove(self, renderer: Renderer) -> Failure | None:
        self.messages.clear()
        failure = self._green(renderer, self._listed) or self._red_run(renderer, self._listed, HASH_SEEDS[0])
        for seed in HASH_SEEDS[1:]:
            failure = failure or self._red_run(renderer, self._task.fail_to_pass, seed)
        if failure:
            return failure
        request = RunRequest(only={self.tests[test] for test in self._listed}, seed=HASH_SEEDS[1], reverse=True)
        run = self._run(renderer.setup(self._setup), renderer.tree(self.fix), request)
        passed = run.passed
        return self._failure([test for test in self._listed if self.tests[test] not in passed], True, run, renderer)
