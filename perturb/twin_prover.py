"""Checks that the tests of a twin (a renamed copy of a task) pass and fail just as the original's do.

A task is validated by three test runs on the code before the fix ("red" runs), and three on the code after it ("green"
runs). This module makes five of the six. The last green run goes through the grader, once the twin's files are written.
"""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property

from taskmine.core.errors import last_error
from taskmine.core.settings import RepositorySettings
from taskmine.languages.inside.outcomes import PASSED, UNREACHED
from taskmine.languages.python import testcode
from taskmine.languages.recipe import TaskSetup
from taskmine.languages.run_records import HASH_SEEDS, RunRequest, RunResult, file_of
from taskmine.perturb.paired_tests import pair_by_name, pair_by_position
from taskmine.perturb.twin_renderer import TwinRenderer
from taskmine.perturb.twin_runs import TwinRuns
from taskmine.sandbox.isolation import Sandbox
from taskmine.tasks.records.task import StoredTask

# The errors that a wrong rename causes.
_RENAMING_ERROR = re.compile(r"(Name|Attribute|Import|ModuleNotFound|Type|Syntax)Error")
_MAX_MESSAGES = 20


@dataclass(frozen=True)
class TwinMismatch:
    """Tests whose outcome in the twin differs from their outcome in the original task."""

    tests: list[str]  # by their ids in the original
    on_fix: bool  # whether they differ on the fix, rather than on the start
    output: str  # the twin's error messages for them, or else all that its run printed

    @property
    def summary(self) -> str:
        """Return a phrase for error messages, such as `a.py::test_x differs on the fix (KeyError: 'size')`."""
        return f"{self.tests[0]} differs on the {'fix' if self.on_fix else 'start'} ({last_error(self.output)})"


class TwinProver:
    """Runs a twin's tests, pairs them with the original task's, and reports those that behave differently."""

    def __init__(
        self,
        sandbox: Sandbox,
        stored: StoredTask,
        setup: TaskSetup,
        settings: RepositorySettings,
        original_messages: Mapping[str, str],
    ) -> None:
        """Prepare to check twins of the task `stored`.

        `original_messages` maps each fail_to_pass test to the error that it gives in the original task, before the fix.
        """
        self.runs = TwinRuns(sandbox, stored, setup, settings)
        self._original_messages = original_messages
        self._fail_to_pass = stored.task.fail_to_pass
        self._listed = stored.task.fail_to_pass + stored.task.pass_to_pass
        # The twin's id for each test of the original that the latest green run covered.
        self.tests: dict[str, str] = {}
        # Why each of the twin's fail_to_pass tests fails on the start, by its id in the twin.
        self.messages: dict[str, str] = {}

    def close(self) -> None:
        """Close the test runners."""
        self.runs.close()

    def prove(self, renderer: TwinRenderer) -> TwinMismatch | None:
        """Check that the twin's tests behave like the original's. Run them twice after the fix and three times before.

        Stops at the first run in which tests differ, and returns those tests. Returns None if no test differs. Also
        stores the twin's test ids in `self.tests`, and the tests' errors before the fix in `self.messages`.
        """
        self.messages.clear()
        if mismatch := self._check_green(renderer, self._listed):
            return mismatch
        if mismatch := self._check_red(renderer, self._listed, HASH_SEEDS[0]):
            return mismatch
        for seed in HASH_SEEDS[1:]:
            if mismatch := self._check_red(renderer, self._fail_to_pass, seed):
                return mismatch
        request = RunRequest(only={self.tests[test] for test in self._listed}, seed=HASH_SEEDS[1], reverse=True)
        return self._require_passes(renderer, self._listed, self.runs.run_twin(renderer, request, on_fix=True))

    def recheck(self, renderer: TwinRenderer, earlier: TwinMismatch) -> TwinMismatch | None:
        """Rerun the tests in `earlier` on the twin that `renderer` produces.

        Returns the tests that still behave differently from the original's, or None if none does. The call overwrites
        `self.tests`, the map from original test ids to twin ids, so the map may lose all other tests.
        """
        # Even a mismatch on the start needs a green run, because that is what finds the tests' ids in this twin.
        mismatch = self._check_green(renderer, earlier.tests, whole_files=False)
        if mismatch or earlier.on_fix:
            return mismatch
        return self._check_red(renderer, earlier.tests, HASH_SEEDS[0])

    def _check_green(
        self, renderer: TwinRenderer, tests: Collection[str], whole_files: bool = True
    ) -> TwinMismatch | None:
        """Check that the twin's versions of `tests` pass after the fix. Return the failures, or None if all pass.

        `tests` are ids in the original task. Their whole files are run, but `whole_files=False` runs only `tests` where
        possible.

        The call overwrites `self.tests`, the map from original ids to twin ids. The call may also set the time limit
        for each test in later runs.
        """
        functions = {renderer.test_function(test) for test in tests}
        if not whole_files and self._predictable_tests.issuperset(tests):
            request = RunRequest(only=functions)
        else:
            request = RunRequest(files=sorted({file_of(function) for function in functions}))
        run = self.runs.run_twin(renderer, request, on_fix=True)
        self.tests = self._pair_tests(renderer, tests, run.outcomes.tests)
        self.runs.limit_test_time(run)
        return self._require_passes(renderer, tests, run)

    @cached_property
    def _predictable_tests(self) -> set[str]:
        """Return the original's tests whose ids in a twin can be worked out without a run.

        These are the tests that are written out in their file, rather than generated, and are not parametrised.
        """
        files = {file_of(test) for test in self._listed}
        definitions = {path: testcode.definitions(self.runs.fix[path]) for path in files}
        without_parameters = [test for test in self._listed if "[" not in test]
        return {test for test in without_parameters if testcode.test_name(test) in definitions[file_of(test)]}

    def _pair_tests(self, renderer: TwinRenderer, tests: Collection[str], twins: Collection[str]) -> dict[str, str]:
        """Return a dict that maps the original's test ids, `tests`, to the matching ids among `twins`.

        Tests are matched by name or, failing that, by the order in which they ran. Learning that order may take a run
        of the original's tests.
        """
        pairs = pair_by_name(tests, twins, renderer.test_function)
        files_run = {file_of(twin) for twin in twins}
        unpaired_files = {file_of(test) for test in tests if test not in pairs}
        files = {path for path in unpaired_files if renderer.path(path) in files_run}
        if not files:
            return pairs
        originals = []
        for run in self.runs.original_runs(files, on_fix=True):
            originals += [test for test in run.outcomes.tests if file_of(test) in files]
        return pair_by_position(originals, twins, pairs, renderer.test_function)

    def _require_passes(self, renderer: TwinRenderer, tests: Collection[str], run: RunResult) -> TwinMismatch | None:
        """Return a mismatch that lists the `tests` whose twin versions did not pass in `run`, or None if all passed.

        `tests` are ids in the original task, and `run` is a run of the twin's code after the fix.
        """
        passed = run.passed
        failed = [test for test in tests if self.tests.get(test) not in passed]
        return self._mismatch(renderer, failed, run, on_fix=True)

    def _check_red(self, renderer: TwinRenderer, tests: Collection[str], seed: int) -> TwinMismatch | None:
        """Run the twin's versions of `tests` before the fix. Return the tests that misbehave, or None if none does.

        A pass_to_pass test must pass. Such a test is excused if it does not run in either the twin or the original, as
        when its file cannot be imported. A fail_to_pass test must fail, but not because of a wrong rename. The errors
        of the fail_to_pass tests are saved in `self.messages`.

        `tests` are ids in the original task. `seed` is Python's hash seed for the run.
        """
        request = RunRequest(only={self.tests[test] for test in tests}, seed=seed)
        run = self.runs.run_twin(renderer, request, on_fix=False)
        must_fail = set(self._fail_to_pass)
        different = []
        missing = set()
        for test in tests:
            twin = self.tests[test]
            if test in must_fail:
                message = run.failure_message(twin)
                self.messages.setdefault(twin, message)
                if run.outcomes.tests.get(twin) in (PASSED, UNREACHED) or self._is_new_error(test, message):
                    different.append(test)
            elif run.outcomes.tests.get(twin) != PASSED:
                different.append(test)
                if twin not in run.outcomes.tests:
                    missing.add(test)

        # An old test in a file that no longer imports is missing from the original's red run too.
        for original in self.runs.original_runs({file_of(test) for test in missing}, on_fix=False):
            missing.difference_update(original.outcomes.tests)
        return self._mismatch(renderer, [test for test in different if test not in missing], run, on_fix=False)

    def _is_new_error(self, test: str, message: str) -> bool:
        """Return whether the twin's error `message` suggests that a rename broke `test`.

        Errors such as NameError and ImportError count, but only if the original test gave no error of that sort. The
        answer is False if the original's error is unknown.
        """
        if not _RENAMING_ERROR.match(message) or test not in self._original_messages:
            return False
        return not _RENAMING_ERROR.search(self._original_messages[test])

    def _mismatch(
        self, renderer: TwinRenderer, tests: list[str], run: RunResult, *, on_fix: bool
    ) -> TwinMismatch | None:
        """Return a TwinMismatch for `tests` (ids in the original task), or None if `tests` is empty.

        The mismatch holds the tests' error messages from `run`. If there are no messages, the whole output is used.
        `on_fix` is True for a run after the fix.
        """
        if not tests:
            return None
        reported = run.outcomes.messages
        messages = []
        for test in tests[:_MAX_MESSAGES]:
            message = reported.get(self.tests.get(test, ""))
            if not message:
                # The test's file may have failed to import.
                message = reported.get(renderer.path(file_of(test)))
            if message and message not in messages:
                messages.append(message)
        return TwinMismatch(tests, on_fix, "\n".join(messages) if messages else run.output)
