"""Grading one attempt: a fresh sandbox, the attempt's tree, the tests restored, the hidden tests on top."""

from collections.abc import Iterator
from contextlib import closing
from functools import cached_property, partial
from typing import Literal

from sandbox import code
from sandbox.ecosystem import HASH_SEEDS, Request, Run, ecosystem, file_of
from sandbox.isolation import Sandbox
from sandbox.recipe import Recipe, Setup
from sandbox.tree import Tree, changed
from tasks.grading import rules
from tasks.patches import DidNotApply, apply_patch
from tasks.records.task import Conditions, StoredTask
from tasks.validation.change import Change
from tasks.validation.trial import working_setup
from workspace.documents import Record
from workspace.errors import InputError
from workspace.settings import RepositorySettings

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
    conditions: Conditions | None = None


def conditions(sandbox: Sandbox, setup: Setup) -> Conditions:
    runtime = ecosystem(setup.environment.ecosystem).runtime(sandbox, setup.environment)
    backend = sandbox.backend
    return Conditions(
        sandbox=backend.name, platform=runtime.platform, cpus=sandbox.cpus, enforces=dict(backend.enforces)
    )


class Grader:
    def __init__(self, sandbox: Sandbox, stored: StoredTask, settings: RepositorySettings) -> None:
        self._sandbox, self._stored, self._task, self._settings = sandbox, stored, stored.task, settings

    @cached_property
    def setup(self) -> Setup:
        stored, task = self._stored, self._task
        if stored.environment:
            recipe = task.recipe or Recipe()
            if lost := [
                s.settings_file for s in recipe.suites if s.settings_file not in (None, *stored.runner_settings)
            ]:
                raise InputError(f"{stored.folder.runner_settings} lacks {lost[0]}; restore it from a good copy.")
            return Setup(stored.environment, recipe, stored.runner_settings)
        files = sorted(set(map(file_of, task.fail_to_pass + task.pass_to_pass)))
        tree = rules.overlay(self._stored.solution or stored.start, stored.hidden, task.delete)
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
        if grade.passed or rules.plainly_failed(run.outcomes.tests, grade.not_fixed, run.stopped):
            return grade
        solution = self._stored.solution
        if not (doubt := solution and rules.doubt(grade, lambda: self.run(solution)[0], lambda: self.run(attempt)[0])):
            return grade
        detail = f"{doubt}, so the attempt cannot be judged; run `taskmine check --again {self._task.id}`."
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

    def run(self, attempt: Tree, with_pass_to_pass: bool = True) -> tuple[Grade, Run]:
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
        tree, edits, hooks = rules.restore(
            stored.start, attempt, stored.hidden, setup.runner_settings, test_paths, task.delete, task.solution_hooks
        )
        language = ecosystem(setup.environment.ecosystem)
        with closing(language.bench(self._sandbox, setup, self._settings, trusted=False)) as bench:
            may_build = partial(rules.may_build, tree=tree, test_paths=test_paths)
            run = bench.run(tree, Request(only=listed, seed=HASH_SEEDS[2], plant=True, may_build=may_build))
        verdict, not_fixed, broken = rules.judge(run.outcomes.tests, task.fail_to_pass, pass_to_pass, run.stopped)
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
