"""The sandbox in which an agent works on a task.

It holds the code before the fix, as a git repository with one commit. It holds neither the fix nor the hidden tests.
"""

import os
import shlex
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import replace

from taskmine.agents.agent import AgentTask, Attempt
from taskmine.agents.meter import Meter
from taskmine.core.errors import MachineryError, one_line
from taskmine.core.tree import File, Tree, differing_paths, prefix_paths
from taskmine.languages.inside.outcomes import ERROR, FAILED
from taskmine.languages.run_records import RunRequest, RunResult, file_of
from taskmine.languages.runner import TestRunner
from taskmine.sandbox.paths import REPO, TASK
from taskmine.sandbox.port_forward import PortForward
from taskmine.sandbox.session import CommandResult
from taskmine.tasks.attempts import attempt_filter_for, select_attempt
from taskmine.tasks.changes.change import Change
from taskmine.tasks.changes.scope import closest_test_files
from taskmine.tasks.records.episodes import Ending

# The agent's command comes on standard input, since an argument's length is limited.
_SHELL = f"""cd {REPO}; exec "$(command -v bash || echo sh)" -c 'eval "$(cat)"'"""
_NO_PAGER_OR_COLOUR = {"PAGER": "cat", "GIT_PAGER": "cat", "TERM": "dumb", "NO_COLOR": "1"}
_MIN_SECONDS = 0.01  # A time limit of zero would mean the default limit.
_FILE_OPERATION_SECONDS = 30
_MAX_PATH_LENGTH = 4000


class ToolError(Exception):
    """A tool could not do what the model asked. The message is given to the model as the tool's result."""


class AgentSandbox:
    """A running sandbox in which an agent reads files, edits them and runs commands, for one attempt at a task.

    It starts with the code before the fix, already built. A `Harness` reaches it as `self.work`. `prompt` is the task's
    prompt, and `paths` lists the starting files. All paths are relative to the repository's root.
    """

    def __init__(self, task: AgentTask, meter: Meter, volumes: Mapping[str, str] | None = None) -> None:
        """Build the task's starting code, open a sandbox that holds it, and start the agent's clock on `meter`.

        `volumes` gives extra cached folders to mount, as a dict from mount point to the folder's name.
        """
        self._task = task
        self._meter = meter
        self._filter = attempt_filter_for(task.stored)
        self._failing_on_start: dict[tuple[str, ...] | None, Mapping[str, str]] = {}  # by the test files that were run
        self.prompt = task.prompt
        self.paths = sorted(task.start)
        with closing(self._test_runner()) as runner:
            self.stage = runner.stage(task.start)
        spec = self.stage.spec
        self._session = task.sandbox.open(replace(spec, volumes={**spec.volumes, **(volumes or {})}))
        try:
            self._staged = self._prepare()
        except BaseException:
            self.close()
            raise
        meter.start()

    def close(self) -> None:
        """End the sandbox and every process in it."""
        self._session.close()

    def shell(
        self,
        command: str,
        seconds: float | None = None,
        variables: Mapping[str, str] | None = None,
        port_forward: PortForward | None = None,
    ) -> CommandResult:
        """Run a shell command at the repository's root, and then end any leftover processes.

        `variables` are extra environment variables. The command is stopped after `seconds`, or when the agent's time
        runs out. Raise BudgetSpent if the time has already run out.

        `port_forward` connects a port in the sandbox to a socket on the host. With a `port_forward`, this method does
        not stop the command when the agent's time runs out. `port_forward.should_stop` must do that instead.
        """
        self._meter.check_time()
        if not port_forward:
            seconds_left = self._meter.seconds_left
            seconds = max(min(seconds or seconds_left, seconds_left), _MIN_SECONDS)
        all_variables = {**self.stage.variables, **_NO_PAGER_OR_COLOUR, **(variables or {})}
        script = command.encode(errors="replace")
        return self._session.run(_SHELL, all_variables, seconds, stdin=script, port_forward=port_forward)

    def read(self, path: str) -> str:
        """Return the text of the file at `path`. Raise ToolError if there is no such file, or if it is too large."""
        self._run_on_file(f'test -f "$file" && mkdir -p {TASK}/io && cat -- "$file" > {TASK}/io/read', path)
        collected = self._session.collect("io")
        if not collected or "io/read" not in collected.written:
            raise ToolError(f"{path} is too large to read.")
        return collected.written["io/read"].read().decode(errors="surrogateescape")

    def write(self, path: str, text: str | None) -> None:
        """Write `text` to `path`, creating any missing folders, or delete the file if `text` is None.

        Raise ToolError if that fails.
        """
        if text is None:
            self._run_on_file('rm -- "$file"', path)
            return
        try:
            data = text.encode(errors="surrogateescape")
        except UnicodeEncodeError:
            raise ToolError("The text is not valid Unicode.") from None
        self._run_on_file('mkdir -p -- "$(dirname -- "$file")" && cat > "$file"', path, data)

    def attempt(self, ended: Ending, scratch: Sequence[str] = ()) -> Attempt:
        """Collect the repository's files as the agent left them, and return them as an attempt to grade.

        `ended` says why the agent stopped. New files that match a .gitignore-style pattern in `scratch`, such as the
        harness's logs, are left out. If the agent wrote too much to collect, the attempt has no files, and its verdict
        is "over_limit".
        """
        tree = self._attempt_tree(scratch)
        if tree is None:
            return Attempt(None, ended, "over_limit", "It wrote too much.")
        return Attempt(tree, ended)

    def is_untouched(self) -> bool:
        """Return whether the agent has so far changed nothing that would be graded."""
        return not differing_paths(self._task.stored.start, self._attempt_tree() or {})

    def newly_failing(self) -> dict[str, str]:
        """Run the repository's tests, and return the failure message of each test that the agent broke.

        The dict's keys are test names. Tests that failed before the agent's changes are left out. The task's hidden
        tests are not run.
        """
        start = self._task.stored.start
        tree = self._attempt_tree() or {}
        files = self._test_files_to_run(tree)
        failing = self._failing_tests(tree, files)
        if not failing:
            return {}
        if files not in self._failing_on_start:
            self._failing_on_start[files] = self._failing_tests(start, files)
        return {test: message for test, message in failing.items() if test not in self._failing_on_start[files]}

    def _test_runner(self) -> TestRunner:
        return TestRunner(self._task.sandbox, self._task.setup, self._task.settings, trusted=False)

    def _prepare(self) -> Tree:
        """Copy the starting code into the sandbox, and run the task's `prepare` and `service` commands, if any.

        Return the repository's resulting files. Raise MachineryError if a command fails.
        """
        recipe = self._task.setup.recipe
        self._session.lay({**self.stage.files, **prefix_paths("repo", self._task.git_files)})
        if not (recipe.prepare or recipe.service):
            return _files_in_repo(self.stage.files)
        done = self._session.run(recipe.opening_script, self.stage.variables, keep_background=True)
        work_tree = self._read_work_tree() if done.status == 0 else None
        if work_tree is None:
            raise MachineryError(f"`prepare` or `service` fails on the start ({one_line(done.output[-300:])}).")
        return work_tree

    def _read_work_tree(self) -> Tree | None:
        """Return the repository's current files, without cache folders.

        Return None if the changes are too large to copy out of the sandbox.
        """
        collected = self._session.collect("repo", skip=self._filter.folder_names_to_skip())
        if not collected:
            return None
        gone = set(collected.gone)
        remaining = {path: file for path, file in self.stage.files.items() if path not in gone}
        return _files_in_repo(remaining | collected.written)

    def _attempt_tree(self, scratch: Sequence[str] = ()) -> Tree | None:
        """Return the starting files with the agent's changes, or None if the changes are too large to collect.

        Build output and caches are left out. `scratch` holds .gitignore-style patterns for other new files to leave
        out.
        """
        work_tree = self._read_work_tree()
        return None if work_tree is None else select_attempt(self._filter, work_tree, self._staged, scratch)

    def _run_on_file(self, script: str, path: str, stdin: bytes = b"") -> None:
        """Run a shell script in the sandbox, with `$file` set to `path`. Raise ToolError if the script fails."""
        if "\0" in path or len(path) > _MAX_PATH_LENGTH:
            raise ToolError("That is not a path.")
        name = shlex.quote(os.fsdecode(path.encode(errors="replace")))
        done = self._session.run(f"cd {REPO} && file={name} && {script}", seconds=_FILE_OPERATION_SECONDS, stdin=stdin)
        if done.status != 0:
            raise ToolError(done.output.strip() or f"{path} is not a file.")

    def _test_files_to_run(self, tree: Tree) -> tuple[str, ...] | None:
        """Choose the test files for checking the agent's edits in `tree`. None means the whole suite.

        If the suite is slow, choose the test files that are closest to the agent's edits. The real fix plays no part in
        the choice, because the test names would then tell the agent where the fix belongs.
        """
        stored = self._task.stored
        if stored.task.suite_count is None:
            return None
        change = Change(stored.start, tree, self._task.settings)
        return tuple(closest_test_files(change, self._task.setup.recipe, stored.task.suite_count))

    def _failing_tests(self, tree: Tree, files: Sequence[str] | None) -> dict[str, str]:
        """Run the tests in `tree`, and return a dict that maps each failing test to its message.

        `files` names the test files to run, or is None for all. The tests run in a separate sandbox, and may take only
        as long as the agent has left.
        """
        with closing(self._test_runner()) as runner:
            run = runner.run(tree, RunRequest(files=files, seconds=max(self._meter.seconds_left, _MIN_SECONDS)))
        return _failure_messages(run)


def _files_in_repo(files: Tree) -> dict[str, File]:
    """Keep only the paths that start with `repo/`, and strip that prefix: "repo/a.py" becomes "a.py"."""
    return {path.removeprefix("repo/"): file for path, file in files.items() if path.startswith("repo/")}


def _failure_messages(run: RunResult) -> dict[str, str]:
    """Return a dict that maps each failed test or test file to its failure message.

    If the test run ended early for a reason other than a timeout, the dict gets an extra entry. Its key is "the test
    run itself", and its value is the end of the run's output.
    """
    outcomes = run.outcomes
    messages = {}
    for name, outcome in (outcomes.files | outcomes.tests).items():
        if outcome in (FAILED, ERROR):
            messages[name] = outcomes.messages.get(name) or outcomes.messages.get(file_of(name), "")
    if not run.finished and run.stopped != "time":
        messages["the test run itself"] = run.output[-4000:]
    return messages
