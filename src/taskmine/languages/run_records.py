"""The records of a test run: what to run, and what came of it."""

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
)  # One for each of the three runs, so that a test that depends on the order of a set shows itself.
REPORT = "io/out/report"  # Where a run writes its results, below /task in the sandbox.


class BuildFailed(Exception):
    """The project in a work tree could not be built. The message is the build's output."""

    def __init__(self, output: str, stopped: Limit | None = None) -> None:
        super().__init__(output)
        self.stopped = stopped


@dataclass(frozen=True)
class RunRequest:
    """Which tests to run, and how. By default the whole suite runs once, under the recipe's limits."""

    files: Sequence[str] | None = None  # None means the whole suite.
    also: Sequence[str] = ()  # Files that count as part of the whole suite, whatever the runner's settings say.
    only: Collection[str] | None = None  # Test ids. If given, they decide the files too.
    seed: int = HASH_SEEDS[0]
    reverse: bool = False
    seconds: float | None = None  # The time limit for the whole run.
    test_seconds: float | None = None  # The time limit for one test.
    restarts: int = 0  # How often to carry on after a test that crashes or hangs.
    plant: bool = False  # Add a test that must fail, to catch a runner that was made to pass everything.
    may_build: Callable[[str], bool] | None = None  # Which files of the tree a build may write. None allows any.


@dataclass(frozen=True)
class SuiteRequest:
    """The part of a `RunRequest` that falls to one suite."""

    suite: Suite
    files: list[str] | None  # The requested files that this suite runs. None means all that it has.
    also: list[str]  # Its share of `RunRequest.also`.
    whole: RunRequest


@dataclass
class RunResult:
    """The outcome of each test in one run, and how the run as a whole went."""

    outcomes: Outcomes = field(default_factory=Outcomes)
    finished: bool = True  # Every suite's report reached its end.
    built: bool = True
    stopped: Limit | None = None  # The limit that ended the run, if one did.
    blocked_plugins: list[str] = field(default_factory=list)  # Runner plug-ins that the tree adds. None was loaded.
    blocked_files: list[str] = field(default_factory=list)  # What the build wrote against `RunRequest.may_build`.
    output: str = ""
    seconds: float = 0
    slowest: float = 0  # Roughly the longest that one test, or one import, took.

    @property
    def passed(self) -> set[str]:
        """Return the ids of the project's own tests that passed."""
        passed = (test for test, outcome in self.outcomes.tests.items() if outcome == PASSED)
        return {test for test in passed if not test.startswith(PLANTED)}

    def failure_message(self, test: str) -> str:
        """Return why a test did not pass: its own message, else the error of its file, else that of the whole run."""
        messages = self.outcomes.messages
        return messages.get(test) or last_error(messages.get(file_of(test)) or self.output)


@dataclass(frozen=True)
class PortableSteps:
    """The shell steps that build a tree and run its tests without taskmine, in an image of the environment."""

    builds: Sequence[Step]  # They install the projects of the tree at /task/repo.
    tests: Sequence[Step]  # Each makes the folder of REPORT, and writes that file.
    variables: Mapping[str, str]  # The environment variables for an agent that works on the built tree.


@dataclass(frozen=True)
class StagedTree:
    """A built work tree and the sandbox for it, as an agent is to find them. Nothing in it comes from another tree."""

    spec: SandboxSpec
    files: Tree  # By their paths below /task.
    variables: Mapping[str, str]


def file_of(test: str) -> str:
    """Return the path of the file that a test is in. A test id is that path, `::`, and whatever the runner calls it."""
    return test.partition("::")[0]
