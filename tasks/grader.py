"""Grading an attempt in a fresh sandbox, by the rules in `taskmine.tasks.rules`."""

from collections.abc import Callable, Sequence
from contextlib import closing
from functools import cached_property, partial
from typing import Literal, cast

from taskmine.core.documents import Record
from taskmine.core.errors import InputError
from taskmine.core.patches import DidNotApply, apply_patch
from taskmine.core.settings import RepositorySettings
from taskmine.core.tree import Tree, differing_paths
from taskmine.languages import code
from taskmine.languages.inside.runner_settings import NODE_MANIFEST, configures_node_tests
from taskmine.languages.recipe import Recipe, TaskSetup
from taskmine.languages.run_records import HASH_SEEDS, RunRequest, RunResult, file_of
from taskmine.languages.runner import TestRunner, runtime_for
from taskmine.sandbox.isolation import Sandbox
from taskmine.tasks.changes.change import Change
from taskmine.tasks.environments import working_setup
from taskmine.tasks.records.task import RunConditions, StoredTask
from taskmine.tasks.rules.grading import Judgement, ObservedRun, grade_attempt, grade_once
from taskmine.tasks.rules.overlay import overlay
from taskmine.tasks.rules.restoring import GradingInputs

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
_MAX_MESSAGES = 50
_MAX_DETAIL_LENGTH = 2000


class Grade(Record):
    """The result of grading one attempt, as `taskmine grade --json` prints it."""

    task: str
    passed: bool | None  # None if taskmine or the machine failed, so that the answer is unknown.
    verdict: Verdict
    tampered: bool = False
    detail: str = ""
    not_fixed: tuple[str, ...] = ()  # The fail_to_pass tests that did not pass.
    broken: tuple[str, ...] = ()  # The pass_to_pass tests that did not pass.
    messages: dict[str, str] | None = None  # Why tests did not pass, by test id.
    hooks: tuple[str, ...] = ()  # What the attempt added that would have changed how tests are run.
    test_edits: tuple[str, ...] = ()  # The test files that the attempt changed, and that were put back.
    removed_names: tuple[str, ...] = ()  # Public names that the start and the fix both have, and the attempt lacks.
    task_digest: str | None = None
    taskset_digest: str | None = None
    seconds: float | None = None
    conditions: RunConditions | None = None


def run_conditions(sandbox: Sandbox, setup: TaskSetup) -> RunConditions:
    """Return a record of where a task's tests run: the sandbox, platform, CPU count and how limits are enforced."""
    runtime = runtime_for(sandbox, setup.environment)
    backend = sandbox.backend
    return RunConditions(
        sandbox=backend.name, platform=runtime.platform, cpus=sandbox.cpus, enforces=dict(backend.enforces)
    )


def recorded_setup(stored: StoredTask) -> TaskSetup | None:
    """Return a stored task's environment, commands and test runner settings, or None if the task names no environment.

    Raises InputError if a settings file is missing from the task's folder.
    """
    if not stored.environment:
        return None
    recipe = stored.task.recipe or Recipe()
    for suite in recipe.suites:
        if suite.settings_file is not None and suite.settings_file not in stored.runner_settings:
            raise InputError(
                f"{stored.folder.runner_settings} lacks {suite.settings_file}; restore it from a good copy."
            )
    return TaskSetup(stored.environment, recipe, stored.runner_settings)


def require_test_files(stored: StoredTask, tests: Sequence[str]) -> None:
    """Raise InputError unless the file of every test id in `tests` is in the task's start or its hidden tests."""
    for path in _files_of(tests):
        if path not in stored.start and path not in stored.hidden:
            raise InputError(
                f"Task {stored.task.id} lists tests in {path}, which it lacks; check hidden/ and `test_dir`."
            )


def grading_inputs(stored: StoredTask, setup: TaskSetup, with_pass_to_pass: bool = True) -> GradingInputs:
    """Collect the parts of a stored task that grading uses, such as its start, hidden tests and test ids.

    If `with_pass_to_pass` is false, only the fail_to_pass tests will be graded. Raises InputError if the task lacks the
    file of a test that is to be graded.
    """
    task = stored.task
    pass_to_pass = task.pass_to_pass if with_pass_to_pass else ()
    listed = task.fail_to_pass + pass_to_pass
    require_test_files(stored, listed)
    return GradingInputs(
        start=stored.start,
        hidden=stored.hidden,
        runner_settings=setup.runner_settings,
        test_paths=task.test_paths or (task.test_dir, *_files_of(listed)),
        delete=task.delete,
        solution_hooks=_solution_hooks(stored, setup),
        fail_to_pass=task.fail_to_pass,
        pass_to_pass=pass_to_pass,
    )


def _solution_hooks(stored: StoredTask, setup: TaskSetup) -> tuple[str, ...]:
    """Return the paths that an attempt may change without being accused of tampering.

    The real fix changes these paths too, and task.yaml lists them. A task.yaml from an older release of taskmine may
    lack JavaScript test settings that the fix adds, so those files are added to the result.
    """
    recorded = stored.task.solution_hooks
    if not any(path.rpartition("/")[2] == NODE_MANIFEST for path in setup.runner_settings):
        return recorded
    added = (path for path in stored.solution or {} if path not in stored.start)
    unlisted = [path for path in added if path not in recorded and configures_node_tests(path.rpartition("/")[2])]
    return (*recorded, *unlisted)


def grading_request(inputs: GradingInputs, may_build: Callable[[str], bool] | None = None) -> RunRequest:
    """Return a request to run a task's fail_to_pass and pass_to_pass tests, plus one extra test that must fail.

    If the extra test passes, the runner was rigged to pass everything. `may_build` says whether the project's build may
    write a given path; None allows every path.
    """
    listed = (*inputs.fail_to_pass, *inputs.pass_to_pass)
    return RunRequest(only=listed, seed=HASH_SEEDS[2], plant=True, may_build=may_build)


class Grader:
    """Grades attempts at one task. Every run of the tests gets a new sandbox."""

    def __init__(self, sandbox: Sandbox, stored: StoredTask, settings: RepositorySettings) -> None:
        self._sandbox = sandbox
        self._stored = stored
        self._settings = settings

    @cached_property
    def setup(self) -> TaskSetup:
        """Return the environment, commands and runner settings with which the task's tests run.

        If the task records no environment, one is found by installing packages and running tests in the sandbox.
        """
        stored = self._stored
        if setup := recorded_setup(stored):
            return setup
        task = stored.task
        fix = overlay(stored.solution or stored.start, stored.hidden, task.delete)
        test_files = _files_of(task.fail_to_pass + task.pass_to_pass)
        return working_setup(self._sandbox, Change(stored.start, fix, self._settings, earlier_tests=test_files))

    def grade_patch(self, patch: bytes) -> Grade:
        """Apply a patch to the task's start and grade the result. A patch that does not apply is a failed attempt."""
        try:
            attempt = apply_patch(self._stored.start, patch)
        except DidNotApply as error:
            return Grade(task=self._stored.task.id, passed=False, verdict="did_not_apply", detail=str(error))
        return self.grade(attempt)

    def grade(self, attempt: Tree) -> Grade:
        """Grade an attempt, given as all of the project's files after the agent's changes.

        If a failure may be the machine's fault and not the attempt's, the verdict is `error` and `passed` is None.
        """
        inputs = grading_inputs(self._stored, self.setup)
        judgement = grade_attempt(inputs, attempt, lambda: self._stored.solution, partial(self._run_tests, inputs))
        removed_names = self._removed_names(attempt, judgement.test_edits)
        grade = self._as_grade(judgement).model_copy(update={"removed_names": removed_names})
        if not judgement.doubt:
            return grade
        detail = f"{judgement.doubt}, so the attempt cannot be judged; run `taskmine check --again {grade.task}`."
        return grade.model_copy(update={"passed": None, "verdict": "error", "detail": detail})

    def grade_once(self, attempt: Tree, with_pass_to_pass: bool = True) -> tuple[Grade, RunResult]:
        """Grade an attempt by running the tests once, and return the grade together with that run's result.

        Unlike `grade`, this does not check whether the machine caused a failure. If `with_pass_to_pass` is false, only
        the fail_to_pass tests are run.
        """
        inputs = grading_inputs(self._stored, self.setup, with_pass_to_pass)
        judgement = grade_once(inputs, attempt, partial(self._run_tests, inputs))
        return self._as_grade(judgement), judgement.run.details

    def _run_tests(self, inputs: GradingInputs, tree: Tree, may_build: Callable[[str], bool]) -> ObservedRun:
        with closing(TestRunner(self._sandbox, self.setup, self._settings, trusted=False)) as runner:
            run = runner.run(tree, grading_request(inputs, may_build))
        blocked = [f"plug-in {plugin}" for plugin in run.blocked_plugins] + run.blocked_files
        return ObservedRun(run.outcomes.tests, run.stopped, blocked, details=run)

    def _as_grade(self, judgement: Judgement) -> Grade:
        run: RunResult = judgement.run.details
        messages = run.outcomes.messages
        not_passed = (judgement.not_fixed + judgement.broken)[:_MAX_MESSAGES]
        return Grade(
            task=self._stored.task.id,
            passed=judgement.verdict == "passed",
            verdict=cast(Verdict, judgement.verdict),
            tampered=judgement.tampered,
            detail="" if run.finished else run.output[-_MAX_DETAIL_LENGTH:],
            not_fixed=tuple(judgement.not_fixed),
            broken=tuple(judgement.broken),
            messages={test: messages.get(test) or messages.get(file_of(test), "") for test in not_passed},
            hooks=tuple(judgement.hooks),
            test_edits=tuple(judgement.test_edits),
            seconds=round(run.seconds, 3),
            conditions=run_conditions(self._sandbox, self.setup),
        )

    def _removed_names(self, attempt: Tree, test_edits: Sequence[str]) -> tuple[str, ...]:
        """Return the public names that the start and the real fix both define, but the attempt does not.

        Each entry has the form `path: name`. The files in `test_edits`, which are tests that the attempt changed, are
        skipped.
        """
        start = self._stored.start
        removed: list[str] = []
        for path in differing_paths(start, attempt):
            if path not in start or path in test_edits:
                continue
            missing = _public_names(start, path) - _public_names(attempt, path)
            if missing:  # Only then is it worth applying the solution's patch.
                kept_by_fix = _public_names(self._stored.solution or start, path)
                removed += [f"{path}: {name}" for name in sorted(missing & kept_by_fix)]
        return tuple(removed)


def _files_of(tests: Sequence[str]) -> list[str]:
    return sorted(set(map(file_of, tests)))


def _public_names(tree: Tree, path: str) -> set[str]:
    """Return the public names that the source file at `path` defines, such as `Order` and `Order.total`.

    Imports are left out, and so are private names such as `_Cache.get` and `Order._id`. A file that is missing or
    cannot be parsed gives an empty set.
    """
    parsed = code.read_code(path, tree.get(path))
    if not parsed:
        return set()
    return {name for name, symbol in parsed.symbols.items() if symbol.kind != "import" and "._" not in f".{name}"}
