"""The seam between a language and everything above it: finding an environment, and running tests in it."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import date
from typing import Protocol

from taskmine.core.errors import MachineryError
from taskmine.core.settings import RepositorySettings
from taskmine.core.tree import File, Tree
from taskmine.languages.recipe import TaskSetup


class NoEnvironment(MachineryError):
    """No environment could be made in which the code runs."""

    def __init__(self, message: str, log: str = "") -> None:
        super().__init__(message)
        self.log = log


@dataclass(frozen=True)
class ChangeUnderTest:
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
class TrialProblems:
    """What a trial of an environment showed."""

    errors: Sequence[str]  # from the fixed code
    start_errors: Sequence[str]
    skips: Sequence[str]  # why tests that the fix touched were skipped
    broken: bool  # nothing turned green, and the environment may be to blame


class EnvironmentSearch(Protocol):
    """A bounded ladder of set-ups for one change."""

    def first(self) -> TaskSetup:
        """Raises NoEnvironment if none can even be installed."""

    def repair(self, symptoms: TrialProblems) -> TaskSetup | None:
        """Another set-up to try, or None if no rule suggests one."""

    def accept(self, setup: TaskSetup) -> None:
        """Tests passed in it, so neighbouring commits should try it first."""

    def lacking(self, errors: Sequence[str]) -> str | None:
        """If the errors show that the environment lacks something: what, and the setting that would cure it."""
