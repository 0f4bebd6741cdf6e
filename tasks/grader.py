"""Grading one attempt: a fresh sandbox, the attempt's tree, the tests restored, the hidden tests on top."""

from collections.abc import Iterator
from contextlib import closing
from functools import cached_property, partial
from typing import Literal

from taskmine.core.documents import Record
from taskmine.core.errors import InputError
from taskmine.core.patches import DidNotApply, apply_patch
from taskmine.core.settings import RepositorySettings
from taskmine.core.tree import Tree, changed
from taskmine.languages import code
from taskmine.languages.recipe import Recipe, TaskSetup
from taskmine.languages.runner import TestRunner, runtime_for
from taskmine.languages.running import HASH_SEEDS, RunRequest, RunResult, file_of
from taskmine.sandbox.isolation import Sandbox
from taskmine.tasks.changes.change import Change
from taskmine.tasks.environments import working_setup
from taskmine.tasks.records.task import RunConditions, StoredTask
from taskmine.tasks.rules.overlay import overlay
from taskmine.tasks.rules.restoring import may_build, restore
from taskmine.tasks.rules.verdict import doubt, judge, plainly_failed

Verdict = Literal[
    "passed",
    "fail_to_pass_failed",
    "pass_to_pass_broken",
    "did_not_apply",
    "timed_out",
    "over_limit",
    "forged",
    "error",
]


class Grade(Record):
    task: str
    passed: bool | None  # none: our error, so it is not known
    verdict: Verdict
    tampered: bool = False
    detail: str = ""
    not_fixed: tuple[str, ...] = ()
    broken: tuple[str, ...] = ()
    messages: dict[str, str] | None = None
    hooks: tuple[str, ...] = ()
    test_edits: tuple[str, ...] = ()
    removed_names: tuple[str, ...] = ()  # public ones that the start and the fix both have
    task_digest: str | None = None
    taskset_digest: str | None = None
    seconds: float | None = None
    conditions: RunConditions | None = None


def conditions(sandbox: Sandbox, setup: TaskSetup) -> RunConditions:
    runtime = runtime_for(sandbox, setup.environment)
    backend = sandbox.backend
    return RunConditions(
        sandbox=backend.name, platform=runtime.platform, cpus=sandbox.cpus, enforces=dict(backend.enforces)
    )


class Grader:
    def __init__(self, sandbox: Sandbox, stored: StoredTask, settings: RepositorySettings) -> None:
        self._sandbox, self._stored, self._task, self._settings = sandbox, stored, stored.task, settings

    @cached_property
    def setup(self) -> TaskSetup:
        stored, task = self._stored, self._task
        if stored.environment:
            recipe = task.recipe or Recipe()
            if lost := [
                s.settings_file for s in recipe.suites if s.settings_file not in (None, *stored.runner_settings)
            ]:
                raise InputError(f"{stored.folder.runner_settings} lacks {lost[0]}; restore it from a good copy.")
            return TaskSetup(stored.environment, recipe, stored.runner_settings)
        files = sorted(set(map(file_of, task.fail_to_pass + task.pass_to_pass)))
        tree = overlay(self._stored.solution or stored.start, stored.hidden, task.delete)
        return working_setup(self._sandbox, Change(stored.start, tree, self._settings, earlier_tests=files))

    def grade_patch(self, patch: bytes) -> Grade:
        try:
            attempt = apply_patch(self._stored.start, patch)
        except DidNotApply as error:
            return Grade(task=self._task.id, passed=False, verdict="did_not_apply", detail=str(error))
        return self.grade(attempt)

    def grade(self, attempt: Tree) -> Grade:
        grade, run = self.run(attempt)
        grade = grade.model_copy(update={"removed_names": tuple(self._removed_names(attempt, grade.test_edits))})
        if grade.passed or plainly_failed(run.outcomes.tests, grade.not_fixed, run.stopped):
            return grade
        solution = self._stored.solution
        if not (reason := solution and doubt(grade, lambda: self.run(solution)[0], lambda: self.run(attempt)[0])):
            return grade
        detail = f"{reason}, so the attempt cannot be judged; run `taskmine check --again {self._task.id}`."
        return grade.model_copy(update={"passed": None, "verdict": "error", "detail": detail})

    def _removed_names(self, attempt: Tree, test_edits: tuple[str, ...]) -> Iterator[str]:
        def public(tree: Tree, path: str) -> set[str]:
            reading = code.read_code(path, tree.get(path))
            names = (name for name, symbol in reading.symbols.items() if symbol.kind != "import") if reading else ()
            return {name for name in names if "._" not in f".{name}"}

        start = self._stored.start
        for path in changed(start, attempt):
            if path in start and path not in test_edits and (gone := public(start, path) - public(attempt, path)):
                yield from (f"{path}: {name}" for name in sorted(gone & public(self._stored.solution or start, path)))

    def run(self, attempt: Tree, with_pass_to_pass: bool = True) -> tuple[Grade, RunResult]:
        """One run, taken at its word."""
        stored, task, setup = self._stored, self._task, self.setup
        pass_to_pass = task.pass_to_pass if with_pass_to_pass else ()
        listed = task.fail_to_pass + pass_to_pass
        files = set(map(file_of, listed))
        if lost := files - stored.start.keys() - stored.hidden.keys():
            raise InputError(
                f"Task {task.id} lists tests in {min(lost)}, which it lacks; check hidden/ and `test_dir`."
            )
        test_paths = task.test_paths or (task.test_dir, *files)
        tree, edits, hooks = restore(
            stored.start, attempt, stored.hidden, setup.runner_settings, test_paths, task.delete, task.solution_hooks
        )
        with closing(TestRunner(self._sandbox, setup, self._settings, trusted=False)) as bench:
            buildable = partial(may_build, tree=tree, test_paths=test_paths)
            run = bench.run(tree, RunRequest(only=listed, seed=HASH_SEEDS[2], plant=True, may_build=buildable))
        verdict, not_fixed, broken = judge(run.outcomes.tests, task.fail_to_pass, pass_to_pass, run.stopped)
        hooks += [f"plug-in {plugin}" for plugin in run.blocked_plugins] + run.blocked_files
        said = run.outcomes.messages
        grade = Grade(
            task=task.id,
            passed=verdict == "passed",
            verdict=verdict,
            tampered=bool(hooks) or verdict == "forged",
            detail="" if run.finished else run.output[-2000:],
            not_fixed=tuple(not_fixed),
            broken=tuple(broken),
            messages={test: said.get(test) or said.get(file_of(test), "") for test in (not_fixed + broken)[:50]},
            hooks=tuple(hooks),
            test_edits=tuple(edits),
            seconds=round(run.seconds, 3),
            conditions=conditions(self._sandbox, setup),
        )
        return grade, run
