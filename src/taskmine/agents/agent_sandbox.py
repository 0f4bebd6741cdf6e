"""An agent's sandbox: the start as a new one-commit repository, and nothing else of the task."""

import os
import shlex
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from functools import cached_property

from pathspec import GitIgnoreSpec

from taskmine.agents.agent import AgentTask, Attempt
from taskmine.agents.meter import Meter
from taskmine.core.errors import MachineryError, one_line
from taskmine.core.ignores import ignored_by
from taskmine.core.tree import File, Tree, changed, under
from taskmine.languages.inside.outcomes import ERROR, FAILED
from taskmine.languages.runner import TestRunner
from taskmine.languages.running import RunRequest, RunResult, file_of
from taskmine.sandbox.backends import REPO, TASK
from taskmine.sandbox.port_forward import PortForward
from taskmine.sandbox.session import CommandResult
from taskmine.tasks.changes.change import Change
from taskmine.tasks.changes.scope import closest
from taskmine.tasks.records.episodes import Ending
from taskmine.tasks.rules.overlay import overlay

_CACHES = (".git", "__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis", ".tox", ".venv")
# The script comes as input, since an argument's length is limited.
_SHELL = f"""cd {REPO}; exec "$(command -v bash || echo sh)" -c 'eval "$(cat)"'"""
_QUIET = {"PAGER": "cat", "GIT_PAGER": "cat", "TERM": "dumb", "NO_COLOR": "1"}


class ToolError(Exception):
    """A tool could not do as it was asked. The model is told why."""


class AgentSandbox:
    """Paths are relative to the repository."""

    def __init__(self, problem: AgentTask, meter: Meter, volumes: Mapping[str, str] | None = None) -> None:
        self._problem, self._meter = problem, meter
        self.prompt, self.paths = problem.prompt, sorted(problem.start)
        with closing(self._bench()) as bench:
            self.stage = stage = bench.stage(problem.start)
        self._session = problem.sandbox.open(replace(stage.spec, volumes={**stage.spec.volumes, **(volumes or {})}))
        try:
            self._made = self._prepare()
        except BaseException:
            self.close()
            raise
        meter.start()

    def _bench(self) -> TestRunner:
        problem = self._problem
        return TestRunner(problem.sandbox, problem.setup, problem.settings, trusted=False)

    def _prepare(self) -> Tree:
        """Gives the files that the build and the set-up made, which are no part of an answer."""
        recipe = self._problem.setup.recipe
        self._session.lay({**self.stage.files, **under("repo", self._problem.history)})
        if not (recipe.prepare or recipe.service):
            return self.stage.files
        done = self._session.run(recipe.opening, self.stage.variables, spare=True)
        if done.status != 0 or not (collected := self._session.collect("repo", skip=_CACHES)):
            raise MachineryError(f"`prepare` or `service` fails on the start ({one_line(done.output[-300:])}).")
        return {**self.stage.files, **collected.written}

    def close(self) -> None:
        self._session.close()

    def shell(
        self,
        command: str,
        seconds: float | None = None,
        variables: Mapping[str, str] | None = None,
        passage: PortForward | None = None,
    ) -> CommandResult:
        """Each command starts at the repository's top, and what it leaves running is ended."""
        self._meter.check_time()
        if not passage:  # with one, its owner says when the time is up
            seconds = max(min(seconds or self._meter.seconds_left, self._meter.seconds_left), 0.01)
        merged = {**self.stage.variables, **_QUIET, **(variables or {})}
        return self._session.run(_SHELL, merged, seconds, given=command.encode(errors="replace"), passage=passage)

    def _on_file(self, script: str, path: str, given: bytes = b"") -> None:
        if "\0" in path or len(path) > 4000:
            raise ToolError("That is not a path.")
        name = shlex.quote(os.fsdecode(path.encode(errors="replace")))
        done = self._session.run(f"cd {REPO} && file={name} && {script}", seconds=30, given=given)
        if done.status != 0:
            raise ToolError(done.output.strip() or f"{path} is not a file.")

    def read(self, path: str) -> str:
        self._on_file(f'test -f "$file" && mkdir -p {TASK}/io && cat -- "$file" > {TASK}/io/read', path)
        if not (collected := self._session.collect("io")) or "io/read" not in collected.written:
            raise ToolError(f"{path} is too large to read.")
        return collected.written["io/read"].read().decode(errors="surrogateescape")

    def write(self, path: str, text: str | None) -> None:
        """None removes the file."""
        if text is None:
            self._on_file('rm -- "$file"', path)
            return
        try:
            data = text.encode(errors="surrogateescape")
        except UnicodeEncodeError:
            raise ToolError("The text is not valid Unicode.") from None
        self._on_file('mkdir -p -- "$(dirname -- "$file")" && cat > "$file"', path, data)

    def tree(self, scratch: Sequence[str] = ()) -> Tree | None:
        """The start with the agent's edits, less caches and whatever git would ignore. None if it wrote too much."""
        start = self._problem.stored.start
        if not (collected := self._session.collect("repo", skip=_CACHES)):
            return None
        is_ignored, is_scratch = ignored_by(start), GitIgnoreSpec.from_lines(scratch).match_file
        edited: dict[str, File] = {}
        for place, file in collected.written.items():
            path = place.removeprefix("repo/")
            is_new = path not in start and not (place in self._made or is_ignored(path) or is_scratch(path))
            if is_new or (path in start and file != self._made.get(place)):
                edited[path] = file
        gone = (place.removeprefix("repo/") for place in collected.gone)
        return overlay(start, edited, [path for path in gone if not set(path.split("/")) & set(_CACHES)])

    def attempt(self, ended: Ending, scratch: Sequence[str] = ()) -> Attempt:
        tree = self.tree(scratch)
        return Attempt(tree, ended) if tree is not None else Attempt(None, ended, "over_limit", "It wrote too much.")

    def is_untouched(self) -> bool:
        return not changed(self._problem.stored.start, self.tree() or {})

    def _visible_tests(self, tree: Tree, files: Sequence[str] | None) -> RunResult:
        with closing(self._bench()) as bench:
            return bench.run(tree, RunRequest(files=files, seconds=max(self._meter.seconds_left, 0.01)))

    @cached_property
    def _failing_before(self) -> dict[tuple[str, ...] | None, Mapping[str, str]]:
        return {}

    def newly_failing(self) -> dict[str, str]:
        """The tests that the agent can see and has broken, with their messages. Hidden tests play no part in it."""
        problem, tree = self._problem, self.tree() or {}
        count, start = problem.stored.task.suite_count, problem.stored.start
        # In a slow suite, the tests near the agent's own edits: those near the real fix would point at it.
        files = (
            None
            if count is None
            else tuple(closest(Change(start, tree, problem.settings), problem.setup.recipe, count))
        )
        failing = _failing(self._visible_tests(tree, files))
        if failing and files not in self._failing_before:
            self._failing_before[files] = _failing(self._visible_tests(start, files))
        return {test: why for test, why in failing.items() if test not in self._failing_before[files]}


def _failing(run: RunResult) -> dict[str, str]:
    outcomes = run.outcomes
    failed = (name for name, outcome in (outcomes.files | outcomes.tests).items() if outcome in (FAILED, ERROR))
    found = {name: outcomes.messages.get(name) or outcomes.messages.get(file_of(name), "") for name in failed}
    return found if run.finished or run.stopped == "time" else found | {"the test run itself": run.output[-4000:]}
