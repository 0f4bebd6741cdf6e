"""The seam between a language and everything above it: finding an environment, and running tests in it."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from typing import TYPE_CHECKING, Protocol

from sandbox.backends import Spec
from sandbox.inside.outcomes import PASSED, PLANTED, Outcomes
from sandbox.recipe import Setup
from sandbox.session import Limit
from sandbox.tree import File, Tree
from workspace.errors import MachineryError
from workspace.settings import RepositorySettings

if TYPE_CHECKING:
    from sandbox.combination import Combination

HASH_SEEDS = (1, 2, 3)
REPORT = "io/out/report"  # below /task
PYTHON = "TASKMINE_PYTHON"  # the variable by which a sandbox tells a step where its Python is


class NoEnvironment(MachineryError):
    """No environment could be made in which the code runs."""

    def __init__(self, message: str, log: str = "") -> None:
        super().__init__(message)
        self.log = log


class BuildFailed(Exception):
    def __init__(self, output: str, stopped: Limit | None = None) -> None:
        super().__init__(output)
        self.stopped = stopped


@dataclass(frozen=True)
class Subject:
    """The change that needs an environment."""

    start: Tree
    fix: Tree
    changed_source: Sequence[str]
    touched_tests: Sequence[str]
    is_test: Callable[[str], bool]
    settings: RepositorySettings
    day: date | None = None
    last_tag: Callable[[], str | None] = lambda: None
    # Every version in history of the files that match some patterns.
    past_files: Callable[[tuple[str, ...]], Iterable[tuple[str, File]]] = lambda patterns: ()
    repository: str = ""  # its path, if it has one


@dataclass(frozen=True)
class Symptoms:
    """What a trial of an environment showed."""

    errors: Sequence[str]  # from the fixed code
    start_errors: Sequence[str]
    skips: Sequence[str]  # why tests that the fix touched were skipped
    broken: bool  # nothing turned green, and the environment may be to blame


@dataclass(frozen=True)
class Request:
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
class Run:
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
class Step:
    """A shell script, and the files below /task that it needs beside the tree."""

    script: str
    variables: Mapping[str, str]
    files: Tree


@dataclass(frozen=True)
class Portable:
    """How to run some tests with no taskmine, in an image made from the environment's Dockerfile."""

    builds: Sequence[Step]  # they install the projects of the tree at /task/repo
    tests: Sequence[Step]  # each makes the folder of REPORT, and writes that
    variables: Mapping[str, str]  # for somebody who works on the built tree


@dataclass(frozen=True)
class Stage:
    """A tree as an agent is to find it: built, with nothing of any other tree."""

    spec: Spec
    files: Tree  # below /task
    variables: Mapping[str, str]


class Bench(Protocol):
    """Runs tests again and again in one sandbox, each time in a new process and on a clean tree."""

    def run(self, tree: Tree, request: Request) -> Run: ...

    def shell(self, script: str, files: Tree) -> str:
        """The output of a script in the environment, with only these files beside it."""

    def stage(self, tree: Tree) -> Stage: ...

    def close(self) -> None: ...


class Search(Protocol):
    """A bounded ladder of set-ups for one change."""

    def first(self) -> Setup:
        """Raises NoEnvironment if none can even be installed."""

    def repair(self, symptoms: Symptoms) -> Setup | None:
        """Another set-up to try, or None if no rule suggests one."""

    def accept(self, setup: Setup) -> None:
        """Tests passed in it, so neighbouring commits should try it first."""

    def lacking(self, errors: Sequence[str]) -> str | None:
        """If the errors show that the environment lacks something: what, and the setting that would cure it."""


def ecosystem(name: str = "python") -> "Combination":
    """`name` is a language, or several joined by `-`."""
    from sandbox.combination import Combination
    from sandbox.languages import language

    return Combination([language(one) for one in name.split("-")])


def file_of(test: str) -> str:
    """A test id is its file's repository-relative path, `::`, and something opaque."""
    return test.partition("::")[0]
