"""What a language is given to find an environment for a change, and the base class of its search."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import date

from taskmine.core.errors import MachineryError
from taskmine.core.settings import RepositorySettings
from taskmine.core.tree import File, Tree
from taskmine.languages.recipe import TaskSetup
from taskmine.sandbox.isolation import Sandbox


class NoEnvironment(MachineryError):
    """No environment could be made in which the code runs. `log` holds the installer's whole output."""

    def __init__(self, message: str, log: str = "") -> None:
        super().__init__(message)
        self.log = log


@dataclass(frozen=True)
class ChangeUnderTest:
    """A change to a repository, with all that a language may look at to find an environment for it."""

    start: Tree
    fix: Tree
    changed_source: Sequence[str]
    touched_tests: Sequence[str]
    is_test: Callable[[str], bool]
    settings: RepositorySettings
    day: date | None = None  # The date of the fix, to which dependencies are pinned.
    last_tag: Callable[[], str | None] = lambda: None
    # Gives every version in history of the files that match some patterns.
    past_files: Callable[[tuple[str, ...]], Iterable[tuple[str, File]]] = lambda patterns: ()
    repository: str = ""  # The repository's path. A hand-written task has none.


@dataclass(frozen=True)
class TrialProblems:
    """What went wrong when a change's tests were tried in an environment."""

    errors: Sequence[str]  # The error messages on the fixed code.
    start_errors: Sequence[str]  # The error messages on the code before the fix.
    skips: Sequence[str]  # The reasons why tests that the fix touched were skipped.
    broken: bool  # No test went from red to green, and the environment may be to blame.


class EnvironmentSearch(ABC):
    """Proposes set-ups for one change, one after another, until its tests work in one.

    A language must write `first`. With the other defaults, that first set-up is the only one tried.
    """

    def __init__(self, sandbox: Sandbox, change: ChangeUnderTest) -> None:
        self.sandbox = sandbox
        self.change = change

    @abstractmethod
    def first(self) -> TaskSetup:
        """Install the likeliest set-up and return it. Raises NoEnvironment if none can be installed."""

    def repair(self, problems: TrialProblems, /) -> TaskSetup | None:
        """Install and return a set-up that may cure the last one's problems, or None if no rule suggests one."""
        return None

    def accept(self, setup: TaskSetup) -> None:  # noqa: B027
        """Take note that the tests worked in a set-up, so that neighbouring commits can try it first."""

    def explain_missing(self, errors: Sequence[str]) -> str | None:
        """Return a sentence that says what the environment lacks and how to add it, if the errors show that."""
        return None
