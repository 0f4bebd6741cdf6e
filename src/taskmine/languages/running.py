"""The seam between a language and everything above it: finding an environment, and running tests in it."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field

from taskmine.core.tree import Tree
from taskmine.languages.inside.outcomes import PASSED, PLANTED, Outcomes
from taskmine.sandbox.backends import SandboxSpec
from taskmine.sandbox.session import Limit
from taskmine.sandbox.steps import Step

HASH_SEEDS = (1, 2, 3)
REPORT = "io/out/report"  # below /task


class BuildFailed(Exception):
    def __init__(self, output: str, stopped: Limit | None = None) -> None:
        super().__init__(output)
        self.stopped = stopped


@dataclass(frozen=True)
class RunRequest:
    files: Sequence[str] | None = None  # none: the whole suite
    also: Sequence[str] = ()  # files that belong to the whole suite, whatever its settings say
    only: Collection[str] | None = None  # test ids
    seed: int = HASH_SEEDS[0]
    reverse: bool = False
    seconds: float | None = None
    test_seconds: float | None = None
    restarts: int = 0  # how often to carry on after a test that crashes or hangs
    plant: bool = False  # whether to add a test that must fail
    may_build: Callable[[str], bool] | None = None  # which files of the tree a build may write; none: any


@dataclass
class RunResult:
    outcomes: Outcomes = field(default_factory=Outcomes)
    finished: bool = True
    built: bool = True
    stopped: Limit | None = None
    blocked_plugins: list[str] = field(default_factory=list)
    blocked_files: list[str] = field(default_factory=list)
    output: str = ""
    seconds: float = 0
    slowest: float = 0  # roughly the longest that one test, or one import, took

    @property
    def passed(self) -> set[str]:
        return {t for t, outcome in self.outcomes.tests.items() if outcome == PASSED and not t.startswith(PLANTED)}


@dataclass(frozen=True)
class PortableSteps:
    """How to run some tests with no taskmine, in an image made from the environment's Dockerfile."""

    builds: Sequence[Step]  # they install the projects of the tree at /task/repo
    tests: Sequence[Step]  # each makes the folder of REPORT, and writes that
    variables: Mapping[str, str]  # for somebody who works on the built tree


@dataclass(frozen=True)
class StagedTree:
    """A tree as an agent is to find it: built, with nothing of any other tree."""

    spec: SandboxSpec
    files: Tree  # below /task
    variables: Mapping[str, str]


def file_of(test: str) -> str:
    """A test id is its file's repository-relative path, `::`, and something opaque."""
    return test.partition("::")[0]
