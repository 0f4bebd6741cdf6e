"""The data classes that describe a test run: which tests to run, and what the results were."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field

from taskmine.core.errors import last_error
from taskmine.core.tree import Tree
from taskmine.languages.inside.outcomes import PASSED, PLANTED, Outcomes
from taskmine.languages.recipe import Suite
from taskmine.sandbox.contract import SandboxSpec
from taskmine.sandbox.session import Limit
from taskmine.sandbox.steps import Step

HASH_SEEDS = (
    1,
    2,
    3,
)  # One for each of the three runs, which exposes tests that depend on the order of a set.
REPORT = "io/out/report"  # Where a run writes its results, below /task in the sandbox.


class BuildFailed(Exception):
    """The project in a work tree could not be built. The message is the build's output."""

    def __init__(self, output: str, stopped: Limit | None = None) -> None:
        super().__init__(output)
        self.stopped = stopped


@dataclass(frozen=True)
class RunRequest:
    """Which tests to run, and how. By default all tests run once, with the task's usual time limits."""

    files: Sequence[str] | None = None  # None means the whole suite.
    also: Sequence[str] = ()  # Files that count as part of the whole suite, whatever the runner's settings say.
    only: Collection[str] | None = None  # The ids of the only tests to run. If given, `files` is ignored.
    seed: int = HASH_SEEDS[0]
    reverse: bool = False
    seconds: float | None = None  # The time limit for the whole run.
    test_seconds: float | None = None  # The time limit for one test.
    restarts: int = 0  # How often to carry on after a test that crashes or hangs.
    plant: bool = False  # Add a test that must fail, to catch a runner that was made to pass everything.
    # Says whether the build may write to a path of the project. None allows every path.
    may_build: Callable[[str], bool] | None = None


@dataclass(frozen=True)
class SuiteRequest:
    """The part of a `RunRequest` that concerns one suite (the tests of one package, run by one test runner)."""

    suite: Suite
    files: list[str] | None  # The requested files that this suite runs. None means all that it has.
    also: list[str]  # The files in `RunRequest.also` that belong to this suite.
    whole: RunRequest


@dataclass
class RunResult:
    """The outcome of each test in one run, and how the run as a whole went."""

    outcomes: Outcomes = field(default_factory=Outcomes)
    finished: bool = True  # Every suite's report reached its end.
    built: bool = True
    stopped: Limit | None = None  # The limit that ended the run, if one did.
    # Test runner plug-ins that the code has but the fix lacks. They were not loaded.
    blocked_plugins: list[str] = field(default_factory=list)
    # Paths that the build wrote although `RunRequest.may_build` forbids it. Those changes were dropped.
    blocked_files: list[str] = field(default_factory=list)
    output: str = ""
    seconds: float = 0
    slowest: float = 0  # Roughly the longest that one test, or one import, took.

    @property
    def passed(self) -> set[str]:
        """Return the ids of the tests that passed, leaving out any that taskmine added to detect cheating."""
        passed = (test for test, outcome in self.outcomes.tests.items() if outcome == PASSED)
        return {test for test in passed if not test.startswith(PLANTED)}

    def failure_message(self, test: str) -> str:
        """Return a message that says why `test` did not pass.

        If the test has no message of its own, use the error from loading its file. Failing that, use the last error in
        the output of the whole run.
        """
        messages = self.outcomes.messages
        return messages.get(test) or last_error(messages.get(file_of(test)) or self.output)


@dataclass(frozen=True)
class PortableSteps:
    """The shell scripts that build a project and run its tests where taskmine is not installed.

    They run in a Docker image that holds the task's environment.
    """

    builds: Sequence[Step]  # They install the projects of the tree at /task/repo.
    tests: Sequence[Step]  # Each makes the folder of REPORT, and writes that file.
    variables: Mapping[str, str]  # The environment variables for an agent that works on the built tree.


@dataclass(frozen=True)
class StagedTree:
    """A built project for an agent to work on, with the settings and environment variables for the agent's sandbox.

    The build uses no file from the fix, so the agent cannot see the solution.
    """

    spec: SandboxSpec
    files: Tree  # Keyed by path relative to /task.
    variables: Mapping[str, str]


def file_of(test: str) -> str:
    """Return the path of the file that a test id refers to: `tests/a.py::test_x` gives `tests/a.py`."""
    return test.partition("::")[0]
