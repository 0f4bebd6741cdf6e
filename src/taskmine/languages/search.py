"""The base class for finding an environment in which a commit's tests run, and the data that such a search is given."""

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
    """A change to a repository, with the information needed to find an environment in which its tests run."""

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
    broken: bool  # No test went from failing to passing, and the environment may be to blame.


class EnvironmentSearch(ABC):
    """Proposes environments for one change, one after another, until the change's tests work in one of them.

    Each proposal is a `TaskSetup`: an environment plus the way to run the tests. A subclass must implement `first`.
    Unless it also overrides `repair`, the first proposal is the only one tried.
    """

    def __init__(self, sandbox: Sandbox, change: ChangeUnderTest) -> None:
        self.sandbox = sandbox
        self.change = change

    @abstractmethod
    def first(self) -> TaskSetup:
        """Install the environment that is most likely to work, and return the `TaskSetup` that uses it.

        Raises NoEnvironment if no environment can be installed.
        """

    def repair(self, problems: TrialProblems, /) -> TaskSetup | None:
        """Install and return another environment to try, after the tests had `problems` in the previous one.

        Return None if there is nothing else to try, as the default always does.
        """
        return None

    def accept(self, setup: TaskSetup) -> None:  # noqa: B027
        """Remember that the tests worked with `setup`, so that searches for nearby commits can try it first.

        The default does nothing.
        """

    def explain_missing(self, errors: Sequence[str]) -> str | None:
        """Return a sentence that tells the user what the environment lacks and how to add it.

        `errors` are the tests' error messages. Return None if they do not show that anything is missing.
        """
        return None
